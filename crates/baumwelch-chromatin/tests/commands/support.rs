//! A scratch directory to run commands in.

use std::fs;
use std::io::{Read, Write};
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

/// A `folder` of ChromHMM's outputs. Without it a test skips, except in CI.
pub fn shared(folder: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/chromhmm").join(folder);
    if !path.is_dir() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{} is missing", path.display());
        // The test harness would hide `eprintln!`.
        let _ = writeln!(std::io::stderr(), "SKIPPED: {} is missing", path.display());
        return None;
    }
    Some(path)
}

/// The command lines that made such a folder, from its README.
pub fn command_lines(root: &Path) -> Vec<String> {
    let page = read_text(&root.join("README.md"));
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.flat_map(|block| block.trim().lines()).map(str::to_owned).collect()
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

/// An uncompressed BAM file of 36-base reads on chr1, given as positions and flags.
pub fn bam(reads: &[(i32, i32)]) -> Vec<u8> {
    let words =
        |words: &[i32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut bytes =
        [b"BAM\x01".to_vec(), words(&[0, 1, 5]), b"chr1\0".to_vec(), words(&[1000])].concat();
    for &(position, flags) in reads {
        let name = i32::from_le_bytes(*b"abc\0");
        bytes.extend(words(&[40, 0, position, 4, flags << 16 | 1, 0, -1, -1, 0, name, 36 << 4]));
    }
    bytes
}

pub fn bgzf(bytes: &[u8]) -> Vec<u8> {
    let mut writer = noodles_bgzf::io::Writer::new(Vec::new());
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap()
}

/// The text of a binary file whose rows are written like `"010 110"`.
pub fn binary(cell_and_chromosome: &str, rows: &str) -> String {
    let width = rows.split_whitespace().next().unwrap().len();
    let marks: Vec<_> = (0..width).map(|mark| format!("m{mark}")).collect();
    let row = |row: &str| row.chars().map(String::from).collect::<Vec<_>>().join("\t") + "\n";
    let rows: String = rows.split_whitespace().map(row).collect();
    format!("{cell_and_chromosome}\n{}\n{rows}", marks.join("\t"))
}

/// The text of a model whose states are sticky, with these `[absent, present]` for every mark.
pub fn model(marks: usize, emissions: &[[f64; 2]]) -> String {
    let states = emissions.len();
    let mut text = format!("{states}\t{marks}\tE\n");
    for (state, pair) in (1..).zip(emissions) {
        text += &format!("probinit\t{state}\t{}\n", 1.0 / states as f64);
        for to in 1..=states {
            let probability = 0.2 / states as f64 + if to == state { 0.8 } else { 0.0 };
            text += &format!("transitionprobs\t{state}\t{to}\t{probability}\n");
        }
        for (mark, outcome) in (0..marks).flat_map(|mark| [(mark, 0), (mark, 1)]) {
            text += &format!(
                "emissionprobs\t{state}\t{mark}\tm{mark}\t{outcome}\t{:e}\n",
                pair[outcome]
            );
        }
    }
    text
}
