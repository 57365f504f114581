//! Continuous time: its columns, and the lines of times that go back.

use crate::support::*;

const PANEL: &str = "visits.csv --sequence-column patient --time-column date --iterations 2";

#[test]
fn a_recorded_column_needs_no_place_in_a_list_of_families() {
    let folder = Folder::new();
    folder
        .train(&format!("{PANEL} --recorded-column grade -c capacity,dead -f gaussian,bernoulli"));
    let model = folder.model();
    assert_eq!(model.column_names, ["capacity", "dead", "grade"]);
    let families = Vec::from_iter(model.emissions.iter().map(|it| it.name()));
    assert_eq!(families, ["gaussian", "bernoulli", "categorical"]);
}

#[test]
fn a_time_that_goes_back_is_named_with_its_line() {
    let folder = Folder::new();
    folder.train(&format!("{PANEL} --recorded-column grade"));
    let rows = "patient,date,grade\na,2030-01-01,1\nb,2030-01-01,1\na,2031-01-01,1\n";
    folder.write("good.csv", rows);
    folder.write("back.csv", format!("{rows}b,2029-01-01,1\n"));
    let fault = "the covariate \"date\" goes back in time";
    let place = "back.csv: line 5, sequence \"b\", step 2";
    folder.fails("score model.json back.csv", &format!("{place}: {fault}"));
    folder.fails("sample model.json --future back.csv", &format!("back.csv: line 5: {fault}"));
    // The first sequence has a forecast, which is not printed either.
    folder.write("next.csv", "patient,date\na,2032-01-01\nb,2029-01-01\n");
    let forecast = "forecast model.json good.csv --future next.csv";
    folder.fails(forecast, &format!("next.csv: line 3: {fault}"));
}

#[test]
fn no_other_clock_is_checked_once_the_time_is_named() {
    let folder = Folder::new();
    let row = |row: usize| format!("{},{},{}\n", row * row, 100 - row, row * 5 % 7);
    folder.write("two.csv", format!("at,time,y\n{}", String::from_iter((0..30).map(row))));
    folder
        .fails("train two.csv -f y=gaussian -k 2 --covariates at", "\"time\" runs from the latest");
    let best = folder.train("two.csv -f y=gaussian -k 2 --time-column at");
    assert_near(folder.score("model.json two.csv"), best, 1e-3);
}
