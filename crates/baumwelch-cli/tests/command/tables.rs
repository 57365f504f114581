//! Tables as people really save them.

use std::fmt::Write;

use crate::support::{COUNTS, Folder, assert_near, column, gzip};

const LEVELS: &str = "date,level\n2024-01-01,1.5\n2024-01-02,1.25\n2024-01-03,1.75\n2024-01-04,1209.5\n\
    2024-01-05,1208.25\n2024-01-06,1210.5\n2024-01-07,-1.5\n";

#[test]
fn untidy_forms_give_the_clean_result() {
    let folder = Folder::new();
    let european = LEVELS.replace(',', ";").replace('.', ",");
    let one_column = |table: &str| -> String {
        table
            .lines()
            .map(|row| row[row.find([',', ';']).unwrap() + 1..].to_owned() + "\n")
            .collect()
    };
    let forms = [
        LEVELS.replace('\n', "\r\n"),
        LEVELS.replace('\n', "\r"),
        LEVELS.replace('\n', ",\n"),
        LEVELS.replace('\n', "\n\n,\n  \n"),
        LEVELS.replace(',', " , "),
        LEVELS.replace(',', "\t"),
        LEVELS.replace(',', "|"),
        LEVELS.replace("1209.5", "\"1,209.5\"").replace('-', "\u{2212}"),
        LEVELS.replace("level", " LEVEL "),
        LEVELS.replace("2024-01-04", "date,level\n2024-01-04"),
        LEVELS.trim_end().into(),
        LEVELS.replace("date,level\n", ""),
        format!("\u{feff}{LEVELS}"),
        format!("River levels\n{LEVELS}"),
        format!("River levels,\nStation,Upper\n,\n{LEVELS}"),
        format!("# exported, by hand\n{LEVELS}"),
        format!("sep=;\n{european}"),
        european.replace("1209", "1.209"),
        one_column(&european),
        one_column(LEVELS),
        one_column(LEVELS)
            .lines()
            .skip(1)
            .enumerate()
            .map(|(row, level)| format!("{row} {level}\n"))
            .collect(),
    ];
    folder.write("clean.csv", LEVELS);
    let clean = folder.train("clean.csv --states 1");
    let utf16 = "\u{feff}".encode_utf16().chain(LEVELS.encode_utf16()).flat_map(u16::to_le_bytes);
    for form in forms.map(String::into_bytes).into_iter().chain([utf16.collect(), gzip(LEVELS)]) {
        folder.write("form.csv", &form);
        assert_eq!(folder.train("form.csv --states 1"), clean, "{}", form.escape_ascii());
    }
}

#[test]
fn faults_are_named_with_their_place() {
    let folder = Folder::new();
    let faults = [
        (COUNTS.replace("1992,3", "1992,three"), "bad.csv: line 4, column \"count\": \"three\""),
        (COUNTS.replace("1990,2", "\r\n1990,inf"), "line 3, column \"count\": \"inf\""),
        (
            COUNTS.replace("1990,2", "when,quakes"),
            "line 2, column \"count\" (if this line is the header, say --header 2)",
        ),
        (
            COUNTS.replace("1992,3", "1992,3.5"),
            "bad.csv: line 4, column \"count\": 3.5 is not a count",
        ),
        (COUNTS.replace("1992,3", "1992,3,4"), "line 4: expected 2 cells"),
        (COUNTS.replace("1992,3", "1992"), "line 4: expected 2 cells"),
        (COUNTS.replace("1992,3", "\"1992,3"), "line 4: a quote opens here and never closes"),
        (
            COUNTS.replace("count", "total"),
            "no column is called \"count\"; there are \"year\", \"total\"",
        ),
        (COUNTS.replace("year", "count"), "more than one column is called \"count\""),
        (format!("{COUNTS}Total,66\n"), "line 14: the last row starts with \"Total\""),
        ("n;count\n1;1.234\n2;2.345\n".into(), "\"1.234\" may be 1.234 or 1234; say --decimal"),
        ("year,count\n1990,\n1991,NA\n".into(), "every value of \"count\" is missing"),
        (COUNTS.replace("1992,3", "1992,-1e300"), "line 4, column \"count\": -1e300 is too large"),
        ("year,count\n".into(), "no rows"),
        ("\n".into(), "the file is empty"),
    ];
    for (table, message) in faults {
        folder.write("bad.csv", table);
        folder.fails("train bad.csv --columns count --family poisson --states 2", message);
    }
    folder.write("bad.csv", LEVELS.replace("date,level\n2024-01-01,1.5", "2024-01-01,low"));
    folder.fails("train bad.csv --states 2", "line 1, column \"column2\"");
    folder.fails("train absent.csv --states 2", "absent.csv");
    assert!(!folder.path("model.json").exists());
}

#[test]
fn ids_dates_and_row_numbers_are_not_modelled_unasked() {
    let folder = Folder::new();
    let mut table = String::from(",when,n,orderId,clock,value\n");
    for (row, value) in [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8].into_iter().enumerate() {
        writeln!(
            table,
            "{row},{}/1/2020,{},{},{},{value}.5",
            row + 1,
            row + 7,
            row * 37 % 101,
            row * row
        )
        .unwrap();
    }
    folder.write("wide.csv", table);
    folder.train("wide.csv --states 1");
    assert_eq!(folder.model().column_names, ["value"]);
    folder.fails("train diary.csv --states 2", "\"patient\"  ids that repeat");
    folder.fails("train diary.csv --sequence-column patient --states 2", "--columns");
}

#[test]
fn calendars_and_cycling_ids_are_not_modelled_unasked() {
    let folder = Folder::new();
    let row =
        |row: usize| format!("{},{},{}.5\n", row * 5 % 7, 1990 + row * 3 % 11, row * row % 13);
    let rows: String = (0..24).map(row).collect();
    folder.write("days.csv", format!("day_of_week,birth_year,value\n{rows}"));
    folder.train("days.csv --states 1");
    assert_eq!(folder.model().column_names, ["value"]);
    let row = |row: usize| format!("{},{}.5\n", [3, 42, 17][row % 3], row * row % 13);
    folder.write("shops.csv", format!("shop,value\n{}", (0..24).map(row).collect::<String>()));
    folder.fails("train shops.csv --states 1", "\"shop\"   ids that repeat");
}

#[test]
fn numbers_are_never_taken_for_labels() {
    let folder = Folder::new();
    for cells in ["1.5%\n2%\n1.5%\n", "$1.5\n$2\n$1.5\n", "1.5\n-\n-\n-\n2\n-\n"] {
        folder.write("rates.csv", format!("rate\n{cells}"));
        folder.fails("train rates.csv --columns rate --states 1", "is not a finite number");
    }
    folder.write("rates.csv", "rate\n1.5\n.\n.\n.\n3.5\n.\n");
    folder.train("rates.csv --columns rate --states 1");
    assert_near(folder.model().emissions[0].means()[0][0], 2.5, 1e-12);
}

#[test]
fn families_follow_the_values() {
    let folder = Folder::new();
    let rows = "0,3,71,0.5,x\n1,0,72,2,y\ntrue,7,72,1,x\n0,2,70,-1,y\n".repeat(3);
    folder.write("mixed.csv", format!("flag,calls,pulse,gain,kind\n{rows}"));
    folder.train("mixed.csv --columns flag,calls,pulse,kind,gain --states 1");
    let model = folder.model();
    let families: Vec<_> = model.emissions.iter().map(baumwelch::Emission::name).collect();
    assert_eq!(families, ["bernoulli", "poisson", "gaussian", "categorical"]);
    assert_eq!(model.column_names, ["flag", "calls", "pulse", "gain", "kind"]);
}

#[test]
fn missing_cells_keep_their_steps() {
    // P(a, anything, c) under the textbook model.
    let expected = (0.06_f64 * (0.61 * 0.5 + 0.39 * 0.1) + 0.24 * (0.52 * 0.5 + 0.48 * 0.1)).ln();
    let folder = Folder::new();
    for table in ["seen\na\nNA\nc\n", "seen\na\n\"\"\nc\n", "t,seen\n1,a\n2,\n3,c\n"] {
        folder.write("gaps.csv", table);
        assert_near(folder.score("textbook.json gaps.csv"), expected, 1e-12);
    }
    folder.write("gaps.csv", "seen\na\nd\nc\n");
    folder.fails(
        "score textbook.json gaps.csv",
        "gaps.csv: line 3, column \"seen\": \"d\" is not among",
    );
    assert_near(folder.score("textbook.json gaps.csv --unknown missing"), expected, 1e-12);
}

#[test]
fn labels_that_look_alike_need_a_decision() {
    let folder = Folder::new();
    folder.write("moods.csv", "mood\ncalm\ncafe\u{301}\ncalm\nCalm\ncaf\u{e9}\n");
    folder.fails(
        "train moods.csv --states 1",
        "line 5, column \"mood\": \"Calm\" looks like \"calm\" in line 2",
    );
    for (case, symbols) in [("keep", 3), ("ignore", 2)] {
        let trained = folder.train(&format!("moods.csv --states 1 --case {case}"));
        assert_eq!(folder.model().emissions[0].means().n_columns(), symbols);
        assert_near(folder.score("model.json moods.csv"), trained, 1e-12);
    }
}

#[test]
fn interleaved_sequences_are_gathered_and_written_back_in_place() {
    let folder = Folder::new();
    folder.write("panel.csv", "id,seen\np,a\nq,c\np,b\nq,c\np,c\n");
    let decoded = folder.run("decode textbook.json panel.csv --sequence-column id");
    assert_eq!(decoded, "id,seen,state\np,a,1\nq,c,0\np,b,0\nq,c,0\np,c,0\n");
    let each = folder.run("score textbook.json panel.csv panel.csv --sequence-column id --each");
    assert_eq!(column(&each, "steps"), ["3", "2", "3", "2"]);
}

#[test]
fn rows_longer_than_a_block_are_read() {
    const COLUMNS: usize = 60_000;
    let row = |cell: &dyn Fn(usize) -> String| {
        (0..COLUMNS).map(cell).collect::<Vec<_>>().join(",") + "\n"
    };
    let header = row(&|column| format!("reading_of_channel_{column}"));
    let folder = Folder::new();
    folder.write("wide.csv", header + &row(&|_| "-1".into()) + &row(&|_| "1".into()));
    // Each column is standard normal, and each value one deviation out.
    let expected = -(COLUMNS as f64) * (std::f64::consts::TAU.ln() + 1.0);
    assert_near(folder.train("wide.csv --states 1 --starts 1"), expected, 1e-5);
    assert_near(folder.score("model.json wide.csv"), expected, 1e-5);
}

#[test]
fn a_file_of_many_blocks_keeps_its_rows_and_line_numbers() {
    const ROWS: usize = 300_000;
    let folder = Folder::new();
    let mut table = String::from("id,note,seen\r\n");
    for row in 0..ROWS {
        write!(table, "{},\"{row},\r\n\"\"\",{}\r\n", row / 70_000, ["c", "a", "b"][row % 7 % 3])
            .unwrap();
    }
    folder.write("long.csv", &table);
    let decode = |threads| {
        folder
            .run(&format!("decode textbook.json long.csv --sequence-column id --threads {threads}"))
    };
    let decoded = decode(1);
    assert!(decoded == decode(3));
    assert!(column(&decoded, "note").into_iter().eq((0..ROWS).map(|row| format!("{row},\n\""))));
    folder.write("long.csv", table + "9,,z\r\n");
    folder.fails(
        "score textbook.json long.csv",
        &format!("line {}, column \"seen\": \"z\"", 2 * ROWS + 2),
    );
}
