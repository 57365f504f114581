//! Text is read in blocks, and copied only where a pipe has to be read twice.

use assert_cmd::Command;

use crate::support::{Folder, gzip};

/// More bytes than a pipe may keep in memory, in rows whose values take little room.
fn long_table() -> String {
    let rows = ["a", "b", "c"].map(|label| format!("{label}{:199}\n", ""));
    format!("seen\n{}", rows.concat().repeat(30_000))
}

#[test]
#[cfg(unix)]
fn only_a_pipe_that_is_read_twice_needs_a_temporary_folder() {
    let (folder, table) = (Folder::new(), long_table());
    let utf16: Vec<_> =
        format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("table.csv.gz", gzip(&table));
    folder.write("table.csv", utf16);
    let run = |arguments: &str| {
        let mut command = Command::from(folder.command(&format!("{arguments} --json")));
        command.env("TMPDIR", folder.path("absent")).write_stdin(&table[..]).output().unwrap()
    };
    let train = |input| run(&format!("train {input} --header 1 --format table --states 1"));
    for input in ["table.csv.gz", "table.csv", "- --columns seen"] {
        let trained: serde_json::Value = serde_json::from_slice(&train(input).stdout).unwrap();
        assert_eq!(trained["steps"], 90_000, "{input}");
    }
    assert!(String::from_utf8_lossy(&train("-").stderr).contains("TMPDIR"));
}

#[test]
fn a_pipe_that_is_read_twice_gives_what_a_file_gives() {
    let (folder, table) = (Folder::new(), long_table());
    folder.write("table.csv", &table);
    let expected = folder.train("table.csv --states 1");
    for content in [gzip(&table), table.into_bytes()] {
        let trained = folder.pipe("train - --format table --states 1 --json", content);
        let trained: serde_json::Value = serde_json::from_str(&trained).unwrap();
        assert_eq!(trained["log_likelihood"], expected);
    }
}

#[test]
fn comments_may_end_a_table_however_many_blocks_they_fill() {
    let folder = Folder::new();
    let (rows, end) = ("a,1\nb,2\n".repeat(100_000), "# end\n".to_owned() + &"\n".repeat(1 << 20));
    folder.write("table.csv", format!("seen,other\n{rows}{end}"));
    assert_eq!(folder.json("score textbook.json table.csv")["steps"], 200_000);
    folder.write("table.csv", format!("seen,other\n{rows}{end}c,3\n"));
    folder.fails("score textbook.json table.csv", "line 200002: a comment stands among the rows");
}

#[test]
fn a_line_that_is_cut_keeps_its_accents_and_columns() {
    let folder = Folder::new();
    folder.write("long.txt", "e\u{301}\u{304b}\u{3099} x".repeat(200_000) + "\u{2003}");
    assert_eq!(folder.json("train long.txt --by character --states 1")["steps"], 800_000);
    folder.write("long.fa", format!(">one\n{}7\n", "acGT".repeat(200_000)));
    folder.fails("train long.fa --states 1", "line 2, column 800001");
}

#[test]
fn a_gzipped_file_that_is_cut_short_is_an_error() {
    let (folder, content) = (Folder::new(), gzip(long_table()));
    folder.write("table.csv.gz", &content[..content.len() / 2]);
    folder.fails("score textbook.json table.csv.gz", "cannot read past line");
}
