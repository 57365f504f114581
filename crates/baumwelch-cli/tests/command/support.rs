//! A scratch folder in which to run the command.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// Counts in two regimes, with a column that must not be modelled.
pub const COUNTS: &str = "year,count\n1990,2\n1991,1\n1992,3\n1993,0\n1994,2\n1995,12\n1996,15\n\
    1997,11\n1998,14\n1999,1\n2000,2\n2001,3\n";

/// A textbook model, on whose symbols a, b, c the best path is 1, 0, 0 with probability 0.01344.
pub const TEXTBOOK: &str = r#"{"format": "baumwelch-hmm", "version": 1, "model": {
    "column_names": ["seen"],
    "chain": {"start": [0.6, 0.4], "transitions": [[0.7, 0.3], [0.4, 0.6]]},
    "emissions": [{"family": "categorical", "symbols": ["a", "b", "c"],
        "probabilities": [[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]}]}}"#;

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// A folder that holds the example data, `counts.csv` and `textbook.json`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for entry in root().join("examples/data").read_dir().unwrap().map(Result::unwrap) {
            std::fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder.write("counts.csv", COUNTS);
        folder.write("textbook.json", TEXTBOOK);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The command with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_baumwelch"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// The standard output of a run that must succeed on this standard input.
    pub fn pipe(&self, arguments: &str, input: impl Into<Vec<u8>>) -> String {
        let mut command = assert_cmd::Command::from(self.command(arguments));
        let finished = command.write_stdin(input).assert().success();
        String::from_utf8(finished.get_output().stdout.clone()).unwrap()
    }

    pub fn run(&self, arguments: &str) -> String {
        self.pipe(arguments, "")
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// Trains into `model.json` and returns the log-likelihood.
    pub fn train(&self, arguments: &str) -> f64 {
        self.json(&format!("train {arguments} -o model.json"))["log_likelihood"].as_f64().unwrap()
    }

    pub fn model(&self) -> baumwelch::Hmm {
        baumwelch::Hmm::load(self.path("model.json")).unwrap()
    }

    pub fn score(&self, arguments: &str) -> f64 {
        self.run(&format!("score {arguments}")).trim_end().parse().unwrap()
    }

    /// Asserts that a run ends with `code`, no result, and a message that has `expected` in it.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str, expected: &str) {
        let finished =
            assert_cmd::Command::from(self.command(arguments)).assert().code(code).stdout("");
        let message = String::from_utf8_lossy(&finished.get_output().stderr);
        assert!(message.contains(expected), "{arguments}: expected {expected:?} in {message:?}");
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, expected: &str) {
        self.exits(1, arguments, expected);
    }
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// A file of the real data that do not ship with the project.
pub fn shared(name: &str) -> Option<Vec<u8>> {
    let content = std::fs::read(root().join("../shared/data").join(name)).ok();
    if content.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "../shared/data/{name} is missing");
        // The test harness would hide what `eprintln!` prints.
        let _ = writeln!(std::io::stderr(), "skipped: ../shared/data/{name} is missing");
    }
    content
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The cells of a CSV text in the column called `name`.
pub fn column(table: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let index = reader.headers().unwrap().iter().position(|cell| cell == name).unwrap();
    reader.records().map(|record| record.unwrap()[index].to_owned()).collect()
}

pub fn numbers(table: &str, name: &str) -> Vec<f64> {
    column(table, name).iter().map(|cell| cell.parse().unwrap()).collect()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
