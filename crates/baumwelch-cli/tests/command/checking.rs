//! `residuals` and `decode --paths`.

use crate::support::{Folder, assert_near, column, numbers};

#[test]
fn residuals_follow_the_rows_of_the_input() {
    let folder = Folder::new();
    folder.write("mixed.csv", "who,seen\nx,a\ny,c\nx,NA\nx,c\n");
    let table = folder.run("residuals textbook.json mixed.csv --sequence-column who");
    assert!(table.starts_with("who,seen,seen_residual,log_likelihood\n"));
    // A first symbol is a or c with the probabilities 0.3 and 0.34.
    let (residuals, logs) = (column(&table, "seen_residual"), numbers(&table, "log_likelihood"));
    assert_near(residuals[0].parse().unwrap(), -1.036_433_389_493_79, 1e-12);
    assert_near(residuals[1].parse().unwrap(), 0.954_165_253_146_194, 1e-12);
    assert_eq!(residuals[2], "");
    assert_near(logs[1], 0.34_f64.ln(), 1e-14);
    let score = folder.score("textbook.json mixed.csv --sequence-column who");
    assert_near(logs.iter().sum(), score, 1e-12);
}

#[test]
fn residuals_given_the_others_compare_a_step_with_its_absence() {
    let folder = Folder::new();
    folder.write("whole.csv", "seen\na\nb\nc\n");
    folder.write("holed.csv", "seen\na\nNA\nc\n");
    let logs =
        numbers(&folder.run("residuals textbook.json whole.csv --given others"), "log_likelihood");
    let gain = folder.score("textbook.json whole.csv") - folder.score("textbook.json holed.csv");
    assert_near(logs[1], gain, 1e-12);
}

#[test]
fn all_the_paths_share_the_whole_probability() {
    let folder = Folder::new();
    folder.write("seen.csv", "seen\na\nb\nc\n");
    let table = folder.run("decode textbook.json seen.csv --paths 1");
    assert_eq!([column(&table, "last"), column(&table, "state")], [["1", "3"], ["1", "0"]]);
    assert_near(numbers(&table, "probability")[0], 0.01344 / 0.033612, 1e-14);

    let lines = folder.run("decode textbook.json seen.csv --paths 20 --json");
    let paths: Vec<serde_json::Value> = lines.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(paths.len(), 8);
    assert_near(paths.iter().map(|it| it["probability"].as_f64().unwrap()).sum(), 1.0, 1e-14);
    folder.exits(2, "decode textbook.json seen.csv --paths 0", "--paths");
    folder.exits(2, "decode textbook.json seen.csv --paths 2 --posteriors", "--posteriors");
}
