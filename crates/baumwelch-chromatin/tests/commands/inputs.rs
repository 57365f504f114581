//! Command lines and files as people get them wrong, or merely save them differently.

use baumwelch_chromatin::Error;

use crate::support::{Scratch, bgzf, binary, model};

#[test]
fn bad_command_lines_are_usage_errors() {
    let scratch = Scratch::with(&[]);
    for (line, message) in [
        ("", "no command"),
        ("Learn", "no command Learn"),
        ("EvalSubset -readposterior -readstatesbyline a b c d 1", "-readposterior excludes"),
        ("ConvertGeneTable a out/RefSeq hg18", "-u and -v say where they go"),
        ("LearnModel a b 3", "takes 4 arguments, not 3"),
        ("LearnModel -q a b 3 hg18", "no flag -q"),
        ("LearnModel a b 3 hg18 -r", "-r lacks its value"),
        ("LearnModel a b 0 hg18", "states must be a whole number from 1 to 1000"),
        ("LearnModel -init load a b 3 hg18", "needs -m"),
        ("BinarizeBed -p NaN a b c d", "-p must be a number"),
        ("BinarizeBam -paired -center a b c d", "-paired excludes -center"),
        ("Reorder -color 1,2 a b", "-color must be three numbers"),
    ] {
        match scratch.attempt(line) {
            Err(Error::Usage(found)) => assert!(found.contains(message), "{found}"),
            other => panic!("`{line}` gave {other:?}"),
        }
    }
}

#[test]
fn help_and_version() {
    let scratch = Scratch::with(&[]);
    assert!(scratch.run("--help").contains("MakeSegmentation"));
    assert!(scratch.run("learnmodel --help").contains("-stateordering"));
    assert_eq!(scratch.run("Version").split(' ').nth(3), Some("1.27"));
}

#[test]
fn files_saved_differently_give_the_same_result() {
    let scratch = Scratch::with(&[]);
    let utf16 = |text: &str| {
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
    };
    let forms: [fn(&str) -> Vec<u8>; 10] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.replace('\t', "  ").trim_end().into(),
        |text| format!("\u{feff}{}", text.replace('\n', " \n\t\t\n")).into(),
        |text| format!("# a note\n{}", text.replace("700", "7e+02")).into(),
        |text| text.replace("chr1", "\"chr1\"").into(),
        |text| text.replace("chr1\t6", "chr1 6").replace("\t+", " +").into(),
        |text| text.replace('\t', " \t").into(),
        utf16,
    ];
    for (index, form) in forms.iter().enumerate() {
        scratch.write("sizes", form("chr1\t700\n"));
        scratch.write("a.bed", form("chr1\t0\t36\t+\nchr1\t664\t700\t-\n"));
        scratch.write("table", form("A\tm\ta.bed\n"));
        scratch.run(&format!("BinarizeBed -t @{index} @sizes @ @table @out"));
        assert_eq!(scratch.read(&format!("{index}/A_chr1_signal.txt")), "A\tchr1\nm\n1\n0\n1\n");
    }
    for table in ["A,m n,a.bed\n,,\n", "\"A\";\"m n\";a.bed;\n", "A\tm n\ta.bed\n"] {
        scratch.write("table", table);
        scratch.run("BinarizeBed @sizes @ @table @out");
        assert!(scratch.read("out/A_chr1_binary.txt").starts_with("A\tchr1\nm n\n"));
    }
    scratch.write("a.bed", "track name=a\nchr1,0,36,+\n");
    scratch.rejects(
        "BinarizeBed @sizes @ @table @out",
        "a.bed, line 2: \"chr1,0,36,+\" has no column 3",
    );
    scratch.write("sizes", "chr1 1,000\n");
    scratch.rejects(
        "BinarizeBed @sizes @ @table @out",
        "line 1: expected a chromosome and its length",
    );
}

#[test]
fn rows_that_mix_tabs_and_spaces_are_read_or_refused_but_never_skipped() {
    let scratch = Scratch::with(&[
        ("sizes", "chr1\t700\n"),
        ("table", "A\tm\ta.bed\n"),
        ("a.bed", "chr1\t0\t36\ta read\t0\t+\nchr1 200 236\tr\t0\t+\nchr9 0 36\t+\n"),
        ("segments", "chr1\t0\t200\tE1\nchr1 200\t400 E2\n"),
    ]);
    let line = "BinarizeBed -t @out @sizes @ @table @out";
    scratch.run(line);
    assert_eq!(scratch.read("out/A_chr1_signal.txt"), "A\tchr1\nm\n1\n1\n0\n");
    scratch.run("OverlapEnrichment -noimage @segments @a.bed @folds");
    assert!(scratch.read("folds.txt").contains("\n2\t50.00000\t1.00000\n"));
    scratch.write("a.bed", "chr1\t0\t36\t+\nchr1 x 236\tr\t0\t+\n");
    scratch.rejects(line, "a.bed, line 2: expected a whole number of bases");
}

#[test]
fn gzip_may_be_padded_with_zeros_but_not_cut_short() {
    let scratch = Scratch::with(&[("sizes", "chr1\t700\n"), ("table", "A\tm\ta.bed.gz\n")]);
    let (line, member) = ("BinarizeBed -t @out @sizes @ @table @out", bgzf(b"chr1\t0\t36\t+\n"));
    scratch.write("a.bed.gz", [&member[..], &member, &[0; 100_000]].concat());
    scratch.run(line);
    assert_eq!(scratch.read("out/A_chr1_signal.txt"), "A\tchr1\nm\n2\n0\n0\n");
    scratch.write("a.bed.gz", [&member[..], &member[..25]].concat());
    scratch.rejects(line, "a.bed.gz, line 2");
}

#[test]
fn a_wrong_bin_size_is_refused_before_any_work() {
    let scratch = Scratch::with(&[
        ("in/A_binary.txt", &binary("A\tchr1", &"0 0 1 1 ".repeat(100))),
        ("sizes", "chr1\t80150\n"),
    ]);
    let line = "LearnModel -noimage -noenrich -l @sizes @in @out 2 toy";
    for size in [100, 199, 1000] {
        scratch.rejects(&format!("{line} -b {size}"), "but \"chr1\" has 80150; give -b 200");
    }
    assert!(!scratch.path("out").exists());
    assert!(!scratch.run(line).contains("-b"));
    scratch.rejects("MakeSegmentation -b 100 -l @sizes @out/model_2.txt @in @new", "give -b 200");
    // The start of a chromosome fits no likely size of bin.
    scratch.write("sizes", "chr1\t134452384\n");
    assert!(scratch.run(line).contains("check -b and the assembly"));
}

#[test]
fn errors_name_the_file_and_line() {
    let sticky = model(2, &[[0.9, 0.1], [0.2, 0.8]]);
    let scratch = Scratch::with(&[("model.txt", &sticky)]);
    let line = "MakeSegmentation @model.txt @in @out";
    let rows = binary("A\tchr1", "00 00 00 01");
    for (text, message) in [
        (format!("{rows}0\t3\n"), "_binary.txt, line 7: expected 0, 1 or 2 (missing), found \"3\""),
        (format!("{rows}\n0\n").replace('\n', "\r\n"), "line 8: 1 values, but the header names 2"),
        (rows.replace("m1", "CTCF"), "line 2: \"CTCF\" stands where the model has \"m1\""),
        ("A\tchr1\n".to_owned(), "the file ends before its second line"),
        (rows.replace('A', "../A"), "has a slash"),
    ] {
        scratch.write("in/A_binary.txt", text);
        scratch.rejects(line, message);
    }
    scratch.write("in/A_binary.txt", rows);
    for (text, message) in [
        (sticky.replace("probinit\t2\t0.5\n", ""), "some probinit values are missing"),
        (sticky.replace("9e-1", "7e-1"), "emissionprobs of state 1, mark 0 sum to 0.79"),
        (sticky.replace("9e-1", "NaN"), "model.txt, line 5: expected a probability"),
        ("99999999\t2\tE\n".to_owned(), "line 1: expected 1 to 1000 states"),
    ] {
        scratch.write("model.txt", text);
        scratch.rejects(line, message);
    }
    assert_eq!(scratch.list("out"), [""; 0]);
}

#[test]
fn a_flag_without_effect_draws_a_warning() {
    let scratch = Scratch::with(&[("in/A_binary.txt", &binary("A\tchr1", "0 0 1 1"))]);
    let printed = scratch.run("LearnModel -nobed -noimage -m other.txt @in @out 2 none");
    assert!(printed.contains("warning: -m has no effect without -init load"), "{printed}");
}

#[test]
fn a_binary_file_beside_its_gzipped_twin_is_refused() {
    let scratch = Scratch::with(&[
        ("sizes", "chr1\t700\n"),
        ("a.bed", "chr1\t0\t36\t+\n"),
        ("table", "A\tm\ta.bed\n"),
    ]);
    scratch.run("BinarizeBed @sizes @ @table @out");
    scratch.run("BinarizeBed -gzip @sizes @ @table @out");
    scratch.rejects("LearnModel -init random @out @model 2 toy", "would count twice");
}
