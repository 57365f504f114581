//! Every command line of `../shared/chromhmm/reference/README.md`, against ChromHMM 1.27's outputs.

use std::path::{Path, PathBuf};

use crate::signal_rule::signal_calls;
use crate::support::{Scratch, cells, command_lines, files_under, read_text, run_words, shared};

fn reference() -> Option<PathBuf> {
    shared("reference")
}

/// `name` under `root`, where large files were compressed afterwards.
fn existing(root: &Path, name: &str) -> Option<PathBuf> {
    [root.join(name), root.join(format!("{name}.gz"))].into_iter().find(|path| path.exists())
}

/// One command line, run with its outputs in a scratch directory.
struct Run<'a> {
    line: &'a str,
    root: &'a Path,
    /// The output directory or prefix, under both `root` and `scratch`.
    output: &'a str,
    scratch: Scratch,
    printed: String,
}

impl<'a> Run<'a> {
    fn new(line: &'a str, root: &'a Path) -> Self {
        let words: Vec<_> = line.split(' ').collect();
        let output = words[words.len() - if words[0] == "LearnModel" { 3 } else { 1 }];
        let scratch = Scratch::with(&[]);
        std::fs::create_dir_all(scratch.path(output).parent().unwrap()).unwrap();
        let place = |&word: &&str| match existing(root, word) {
            _ if word == output => scratch.path(word).display().to_string(),
            Some(input) if word.contains('/') => input.display().to_string(),
            _ => word.to_owned(),
        };
        let words: Vec<_> = words.iter().map(place).collect();
        let printed = run_words(&words).unwrap_or_else(|error| panic!("{line}: {error}"));
        Self { line, root, output, scratch, printed }
    }

    /// The names of the outputs that both programs wrote. Neither may have written others.
    fn files(&self) -> Vec<String> {
        let mut ours = self.scratch.list("");
        ours.retain(|name| ![".html", ".png", ".svg"].iter().any(|end| name.ends_with(end)));
        let mut theirs = files_under(self.root);
        theirs.retain(|name| {
            let Some(rest) = name.strip_prefix(self.output) else { return false };
            let ends = [".txt", "_log10pvals.txt", "_dense.bed", "_expanded.bed"];
            let in_directory = rest.starts_with('/') && rest != "/stdout.txt";
            in_directory || ends.contains(&rest.trim_end_matches(".gz"))
        });
        if self.output == "sample/learn_p2" {
            ours.retain(|name| name.ends_with("_10.txt"));
        }
        let plain = |names: &[String]| -> Vec<String> {
            names.iter().map(|name| name.trim_end_matches(".gz").to_owned()).collect()
        };
        assert_eq!(plain(&ours), plain(&theirs), "{}", self.line);
        assert!(!ours.is_empty(), "{}", self.line);
        ours
    }

    /// Our text of the output `name`, and ChromHMM's.
    fn texts(&self, name: &str) -> (String, String) {
        let ours = self.scratch.read(name).replace(&format!("{}/", self.root.display()), "");
        (ours, read_text(&existing(self.root, name).unwrap()))
    }

    fn check(&self) {
        let files = self.files();
        let reversed = self.states_are_reversed(&files);
        for name in &files {
            let (ours, theirs) = self.texts(name);
            let (mut ours, theirs) = (cells(&ours), cells(&theirs));
            let base = name.rsplit('/').next().unwrap();
            let place = format!("{name} of `{}`", self.line);
            let flipped;
            if let Some(states) = reversed {
                if base.ends_with("_dense.bed") || base.ends_with("_expanded.bed") {
                    continue; // Their colours follow the numbers: see `tracks_of_reference_segments`.
                }
                flipped = reverse_states(base, &ours, states);
                ours = flipped.iter().map(|row| row.iter().map(String::as_str).collect()).collect();
            }
            let holds_columns =
                self.line.contains("-holdcolumnorder") || self.line.contains(" -f ");
            if base.starts_with("emissions_") && ours[0] != theirs[0] && !holds_columns {
                ours.iter_mut().for_each(|row| row[1..].reverse());
            }
            self.compare(&place, base, &ours, &theirs);
        }
        if self.line.starts_with("LearnModel") {
            let theirs = read_text(&self.root.join(self.output).join("stdout.txt"));
            assert_eq!(iterations(&self.printed), iterations(&theirs), "{}", self.line);
        }
    }

    /// The number of states, if they came out in exactly the opposite order.
    fn states_are_reversed(&self, files: &[String]) -> Option<usize> {
        let name = files.iter().find(|name| name.contains("/model_"))?;
        let (ours, theirs) = self.texts(name);
        let first_emission = |text: &str| {
            let line = text.lines().find(|line| line.starts_with("emissionprobs")).unwrap();
            line.rsplit('\t').next().unwrap().parse::<f64>().unwrap()
        };
        let differs = (first_emission(&ours) - first_emission(&theirs)).abs() > 1e-6;
        let may = !self.line.contains("-holdroworder") && !self.line.contains(" -o ");
        (differs && may).then(|| cells(&ours)[0][0].parse().unwrap())
    }

    fn compare(&self, place: &str, base: &str, ours: &[Vec<&str>], theirs: &[Vec<&str>]) {
        let is_model = ["model_", "emissions_", "transitions_"].iter().any(|s| base.starts_with(s));
        let exact = base.ends_with(".bed") || self.line.starts_with("Binarize");
        assert_eq!(ours.len(), theirs.len(), "lines of {place}");
        for (line, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
            assert_eq!(ours.len(), theirs.len(), "cells in line {line} of {place}");
            for (column, (&found, &expected)) in ours.iter().zip(theirs).enumerate() {
                if found == expected {
                    continue;
                }
                let place = format!("{found} for {expected} at {line},{column} of {place}");
                assert!(!exact, "{place}");
                let parse = |text: &str| text.parse::<f64>().unwrap_or_else(|_| panic!("{place}"));
                let (found, mut expected) = (parse(found), parse(expected));
                let mut tolerance = match ours[0] {
                    _ if is_model => 1e-10 * expected.abs().max(1.0),
                    _ if base.contains("_posterior") => 1.1e-4,
                    "Base" => 1.1e-10,
                    _ => 1.1e-5,
                };
                // ChromHMM divides this row by the bin size, which is a fault.
                if ours[0] == "Base" && base.contains("multicount") {
                    (expected, tolerance) = (200.0 * expected, 200.0 * tolerance);
                }
                assert!((found - expected).abs() <= tolerance, "{place}");
            }
        }
    }
}

/// The file `base` as it would be with its `states` states numbered backwards.
fn reverse_states(base: &str, rows: &[Vec<&str>], states: usize) -> Vec<Vec<String>> {
    let flip = |state: &str| (states + 1 - state.parse::<usize>().unwrap()).to_string();
    let mut rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|&cell| cell.to_owned()).collect()).collect();
    if base.ends_with("_segments.bed") {
        rows.iter_mut().for_each(|row| row[3] = format!("{}{}", &row[3][..1], flip(&row[3][1..])));
    } else if base.starts_with("model_") {
        for row in &mut rows[1..] {
            let numbers = if row[0] == "transitionprobs" { 1..3 } else { 1..2 };
            row[numbers].iter_mut().for_each(|state| *state = flip(state));
        }
        rows[1..].sort_by_key(|row| {
            let number = |column: usize| row[column].parse::<usize>().unwrap_or(0);
            (row.len(), number(1), number(2))
        });
    } else {
        rows[1..=states].reverse();
        for row in &mut rows[1..=states] {
            row[0] = flip(&row[0]);
            if base.starts_with("transitions_") {
                row[1..].reverse();
            }
        }
    }
    rows
}

/// The iteration, log-likelihood and change of each row of LearnModel's table.
fn iterations(printed: &str) -> Vec<Vec<&str>> {
    let rows = printed.lines().filter(|line| line.starts_with(' '));
    rows.map(|line| line.split_whitespace().take(3).collect()).collect()
}

/// Checks the lines that need no special treatment and are `chosen`, of which there are `count`.
fn check_lines(count: usize, chosen: impl Fn(&str) -> bool) {
    let Some(root) = reference() else { return };
    let mut lines = command_lines(&root);
    assert_eq!(lines.len(), 46, "the counts in these tests must cover the page");
    lines.retain(|line| chosen(line));
    assert_eq!(lines.len(), count);
    lines.iter().for_each(|line| Run::new(line, &root).check());
}

#[test]
fn binarize_reads() {
    check_lines(14, |line| line.starts_with("BinarizeB"));
}

#[test]
fn overlap_enrichment() {
    check_lines(6, |line| line.starts_with("OverlapEnrichment"));
}

#[test]
fn neighborhood_enrichment() {
    check_lines(2, |line| line.starts_with("Neighborhood") && !line.contains("_asym"));
}

#[test]
fn reorder_compare_and_browser_files() {
    let commands = ["Reorder", "CompareModels", "MakeBrowserFiles"];
    check_lines(5, |line| commands.iter().any(|command| line.starts_with(command)));
}

#[test]
fn learn_model_on_the_sample() {
    check_lines(2, |line| line.starts_with("LearnModel") && line.contains(" sample/learn"));
}

#[test]
fn batch_em() {
    check_lines(3, |line| line.starts_with("LearnModel") && line.contains(" batch_em/"));
}

#[test]
fn training_and_decoding_with_missing_marks() {
    check_lines(9, |line| line.contains(" missing/binary "));
}

#[test]
fn tracks_of_reference_segments() {
    let Some(root) = reference() else { return };
    let line = "MakeBrowserFiles sample/learn/K562_10_segments.bed K562_10 sample/learn/K562_10";
    Run::new(line, &root).check();
}

/// ChromHMM puts minus-strand anchors off-centre here. The columns that a symmetric window
/// shares with this one, where it has no such fault, must agree instead.
#[test]
fn asymmetric_neighborhood() {
    let Some(root) = reference() else { return };
    let line = command_lines(&root).into_iter().find(|line| line.contains("_asym")).unwrap();
    let run = Run::new(&line, &root);
    let (ours, theirs) = run.texts(&run.files()[0]);
    let symmetric = read_text(&root.join("sample/learn/GM12878_10_RefSeqTSS_neighborhood.txt"));
    assert_eq!(cells(&ours)[0], cells(&theirs)[0]);
    assert_eq!(cells(&ours).len(), cells(&symmetric).len());
    for (ours, symmetric) in cells(&ours).iter().zip(cells(&symmetric)) {
        assert_eq!(ours[2..7], [1, 6, 11, 16, 21].map(|column| symmetric[column]));
    }
}

/// Every column of these files has missing bins, which ChromHMM counts as -1 reads. So a plain
/// statement of the rule must give its calls with that fault, and ours without.
#[test]
fn binarize_signal() {
    let Some(root) = reference() else { return };
    let mut lines = command_lines(&root);
    lines.retain(|line| line.starts_with("BinarizeSignal"));
    assert_eq!(lines.len(), 4);
    for line in &lines {
        let run = Run::new(line, &root);
        for (name, calls) in run.files().iter().zip(signal_calls(line, &root, false)) {
            let (ours, theirs) = run.texts(name);
            assert_eq!(cells(&ours)[..2], cells(&theirs)[..2]);
            assert_eq!(cells(&ours)[2..], calls, "{name}");
        }
        for (name, calls) in run.files().iter().zip(signal_calls(line, &root, true)) {
            assert_eq!(cells(&run.texts(name).1)[2..], calls, "{name}");
        }
    }
}
