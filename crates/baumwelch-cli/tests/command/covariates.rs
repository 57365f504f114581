//! Covariates: reading them, and the chains that use them.

use crate::support::*;

/// The textbook model, which is also given a number and a text.
fn folder_with_model() -> Folder {
    let (folder, chain) = (Folder::new(), "\"chain\":");
    let listed =
        r#""covariates": [{"name": "heat"}, {"name": "soil", "levels": ["clay", "sand"]}],"#;
    let model = TEXTBOOK.replace("\"version\": 1", "\"version\": 3");
    folder.write("model.json", model.replace(chain, &format!("{listed} {chain}")));
    folder.write("good.csv", "soil,seen,heat\nsand,a,1.5\nclay,b,2\nsand,c,-1\n");
    folder
}

#[test]
fn a_covariate_that_cannot_be_read_is_named_with_its_place() {
    let folder = folder_with_model();
    assert_eq!(column(&folder.run("decode model.json good.csv"), "state"), ["1", "0", "0"]);
    let faults = [
        ("clay,b,NA", "bad.csv: line 8, step 7: the covariate \"heat\" is missing"),
        (",b,2", "bad.csv: line 8, step 7: the covariate \"soil\" is missing"),
        ("loam,b,2", "bad.csv: line 8, column \"soil\": \"loam\" is not among the levels"),
        ("clay,b,warm", "bad.csv: line 8, column \"heat\": \"warm\" is not a finite number"),
    ];
    for (row, message) in faults {
        folder.write(
            "bad.csv",
            format!("{}{}{row}\n", folder.read("good.csv"), "clay,a,0\n".repeat(3)),
        );
        folder.fails("score model.json bad.csv", message);
    }
    folder.write("bare.csv", "seen,heat\na,1\n");
    folder.fails("score model.json bare.csv", "no column is called \"soil\"");
}

/// Two sequences whose rows alternate, below a title. Lines 3 and 4 are their first rows.
fn lagged_table() -> String {
    let row = |row: usize| format!("{},{},{}\n", ["a", "b"][row % 2], row * row % 17, row * 5 % 7);
    format!("Title\nid,y,x\na,1,NA\nb,2,NA\n{}", String::from_iter((0..40).map(row)))
}

#[test]
fn with_lags_only_the_first_rows_may_lack_a_covariate() {
    let folder = Folder::new();
    folder.write("good.csv", lagged_table());
    folder.write("bad.csv", lagged_table() + "\n\na,3,NA\nb,4,1\n");
    let options = "--sequence-column id -f y=gaussian --covariates x --lags 1 -k 1";
    let fault = "bad.csv: line 47, sequence \"a\", step 22: the covariate \"x\" is missing";
    folder.fails(&format!("train bad.csv {options}"), fault);
    folder.train(&format!("good.csv {options}"));
    folder.fails("score model.json good.csv bad.csv", fault);
    // From the last row up, the rows that lack it come last.
    folder.fails("score model.json good.csv --order reverse", "line 3, sequence \"a\", step 21");
}

#[test]
fn a_fault_in_held_out_data_is_blamed_on_them() {
    let folder = Folder::new();
    folder.write("good.csv", lagged_table());
    folder.write("held.csv", lagged_table() + "c,3,1\nc,4,NA\n");
    folder.fails(
        "train good.csv --sequence-column id -f y=gaussian --covariates x --lags 1 -k 1..2 \
         --held-out held.csv",
        "held.csv: line 46, sequence \"c\", step 2: the covariate \"x\" is missing",
    );
}

#[test]
fn a_factor_of_codes_fits_as_one_of_words_does() {
    let folder = Folder::new();
    let table = |levels: [&str; 3]| {
        let row = |row: usize| format!("{},{}\n", [0, 9, 4][row % 3] + row % 5, levels[row % 3]);
        format!("y,soil\n{}", String::from_iter((0..60).map(row)))
    };
    folder.write("words.csv", table(["clay", "loam", "sand"]));
    folder.write("codes.csv", table(["1", "2", "10"]));
    let options = "-f y=gaussian --covariates soil -k 1";
    let of_words = folder.train(&format!("words.csv {options}"));
    assert!(folder.train(&format!("codes.csv {options}")) < of_words - 10.0);
    assert_near(folder.train(&format!("codes.csv {options} --factors Soil")), of_words, 1e-9);
    assert_eq!(folder.model().covariates[0].levels, ["1", "2", "10"]);
    assert_near(folder.score("model.json codes.csv"), of_words, 1e-3);
    folder.write("new.csv", "y,soil\n1,2.0\n2,3\n");
    folder.fails(
        "score model.json new.csv",
        "line 3, column \"soil\": \"3\" is not among the levels",
    );
    folder.fails(&format!("train codes.csv {options} --factors y"), "must be in --covariates");
}

#[test]
fn forecasts_and_samples_are_given_their_covariates() {
    let folder = folder_with_model();
    folder.write("next.csv", "heat,soil\n3,clay\n4.5,sand\n");
    let forecast = folder.run("forecast model.json good.csv --future next.csv");
    assert_eq!(column(&forecast, "ahead"), ["1", "2"]);
    let sample = folder.run("sample model.json --future next.csv");
    assert_eq!(column(&sample, "soil"), ["clay", "sand"]);
    assert_eq!(numbers(&sample, "heat"), [3.0, 4.5]);
    folder.fails("forecast model.json good.csv", "give a table of them with --future");
    folder.fails("forecast model.json good.csv --future next.csv --steps 3", "too few");
    folder.fails("sample model.json --length 3", "give a table of them with --future");
    folder.write("gap.csv", "heat,soil\n3,clay\n\nNA,sand\n");
    for command in ["forecast model.json good.csv", "sample model.json"] {
        let fault = "gap.csv: line 4: the covariate \"heat\" is missing";
        folder.fails(&format!("{command} --future gap.csv"), fault);
    }
    folder.fails("sample textbook.json --future next.csv", "the model has none");
}

/// Counts whose state 0 is left more often in the heat, and state 1 less often on sand.
const DRIVEN: &str = r#"{"format": "baumwelch-hmm", "version": 3, "model": {
    "column_names": ["count"],
    "covariates": [{"name": "heat", "centre": 20}, {"name": "soil", "levels": ["clay", "sand"]}],
    "chain": {"start": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.3, 0.7]], "transition_effects":
        {"covariates": ["heat", "soil"], "slopes": [[0, 0], [0.2, 0], [0, -1], [0, 0]]}},
    "emissions": [{"family": "poisson", "rates": [[2], [15]]}]}}"#;

#[test]
fn training_on_a_sample_finds_its_slopes_and_shows_them() {
    let folder = Folder::new();
    let row = |row: usize| format!("{},{}\n", 10 + row * 7 % 21, ["clay", "sand"][row / 3 % 2]);
    folder.write("truth.json", DRIVEN);
    folder.write("given.csv", format!("heat,soil\n{}", String::from_iter((0..20_000).map(row))));
    folder.run("sample truth.json --future given.csv -o data.csv");
    let best =
        folder.train("data.csv --states 1..3 --transition-covariates heat,soil --stationary");
    assert_near(folder.score("model.json data.csv"), best, 1e-3);
    assert!(best > folder.score("truth.json data.csv"));
    let coefficients = folder.model().logit_coefficients().unwrap()[0].take().unwrap();
    let rates = folder.model().emissions[0].means();
    let [up, down] = if rates[0][0] < rates[1][0] { [1, 2] } else { [2, 1] };
    assert_near(coefficients[up][0], (1.0f64 / 9.0).ln() - 4.0, 0.3);
    assert_near(coefficients[up][1], 0.2, 0.02);
    assert_near(coefficients[down][2], -1.0, 0.15);
    for text in [folder.run("show model.json"), folder.run("report model.json data.csv")] {
        for expected in
            ["log-odds against staying", "soil=sand", "1 to 0", "soil = clay", "stationary start"]
        {
            assert!(text.contains(expected), "{expected} is not in {text}");
        }
    }
    folder.fails("train data.csv -k 2 --start-covariates heat,soil", "the same in the first row");
    folder.fails("train data.csv -k 2 -c count --transition-covariates count", "asked for twice");
    folder.fails("train data.csv -k 2 -c count --stationary --end", "no long run");
}
