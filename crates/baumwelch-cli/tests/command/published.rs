//! Published fits of real data.

use crate::support::{Folder, assert_near, gzip, shared};

#[test]
fn earthquakes_give_the_published_fit_in_every_form() {
    let Some(clean) = shared("earthquakes.csv") else { return };
    let (folder, clean) = (Folder::new(), String::from_utf8(clean).unwrap());
    let untidy =
        clean.replace(',', " ; ").replace('\n', ",0\r\n;\r\n").replacen("count,0", "Count", 1);
    let forms = [
        ("clean.csv", clean.clone().into_bytes()),
        ("tabs.tsv.gz", gzip(clean.replace(',', "\t"))),
        ("untidy.csv", format!("\u{feff}Major earthquakes;\r\n\r\n{untidy}").into_bytes()),
        ("table.parquet", crate::parquet::from_whole_numbers(&clean)),
    ];
    for (name, content) in forms {
        folder.write(name, &content);
        let options = "--columns count --family poisson --states 3 --no-smoothing";
        assert_near(folder.train(&format!("{name} {options}")), -328.5275, 1e-4);
        assert!(
            folder.pipe(&format!("train - {options}"), content).contains("-328.5275"),
            "{name}"
        );
    }
    assert_near(folder.train("clean.csv --states 2 --no-smoothing"), -341.8787, 1e-4);
    assert_near(folder.train("clean.csv --states 2"), -341.8787, 0.05);
    assert_near(folder.train("clean.csv --states 3"), -328.5275, 0.05);
}

#[test]
fn lambda_phage_splits_into_regions() {
    let Some(genome) = shared("lambda_phage.fa") else { return };
    let folder = Folder::new();
    folder.write("lambda.fa", genome);
    assert_near(folder.train("lambda.fa --states 2 --no-smoothing"), -66678.07, 0.01);
    assert_near(folder.train("lambda.fa --states 2"), -66678.07, 0.05);
    let bed = folder.run("decode model.json lambda.fa");
    assert!((2..20).contains(&bed.lines().count()), "{bed}");
    assert_eq!(bed.lines().last().unwrap().split('\t').nth(2), Some("48502"));
}

#[test]
fn a_typed_model_of_mixed_columns_gives_the_published_score() {
    let Some(table) = shared("speed.csv") else { return };
    let (folder, table) = (Folder::new(), String::from_utf8(table).unwrap());
    let series = [("series", 1), ("a", 168), ("b", 134), ("c", 137)];
    let names = series.into_iter().flat_map(|(name, rows)| std::iter::repeat_n(name, rows));
    folder.write(
        "speed.csv",
        names.zip(table.lines()).map(|(name, row)| format!("{name},{row}\n")).collect::<String>(),
    );
    let model = serde_json::json!({"format": "baumwelch-hmm", "version": 1, "model": {
    "column_names": ["rt", "corr"],
    "chain": {"start": [0, 1], "transitions": [[0.899, 0.101], [0.084, 0.916]]},
    "emissions": [
        {"family": "gaussian", "means": [[5.52], [6.39]],
            "covariances": {"diagonal": [[0.202 * 0.202], [0.24 * 0.24]]}},
        {"family": "categorical", "symbols": ["cor", "inc"], "probabilities": [[0.528, 0.472], [0.902, 0.098]]},
    ]}});
    folder.write("speed.json", model.to_string());
    assert_near(
        folder.score("speed.json speed.csv --sequence-column series"),
        -296.115_107_102,
        1e-8,
    );
}
