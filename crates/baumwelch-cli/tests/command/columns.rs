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
    let cases: [(&str, Cell); 10] = [
        (
            "since",
            |row, _| if row < 2500 { String::new() } else { format!("Jan {}", row / 100 + 1900) },
        ),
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
    let cases: [(&str, Cell, &str); 9] = [
        (
            "when",
            |row, _| if row < 500 { format!("Jan {}", row + 1500) } else { "unknown".into() },
            "dates and other text",
        ),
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
fn text_is_free_or_labels_by_all_its_values() {
    let folder = Folder::new();
    let words = |rows: usize| String::from_iter((0..rows).map(|row| format!("w{}\n", row % 2500)));
    folder.write("rows.csv", format!("word\n{}", words(2600)));
    folder.fails("train rows.csv -k 1", "ids or free text");
    folder.write("rows.csv", format!("word\n{}", words(7500)));
    assert_eq!(folder.json("train rows.csv -k 1")["steps"], 7500);
}

#[test]
fn numbers_below_many_words_are_no_labels() {
    let folder = beside_values(
        "level",
        |row, noise| if row < 2500 { "off".into() } else { format!("{noise}") },
    );
    folder.fails("train rows.csv -k 1 --columns level", "line 2, column \"level\": \"off\"");
}

#[test]
fn a_later_file_needs_only_the_columns_that_are_modelled() {
    let folder = beside_values("note", |row, _| format!("remark {row}"));
    folder.write("more.csv", "value\n1.5\n7.5\n");
    assert_eq!(folder.json("train rows.csv more.csv -k 1")["steps"], 3002);
}

#[test]
fn labels_are_chosen_from_a_pipe_too() {
    let folder = Folder::new();
    folder.write("first.csv", "t,seen\n1,a\n2,b\n3,a\n");
    let summary = folder.pipe("train first.csv - -k 1", "t,seen\n1,c\n2,a\n");
    assert!(summary.contains("5 steps in 2 sequences"), "{summary}");
}

#[test]
fn labels_beside_row_names_keep_their_header() {
    let folder = Folder::new();
    folder.write("rows.csv", ",seen\n0,a\n1,b\n2,a\n");
    assert_eq!(folder.json("train rows.csv -k 1")["steps"], 3);
    assert_eq!(folder.model().column_names, ["seen"]);
}

#[test]
fn words_under_a_family_of_numbers_are_pointed_to_their_own() {
    let folder = Folder::new();
    folder.write("words.csv", "who,word,n\nann,yes,1\nbob,no,2\nann,no,4\nbob,yes,3\n");
    let hint =
        "line 2, column \"word\" (it holds only words; to model those, use the family categorical)";
    folder.fails("train words.csv -k 2 --family word=bernoulli", hint);
}
