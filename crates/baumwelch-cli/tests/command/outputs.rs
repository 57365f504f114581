//! What the commands write, checked against sums over the paths of the textbook model.

use std::io::Read;
use std::process::Stdio;

use crate::support::{COUNTS, Folder, TEXTBOOK, assert_near, column, numbers};

const SEEN: &str = "seen\na\nb\nc\n";

/// The probability of each path through the first `steps` of a, b, c. Bit `t` is the state at `t`.
fn paths(steps: usize) -> Vec<f64> {
    let (start, moves, emits) =
        ([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]);
    let weight = |path: usize| {
        let state = |step: usize| path >> step & 1;
        let arrive =
            |step| if step == 0 { start[state(0)] } else { moves[state(step - 1)][state(step)] };
        (0..steps).map(|step| arrive(step) * emits[state(step)][step]).product()
    };
    (0..1 << steps).map(weight).collect()
}

/// The probability of state 1 at `step`, given the first `steps`.
fn marginal(step: usize, steps: usize) -> f64 {
    let paths = paths(steps);
    let through = paths.iter().enumerate().filter(|(path, _)| path >> step & 1 == 1);
    through.map(|(_, weight)| weight).sum::<f64>() / paths.iter().sum::<f64>()
}

#[test]
fn scores_posteriors_filters_and_forecasts_equal_the_sums_over_paths() {
    let folder = Folder::new();
    folder.write("seen.csv", SEEN);
    let score = paths(3).iter().sum::<f64>().ln();
    assert_near(folder.score("textbook.json seen.csv"), score, 1e-12);
    assert_near(
        folder.json("score textbook.json seen.csv")["log_likelihood"].as_f64().unwrap(),
        score,
        1e-12,
    );
    let smoothed = numbers(&folder.run("decode textbook.json seen.csv --posteriors"), "p_1");
    let filtered = numbers(&folder.run("filter textbook.json seen.csv"), "p_1");
    for step in 0..3 {
        assert_near(smoothed[step], marginal(step, 3), 1e-12);
        assert_near(filtered[step], marginal(step, step + 1), 1e-12);
    }
    let next = 0.3 + 0.3 * marginal(2, 3);
    let forecast = folder.run("forecast textbook.json seen.csv");
    assert_near(numbers(&forecast, "p_1")[0], next, 1e-12);
    assert_near(numbers(&forecast, "p_seen_a")[0], 0.1 + 0.5 * next, 1e-12);
    assert_eq!(folder.json("forecast textbook.json seen.csv --steps 1")["seen"], "b");
}

#[test]
fn decode_writes_rows_or_segments() {
    let folder = Folder::new();
    assert_eq!(folder.pipe("decode textbook.json - -o -", SEEN), "seen,state\na,1\nb,0\nc,0\n");
    let segments = folder.pipe("decode textbook.json - --segments", SEEN);
    assert_eq!(segments, "sequence,first,last,state\nstdin,1,1,1\nstdin,2,3,0\n");
    let json = folder.pipe("decode textbook.json - --json --method posterior", SEEN);
    assert_eq!(json.lines().last(), Some(r#"{"sequence":"stdin","first":2,"last":3,"state":"0"}"#));
    let clash = folder.pipe("decode textbook.json -", "State;Seen\nOhio;a\n");
    assert_eq!(clash, "State;Seen;state_\nOhio;a;1\n");
}

#[test]
fn probabilities_follow_the_decimal_comma_of_the_input() {
    let folder = Folder::new();
    folder.train("pump.csv --states 2");
    let european = |table: String| table.replace(',', ";").replace('.', ",");
    let expected = european(folder.run("filter model.json pump.csv"));
    assert_eq!(folder.pipe("filter model.json -", european(folder.read("pump.csv"))), expected);
}

#[test]
fn samples_follow_the_model_and_the_seed() {
    let folder = Folder::new();
    let sample = |seed| {
        folder.run(&format!("sample textbook.json --length 20000 --with-states --seed {seed}"))
    };
    assert!(sample(1) == sample(1) && sample(1) != sample(2));
    assert_near(numbers(&sample(1), "state").iter().sum::<f64>() / 20_000.0, 3.0 / 7.0, 0.02);
    assert_eq!(
        column(&folder.run("sample textbook.json --length 2 --sequences 2"), "sequence"),
        ["1", "1", "2", "2"]
    );
}

#[test]
fn impossible_data_score_minus_infinity_and_have_no_path() {
    let folder = Folder::new();
    folder.write("no-c.json", TEXTBOOK.replace("0.4, 0.5", "0.9, 0").replace("0.3, 0.1", "0.4, 0"));
    folder.write("seen.csv", SEEN);
    assert_eq!(folder.run("score no-c.json seen.csv"), "-inf\n");
    folder.fails("decode no-c.json seen.csv -o counts.csv", "seen.csv: line 4, step 3");
    assert_eq!(folder.read("counts.csv"), COUNTS);
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = Folder::new();
    folder.fails("train counts.csv --states 2 -o ./counts.csv", "is an input");
    folder.fails("decode textbook.json counts.csv -o textbook.json", "is an input");
    folder.fails(
        "train counts.csv --states 2 -o absent/model.json",
        "cannot write absent/model.json",
    );
    assert_eq!(
        (folder.read("counts.csv"), folder.read("textbook.json")),
        (COUNTS.into(), TEXTBOOK.into())
    );
}

#[test]
fn a_data_file_that_a_pattern_makes_the_output_is_spared() {
    let folder = Folder::new();
    folder.write("a.csv", SEEN);
    folder.write("b.csv", SEEN);
    folder.fails("train --states 2 -o counts.csv b.csv", "counts.csv exists and is not a model");
    folder.fails("decode textbook.json -o a.csv b.csv", "a.csv has the header of an input");
    assert_eq!((folder.read("counts.csv"), folder.read("a.csv")), (COUNTS.into(), SEEN.into()));
}

#[test]
fn a_read_only_file_is_not_overwritten() {
    let folder = Folder::new();
    let path = folder.path("textbook.json");
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&path, permissions).unwrap();
    folder.fails("train counts.csv --states 2 -o textbook.json", "read-only");
    let refusal = baumwelch::Hmm::load(&path).unwrap().save(&path).unwrap_err();
    assert!(refusal.to_string().contains("read-only"), "{refusal}");
    assert_eq!(folder.read("textbook.json"), TEXTBOOK);
}

#[test]
fn formulas_are_guarded_in_the_output_and_read_back() {
    let folder = Folder::new();
    folder.write("cells.csv", "=cell\n+A1\n-A1*2\n@home\n-3\n-\n");
    folder.train("cells.csv --columns =cell --states 1");
    folder.run("sample model.json --length 100 -o sample.csv");
    let mut cells = column(&folder.read("sample.csv"), "'=cell");
    cells.sort();
    cells.dedup();
    assert_eq!(cells, ["'+A1", "'-A1*2", "'@home", "-", "-3"]);
    assert_near(folder.score("model.json sample.csv"), 100.0 * 0.2_f64.ln(), 1e-9);
}

#[test]
fn output_is_gzipped_by_its_name() {
    let folder = Folder::new();
    folder.run("sample textbook.json --length 9 -o sample.csv.gz");
    let mut text = String::new();
    let file = std::fs::File::open(folder.path("sample.csv.gz")).unwrap();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    assert_eq!(text, folder.run("sample textbook.json --length 9"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::new();
    let mut child = folder
        .command("sample textbook.json --length 100000000000")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let finished = child.wait_with_output().unwrap();
    assert!(finished.status.success() && finished.stderr.is_empty(), "{finished:?}");
}

#[test]
fn the_short_help_of_train_has_only_the_common_options() {
    let folder = Folder::new();
    let (short, long) = (folder.run("train -h"), folder.run("train --help"));
    for option in ["--states <", "--family <", "--columns <", "--sequence-column <"] {
        assert!(short.contains(option), "{option}");
        assert!(
            long.find(option).unwrap() < long.find("Covariates and lags:").unwrap(),
            "{option}"
        );
    }
    for option in ["--lags <", "--time-column <", "--sd-prior <", "--separator <"] {
        assert!(long.contains(option) && !short.contains(option), "{option}");
    }
}

#[test]
fn an_infinite_deviation_is_forecast_as_such() {
    let folder = Folder::new();
    let model = r#"{"format": "baumwelch-hmm", "version": 3, "model": {"column_names": ["count"],
        "chain": {"start": [1], "transitions": [[1]]},
        "emissions": [{"family": "student_t", "locations": [[0]], "scales": [[1]], "degrees": [[1.5]]}]}}"#;
    folder.write("model.json", model);
    assert_eq!(
        column(&folder.run("forecast model.json counts.csv --steps 1"), "count_sd"),
        ["inf"]
    );
}

#[test]
fn help_completions_and_chromhmm_answer() {
    let folder = Folder::new();
    for command in
        ["", "train", "score", "decode", "filter", "forecast", "sample", "show", "report"]
    {
        assert!(folder.run(&format!("{command} --help")).contains("Example"), "{command}");
    }
    assert!(folder.run("completions bash").contains("--sequence-column"));
    assert!(folder.run("chromhmm --help").contains("LearnModel"));
    folder.exits(2, "", "Usage: baumwelch");
}

#[test]
fn chromhmm_prints_names_as_text() {
    let folder = Folder::new();
    folder.write("a_binary.txt", "\x1b[2J\tchr1\nm\n0\n1\n1\n");
    let printed = folder.run("chromhmm LearnModel -init random -noimage . out 2 toy");
    assert!(
        printed.contains("\\u{1b}[2J_2_999_segments.bed") && !printed.contains('\x1b'),
        "{printed}"
    );
    folder.exits(2, "chromhmm Learn", "no command Learn");
    folder.fails("chromhmm Reorder absent.txt out", "absent.txt");
}

#[cfg(target_os = "linux")]
#[test]
fn the_file_behind_standard_input_is_not_overwritten() {
    let folder = Folder::new();
    let (before, input) =
        (folder.read("counts.csv"), std::fs::File::open(folder.path("counts.csv")));
    let mut command = folder.command("train - --states 2 -o counts.csv");
    assert_eq!(command.stdin(input.unwrap()).output().unwrap().status.code(), Some(1));
    assert_eq!(folder.read("counts.csv"), before);
}
