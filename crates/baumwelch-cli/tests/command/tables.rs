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
        LEVELS.replace(',', "   ").replace('\n', " \n  "),
        LEVELS.replace(',', " ").replace("date", "# date"),
        LEVELS.replace("date,", ""),
        european.replace(';', " ").replace("2024-01-", ""),
        format!("{LEVELS}\n# end of export\n"),
        format!("```csv\n{LEVELS}```\n"),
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
        (COUNTS.replace("1992,3", "year,count"), "line 4 repeats the header"),
        (COUNTS.replace("1992,3", "# moved"), "line 4: a comment stands among the rows"),
        ("day,count\n1.5.24,1\n2.5.24,2\nSumme,3\n".into(), "starts with \"Summe\""),
        (
            "count,note\n1,\"big\n2,\n3,5\"\n".into(),
            "line 2: a quote opens here and closes in line 4",
        ),
        ("year,count\n".into(), "no rows"),
        ("\n".into(), "the file is empty"),
    ];
    for (table, message) in faults {
        folder.write("bad.csv", table);
        folder.fails("train bad.csv --columns count --family poisson --states 2", message);
    }
    folder.write("bad.csv", LEVELS.replace("date,level\n2024-01-01,1.5", "2024-01-01,low"));
    folder.fails("train bad.csv --states 2", "may be names or data");
    folder.fails("train absent.csv --states 2", "absent.csv");
    assert!(!folder.path("model.json").exists());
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
fn an_empty_row_that_may_be_a_step_needs_a_decision() {
    let folder = Folder::new();
    folder.write("missing.csv", "seen\na\nNA\nc\n");
    folder.write("skip.csv", "seen\na\nc\n\n\n");
    for table in ["seen\na\n\nc\n", "x,seen\n4,a\n,\n1,c\n", "\"seen\"\n\"a\"\n\n\"c\"\n"] {
        folder.write("rows.csv", table);
        folder.fails("score textbook.json rows.csv", "line 3: this row is empty");
        for answer in ["missing", "skip"] {
            let expected = folder.score(&format!("textbook.json {answer}.csv"));
            let options = format!("rows.csv --empty-rows {answer}");
            assert_eq!(folder.score(&format!("textbook.json {options}")), expected);
            let trained = folder.train(&format!("{options} --init textbook.json --iterations 1"));
            assert_near(folder.score("model.json rows.csv"), trained, 1e-12);
        }
    }
}

#[test]
fn skipped_lines_are_reported() {
    let folder = Folder::new();
    folder.write("rows.csv", format!("Quakes\n\n{}# end\n", COUNTS.replace("1995", ",\n1995")));
    let notes = folder.command("train rows.csv --states 1").output().unwrap().stderr;
    let notes = String::from_utf8(notes).unwrap();
    for note in ["2 lines above the table", "2 lines with no data", "Left out \"year\"", "12 steps"]
    {
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn two_readings_need_a_decision() {
    let folder = Folder::new();
    let pitches = format!("440,1000\n{}", "0.5,1.5\n2.5,0.5\n1.5,2.5\n".repeat(4));
    let cases = [
        ("79 122\n80 131\n12 500\n", "--separator", "--separator ;", (3, 1)),
        ("10,5\n11,25\n9,75\n", "--decimal comma", "--decimal comma", (3, 1)),
        ("10,5\n11,25\n9,75\n", "--separator ','", "--separator ,", (3, 2)),
        ("0,1,2\n5,9,4\n7,3,8\n", "--header 1", "--header 1", (2, 3)),
        (&pitches, "--header 1", "--header 1", (12, 2)),
        ("0\n5\n3\n", "--header 0", "--header 0", (3, 1)),
        ("rain\ndry\nrain\nrain\n", "--header 1", "--header 1", (3, 1)),
        ("rain\ndry\nrain\nrain\n", "--header 0", "--header 0", (4, 1)),
        ("2001,2002,2003\n1.5,2.5,0.5\n0.5,1.5,2.5\n", "--header 1", "--header 1", (2, 3)),
    ];
    for (table, hint, answer, (steps, columns)) in cases {
        folder.write("rows.csv", table);
        folder.fails("train rows.csv --states 1", hint);
        let trained = folder.json(&format!("train rows.csv -k 1 {answer} -o model.json"));
        assert_eq!(
            (&trained["steps"], folder.model().width()),
            (&steps.into(), columns),
            "{table}"
        );
    }
    folder.write("row.csv", "1.5,".repeat(30) + "2.5");
    folder.fails("train row.csv --states 1", "31 columns and only 1 row");
}

#[test]
fn rows_that_spell_the_header_are_kept() {
    let folder = Folder::new();
    for (table, option) in
        [("rain\ndry\nrain\nrain\n", "--columns rain"), ("0\n4\n0\n0\n", "--header 1")]
    {
        folder.write("rows.csv", table);
        assert_eq!(folder.json(&format!("train rows.csv -k 1 {option} -o model.json"))["steps"], 3);
        assert_eq!(folder.json("score model.json rows.csv")["steps"], 3);
    }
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
        "score textbook.json long.csv --sequence-column id",
        &format!("line {}, column \"seen\": \"z\"", 2 * ROWS + 2),
    );
}
