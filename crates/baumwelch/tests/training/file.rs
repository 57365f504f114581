//! The model file.

use baumwelch::{Engine, Hmm};

use crate::common::*;
use crate::models::FAMILIES;

/// Every family and every optional field. Never change this file: it is what users have saved.
const VERSION_1: &str = include_str!("version-1.json");

#[test]
fn a_version_1_file_opens_whole() {
    let model = Hmm::from_json(VERSION_1).unwrap();
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(parsed(&model.to_json().unwrap())["model"], parsed(VERSION_1)["model"]);
    let data = model.sample(20, 0).unwrap().to_dataset(&model).unwrap();
    assert!(Engine::new().score(&model, &data).unwrap().is_finite());
}

#[test]
fn every_family_reads_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    for (seed, family) in (0..).zip(FAMILIES) {
        let mut model = family.model(3, 0.5, seed);
        model.state_names = ["\"a\"", "[b,\n]", "é"].map(String::from).into();
        model.metadata.insert("mixed".into(), serde_json::json!([1, [2, {}], 3, []]));
        model.save(&path).unwrap();
        assert_eq!(Hmm::load(&path).unwrap(), model);
    }
}

#[test]
fn a_row_of_a_matrix_is_a_line() {
    let text = coins().to_json().unwrap();
    assert!(text.contains("\"transitions\": [\n        [0.6, 0.4],\n        [0.5, 0.5]\n      ]"));
    assert_eq!(
        Hmm::from_json(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(),
        coins()
    );
}

#[test]
fn errors_name_the_file_and_the_place() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("broken.json"), coins().to_json().unwrap());
    let cases = [
        (
            text.replace("[0.5, 0.5]", "[0.5, 0.6]"),
            "transitions, row 1: the probabilities sum to 1.1",
        ),
        (text.replace("[0.5, 0.5]", "[0.5]"), "length of row 1: expected 2, found 1"),
        (text.replace("0.8", "NaN"), "line 6 column"),
        (text.replace("\"start\"", "\"strat\""), "unknown field `strat`"),
        (text.replace("categorical", "cauchy"), "\"cauchy\" is not one of categorical, "),
        (text.replace("\"version\": 1", "\"version\": 99, \"new\": 0"), "version 99"),
        (text[..100].into(), "EOF"),
        ("{}".into(), "lacks \"format\""),
    ];
    for (text, expected) in cases {
        std::fs::write(&path, text).unwrap();
        let message = Hmm::load(&path).unwrap_err().to_string();
        assert!(message.contains("broken.json") && message.contains(expected), "{message}");
    }
}

#[test]
fn an_invalid_model_does_not_replace_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut invalid) = (folder.path().join("model.json"), coins());
    coins().save(&path).unwrap();
    invalid.chain.start[0] = f64::NAN;
    assert!(invalid.save(&path).is_err());
    assert_eq!(Hmm::load(&path).unwrap(), coins());
    let message = coins().save(folder.path().join("absent/model.json")).unwrap_err().to_string();
    assert!(message.contains("absent"), "{message}");
}
