//! A scratch directory to run commands in.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use baumwelch_chromatin::{Console, Error, execute};
use flate2::read::MultiGzDecoder;
use tempfile::TempDir;

/// Everything that a command printed.
#[derive(Default)]
struct Transcript(Mutex<String>);

impl Console for Transcript {
    fn progress(&self, line: &str) {
        *self.0.lock().unwrap() += &format!("{line}\n");
    }

    fn warning(&self, line: &str) {
        self.progress(&format!("warning: {line}"));
    }
}

pub fn run_words(words: &[String]) -> Result<String, Error> {
    let transcript = Transcript::default();
    execute(words, &transcript)?;
    Ok(transcript.0.into_inner().unwrap())
}

pub struct Scratch(TempDir);

impl Scratch {
    /// A directory that holds `files`, given as names and contents.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, content)| scratch.write(name, content));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        read_text(&self.path(name))
    }

    /// The files under `directory`.
    pub fn list(&self, directory: &str) -> Vec<String> {
        files_under(&self.path(directory))
    }

    /// Runs `line`, in which `@name` is a path in this directory.
    pub fn attempt(&self, line: &str) -> Result<String, Error> {
        let word = |word: &str| match word.strip_prefix('@') {
            Some(name) => self.path(name).display().to_string(),
            None => word.to_owned(),
        };
        run_words(&line.split_whitespace().map(word).collect::<Vec<_>>())
    }

    /// Runs `line`, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.attempt(line).unwrap()
    }

    /// Runs `line`, which must reject its data with a message that contains `message`.
    #[track_caller]
    pub fn rejects(&self, line: &str, message: &str) {
        match self.attempt(line) {
            Err(Error::Data(found)) if found.contains(message) => {}
            other => panic!("`{line}` gave {other:?}, not `{message}`"),
        }
    }
}

/// The text of `path`, decompressed.
pub fn read_text(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    if path.extension().is_none_or(|extension| extension != "gz") {
        return String::from_utf8(bytes).unwrap();
    }
    let mut text = String::new();
    MultiGzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
    text
}

/// The sorted paths of all files under `directory`, relative to it.
pub fn files_under(directory: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            names.extend(files_under(&entry.path()).iter().map(|file| format!("{name}/{file}")));
        } else {
            names.push(name);
        }
    }
    names.sort();
    names
}

/// The cells of a tab-separated text.
pub fn cells(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|line| line.split('\t').collect()).collect()
}
