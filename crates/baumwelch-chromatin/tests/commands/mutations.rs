//! Damages one input or flag of a working command at a time. Nothing may panic.
//!
//! `MUTATIONS=200000 cargo test --release mutations` searches for longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Scratch, bam, bgzf, binary, model};

/// Each line is followed by the files that it reads.
const COMMANDS: [(&str, &str); 23] = [
    (
        "BinarizeBed -b 200 -w 5 -u 1 -p 0.1 -n 9 -t @o -o @o @sizes @ @table @o",
        "sizes table a.bed",
    ),
    ("BinarizeBed -peaks -splitrows -j 900 -s 0 -splitcols -m 1 @sizes @ @table @o", "table a.bed"),
    ("BinarizeBam -mixed @sizes @ @bams @o", "a.bam"),
    ("BinarizeSignal -f 1 -g 1 @s/a @o", "s/a/A_signal.txt"),
    ("BinarizeSignal -c @c -u 0 -w 1 @s/a @o", "s/a/A_signal.txt c/A_controlsignal.txt"),
    ("MergeBinary -t signal @s @o", "s/a/A_signal.txt s/b/A_signal.txt"),
    ("LearnModel -noimage -r 3 -z 8 -h 0.1 -s 1 -l @sizes @in @o 2 x", "in/A_binary.txt sizes"),
    (
        "LearnModel -noimage -r 3 -p 1 -n 1 -init load -m @model -e 0 -t 0 @in @o 2 x",
        "model in/A_binary.txt",
    ),
    ("MakeSegmentation -printposterior -b 200 @model @in @o", "model in/A_binary.txt"),
    ("MakeBrowserFiles -n 2 -c @colours -m @labels @segments x @t", "colours labels segments"),
    ("OverlapEnrichment -noimage -center -signal -b 200 -e 1 @segments @set @t", "segments set"),
    (
        "NeighborhoodEnrichment -noimage -posterior -signal -l 1 -s 9 @p @anchors @t",
        "anchors p/A_posterior.txt",
    ),
    (
        "Reorder -noimage -o @order -f @marks -r @segments @t @model @o",
        "order marks segments model",
    ),
    ("CompareModels -noimage @e/emissions_2.txt @e @t", "e/emissions_2.txt"),
    (
        "LearnModel -r 1 -nobrowser -b 200 -u @u -v @v @in @o 2 x",
        "in/A_binary.txt u/x/set v/x/anchors",
    ),
    ("BinarizeBam -mixed @sizes @ @sams @o", "a.sam"),
    (
        "NeighborhoodSignal -noimage -signal -l 1 -s 9 -b 200 @s/a @anchors @t",
        "anchors s/a/A_signal.txt",
    ),
    ("EvalSubset -noimage -b 200 @model @in @d @t 10", "model in/A_binary.txt d/A_2_segments.bed"),
    (
        "EvalSubset -noimage -readposterior @model @in @d @t 10",
        "d/POSTERIOR/A_2_chr1_posterior.txt",
    ),
    (
        "EvalSubset -noimage -readstatebyline @model @in @d @t 10",
        "d/STATEBYLINE/A_2_chr1_statebyline.txt",
    ),
    ("StatePruning -correlation @m @o", "m/model_3.txt m/model_2.txt"),
    ("ConvertGeneTable -nobin -w 500 -l @sizes -u @o -v @o @genes P x", "genes sizes"),
    ("ConvertGeneTable -biggenepred -noheader -l @sizes -u @o -v @o @bed12 P x", "bed12"),
];

const ODD_WORDS: &str = "0 -1 1 2 3 255 1001 0.5 -0 1e-320 1e308 NaN inf 2147483647 4294967296 \
    999999999999 -999999999999 9223372036854775807 E0 E1000 T1 é + - . # \" \0 \t \n \r , ; chr1 ../x";

fn inputs() -> Vec<(&'static str, Vec<u8>)> {
    let texts = [
        ("sizes", "chr1\t1000\nchr2\t400\n"),
        ("table", "A\tm\ta.bed\ta.bed\nB\tn\ta.bed\n"),
        ("bams", "A\tm\ta.bam\n"),
        ("a.bed", "chr1\t0\t36\t+\nchr1\t700\t736\tr\t0\t-\n"),
        ("s/a/A_signal.txt", "A\tchr1\nx\ty\n0\t9\n-1\t1\n30\t0\n"),
        ("s/b/A_signal.txt", "A\tchr1\nz\n0.5\n1\n2\n"),
        ("c/A_controlsignal.txt", "A\tchr1\nControl\n1\n0\n4\n"),
        ("in/A_binary.txt", &binary("A\tchr1", "00 00 11 11 20")),
        ("model", &model(2, &[[0.9, 0.1], [0.0, 1.0]])),
        ("segments", "chr1\t0\t200\tE1\nchr1\t200\t800\tE2\n"),
        ("colours", "1\t255,0,0\n"),
        ("labels", "E1\tone\n"),
        ("set", "chr1\t100\t300\t2\nchr1\t0\t90\t0.5\n"),
        ("anchors", "chr1\t100\t+\t2\nchr1\t300\t-\t1\n"),
        ("p/A_posterior.txt", "A\tchr1\nE1\tE2\n1\t0\n0.25\t0.75\n"),
        ("order", "1\t2\n2\t1\n"),
        ("marks", "m1\nm0\n"),
        ("e/emissions_2.txt", "State\tx\ty\n1\t0.1\t0.9\n2\t0.5\t0.2\n"),
        ("u/x/set", "chr1\t100\t300\n"),
        ("v/x/anchors", "chr1\t100\t+\n"),
        ("sams", "A\tm\ta.sam\n"),
        ("a.sam", "@HD\tVN:1.6\nr\t99\tchr1\t301\t0\t5S30M1D\t=\t1\t300\t*\t*\n"),
        ("d/A_2_segments.bed", "chr1\t0\t400\tE1\nchr1\t400\t1000\tE2\n"),
        (
            "d/POSTERIOR/A_2_chr1_posterior.txt",
            "A\tchr1\nE1\tE2\n1\t0\n1\t0\n0\t1\n0\t1\n0.5\t0.5\n",
        ),
        ("d/STATEBYLINE/A_2_chr1_statebyline.txt", "A\tchr1\nMaxState E\n1\n1\n2\n2\n1\n"),
        ("m/model_2.txt", &model(2, &[[0.9, 0.1], [0.0, 1.0]]).replacen('E', "E\t-9", 1)),
        ("m/model_3.txt", &model(2, &[[0.9, 0.1], [0.0, 1.0], [0.5; 2]]).replacen('E', "E\t-8", 1)),
        ("genes", "name\ng\tchr1\t-\t100\t500\t100\t500\t2\t100,400,\t200,500,\n"),
        ("bed12", "chr1\t100\t500\tg\t0\t+\t100\t500\t0\t2\t100,100\t0,300\n"),
    ];
    let texts = texts.into_iter().map(|(name, text)| (name, text.into()));
    texts.chain([("a.bam", bam(&[(0, 0), (700, 16), (300, 67)]))]).collect()
}

fn odd_word(rng: &mut ChaCha8Rng) -> &'static str {
    ODD_WORDS.split(' ').collect::<Vec<_>>().choose(rng).unwrap()
}

fn damage(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let at = rng.random_range(0..=bytes.len());
    let end_of =
        |stops: &[u8]| (at..bytes.len()).find(|&i| stops.contains(&bytes[i])).unwrap_or(at);
    let (word, line) = (at..end_of(b"\t\n"), at..bytes.len().min(end_of(b"\n") + 1));
    match rng.random_range(0..8) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(line)),
        2 => bytes.extend_from_within(line),
        3 | 4 => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte = rng.random()),
        _ => drop(bytes.splice(word, odd_word(rng).bytes())),
    }
}

#[test]
fn damaged_input_never_panics() {
    let (scratch, inputs) = (Scratch::with(&[]), inputs());
    let write = |name: &str, bytes: &[u8]| match name {
        "a.bam" => scratch.write(name, bgzf(bytes)),
        _ => scratch.write(name, bytes),
    };
    inputs.iter().for_each(|(name, bytes)| write(name, bytes));
    COMMANDS.iter().for_each(|(line, _)| drop(scratch.run(line)));

    for seed in 0..std::env::var("MUTATIONS").map_or(3000, |count| count.parse().unwrap()) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (line, files) = COMMANDS.choose(rng).unwrap();
        let name = *files.split(' ').collect::<Vec<_>>().choose(rng).unwrap();
        let whole = &inputs.iter().find(|input| input.0 == name).unwrap().1;
        let mut bytes = whole.clone();
        (0..rng.random_range(0..4)).for_each(|_| damage(&mut bytes, rng));
        let mut words: Vec<_> = line.split(' ').collect();
        let at = rng.random_range(1..words.len());
        if words[at].parse::<f64>().is_ok() && words[at - 1] != "-r" {
            words[at] = odd_word(rng);
        }
        // A longer chromosome is valid, and only makes the outputs huge.
        let text = String::from_utf8_lossy(&bytes);
        let mut lengths = text.split(|c: char| !c.is_ascii_digit() && !"e.".contains(c));
        if name == "sizes" && lengths.any(|word| word.parse().is_ok_and(|n: f64| n > 1e6)) {
            continue;
        }
        write(name, &bytes);
        let line = words.join(" ");
        let outcome = catch_unwind(AssertUnwindSafe(|| scratch.attempt(&line)));
        assert!(outcome.is_ok(), "seed {seed}: `{line}` with {name} as {text:?}");
        write(name, whole);
    }
}
