//! The searched start, several numbers of states, and how a training ends.

use baumwelch_chromatin::Error;

use crate::learn::{log_likelihood, rows};
use crate::support::{Scratch, binary, cells, shared};

/// Two cells, each with these chromosomes of 400 bins from two regimes.
fn genome(chromosomes: &[&str]) -> Scratch {
    let scratch = Scratch::with(&[]);
    for (seed, (cell, name)) in
        (0..).zip(["A", "B"].iter().flat_map(|cell| chromosomes.iter().map(move |it| (cell, it))))
    {
        let text = binary(&format!("{cell}\t{name}"), &rows(seed, 400, 6));
        scratch.write(&format!("in/{cell}_{name}_binary.txt"), text);
    }
    scratch
}

/// A column of the table of models.
fn column(scratch: &Scratch, name: &str) -> Vec<f64> {
    let text = scratch.read("out/comparison.txt");
    let table = cells(&text);
    let column = table[0].iter().position(|&header| header == name).unwrap();
    table[1..].iter().map(|row| row[column].parse().unwrap()).collect()
}

#[test]
fn the_search_beats_chromhmms_start_on_its_sample() {
    let Some(root) = shared("reference") else { return };
    let (scratch, input) = (Scratch::with(&[]), root.join("sample/binary"));
    scratch
        .run(&format!("LearnModel -init search -nobed -noimage {} @out 10 none", input.display()));
    // ChromHMM ends at -742,604.
    assert!(log_likelihood(&scratch, "out/model_10.txt") > -740_700.0);
}

#[test]
fn a_range_writes_the_models_of_separate_runs_and_compares_them() {
    let scratch = genome(&["chr1", "chr2", "chr3"]);
    let printed = scratch.run("LearnModel -noimage -p 1 @in @out 1..2,4 none");
    assert!(printed.contains("Training it again without chr3\n"), "{printed}");
    scratch.run("LearnModel -noimage -p 1 @in @alone 2 none");
    for name in ["model_2.txt", "B_2_segments.bed"] {
        assert_eq!(scratch.read(&format!("out/{name}")), scratch.read(&format!("alone/{name}")));
    }
    assert_eq!(column(&scratch, "States"), [1.0, 2.0, 4.0]);
    assert_eq!(column(&scratch, "Parameters"), [6.0, 15.0, 39.0]);
    let [scores, bic] = ["Log-likelihood", "BIC"].map(|name| column(&scratch, name));
    assert!((scores[1] - log_likelihood(&scratch, "out/model_2.txt")).abs() < 0.01);
    assert!((bic[1] - (15.0 * 2400f64.ln() - 2.0 * scores[1])).abs() < 0.01);
    assert!(bic[1] < bic[0] && bic[1] < bic[2], "{bic:?}");

    scratch.run("CompareModels -noimage @out/emissions_4.txt @out @compared");
    let (compared, agreement) = (scratch.read("compared.txt"), scratch.read("out/agreement.txt"));
    assert_eq!(cells(&compared)[1..], cells(&agreement)[1..]);
    let with_two =
        cells(&compared)[1..].iter().map(|row| row[2].parse().unwrap()).fold(1.0, f64::min);
    assert_eq!(column(&scratch, "Least agreement")[1..], [with_two, 1.0]);
}

#[test]
fn the_held_out_bins_are_no_part_of_the_training() {
    // One state, whose probability is the share of ones in the bins that it is trained on.
    let score = |scratch: &Scratch, flags: &str| {
        scratch.run(&format!("LearnModel -noimage -nobed {flags} @in @out 1..2 none"));
        column(scratch, "Held-out log-likelihood")[0]
    };
    let scratch = Scratch::with(&[
        ("in/1_binary.txt", &binary("A\tchr1", "1 1 0 0 0 0 0 0 1 1")),
        ("in/2_binary.txt", &binary("A\tchr2.0", "1 1 1 0")),
        ("in/3_binary.txt", &binary("B\tchr2.1", "1 1 1 0")),
        ("first", "1_binary.txt\n"),
    ]);
    let ln = f64::ln;
    assert!((score(&scratch, "") - 6.0 * ln(0.4) - 2.0 * ln(0.6)).abs() < 1e-3);
    assert!((score(&scratch, "-holdout chr1") - 4.0 * ln(0.75) - 6.0 * ln(0.25)).abs() < 1e-3);
    // A lone chromosome gives up its last fifth.
    assert!((score(&scratch, "-f @first") - 2.0 * ln(0.25)).abs() < 1e-3);
    scratch.run("LearnModel -noimage -nobed -holdout none @in @out 1..2 none");
    assert!(scratch.read("out/comparison.txt").contains("\tNA\t"));
}

#[test]
fn a_comparison_that_cannot_be_made_is_refused_before_any_work() {
    let scratch = genome(&["chr1", "chr2"]);
    for (words, message) in [
        ("5..3", "the range of states 5..3 is empty"),
        ("2..1001", "from 1 to 1000, not 1001"),
        ("2,,3", "states must be a whole number"),
        ("2..3 -holdout 1", "-holdout names \"1\", but no file has that chromosome"),
        ("2..3 -holdout chr1,chr2", "leaves no chromosome"),
        ("2..3 -init load -m model.txt", "-init load takes one number of states"),
    ] {
        match scratch.attempt(&format!("LearnModel @in @out {words} none")) {
            Err(Error::Usage(found)) if found.contains(message) => {}
            other => panic!("`{words}` gave {other:?}"),
        }
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn training_says_when_a_limit_stopped_it() {
    let scratch = genome(&["chr1"]);
    let run =
        |flags: &str| scratch.run(&format!("LearnModel -noimage -nobed {flags} @in @out 2 none"));
    let capped = "stopped at the iteration cap (-r), after iteration 2 without converging";
    assert!(run("-r 2").contains(capped));
    assert!(run("-x 0").contains("stopped at the time limit (-x), after iteration 1"));
    assert!(!run("").contains("stopped"));
}
