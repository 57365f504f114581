//! Many marks, and many files.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::learn::{log_likelihood, rows};
use crate::support::{Scratch, binary, cells};

#[test]
fn fifteen_hundred_marks_need_no_flag() {
    // Ten kinds of bins, each with its own tenth of the marks more often present.
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut text = String::new();
    for bin in 0..1000 {
        let mut call = |mark| rng.random_bool(if mark % 10 == bin / 20 % 10 { 0.95 } else { 0.25 });
        text.extend((0..1500).map(|mark| if call(mark) { '1' } else { '0' }).chain([' ']));
    }
    let scratch = Scratch::with(&[("in/A_binary.txt", &binary("A\tchr1", &text))]);
    scratch.run("LearnModel -noimage -holdcolumnorder -r 5 @in @out 10 none");
    scratch.run("LearnModel -noimage -holdcolumnorder -r 5 -many @in @many 10 none");
    assert_eq!(scratch.read("out/model_10.txt"), scratch.read("many/model_10.txt"));
    assert!(log_likelihood(&scratch, "out/model_10.txt") < 1000.0 * 1e-300f64.ln());
    let segments = scratch.read("out/A_10_segments.bed");
    let used: std::collections::BTreeSet<_> = cells(&segments).iter().map(|row| row[3]).collect();
    assert!(used.len() >= 8, "{used:?}");
}

#[test]
fn lowmem_changes_no_byte_and_leaves_no_file() {
    let scratch = Scratch::with(&[]);
    for piece in 0..9 {
        let calls = rows(piece, 200, 70).replacen('0', "2", piece as usize % 2);
        scratch
            .write(&format!("in/{piece}_binary.txt"), binary(&format!("A\tchr1.{piece}"), &calls));
    }
    let modes = [("", "3"), ("-p 2", "3"), ("-p 2 -n 3 -pseudo", "3"), ("-init search", "2..3")];
    for (index, (mode, states)) in modes.into_iter().enumerate() {
        let line = format!("LearnModel -noimage -splitrows -r 4 -d -1 {mode} @in");
        scratch.run(&format!("{line} @held{index} {states} none"));
        scratch.run(&format!("{line} @low{index} {states} none -lowmem"));
        let names = scratch.list(&format!("held{index}"));
        assert_eq!(scratch.list(&format!("low{index}")), names);
        for name in names.iter().filter(|name| !name.ends_with(".html")) {
            let [held, low] =
                ["held", "low"].map(|it| scratch.read(&format!("{it}{index}/{name}")));
            assert_eq!(held, low, "{mode}: {name}");
        }
    }
}

#[test]
fn every_call_is_counted_at_any_width_however_its_row_is_written() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    // The first rows repeat, so a wide file goes from codes to a list part of the way through.
    for (width, bins) in [(1, 50), (4, 50), (5, 50), (63, 50), (64, 50), (65, 50), (131, 2000)] {
        let mut counts = vec![[0; 3]; width];
        let mut text = binary("A\tchr1", &vec!["0".repeat(width); 10].join(" "));
        counts.iter_mut().for_each(|counts| counts[0] = 10);
        for bin in 0..bins {
            let most = if bin % 7 == 5 { 2 } else { 1 };
            let calls: Vec<usize> = (0..width).map(|_| rng.random_range(0..=most)).collect();
            counts.iter_mut().zip(&calls).for_each(|(counts, &call)| counts[call] += 1);
            let calls: Vec<_> = calls.iter().map(usize::to_string).collect();
            text += &(calls.join(if bin % 5 == 3 { " " } else { "\t" }) + "\n");
        }
        let scratch = Scratch::with(&[("in/A_binary.txt", &text)]);
        let line =
            "LearnModel -noimage -nobed -holdcolumnorder -init random -i a -r 1 @in @out 1 none";
        scratch.run(line);
        let table = scratch.read("out/emissions_1_a.txt");
        for (cell, [absent, present, _]) in cells(&table)[1][1..].iter().zip(counts) {
            let want = f64::from(present) / f64::from(absent + present);
            assert!((cell.parse::<f64>().unwrap() - want).abs() < 1e-12, "{width} marks");
        }
        for wrong in [0, width - 1] {
            let row: Vec<_> =
                (0..width).map(|mark| if mark == wrong { "3" } else { "1" }).collect();
            scratch.write("in/A_binary.txt", text.clone() + &row.join("\t"));
            scratch.rejects(line, &format!("line {}", bins + 13));
        }
    }
}
