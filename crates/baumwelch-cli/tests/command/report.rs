//! The HTML report.

use crate::support::{Folder, column};

#[test]
fn names_from_the_files_stay_text() {
    let folder = Folder::new();
    let rows = "1.5,<img src=x>,<i>on\n9.5,\u{1b}[31m,<i>off\n2.5,<img src=x>,<i>on\n8.5,\u{1b}[31m,<i>off\n";
    folder.write("odd.csv", format!("<script>,{{{{7*7}}}}&,known\n{rows}"));
    let summary = folder.run("train odd.csv --columns <script>,{{7*7}}& --state-column known");
    let page = folder.run("report model.json odd.csv");
    for markup in ["<script", "<img", "<i>", "\u{1b}"] {
        assert!(!page.contains(markup), "{markup}");
    }
    for text in ["&lt;script&gt;", "&lt;img src=x&gt;", "&lt;i&gt;on", "{{7*7}}&amp;"] {
        assert!(page.contains(text), "{text}");
    }
    assert!(summary.contains("\\u{1b}[31m") && !summary.contains('\u{1b}'));
}

#[test]
fn the_page_counts_the_time_in_each_state() {
    let page = Folder::new().pipe("report textbook.json -", "seen\na\nb\nc\n");
    // Steps, visits, mean stay, and the model's 1 / (1 - 0.7).
    assert!(page.contains("66.7%") && page.contains("<td>2<td>1<td>2.000<td>3.333"), "{page}");
}

#[test]
fn long_data_make_a_small_page() {
    let folder = Folder::new();
    folder.train("pump.csv --states 3");
    folder.run("sample model.json --length 300000 -o long.csv");
    let page = folder.run("report model.json long.csv");
    assert!(page.len() < 300_000 && page.contains("300,000 steps") && !page.contains("NaN"));
}

#[test]
fn the_page_says_whether_the_residuals_reject_the_model() {
    let folder = Folder::new();
    folder.train("rates.csv --family rate=gaussian --states 2");
    let page = folder.run("report model.json rates.csv");
    assert!(page.contains("reject this model") && page.contains("returns in place of prices"));
    folder.run("sample model.json --length 2000 -o drawn.csv");
    assert!(folder.run("report model.json drawn.csv").contains("no clear fault"));
    assert!(folder.pipe("report textbook.json -", "seen\na\n").contains("too few steps"));
}

#[test]
fn the_axis_has_the_times_of_the_steps() {
    let folder = Folder::new();
    let rows = "day,seen\n2024-03-09,a\n2024-03-08,b\n2024-03-07,c\n";
    let page = folder.pipe("report textbook.json - --order reverse", rows);
    let place = |text: &str| page.find(&format!(">{text}</text>")).unwrap();
    assert!(
        place("state by day") < place("2024-03-07") && place("2024-03-07") < place("2024-03-09")
    );

    folder.write("dated.csv", "day,seen\n2024-03-07,a\n");
    folder.write("undated.csv", "seen\nb\n");
    assert!(folder.run("report textbook.json dated.csv undated.csv").contains("state by step"));
}

#[test]
fn covariates_and_durations_get_their_charts() {
    let folder = Folder::new();
    folder.train(
        "rates.csv --family inflation=gaussian --states 2 --transition-covariates unemployment",
    );
    let page = folder.run("report model.json rates.csv");
    assert!(page.contains("unemployment: long-run share") && page.contains("95% intervals"));
    assert!(!page.contains("NaN") && !page.contains("<h2>Stays"));
    folder.train("rates.csv --family inflation=gaussian --states 2 --durations gamma");
    assert!(folder.run("report model.json rates.csv").contains("State 1: gamma law"));
}

#[test]
fn the_page_repeats_no_finding_and_draws_no_flat_line() {
    let folder = Folder::new();
    let rates = column(&folder.read("rates.csv"), "rate");
    let rows = rates
        .iter()
        .enumerate()
        .map(|(at, it)| format!("{},{it},{it}\n", ["old", "new"][at / 150]));
    folder.write("twins.csv", "era,one,other\n".to_owned() + &String::from_iter(rows));
    folder.train("twins.csv --sequence-column era --states 2");
    let page = folder.run("report model.json twins.csv");
    assert!(page.contains("<strong>one, other:</strong>"), "{page}");
    assert!(page.contains("The sequences are &quot;old&quot;, &quot;new&quot;."));
    assert!(page.contains("next to nothing to gain") && !page.contains("gained, by iteration"));
    folder.write("seen.csv", "seen\na\na\na\nb\nc\n");
    folder.train("seen.csv --init textbook.json");
    assert!(folder.run("report model.json seen.csv").contains("gained, by iteration"));
}
