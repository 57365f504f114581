//! Enrichments and model tables, where the reference files do not reach.

use crate::support::{Scratch, cells, model};

/// One bin of state 1, then three of state 2.
const SEGMENTS: (&str, &str) = ("segments.bed", "chr1\t0\t200\tE1\nchr1\t200\t800\tE2\n");

fn column(scratch: &Scratch, name: &str, column: usize) -> Vec<String> {
    cells(&scratch.read(name))[1..].iter().map(|row| row[column].to_owned()).collect()
}

#[test]
fn posteriors_count_fractionally_and_each_interval_once() {
    let scratch = Scratch::with(&[
        ("p/A_2_chr1_posterior.txt", "A\tchr1.0\nE1\tE2\n1\t0\n0.5\t0.5\n0\t1\n0.5\t0.5\n"),
        ("p/B_2_chr1_posterior.txt", "B\tchr1\nE1\tE2\n0\t1\n"),
        ("set.bed", "chr1\t0\t10\nchr1\t250\t260\nchr1\t255\t270\n"),
        ("anchors", "chr1\t450\t-\n"),
    ]);
    scratch.rejects("OverlapEnrichment -posterior @p @set.bed @o", "choose a cell with -a");
    scratch.run("OverlapEnrichment -posterior -a A -binres @p @set.bed @o");
    assert_eq!(column(&scratch, "o.txt", 2), ["1.50000", "0.50000", "50.0000000000"]);
    scratch.run("NeighborhoodEnrichment -posterior -a A -l 0 -r 2 @p @anchors @n");
    assert_eq!(cells(&scratch.read("n.txt"))[1], ["1", "0.00000", "1.00000", "2.00000"]);
}

#[test]
fn free_labels_sort_by_number_or_keep_their_place() {
    let segments = "c\t0\t200\t12_b\nc\t200\t400\tQuies\nc\t400\t600\t3_a\nc\t600\t800\t<i>\n";
    let scratch = Scratch::with(&[("segments.bed", segments), ("set.bed", "c\t0\t200\n")]);
    scratch.rejects("OverlapEnrichment @segments.bed @set.bed @o", "-labels");
    scratch.run("OverlapEnrichment -labels @segments.bed @set.bed @o");
    assert_eq!(column(&scratch, "o.txt", 0), ["3_a", "Quies", "12_b", "<i>", "Base"]);
    assert_eq!(column(&scratch, "o.txt", 2)[..3], ["0.00000", "0.00000", "4.00000"]);
    assert!(scratch.read("o.svg").contains(">&lt;i&gt;<"));
}

#[test]
fn a_list_chooses_and_orders_the_sets() {
    let scratch = Scratch::with(&[
        SEGMENTS,
        ("sets/a.bed", "track name=a\nchr1\t100\t300\n"),
        ("sets/b.bed", "chr1\t200\t400\n"),
        ("sets/c.bed", "chr9\t0\t1\n"),
        ("list", "b.bed\na.bed\n"),
    ]);
    scratch.rejects("OverlapEnrichment @segments.bed @sets @o", "c.bed: nothing in it lies on");
    scratch.run("OverlapEnrichment -noimage -f @list @segments.bed @sets @o");
    assert_eq!(cells(&scratch.read("o.txt"))[1], ["1", "25.00000", "0.00000", "2.00000"]);
    assert!(!scratch.path("o.png").exists());
    scratch.rejects(
        "OverlapEnrichment -b 300 @segments.bed @sets @o",
        "line 2: the start is no multiple",
    );
}

#[test]
fn reorder_renumbers_segments_and_model_columns() {
    let scratch = Scratch::with(&[
        SEGMENTS,
        ("model.txt", &model(2, &[[0.9, 0.1], [0.25, 0.75]])),
        ("order", "1\t2\n2\t1\n"),
        ("marks", "m1\nm0\n"),
    ]);
    scratch.run("Reorder -o @order -r @segments.bed @new.bed -f @marks -reordercolsmodelfile -i x @model.txt @out");
    assert_eq!(scratch.read("new.bed"), "chr1\t0\t200\tU2\nchr1\t200\t800\tU1\n");
    let emissions = "State (User order)\tm1\tm0\n1\t0.75\t0.75\n2\t0.1\t0.1\n";
    assert_eq!(scratch.read("out/emissions_2_x.txt"), emissions);
    assert!(scratch.read("out/model_2_x.txt").contains("emissionprobs\t1\t0\tm1\t1\t0.75\n"));
    scratch.write("order", "1\t2\n");
    scratch.rejects("Reorder -o @order @model.txt @out", "no state gets the number 1");
}

#[test]
fn a_label_stays_with_its_state_unless_an_order_is_given() {
    // Ordering by transitions would put the last state between the others.
    let text = model(1, &[[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]).replacen('E', "T", 1);
    let moves = [[0.5, 0.0, 0.5], [0.0, 0.75, 0.25], [0.5, 0.25, 0.25]].into_iter().flatten();
    let mut rows: Vec<_> =
        text.lines().filter(|row| !row.starts_with("trans")).map(String::from).collect();
    rows.extend(
        moves
            .enumerate()
            .map(|(at, value)| format!("transitionprobs\t{}\t{}\t{value}", at / 3 + 1, at % 3 + 1)),
    );
    let scratch = Scratch::with(&[
        ("model.txt", &rows.join("\n")),
        ("labels", "1\tlow\n2\tmiddle\n3\thigh\n"),
        ("order", "1\t3\n2\t2\n3\t1\n"),
    ]);
    for (flags, expected) in [
        ("", "1_low\t0.1\n2_middle\t0.5\n3_high\t0.9\n"),
        ("-stateordering transition", "1_low\t0.1\n2_high\t0.9\n3_middle\t0.5\n"),
        ("-o @order", "1_low\t0.9\n2_middle\t0.5\n3_high\t0.1\n"),
    ] {
        scratch.run(&format!("Reorder -noimage -m @labels {flags} @model.txt @out"));
        assert_eq!(scratch.read("out/emissions_3.txt").split_once('\n').unwrap().1, expected);
    }
    scratch.write("labels", "1\tlow\nZ\tmiddle\n3\thigh\n");
    let printed = scratch.run("Reorder -noimage -m @labels @model.txt @out");
    assert!(printed.contains("has no label for 2, and its key \"Z\" names no state"), "{printed}");
}

#[test]
fn tracks_are_sorted_even_if_the_segments_are_not() {
    let scratch = Scratch::with(&[SEGMENTS, ("mixed", "chr1\t200\t800\tE2\nchr1\t0\t200\tE1\n")]);
    scratch.run("MakeBrowserFiles @segments.bed a @sorted");
    scratch.run("MakeBrowserFiles @mixed a @mixed");
    for kind in ["dense", "expanded"] {
        let track = |name: &str| scratch.read(&format!("{name}_{kind}.bed"));
        assert_eq!(track("mixed"), track("sorted"));
    }
}

#[test]
fn missing_signal_is_left_out_and_reverse_anchors_are_centred() {
    let scratch = Scratch::with(&[
        ("in/A_signal.txt", "A\tchr1\nm\n-1\n1\n2\n3\n"),
        ("anchors", "chr1\t450\t-\n"),
    ]);
    scratch.run("NeighborhoodSignal -l 0 -r 2 @in @anchors @out");
    assert_eq!(cells(&scratch.read("out.txt"))[1], ["1", "1.00000", "0.50000", "NaN"]);
    scratch.rejects("NeighborhoodSignal -a B @in @anchors @out", "no file is of cell \"B\"");
    scratch.write("in/A_signal.txt", "A\tchr1\nm\n");
    scratch.rejects("NeighborhoodSignal @in @anchors @out", "no mark has any signal");
}

#[test]
fn a_track_name_cannot_end_its_quotes() {
    let scratch = Scratch::with(&[SEGMENTS]);
    scratch.run("MakeBrowserFiles @segments.bed a\"b @t");
    assert!(scratch.read("t_dense.bed").starts_with("track name=\"a'b\" "));
    scratch.run("MakeBrowserFiles -nobrowserheader -gzip @segments.bed a @t");
    assert!(scratch.read("t_expanded.bed.gz").starts_with("chr1\t0\t800\t2\t"));
}
