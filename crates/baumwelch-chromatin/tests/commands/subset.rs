//! EvalSubset and StatePruning, where the reference files do not reach.

use crate::support::{Scratch, binary, model};

/// Each state shows both marks or neither, and so does each bin of the tests.
fn with_model() -> Scratch {
    Scratch::with(&[("model_2.txt", &model(2, &[[0.99, 0.01], [0.01, 0.99]]))])
}

const RECOVERED: &str = "\tE1\tE2\nE1\t1\t0\nE2\t0\t1\n";

#[test]
fn pieces_are_found_in_their_rejoined_chromosome() {
    let scratch = with_model();
    scratch.write("in/A_chr1.0_binary.txt", binary("A\tchr1.0", "00 00 00"));
    scratch.write("in/A_chr1.1_binary.txt", binary("A\tchr1.1", "11 11 00 00"));
    scratch.write("list", "A_chr1.1_binary.txt\n");
    scratch.run("MakeSegmentation -splitrows -printstatebyline @model_2.txt @in @out");
    for flags in ["", "-readstatesbyline", "-f @list", "-f @list -readstatesbyline"] {
        scratch.run(&format!("EvalSubset -noimage {flags} @model_2.txt @in @out @table 01"));
        assert_eq!(scratch.read("table.txt"), format!("EvalSubset\t01\tm1\n{RECOVERED}"));
    }
}

#[test]
fn bins_that_the_original_does_not_cover_are_refused() {
    let scratch = with_model();
    scratch.write("in/A_binary.txt", binary("A\tchr1", "00 00 11 11"));
    let line = "EvalSubset -noimage @model_2.txt @in @out @table 10";
    scratch.write("out/A_2_segments.bed", "chr1\t0\t200\tE1\nchr1\t400\t800\tE2\n");
    scratch.rejects(line, "no state for the bin at base 200");
    scratch.write("out/A_2_segments.bed", "chr1\t0\t400\tE1\nchr1\t400\t800\tE2\n");
    scratch.rejects(&format!("{line} -b 100"), "check -b");
    scratch.rejects(&format!("{line}1"), "101 is not a 0 or a 1 for each of this model's 2 marks");
    assert!(!scratch.path("table.txt").exists());
}

#[test]
fn all_marks_recover_the_posteriors_and_tables_append() {
    let scratch = with_model();
    scratch.write("in/A_binary.txt", binary("A\tchr1", "00 00 11 11 00"));
    scratch.run("MakeSegmentation -printposterior -gzip @model_2.txt @in @out");
    let line = "EvalSubset -readposterior -append -color 255,0,0 @model_2.txt @in @out @table 11";
    scratch.run(line);
    scratch.run(line);
    assert_eq!(scratch.read("table.txt"), format!("EvalSubset\t11\tm0,m1\n{RECOVERED}").repeat(2));
    assert!(scratch.read("table.svg").contains("#ff0000"));
}

#[test]
fn a_pruned_model_starts_training() {
    let three = model(1, &[[0.9, 0.1], [0.2, 0.8], [0.88, 0.12]]);
    let scratch = Scratch::with(&[("models/model_3.txt", &three)]);
    scratch.rejects("StatePruning @models @out", "model_3.txt, line 1: expected `states marks");
    std::fs::remove_file(scratch.path("models/model_3.txt")).unwrap();
    let scored = three.replacen("E\n", "E\t-5.0\n", 1);
    scratch.write("models/model_3.txt.gz", crate::support::bgzf(scored.as_bytes()));
    scratch.run("StatePruning @models @out");
    assert_eq!(scratch.list("out"), ["elim_2_model_3.txt"]);
    // The first and the last state are nearest to each other, and the first goes.
    let pruned = scratch.read("out/elim_2_model_3.txt");
    assert!(
        pruned.contains("\t1\t0\tm0\t1\t8e-1\n") && pruned.ends_with("\t2\t0\tm0\t1\t1.2e-1\n")
    );
    scratch.write("in/A_binary.txt", binary("A\tchr1", "0 0 1 1"));
    scratch.run("LearnModel -noimage -init load -m @out/elim_2_model_3.txt @in @learned 2 none");
}
