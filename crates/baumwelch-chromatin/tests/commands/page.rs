//! What the summary page says, on a genome small enough to count by hand.

use crate::support::{Scratch, binary, model};

const LINE: &str =
    "LearnModel -init load -m @model.txt -e 0 -holdroworder -u @u -v @v @in @out 3 toy";

/// State 1 lacks the mark and state 2 has it. State 3 can emit nothing.
fn two_cells() -> Scratch {
    Scratch::with(&[
        ("model.txt", &model(1, &[[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]).replace("m0", "<m>")),
        ("in/A_binary.txt", &binary("A\tchr1", "1 1 0 0 0 0 0 0 0 0").replace("m0", "<m>")),
        ("in/B_binary.txt", &binary("B\tchr1", "0 1 0 0 0 0 0 0 0 1").replace("m0", "<m>")),
        ("u/toy/RefSeqTSS2kb.toy.bed", "chr1\t0\t400\n"),
        ("v/toy/RefSeqTSS.toy.txt", "chr1\t300\t+\n"),
    ])
}

/// The words of each row of the table of states.
fn states(page: &str) -> Vec<String> {
    let table = page.split_once("<table").unwrap().1.split_once("</table>").unwrap().0;
    let words = |row: &str| {
        let texts = row.split('<').map(|part| part.split_once('>').map_or("", |it| it.1));
        texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    table.split("<tr>").skip(2).map(words).collect()
}

#[test]
fn the_table_and_the_figure_pool_the_cells() {
    let scratch = two_cells();
    scratch.run(LINE);
    // State 2 has 4 of the 20 bins, in 3 segments, and 3 of the set's 4 bins.
    let expected = [
        "1 none 80.00 3 1.1 kb –",
        "2 &lt;m&gt; 100% 20.00 3 267 bp RefSeq TSS ± 2 kb ×3.8",
        "3 none 0.00 0 – –",
    ];
    assert_eq!(states(&scratch.read("out/webpage_3.html")), expected);
    let figure = scratch.read("out/summary_3.svg");
    for text in [">2, RefSeq TSS ± 2 kb: 3.75<", ">Around RefSeq TSS<", ">2, 0: 5<", ">&lt;m&gt;<"]
    {
        assert!(figure.contains(text), "{text}");
    }
    assert!(scratch.read("out/A_3_overlap.txt").contains("RefSeqTSS2kb.toy.bed"));
}

#[test]
fn the_training_curve_has_a_point_for_each_iteration() {
    let scratch = two_cells();
    scratch.run("LearnModel -nobed -init random -i x -r 7 -d -1 @in @out 2 toy");
    let page = scratch.read("out/webpage_2_x.html");
    let chart = page.split("<svg").find(|svg| svg.contains("Log-likelihood by iteration")).unwrap();
    let curve = chart.lines().rfind(|line| line.starts_with("<path")).unwrap();
    assert_eq!(curve.matches(['M', 'L']).count(), 7);
}

#[test]
fn every_link_leads_to_a_file_whatever_is_left_out() {
    for flags in ["", "-noimage", "-nobed", "-noenrich -nobrowser -gzip"] {
        let scratch = two_cells();
        scratch.run(&format!("{LINE} {flags}"));
        let page = scratch.read("out/webpage_3.html");
        let links = page.split("href=\"./").skip(1).map(|link| link.split('"').next().unwrap());
        let mut files: Vec<_> = links.chain(["webpage_3.html"]).collect();
        files.sort_unstable();
        assert_eq!(files, scratch.list("out"), "{flags}");
        assert_eq!(page.contains("<svg"), flags != "-noimage");
    }
}
