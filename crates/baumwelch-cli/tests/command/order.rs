//! Tables whose rows are not the steps of one sequence, earliest first.

use crate::support::{Folder, assert_near, column};

/// A table of the textbook model's symbols, with these cells before them.
fn table(header: &str, cells: &str) -> String {
    let rows = cells.split('|').zip("abccab".chars().cycle());
    let rows: String = rows.map(|(cells, seen)| format!("{cells},{seen}\n")).collect();
    format!("{header},seen\n{rows}")
}

#[test]
fn rows_out_of_order_are_refused() {
    let folder = Folder::new();
    let (reversed, mixed) = ("from the latest to the earliest", "tell several sequences apart");
    let cases = [
        ("when", "2024-02-01|2024-01-31|2024-01-30|2024-01-29", reversed),
        ("when", "2/1/2024|1/31/2024|1/30/2024|1/29/2024", reversed),
        ("when", "1.1.2024 9:03|1.1.2024 9:02|1.1.2024 9:01|1.1.2024 9:00", reversed),
        ("when", "\"Feb 01, 2024\"|\"Jan 31, 2024\"|\"Jan 30, 2024\"|\"Jan 29, 2024\"", reversed),
        ("when", "01/01/24|12/31/23|12/30/23|12/29/23", reversed),
        ("when", "1-May-24|30-Apr-24|29-Apr-24|28-Apr-24", reversed),
        ("when", "1:02 PM|1:01 PM|12:59 PM|11:00 AM", reversed),
        ("when", "2024Q1|2023Q4|2023Q3|2023Q2", reversed),
        ("when", "1700000181|1700000120|1700000063|1700000000", reversed),
        ("time_s", "7.5|4.25|3|0.5", reversed),
        ("year", "1999|2000|1998|2001", "line 4: column \"year\" goes back"),
        ("user_id", "7|3|3|7|3", mixed),
        ("year,shop", "2001,x|2001,y|2002,y|2002,x|2003,x|2004,x|2004,y", mixed),
    ];
    for (header, cells, message) in cases {
        folder.write("rows.csv", table(header, cells));
        folder.fails("score textbook.json rows.csv", message);
        folder.fails("train rows.csv --columns seen --states 1", message);
        let trained = folder.train("rows.csv --columns seen --states 1 --order file");
        assert_near(folder.score("model.json rows.csv"), trained, 1e-12);
    }
}

#[test]
fn rows_in_order_are_taken() {
    let folder = Folder::new();
    let cases = [
        ("when", "30.01.2024|31.01.2024|01.02.2024|02.02.2024"),
        ("when", "1/11/2024|1/12/2024|2/1/2024|2/2/2024"),
        ("when", "2024-10-27T02:30|2024-10-27T02:00|2024-10-27T02:30|2024-10-27T03:00"),
        ("year", "1999.25|1999.5|1999.75|2000"),
        ("year,month", "1999,11|1999,12|2000,1|2000,2"),
        ("due,paid", "2024-03-01,2024-01-01|2024-02-01,2024-01-02|2024-04-01,2024-01-03|,"),
        ("id", "7|7|7|7"),
    ];
    folder.write("bare.csv", "seen\na\nb\nc\nc\n");
    let expected = folder.score("textbook.json bare.csv");
    for (header, cells) in cases {
        folder.write("rows.csv", table(header, cells));
        assert_eq!(folder.score("textbook.json rows.csv"), expected, "{cells}");
    }
    folder.write("rows.csv", table("id,year", "p,2001|p,2002|q,2001|q,2002"));
    folder.run("score textbook.json rows.csv --sequence-column id");
}

#[test]
fn reversed_rows_are_decoded_in_time_order_and_written_in_place() {
    let folder = Folder::new();
    folder.write("late.csv", "year,seen\n2003,c\n2002,b\n2001,a\n");
    folder.write("early.csv", "year,seen\n2001,a\n2002,b\n2003,c\n");
    let expected = folder.score("textbook.json early.csv early.csv");
    assert_eq!(folder.score("textbook.json late.csv late.csv --order reverse"), expected);
    folder.write("late.csv", "id,seen\np,c\nq,c\np,b\np,a\n");
    let decoded = folder.run("decode textbook.json late.csv --order reverse --sequence-column id");
    assert_eq!(column(&decoded, "state"), ["0", "0", "0", "1"]);
}

#[test]
fn the_last_rows_of_a_long_file_are_checked_too() {
    let folder = Folder::new();
    let rows = |cell: &dyn Fn(usize) -> usize| -> String {
        (0..300_000).map(|row| format!("{},a\n", cell(row))).collect()
    };
    folder.write("rows.csv", format!("user,seen\n{}", rows(&|row| row / 299_000)));
    folder.fails("score textbook.json rows.csv", "--sequence-column");
    folder.write("rows.csv", format!("timestamp,seen\n{}", rows(&|row| row % 299_000)));
    folder.fails("score textbook.json rows.csv", "line 299002: column \"timestamp\" goes back");
    folder.write("rows.csv", format!("user,seen\n{}", rows(&|row| row % 5000)));
    folder.fails("score textbook.json rows.csv", "--sequence-column");
    let late = ",a\n".repeat(300_000) + "2024-01-02,a\n2024-01-01,b\n";
    folder.write("rows.csv", format!("when,seen\n{late}"));
    folder.fails("score textbook.json rows.csv", "line 300003: column \"when\" goes back");
}

#[test]
fn a_model_remembers_the_reverse_order_unless_dates_say_otherwise() {
    let folder = Folder::new();
    folder.write("late.csv", table("year", "2004|2003|2002|2001"));
    let trained = folder.train("late.csv --init textbook.json --iterations 1 --order reverse");
    folder.write("bare.csv", "seen\na\nb\nc\nc\n");
    folder.write("early.csv", "year,seen\n2001,c\n2002,c\n2003,b\n2004,a\n");
    for file in ["late.csv", "bare.csv", "early.csv"] {
        assert_near(folder.score(&format!("model.json {file}")), trained, 1e-12);
    }
    assert!((folder.score("model.json bare.csv --order file") - trained).abs() > 0.01);
    folder.write("timed.csv", table("t", "1|2|3|4"));
    folder.fails("score model.json timed.csv", "trained with --order reverse");
}
