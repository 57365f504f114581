//! Training and decoding, where the reference files do not reach.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Scratch, binary, cells, model};

/// Rows in which stretches of ten bins are alternately quiet and busy.
pub fn rows(seed: u64, bins: usize, marks: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut row = |bin: usize| -> String {
        let rate = [0.02, 0.6][bin / 10 % 2];
        (0..marks).map(|_| if rng.random_bool(rate) { '1' } else { '0' }).chain([' ']).collect()
    };
    (0..bins).map(&mut row).collect()
}

pub fn log_likelihood(scratch: &Scratch, model: &str) -> f64 {
    cells(&scratch.read(model))[0][3].parse().unwrap()
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    // A few long files share the threads; many short ones get one each.
    for (files, bins) in [(2, 30_000), (40, 100)] {
        let scratch = Scratch::with(&[]);
        for file in 0..files {
            let text = binary(&format!("A\tchr{file}"), &rows(file, bins, 3));
            scratch.write(&format!("in/{file}_binary.txt"), text);
        }
        scratch.run("LearnModel -noimage -r 3 -p 1 @in @one 3 none");
        scratch.run("LearnModel -noimage -r 3 -p 0 @in @all 3 none");
        for name in ["model_3.txt", "A_3_segments.bed"] {
            assert_eq!(scratch.read(&format!("one/{name}")), scratch.read(&format!("all/{name}")));
        }
    }
}

#[test]
fn a_bin_that_would_only_underflow_gets_its_exact_probability() {
    let scratch = Scratch::with(&[
        ("model.txt", &model(2, &[[1.0, 1e-200], [1.0, 1e-160]])),
        ("in/A_binary.txt", &binary("A\tchr1", "11")),
    ]);
    for flag in ["", "-many"] {
        scratch.run(&format!(
            "LearnModel {flag} -noimage -r 1 -init load -m @model.txt -e 0 @in @out 2 none"
        ));
        let exact = 0.5f64.ln() + 2.0 * 1e-160f64.ln();
        assert!((log_likelihood(&scratch, "out/model_2.txt") - exact).abs() < 1e-9);
    }
}

#[test]
fn an_empty_state_gets_zero_for_both_outcomes_and_stays_empty() {
    let scratch = Scratch::with(&[
        ("model.txt", &model(1, &[[0.0, 1.0], [0.5, 0.5]])),
        ("in/A_binary.txt", &binary("A\tchr1", "0 0 0 0")),
        ("other/A_binary.txt", &binary("A\tchr1", "0 1 0")),
    ]);
    scratch.run("LearnModel -noimage -holdroworder -init load -m @model.txt -e 0 @in @out 2 none");
    let trained = scratch.read("out/model_2.txt");
    assert!(trained.contains("emissionprobs\t1\t0\tm0\t0\t0.0\nemissionprobs\t1\t0\tm0\t1\t0.0\n"));
    assert_eq!(log_likelihood(&scratch, "out/model_2.txt"), 0.0);
    // No state can emit the 1, so the floor carries the chain across it.
    let line = "MakeSegmentation @out/model_2.txt @other @applied";
    scratch.run(line);
    assert_eq!(scratch.read("applied/A_2_segments.bed"), "chr1\t0\t600\tE2\n");
    scratch.rejects(&format!("{line} -many"), "the model gives probability 0");
}

#[test]
fn nopseudolast_exempts_the_last_mark() {
    let scratch = Scratch::with(&[("in/A_binary.txt", &binary("A\tchr1", "00 00 00"))]);
    scratch
        .run("LearnModel -noimage -nobed -pseudo -nopseudolast -holdcolumnorder @in @out 1 none");
    assert!(scratch.read("out/emissions_1.txt").ends_with("1\t0.2\t0.0\n"));
    scratch.rejects("LearnModel @in @out 2 none", "use -init random");
}

#[test]
fn pieces_are_rejoined_in_numerical_order() {
    let scratch = Scratch::with(&[("model.txt", &model(1, &[[1.0, 0.0], [0.0, 1.0]]))]);
    for piece in 0..11 {
        let text = binary(&format!("A\tchr1.{piece}"), if piece == 10 { "0 1" } else { "0" });
        scratch.write(&format!("in/A_chr1.{piece}_binary.txt"), text);
    }
    scratch.write("sizes", "chr1\t2300\n");
    let line = "MakeSegmentation -splitrows -printposterior -printstatebyline -l @sizes @model.txt @in @out";
    scratch.run(line);
    assert_eq!(scratch.read("out/A_2_segments.bed"), "chr1\t0\t2200\tE1\nchr1\t2200\t2300\tE2\n");
    let posteriors = format!("A\tchr1.0\nE1\tE2\n{}0\t1\n", "1\t0\n".repeat(11));
    assert_eq!(scratch.read("out/POSTERIOR/A_2_chr1_posterior.txt"), posteriors);
    let states = format!("A\tchr1\nMaxState E\n{}2\n", "1\n".repeat(11));
    assert_eq!(scratch.read("out/STATEBYLINE/A_2_chr1_statebyline.txt"), states);
    scratch.write("in/A_chr10.0_binary.txt", binary("A\tchr10.0", "1"));
    scratch.run(line);
    assert!(scratch.read("out/A_2_segments.bed").starts_with("chr10\t0\t200\tE2\nchr1\t"));
    scratch.rejects(&format!("{line} -b 500"), "give -b 200");
    std::fs::remove_file(scratch.path("in/A_chr1.4_binary.txt")).unwrap();
    scratch.rejects(line, "the piece chr1.4 before it is missing");
}

#[test]
fn a_thousand_marks_and_two_hundred_states() {
    let scratch = Scratch::with(&[("in/A_binary.txt", &binary("A\tchr1", &rows(0, 600, 1000)))]);
    let printed = scratch.run("LearnModel -noimage -many -r 3 -d -1 @in @out 200 none");
    let scores = printed.lines().filter_map(|row| row.split_whitespace().nth(1)?.parse().ok());
    let scores: Vec<f64> = scores.filter(|&score| score < 0.0).collect();
    assert!(scores.len() == 3 && scores.is_sorted(), "{printed}");
    scratch.run("MakeSegmentation -many @out/model_200.txt @in @again");
    assert_eq!(scratch.read("again/A_200_segments.bed"), scratch.read("out/A_200_segments.bed"));
}

#[test]
fn the_page_holds_its_images_and_says_what_was_skipped() {
    let scratch = Scratch::with(&[
        ("in/A_binary.txt", &binary("<b>&#\tchr1", &rows(0, 100, 2))),
        ("coords/toy/genes.bed", "chr1\t0\t900\n"),
    ]);
    let printed = scratch.run("LearnModel -u @coords -v @nowhere @in @out 2 toy");
    assert!(printed.contains("neighborhood enrichments are skipped (there is no "), "{printed}");
    assert!(printed.contains("give -v, or set CHROMHMM_HOME"), "{printed}");
    let page = scratch.read("out/webpage_2.html");
    assert_eq!(page.matches("<svg").count(), 6);
    assert!(!page.contains("<b>") && page.contains("href=\"./%3Cb%3E%26%23_2_overlap.png\""));
    assert!(scratch.path("out/<b>&#_2_overlap.png").exists());
}

#[test]
fn a_model_converts_to_the_librarys_file_and_back() {
    let scratch = Scratch::with(&[("in/A_binary.txt", &binary("A\tchr1", &rows(0, 200, 3)))]);
    scratch.run("LearnModel -noimage -stateordering transition -r 1 @in @out 2 none");
    scratch.run("ConvertModel @out/model_2.txt @model.json");
    let hmm = baumwelch::Hmm::load(scratch.path("model.json")).unwrap();
    assert_eq!(hmm.column_names, ["m0", "m1", "m2"]);
    scratch.run("ConvertModel @model.json @back.txt");
    let (before, after) = (scratch.read("out/model_2.txt"), scratch.read("back.txt"));
    assert_eq!(cells(&before)[0], cells(&after)[0]);
    assert_eq!(before.lines().count(), after.lines().count());
    for (before, after) in cells(&before).iter().zip(cells(&after)).skip(1) {
        let value = |row: &[&str]| row[row.len() - 1].parse::<f64>().unwrap();
        assert_eq!(before[..before.len() - 1], after[..after.len() - 1]);
        assert!((value(before) - value(&after)).abs() < 1e-15);
    }
}
