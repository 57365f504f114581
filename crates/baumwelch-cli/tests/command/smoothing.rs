//! Default fits on tied values and on data that lack something, and the warnings of other fits.

use rand::{RngExt, SeedableRng};

use crate::support::{Folder, TEXTBOOK, assert_near};

/// A folder with `power.csv`: an appliance that is off at exactly 0 W, idles at 120 W and heats at
/// 1,800 W.
fn appliance() -> Folder {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut table = String::from("watts\n");
    for (level, spread) in [(0.0, 0.0), (120.0, 5.0), (1800.0, 30.0)].repeat(15) {
        for _ in 0..random.random_range(20..60) {
            let noise: f64 = (0..12).map(|_| random.random_range(-0.5..0.5)).sum();
            table += &format!("{:.1}\n", level + spread * noise);
        }
    }
    let folder = Folder::new();
    folder.write("power.csv", table);
    folder
}

/// What a successful quiet run says on standard error.
fn warnings(folder: &Folder, arguments: &str) -> String {
    let finished = folder.command(&format!("train {arguments} --quiet")).output().unwrap();
    assert!(finished.status.success(), "{finished:?}");
    String::from_utf8(finished.stderr).unwrap()
}

#[test]
fn a_range_finds_a_state_on_one_exact_value() {
    let folder = appliance();
    assert_eq!(warnings(&folder, "power.csv --states 1..5 -o model.json"), "");
    let means = folder.model().emissions[0].means();
    assert_eq!(means.n_rows(), 3);
    for (state, level) in [0.0, 120.0, 1800.0].into_iter().enumerate() {
        assert_near(means[state][0], level, 5.0);
    }
}

#[test]
fn a_collapse_is_reported_with_its_remedy() {
    let folder = appliance();
    folder.train("power.csv --states 3");
    folder.write("flat.csv", format!("level\n{}", "2.5\n".repeat(40)));
    let cases = [
        ("power.csv --states 3 --no-smoothing", "drop --no-smoothing"),
        ("power.csv --init model.json", "drop --init"),
        ("flat.csv --columns level --states 1", "other --columns"),
    ];
    for (arguments, remedy) in cases {
        let said = warnings(&folder, arguments);
        assert!(said.contains("collapsed") && said.contains(remedy), "{arguments}: {said}");
    }
    assert_eq!(warnings(&folder, "power.csv --init model.json --sd-prior 1"), "");
}

#[test]
fn smoothing_keeps_another_first_state_possible() {
    let folder = Folder::new();
    folder.write("seen.csv", format!("seen\n{}", "a\na\na\nb\nb\nb\n".repeat(10)));
    folder.train("seen.csv --states 2");
    // Half of the prior's 0.01 of a row, beside the one sequence.
    assert_near(folder.model().chain.start[1], 0.005 / 1.01, 1e-4);
    folder.train("seen.csv --states 2 --no-smoothing");
    assert!(folder.model().chain.start[1] < 1e-100);
}

#[test]
fn a_state_without_an_exit_is_never_left() {
    let folder = Folder::new();
    folder.write("worn.csv", format!("part\n{}{}", "good\n".repeat(50), "broken\n".repeat(50)));
    let summary = folder.run("train worn.csv --states 2 -o model.json");
    assert_eq!(summary.matches("never left").count(), 1, "{summary}");
    assert_eq!(folder.run("show model.json"), summary);
    assert_eq!(folder.run("report model.json worn.csv").matches("never left").count(), 2);

    let mut older = folder.model();
    older.metadata["training"].as_object_mut().unwrap().remove("absorbing").unwrap();
    older.save(folder.path("older.json")).unwrap();
    assert!(folder.run("show older.json").contains("trained on 100 steps"));

    folder.write("typed.json", TEXTBOOK.replace("[0.4, 0.6]]", "[1e-12, 0.999999999999]]"));
    assert_eq!(folder.run("show typed.json").matches("never left").count(), 1);
}
