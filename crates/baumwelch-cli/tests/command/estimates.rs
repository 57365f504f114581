//! Standard errors and intervals.

use crate::support::{Folder, assert_near, column, numbers};

/// Counts whose state changes every 4 rows on clay, and every 10 on sand.
fn trained() -> Folder {
    let folder = Folder::new();
    let row = |row: usize| {
        let (soil, stay) = if row < 400 { ("clay", 4) } else { ("=sand", 10) };
        format!("{},{soil},{}\n", row % 3 + row / stay % 2 * 40, row * 7 % 11)
    };
    folder.write("d.csv", format!("count,soil,depth\n{}", String::from_iter((0..800).map(row))));
    folder.train("d.csv --family count=poisson --states 2 --transition-covariates soil,depth");
    folder
}

#[test]
fn the_table_has_the_errors_of_counts_in_every_form() {
    let folder = trained();
    let table = folder.run("estimates model.json d.csv");
    let (rates, errors) = (column(&table, "estimate"), column(&table, "standard_error"));
    assert_eq!(column(&table, "parameter")[..3], ["rates", "rates", "start"]);
    for (rate, error) in rates.iter().zip(&errors).take(2) {
        assert_near(error.parse().unwrap(), (rate.parse::<f64>().unwrap() / 400.0).sqrt(), 1e-4);
    }
    assert_eq!([&errors[2], &column(&table, "status")[2]], ["", "boundary"]);

    let json = folder.run("estimates model.json d.csv --json");
    let first: serde_json::Value = serde_json::from_str(json.lines().next().unwrap()).unwrap();
    assert_eq!(first["standard_error"].to_string(), errors[0]);
    let summary = folder.run("estimates model.json d.csv --summary --level 0.9 --bootstrap 20");
    assert!(
        ["AIC", "bootstrap of 20 fits", " 95%"].iter().all(|it| summary.contains(it)),
        "{summary}"
    );
}

#[test]
fn the_chain_is_given_at_chosen_covariates() {
    let table = trained().run("estimates model.json d.csv --at soil=clay,=sand --at depth=5");
    let cells = ["parameter", "point", "at_soil"].map(|name| column(&table, name));
    let estimates = numbers(&table, "estimate");
    for (point, soil, stay) in [("0", "clay", 4.0), ("1", "'=sand", 10.0)] {
        let is_wanted =
            |&row: &usize| cells.each_ref().map(|it| &it[row]) == ["mean_stays", point, soil];
        assert_near(estimates[(0..estimates.len()).find(is_wanted).unwrap()], stay, 0.3);
    }
}

#[test]
fn other_data_and_bad_options_are_refused() {
    let folder = trained();
    folder.write(
        "half.csv",
        Vec::from_iter(folder.read("d.csv").lines().take(450)).join("\n").replace("\n4", "\n5"),
    );
    for (options, message) in [
        ("half.csv", "not a fit to these data"),
        ("d.csv --at height=1", "one of the covariates \"soil\", \"depth\""),
        ("d.csv --at depth=1,x", "\"x\" is not a number"),
        ("d.csv --at soil=peat", "\"peat\" is not one of"),
        ("d.csv --at soil=clay,clay --at depth=1,2,3", "the same number of values"),
        ("d.csv --level 95", "not between 0 and 1"),
        ("d.csv --bootstrap 1000000", "not from 20 to 100000"),
    ] {
        folder.fails(&format!("estimates model.json {options} -o out.csv"), message);
        assert!(!folder.path("out.csv").exists());
    }
}
