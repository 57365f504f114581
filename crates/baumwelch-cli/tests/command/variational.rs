//! `train --variational`.

use serde_json::json;

use crate::support::{Folder, assert_near, shared};

#[test]
fn surplus_states_empty_out_and_the_file_keeps_the_posterior() {
    let folder = Folder::new();
    let result = folder.json("train counts.csv --variational -k 4 -o model.json");
    assert_eq!(result["empty_states"], json!([2, 3]));
    let [bound, log_likelihood] =
        ["lower_bound", "log_likelihood"].map(|it| result[it].as_f64().unwrap());
    assert!(bound < log_likelihood);
    assert_near(folder.score("model.json counts.csv"), log_likelihood, 1e-6);
    let summary = folder.run("show model.json");
    assert!(summary.contains(&format!("Lower bound on the log evidence: {bound:.4}")), "{summary}");
    assert!(summary.contains("Empty states, which keep their prior: 2, 3"), "{summary}");

    let further = folder.json("train counts.csv --init model.json -o further.json");
    assert_near(further["history"][0].as_f64().unwrap(), bound, 1e-9);
}

#[test]
fn columns_of_several_families_are_trained_together() {
    let folder = Folder::new();
    let arguments = "diary.csv --sequence-column patient --columns coughs,sleep --variational -k 5";
    let result = folder.json(&format!("train {arguments} -o model.json"));
    assert_eq!(result["empty_states"], json!([2, 3, 4]));
    assert_eq!(folder.model().variational.unwrap().posterior.emissions.len(), 2);
}

#[test]
fn the_bound_chooses_from_a_range() {
    let Some(counts) = shared("earthquakes.csv") else { return };
    let folder = Folder::new();
    folder.write("quakes.csv", counts);
    let arguments = "train quakes.csv --variational -k 1..5 -o model.json";
    let result = folder.json(arguments);
    let bounds = result["candidates"].as_array().unwrap().iter();
    let best = bounds.map(|it| it["lower_bound"].as_f64().unwrap()).fold(f64::MIN, f64::max);
    assert_eq!((&result["states"], &result["lower_bound"]), (&json!(3), &json!(best)));
    assert!(folder.run(arguments).contains("The number of states, by the lower bound"));
}

#[test]
fn what_it_cannot_do_is_refused() {
    let folder = Folder::new();
    let train = "train counts.csv -k 2 -o model.json";
    folder.fails(&format!("{train} --variational -f negative-binomial"), "not negative-binomial");
    folder.fails(&format!("{train} --criterion lower-bound"), "needs --variational");
    for option in ["--shared rates", "--accelerate", "--mean-prior 3", "--start-prior 2"] {
        folder.exits(2, &format!("{train} --variational {option}"), "cannot be used with");
    }
}
