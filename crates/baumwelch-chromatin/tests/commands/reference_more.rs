//! Every command line of `../shared/chromhmm/reference-more/README.md`, against ChromHMM 1.27's
//! outputs.

use std::path::Path;

use crate::support::{Scratch, cells, command_lines, files_under, read_text, run_words, shared};

/// Checks the `count` lines of `command`. Numbers may be off by `tolerance`.
fn check_lines(command: &str, count: usize, tolerance: Option<f64>) {
    let Some(root) = shared("reference-more") else { return };
    let mut lines = command_lines(&root);
    assert_eq!(lines.len(), 11, "the counts in these tests must cover the page");
    lines.retain(|line| line.starts_with(command));
    assert_eq!(lines.len(), count);
    lines.iter().for_each(|line| check(line, &root, tolerance));
}

/// The outputs of `line` lie in the folder that its last word names.
fn check(line: &str, root: &Path, tolerance: Option<f64>) {
    let (scratch, folder) = (Scratch::with(&[]), line.rsplit(' ').next().unwrap());
    std::fs::create_dir_all(scratch.path(folder)).unwrap();
    let place = |word: &str| match word.contains('/') {
        true if word.starts_with(folder) => scratch.path(word).display().to_string(),
        true => root.join(word).display().to_string(),
        false => word.to_owned(),
    };
    let words: Vec<_> = line.split(' ').map(place).collect();
    run_words(&words).unwrap_or_else(|error| panic!("{line}: {error}"));

    let names = files_under(&root.join(folder));
    assert!(!names.is_empty(), "{line}");
    assert_eq!(scratch.list(folder), names, "{line}");
    for name in names {
        let [ours, theirs] =
            [scratch.path(folder), root.join(folder)].map(|folder| read_text(&folder.join(&name)));
        let Some(tolerance) = tolerance else {
            assert_eq!(ours, theirs, "{name} of `{line}`");
            continue;
        };
        let (ours, theirs) = (cells(&ours), cells(&theirs));
        assert!(ours.iter().map(Vec::len).eq(theirs.iter().map(Vec::len)), "{name} of `{line}`");
        for (ours, theirs) in ours.concat().into_iter().zip(theirs.concat()) {
            let number = |text: &str| text.parse().unwrap_or(f64::NAN);
            let agree = ours == theirs || (number(ours) - number(theirs)).abs() <= tolerance;
            assert!(agree, "{ours} for {theirs} in {name} of `{line}`");
        }
    }
}

#[test]
fn eval_subset() {
    check_lines("EvalSubset", 3, None);
}

#[test]
fn state_pruning() {
    check_lines("StatePruning", 3, Some(1e-12));
}

#[test]
fn convert_gene_table() {
    check_lines("ConvertGeneTable", 3, None);
}

#[test]
fn neighborhood_signal() {
    check_lines("NeighborhoodSignal", 2, None);
}
