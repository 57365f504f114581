//! Binarization and merging, where the reference files do not reach.

use crate::support::Scratch;

const SIZES: (&str, &str) = ("sizes", "chr1\t1000\nchr2\t650\n");
/// In bins 0 and 3 of chr1.
const READS: &str = "chr1\t0\t36\t+\nchr1\t700\t736\t-\n";

#[test]
fn counts_beyond_a_byte_are_exact() {
    let reads = "chr1\t200\t236\t+\n".repeat(70_000) + &READS.repeat(255);
    let scratch = Scratch::with(&[SIZES, ("a.bed", &reads), ("table", "A\tm\ta.bed\n")]);
    scratch.run("BinarizeBed -t @out @sizes @ @table @out");
    assert_eq!(scratch.read("out/A_chr1_signal.txt"), "A\tchr1\nm\n255\n70000\n0\n255\n0\n");
    assert_eq!(scratch.read("out/A_chr1_binary.txt"), "A\tchr1\nm\n0\n1\n0\n0\n0\n");
}

#[test]
fn a_cell_does_not_inherit_the_controls_of_another() {
    let both = format!("{READS}chr2\t0\t36\t+\n");
    let table = "A\tm\tboth.bed\tboth.bed\nB\tm\tboth.bed\tone.bed\n";
    let scratch =
        Scratch::with(&[SIZES, ("both.bed", &both), ("one.bed", READS), ("table", table)]);
    scratch.run("BinarizeBed @sizes @ @table @out");
    assert_eq!(
        scratch.list("out"),
        ["A_chr1_binary.txt", "A_chr2_binary.txt", "B_chr1_binary.txt"]
    );
}

#[test]
fn columns_and_offsets_are_followed() {
    let moved = "-\t735\tchr1\t701\n+\t35\tchr1\t1\n";
    let scratch = Scratch::with(&[SIZES, ("a.bed", moved), ("table", "A\tm\ta.bed\n")]);
    scratch.run("BinarizeBed -colfields 2,3,1,0 -s 1 -e 0 -n 199 -t @out @sizes @ @table @out");
    assert_eq!(scratch.read("out/A_chr1_signal.txt"), "A\tchr1\nm\n1\n0\n1\n0\n0\n");
}

#[test]
fn split_columns_merge_back_into_the_whole() {
    let table = "A\tm1\ta.bed\nA\tm2\tb.bed\nA\tm3\ta.bed\n";
    let other = "chr1\t400\t436\t+\n".repeat(30);
    let scratch = Scratch::with(&[SIZES, ("a.bed", READS), ("b.bed", &other), ("table", table)]);
    scratch.run("BinarizeBed -t @whole @sizes @ @table @whole");
    for group in 0..2 {
        scratch
            .run(&format!("BinarizeBed -splitcols -m 2 -k {group} -t @sets @sizes @ @table @sets"));
        assert_eq!(scratch.list("sets").len(), 2 * (group + 1));
    }
    for kind in ["binary", "signal"] {
        scratch.run(&format!("MergeBinary -t {kind} -gzip @sets @merged"));
        let name = format!("A_chr1_{kind}.txt");
        assert_eq!(
            scratch.read(&format!("merged/{name}.gz")),
            scratch.read(&format!("whole/{name}"))
        );
    }
}

#[test]
fn merging_fills_absent_files_and_refuses_unequal_ones() {
    let scratch = Scratch::with(&[
        ("in/a/1_binary.txt", "A\tchr1\nz\n1\n2\n1\n"),
        ("in/b/1_binary.txt", "A\tchr2\nx\ty\n1 0\n"),
        ("list", "b\na\n"),
    ]);
    let printed = scratch.run("MergeBinary -f @list -splitrows -j 2 @in @out");
    assert!(printed.contains("lacks A chr1"), "{printed}");
    assert_eq!(scratch.read("out/A_chr1.0_binary.txt"), "A\tchr1.0\nx\ty\tz\n0\t0\t1\n0\t0\t2\n");
    assert_eq!(scratch.read("out/A_chr1.1_binary.txt"), "A\tchr1.1\nx\ty\tz\n0\t0\t1\n");
    scratch.write("in/b/1_binary.txt", "A\tchr1\nx\ty\n1 0\n");
    scratch.rejects("MergeBinary @in @other", "it has fewer bins than");
    assert_eq!(scratch.list("other"), [""; 0]);
}

#[test]
fn one_piece_of_peaks_is_written_for_every_chromosome() {
    let scratch =
        Scratch::with(&[SIZES, ("a.bed", "chr1\t399\t601\n"), ("table", "A\tm\ta.bed\n")]);
    scratch.run("BinarizeBed -peaks -splitrows -j 2 -i 1 @sizes @ @table @out");
    assert_eq!(scratch.list("out"), ["A_chr1.1_binary.txt", "A_chr2.1_binary.txt"]);
    assert_eq!(scratch.read("out/A_chr1.1_binary.txt"), "A\tchr1.1\nm\n1\n1\n");
}

#[test]
fn missing_signal_does_not_lower_the_threshold() {
    // The mean of the measured bins is 3, at which the threshold is 11.
    let signal = format!("A\tchr1\nm\n10.5\n11\n{}{}", "1.3\n".repeat(9), "-1\n".repeat(50));
    let scratch = Scratch::with(&[("in/A_chr1_signal.txt", &signal)]);
    scratch.run("BinarizeSignal @in @out");
    let calls = format!("A\tchr1\nm\n0\n1\n{}{}", "0\n".repeat(9), "2\n".repeat(50));
    assert_eq!(scratch.read("out/A_chr1_binary.txt"), calls);
}

#[test]
fn chromosome_names_that_never_match_are_an_error() {
    let scratch = Scratch::with(&[SIZES, ("a.bed", "1\t0\t36\t+\n"), ("table", "A\tm\ta.bed\n")]);
    scratch.rejects("BinarizeBed @sizes @ @table @out", "no chromosome listed here has reads");
}

#[test]
fn broken_bam_files_are_refused() {
    let scratch = Scratch::with(&[SIZES, ("table", "A\tm\ta.bam\n")]);
    let line = "BinarizeBam -t @out @sizes @ @table @out";
    let whole = crate::support::bgzf(&crate::support::bam(&[(0, 0), (700, 16)]));
    scratch.write("a.bam", &whole);
    scratch.run(line);
    assert_eq!(scratch.read("out/A_chr1_signal.txt"), "A\tchr1\nm\n1\n0\n0\n1\n0\n");
    scratch.rejects(&format!("{line} -paired"), "a.bam: record 1: the read is not paired");
    for length in 0..whole.len() {
        scratch.write("a.bam", &whole[..length]);
        scratch.rejects(line, "a.bam: ");
    }
    scratch.write("a.bam", READS);
    scratch.rejects(line, "BinarizeBed reads BED files");
    scratch.write("a.bam", b"CRAM\x03\x00");
    scratch.rejects(line, "a.bam: this is CRAM");
}

#[test]
fn sam_is_read_whatever_its_name() {
    let record = |flags, position, cigar, fragment| {
        format!("r\t{flags}\tchr1\t{position}\t0\t{cigar}\t=\t1\t{fragment}\t*\t*\n")
    };
    let sam = [
        "@SQ\tSN:chr1\tLN:1000\n".to_owned(),
        // Its 0-based start, 99, is shifted to the last base of bin 0.
        record(0, 100, "36M", 0),
        // It ends on base 700, which is shifted to the first base of bin 3.
        record(16, 1, "5S10M680N3I1D10=", 0),
        record(4, 1, "*", 0),
        // A pair about base 450.
        record(99, 301, "36M", 300),
        record(147, 565, "36M", -300),
    ]
    .concat();
    let scratch = Scratch::with(&[SIZES, ("table", "A\tm\ta.bam\n")]);
    let line = "BinarizeBam -mixed -t @out @sizes @ @table @out";
    for bytes in [sam.clone().into_bytes(), crate::support::bgzf(sam.as_bytes())] {
        scratch.write("a.bam", bytes);
        scratch.run(line);
        assert_eq!(scratch.read("out/A_chr1_signal.txt"), "A\tchr1\nm\n1\n0\n1\n1\n0\n");
    }
    scratch.write("a.bam", sam.replace("680N", "N"));
    scratch.rejects(line, "a.bam, line 3: expected a CIGAR string");
}

#[test]
fn peaks_without_their_flag_are_refused_before_any_work() {
    let rows = |width: i64, step: i64, rest: &str| -> String {
        (0..40).map(|row| format!("chr1\t{}\t{}{rest}\n", row * step, row * step + width)).collect()
    };
    let table = "A\tm\treads.bed\nB\tm\tb.bed\n";
    let scratch =
        Scratch::with(&[("sizes", "chr1\t200000\n"), ("reads.bed", READS), ("table", table)]);
    let line = "BinarizeBed @sizes @ @table @out";
    for (flags, peaks) in [
        ("", rows(300, 5000, "")),
        ("", rows(300, 5000, "\tpeak\t0\t.")),
        ("", rows(300, 5000, "\tpeak\t0\t+")),
        ("-center", rows(300, 5000, "")),
        ("-center", rows(2000, 100, "")),
    ] {
        scratch.write("b.bed", peaks);
        scratch.rejects(&format!("{line} {flags}"), "add -peaks");
        assert!(!scratch.path("out").exists());
    }
    scratch.run(&format!("{line} -center -reads"));
    // Fragments overlap.
    scratch.write("b.bed", rows(300, 100, ""));
    scratch.run(&format!("{line} -center"));
}

#[test]
fn the_share_of_bins_called_is_printed_for_each_mark() {
    let busy = "chr1\t200\t236\t+\n".repeat(99) + "chr2\t0\t36\t+\n";
    let table = "A\tbusy\ta.bed\nA\tflat\tb.bed\nB\tbusy\ta.bed\n";
    let scratch = Scratch::with(&[SIZES, ("a.bed", &busy), ("b.bed", READS), ("table", table)]);
    let printed = scratch.run("BinarizeBed -t @signal @sizes @ @table @out");
    let shares = "Bins called in A:\n  busy   12.50%  (1 of 8)\n  flat    0.00%  (0 of 8)\n";
    assert!(printed.contains(shares) && printed.contains("  flat  not measured"), "{printed}");
    assert!(printed.contains("warning: A has flat in no bin"), "{printed}");
    assert!(scratch.run("BinarizeSignal @signal @again").contains(shares));
}
