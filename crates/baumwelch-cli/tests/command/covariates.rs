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
        ("clay,b,NA", "bad.csv: line 8, column \"heat\": the covariate is missing"),
        (",b,2", "bad.csv: line 8, column \"soil\": the covariate is missing"),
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
    folder.fails("sample textbook.json --future next.csv", "the model has none");
}
