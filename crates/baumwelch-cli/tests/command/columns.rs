//! What a column is follows from all of its values, and never from its name alone.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Folder;

/// The cell of a row, from its number and a random number below 1,000.
type Cell = fn(usize, usize) -> String;

/// A folder whose `rows.csv` has 3,000 rows of a column `name` beside measurements, `value`.
fn beside_values(name: &str, cell: Cell) -> Folder {
    let (folder, mut rng) = (Folder::new(), ChaCha8Rng::seed_from_u64(0));
    let row = |row| {
        let [noise, value] = [(); 2].map(|()| rng.random_range(0..1000));
        format!("{},{value}.5\n", cell(row, noise))
    };
    folder.write("rows.csv", format!("{name},value\n{}", String::from_iter((0..3000).map(row))));
    folder
}

#[test]
fn measurements_are_modelled_whatever_their_names() {
    let cases: [(&str, Cell); 7] = [
        ("step", |_, noise| format!("{noise}")),
        ("position", |_, noise| format!("{noise}.25")),
        ("time", |_, noise| format!("{noise}.25")),
        ("day", |_, noise| format!("{noise}.25")),
        ("session", |_, noise| format!("{noise}.25")),
        ("late", |row, noise| if row < 2500 { String::new() } else { format!("{noise}.25") }),
        ("stuck", |row, noise| if row < 2500 { "0".into() } else { format!("{noise}") }),
    ];
    for (name, cell) in cases {
        let folder = beside_values(name, cell);
        let named = folder.train(&format!("rows.csv -k 1 --columns {name},value -f gaussian"));
        assert_eq!(folder.train("rows.csv -k 1 -f gaussian"), named, "{name}");
        folder.train("rows.csv -k 1");
        assert_eq!(folder.model().column_names, [name, "value"]);
    }
}

#[test]
fn bookkeeping_is_left_out() {
    let cases: [(&str, Cell); 9] = [
        ("n", |row, _| format!("{}", row + 7)),
        ("x", |row, _| format!("{}", row as f64 / 8.0)),
        ("", |row, _| format!("{}", row * 37 % 3001)),
        ("orderId", |row, _| format!("{}", row * 7919 % 100_003)),
        ("ts", |row, noise| format!("{}", 1_700_000_000 + 200 * row + noise)),
        ("day_of_week", |row, _| format!("{}", row / 24 % 7)),
        ("when", |row, _| format!("{} Jan {}", 1 + row % 30, 1900 + row / 30)),
        ("note", |row, _| format!("remark {row}")),
        ("site", |_, _| "north".into()),
    ];
    for (name, cell) in cases {
        let folder = beside_values(name, cell);
        folder.train("rows.csv -k 1");
        assert_eq!(folder.model().column_names, ["value"], "{name}");
    }
}

#[test]
fn a_doubtful_column_needs_a_decision() {
    let cases: [(&str, Cell, &str); 8] = [
        ("total", |row, noise| format!("{}", 1000 * row + noise), "run one way"),
        ("item", |row, _| format!("{}", row * row % 6007), "never repeat"),
        ("hour", |_, noise| format!("{}", noise % 24), "a calendar out of order"),
        ("shop", |row, _| ["3", "42", "17"][row % 3].into(), "ids that repeat"),
        ("shop", |row, _| ["3", "42"][row / 2500].into(), "ids that repeat"),
        (
            "mood",
            |row, noise| if row < 2500 { "" } else { ["sad", "calm"][noise % 2] }.into(),
            "labels",
        ),
        ("mood", |_, noise| format!("{}", 1 + noise % 5), "--family mood=categorical"),
        (
            "level",
            |row, noise| if row < 2500 { "off".into() } else { format!("{noise}") },
            "--columns",
        ),
    ];
    for (name, cell, message) in cases {
        beside_values(name, cell).fails("train rows.csv -k 1", message);
    }
    Folder::new().fails("train diary.csv --states 2", "\"patient\" seems to tell several");
    Folder::new().fails("train diary.csv --sequence-column patient --states 2", "--columns");
}

#[test]
fn labels_beside_row_names_keep_their_header() {
    let folder = Folder::new();
    folder.write("rows.csv", ",seen\n0,a\n1,b\n2,a\n");
    assert_eq!(folder.json("train rows.csv -k 1")["steps"], 3);
    assert_eq!(folder.model().column_names, ["seen"]);
}
