//! The options of `train`.

use baumwelch::{Hmm, Params};
use rand::{RngExt, SeedableRng};

use crate::support::{Folder, TEXTBOOK, assert_near, column};

#[test]
fn every_family_trains_scores_samples_forecasts_and_reports() {
    let folder = Folder::new();
    folder.write("pairs.csv", format!("a,b\n{}", "0,1\n1,0\n1,\n0,0\n1,1\n1,0\n".repeat(4)));
    let cases = [
        ("pairs.csv", "categorical"),
        ("pairs.csv", "bernoulli"),
        ("pairs.csv", "multinomial"),
        ("counts.csv", "poisson --end"),
        ("counts.csv", "negative-binomial"),
        ("pump.csv", "gaussian --covariance full"),
        ("pump.csv", "gaussian-mixture --components 2 --iterations 20"),
    ];
    for (file, family) in cases {
        let trained = folder.train(&format!("{file} --states 2 --starts 2 --family {family}"));
        assert!(family.starts_with(&folder.model().emissions[0].name().replace('_', "-")));
        assert_near(folder.score(&format!("model.json {file}")), trained, 1e-8);
        folder.run("sample model.json --length 30 -o sample.csv");
        assert!(folder.score("model.json sample.csv").is_finite(), "{family}");
        assert_eq!(folder.run(&format!("forecast model.json {file} --steps 3")).lines().count(), 4);
        assert!(folder.run(&format!("report model.json {file}")).contains("<svg"));
    }
}

#[test]
fn one_seed_gives_one_file_on_any_threads() {
    let folder = Folder::new();
    folder.run("train pump.csv --states 3 --seed 5 --threads 1");
    folder.run("train pump.csv --states 3 --seed 5 --threads 3");
    assert_eq!(folder.read("model.json"), folder.read("model-2.json"));
}

#[test]
fn data_on_disk_give_the_same_model_and_path_as_in_memory() {
    let folder = Folder::new();
    folder.train("pump.csv --states 3");
    folder.run("sample model.json --length 200000 -o long.csv");
    let results = ["0", "1000"].map(|memory| {
        folder.run(&format!(
            "train long.csv --init model.json --iterations 2 --memory {memory} -o new.json"
        ));
        (
            folder.read("new.json"),
            folder.run(&format!("decode new.json long.csv --posteriors --memory {memory}")),
        )
    });
    assert!(results[0] == results[1]);
}

#[test]
fn a_range_finds_the_true_number_of_states() {
    let folder = Folder::new();
    let table = folder.run("train pump.csv --states 1..4 -o model.json");
    assert!(
        table.lines().any(|line| line.starts_with("  3 ") && line.ends_with("chosen")),
        "{table}"
    );
    folder.run("sample model.json --length 500 -o later.csv");
    let result = folder.json("train pump.csv --states 2..3 --held-out later.csv -o model.json");
    assert_eq!(result["states"], 3);
    assert_near(
        result["candidates"][1]["held_out"].as_f64().unwrap(),
        folder.score("model.json later.csv"),
        1e-8,
    );
}

#[test]
fn known_states_weights_and_priors_give_the_counted_model() {
    let folder = Folder::new();
    folder.write(
        "known.csv",
        "id,w,sky,seen\np,2,rain,a\np,2,rain,b\np,2,sun,b\nq,1,sun,a\nq,1,rain,a\n",
    );
    let options = "--sequence-column id --state-column sky --weight-column w --transition-prior 2";
    folder
        .train(&format!("known.csv --columns seen {options} --emission-prior 1.5 --no-smoothing"));
    let model = folder.model();
    assert_eq!(model.state_names, ["rain", "sun"]);
    assert_near(model.chain.start[0], 2.0 / 3.0, 1e-12);
    assert_near(model.chain.transitions[1][0], (1.0 + 1.0) / (1.0 + 2.0), 1e-12);
    assert_near(model.emissions[0].means()[0][0], (3.0 + 0.5) / (5.0 + 1.0), 1e-12);
    let decoded = folder.run("decode model.json known.csv --state-column sky");
    assert_eq!(column(&decoded, "state"), column(&decoded, "sky"));
    folder.fails(
        "train known.csv --columns seen --state-column sky --states 1 --order file",
        "names 2 states",
    );
    folder.fails(
        "train known.csv --columns seen --weight-column w --states 1 --order file",
        "needs one weight",
    );
}

#[test]
fn training_begins_at_a_given_model() {
    let folder = Folder::new();
    folder.write("seen.csv", "seen\na\nb\nc\nc\na\n");
    let result = folder.json("train seen.csv --init textbook.json --iterations 3 --tolerance 0");
    let history = result["history"].as_array().unwrap();
    assert_eq!(history.len(), 4);
    assert_near(history[0].as_f64().unwrap(), folder.score("textbook.json seen.csv"), 1e-12);
    folder.fails("train seen.csv --init textbook.json --states 3", "has 2 states");
}

#[test]
fn wrong_sizes_and_models_are_refused() {
    let folder = Folder::new();
    folder.exits(2, "train absent.csv --states 1000000", "limit of 10000");
    folder.exits(2, "train counts.csv --states 0", "at least one state");
    folder.exits(2, "train counts.csv --states 5..2", "empty");
    folder.exits(2, "train counts.csv --states 2 --family cauchy", "the families are");
    folder.fails("train english.txt --by char --states 2 --family poisson", "need a table");
    folder.write("many.txt", (0..30_000).map(|word| format!("w{word} ")).collect::<String>());
    folder.fails("train many.txt --by word --states 2..10000", "limit");
    folder.write("bad.json", TEXTBOOK.replace("0.7", "0.9"));
    folder.fails("show bad.json", "transitions, row 0");
    folder.fails("score counts.csv counts.csv", "not a readable model");
}

#[test]
fn priors_on_means_and_deviations_are_imagined_rows() {
    let folder = Folder::new();
    folder.write("two.csv", "a,b\n1,10\n3,30\n");
    for family in ["poisson", "negative-binomial", "gaussian", "gaussian-mixture --components 1"] {
        folder.train(&format!("two.csv -k 1 -f {family} --mean-prior 6,b=40 --prior-rows 2"));
        let means = folder.model().emissions[0].means();
        assert_near(means[0][0], (4.0 + 2.0 * 6.0) / 4.0, 1e-9);
        assert_near(means[0][1], (40.0 + 2.0 * 40.0) / 4.0, 1e-9);
    }
    let (a, b) = ((2.0 + 4.0) / 3.0, (200.0 + 25.0) / 3.0);
    let pooled = [(a + b) / 2.0; 2];
    for (form, expected) in
        [("diagonal", [a, b]), ("full", [a, b]), ("tied", [a, b]), ("spherical", pooled)]
    {
        folder.train(&format!("two.csv -k 1 -f gaussian --covariance {form} --sd-prior a=2,b=5"));
        let variances = folder.model().emissions[0].variances();
        (0..2).for_each(|column| assert_near(variances[0][column], expected[column], 1e-9));
    }
    folder.fails("train two.csv -k 1 -f poisson --sd-prior 1", "take no --sd-prior");
    folder
        .fails("train two.csv -k 1 -f poisson --mean-prior -1", "-1 is not a finite number, 0 or");
    folder.fails("train two.csv -k 1 -f poisson --mean-prior a=1", "needs \"b\" too");
    folder.fails("train two.csv -k 1 -f poisson --mean-prior c=1", "names \"c\"");
    folder.exits(2, "train two.csv -k 1 --prior-rows 3", "--mean-prior");
}

#[test]
fn fixed_parameters_stay() {
    let folder = Folder::new();
    folder.write("seen.csv", "seen\na\nb\nc\nc\na\n");
    let given = Hmm::load(folder.path("textbook.json")).unwrap();
    folder.train("seen.csv --init textbook.json --fix start,emissions");
    let model = folder.model();
    assert_eq!((&model.chain.start, &model.emissions), (&given.chain.start, &given.emissions));
    assert_ne!(model.chain.transitions, given.chain.transitions);
}

#[test]
fn single_states_are_fixed_and_the_file_keeps_only_the_latest_list() {
    let folder = Folder::new();
    folder.run("train pump.csv -k 3 --iterations 1 --shared variances:1+2 -o given.json");
    folder.run("sample given.json -n 500 -o later.csv");
    let given = Hmm::load(folder.path("given.json")).unwrap();
    let result =
        folder.json("train later.csv --init given.json --fix means:0,transitions:2 -o model.json");
    let model = folder.model();
    let (old, new) = (given.emissions[0].means(), model.emissions[0].means());
    assert!(old[0] == new[0] && old[1] != new[1]);
    let (old, new) = (&given.chain.transitions, &model.chain.transitions);
    assert!(old[2] == new[2] && old[0] != new[0]);

    // Two states' transitions, means and variances, and the start.
    let (candidate, parameters) = (&result["candidates"][0], 2 * (2 + 2 * model.width()) + 2);
    assert_eq!(candidate["parameters"], parameters);
    assert_eq!(model.n_parameters(Params::all()), parameters);
    let bic = parameters as f64 * 500f64.ln() - 2.0 * folder.score("model.json later.csv");
    assert_near(candidate["bic"].as_f64().unwrap(), bic, 1e-6);
    let shown = folder.run("show model.json");
    assert!(shown.contains("\nFixed: means:0, transitions:2\nShared: variances:1+2\n"), "{shown}");

    folder.train("later.csv --init model.json");
    assert_eq!((folder.model().fixed, folder.model().shared), (Vec::new(), given.shared));
    folder.train("later.csv --init model.json --shared means:0+1");
    assert_eq!(folder.model().shared, ["means:0+1".parse().unwrap()]);
}

#[test]
fn shared_variances_are_pooled_over_known_states() {
    let folder = Folder::new();
    folder.write("known.csv", "phase,level\nlow,0.5\nlow,2.5\nhigh,10.5\nhigh,16.5\n");
    let options = "known.csv --columns level --state-column phase --no-smoothing";
    folder.train(&format!("{options} --shared level.variances:low+high"));
    for variance in folder.model().emissions[0].variances().values() {
        assert_near(*variance, (2.0 + 18.0) / 4.0, 1e-9);
    }
    folder.fails(&format!("train {options} --shared means:low+mid"), "no state \"mid\"");
    folder.fails(&format!("train {options} --shared rates"), "means, covariances");
    folder.fails("train counts.csv -k 2 --shared variances", "start, transitions, rates");
    folder.exits(2, "train counts.csv -k 2 --shared rates:", "not of the form");
}

#[test]
fn the_summary_names_each_table_that_the_moments_do_not_show() {
    let folder = Folder::new();
    let cases = [
        ("counts.csv -f poisson", "rates"),
        ("counts.csv -f negative-binomial", "mean ± standard deviation, shapes"),
        ("pump.csv --covariance spherical", "mean ± standard deviation"),
        ("pump.csv --covariance tied", "mean ± standard deviation, covariances"),
        ("pump.csv -f gmm", "mean ± standard deviation, means, covariances, weights"),
    ];
    for (options, expected) in cases {
        let summary = folder.run(&format!("train {options} -k 2 --starts 1 -o model.json"));
        let titles = summary.lines().filter_map(|line| Some(line.split_once("): ")?.1));
        assert_eq!(Vec::from_iter(titles).join(", "), expected);
    }
}

#[test]
fn options_that_cannot_be_followed_are_refused() {
    let folder = Folder::new();
    folder.fails("train counts.csv -k 2 --covariance full", "needs --family gaussian");
    folder.fails("train pump.csv -k 2 --components 3", "needs --family gaussian-mixture");
    folder.fails("train counts.csv -k 2 -o model.json.gz", "plain JSON");
    folder.fails("sample textbook.json -n 3 -o drawn.parquet", "the output is text");
}

#[test]
fn a_price_and_a_range_that_ends_too_soon_get_advice() {
    let folder = Folder::new();
    let (mut random, mut price) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 100.0);
    let rows = (0..2000).map(|_| {
        price += random.random_range(-1.0..1.0);
        format!("{price:.3}\n")
    });
    folder.write("price.csv", "close\n".to_owned() + &String::from_iter(rows));
    let notes = |options: &str| {
        let output = folder.command(&format!("train {options} -o model.json")).output().unwrap();
        assert!(output.status.success(), "{options}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(notes("price.csv -k 2").contains("only cut \"close\" into levels"));
    assert!(!notes("price.csv -k 2 --lags 1").contains("levels"));
    assert!(!notes("price.csv -k 2 --variational").contains("--lags"));
    // The first sequence of a panel may be too short to show anything.
    let prices = folder.read("price.csv");
    let rows =
        prices.lines().skip(1).enumerate().map(|(at, it)| format!("{},{it}\n", (at + 97) / 100));
    folder.write("panel.csv", "firm,close\n".to_owned() + &String::from_iter(rows));
    assert!(
        notes("panel.csv --sequence-column firm -k 2").contains("only cut \"close\" into levels")
    );
    let rain =
        (0..300).map(|day| format!("{}\n", f64::from(day / 5 % 2 * (1 + day * 7 % 23)) / 4.0));
    folder.write("rain.csv", "rain\n".to_owned() + &String::from_iter(rain));
    assert!(notes("rain.csv -k 1..2").contains("Try --family rain=gamma."));
    assert!(!notes("rain.csv -k 2 --family rain=gamma").contains("Try --family"));
    assert!(notes("pump.csv -k 1..2").contains("a wider range"));
    assert!(!notes("pump.csv -k 2..4").contains("a wider range"));
}
