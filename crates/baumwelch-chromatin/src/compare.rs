//! CompareModels.

use std::path::Path;

use crate::error::{Error, Result, quote};
use crate::files::input::{Lines, entries, file_name};
use crate::files::output::{LabelledMatrix, Outputs, five_decimals};
use crate::files::states::MOST_STATES;
use crate::flags::{Arguments, Command, IMAGES};
use crate::model::order::Profile;

pub(crate) const COMPARE_MODELS: Command = Command {
    name: "CompareModels",
    summary: "Find each state's best correlation with a state of each other model",
    flags: &[IMAGES],
    positionals: "emissionsfile comparedir outputprefix",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let outputs = Outputs::new(arguments)?;
    let reference = read_emissions(arguments.path(0))?;
    let mut models = Vec::new();
    for path in entries(arguments.path(1))? {
        let name = file_name(&path);
        if name.starts_with("emissions_") && (name.ends_with(".txt") || name.ends_with(".txt.gz")) {
            let profiles = profiles(&read_emissions(&path)?, &reference.columns, &path)?;
            models.push((name, profiles));
        }
    }
    if models.is_empty() {
        return Err(Error::in_file(arguments.path(1), "no file is named emissions_*.txt"));
    }
    models.sort_by_key(|(_, profiles)| profiles.len());

    let mut values = Vec::new();
    for state in profiles(&reference, &reference.columns, arguments.path(0))? {
        for (_, others) in &models {
            values.push(state.best_correlation(others));
        }
    }
    let columns = models.into_iter().map(|(name, _)| name).collect();
    let table = LabelledMatrix { corner: "State".into(), rows: reference.rows, columns, values };
    let map = table.heat_map("Best emission correlation", "Model");
    outputs.figure(arguments.path(2), &table.to_text(five_decimals), map).map(drop)
}

fn read_emissions(path: &Path) -> Result<LabelledMatrix> {
    let mut lines = Lines::open(path)?;
    let header = lines.expect("its header")?;
    let mut names = header.words()?.into_iter().map(str::to_owned);
    let (corner, columns) = (names.next().unwrap_or_default(), Vec::from_iter(names));
    let mut table = LabelledMatrix { corner, columns, rows: Vec::new(), values: Vec::new() };
    while let Some(line) = lines.next()? {
        let (cells, marks) = (line.words()?, table.columns.len());
        if cells.len() != marks + 1 {
            return Err(line.error(format!("expected a state and {marks} probabilities")));
        }
        table.rows.push(cells[0].to_owned());
        for cell in &cells[1..] {
            table.values.push(line.number(cell, 0.0..=1.0 + 1e-9, "a probability")?);
        }
    }
    if table.values.is_empty() || table.rows.len() > MOST_STATES {
        return Err(Error::in_file(path, format!("expected marks, and 1 to {MOST_STATES} states")));
    }
    Ok(table)
}

/// The states of `table`, read from `path`, over `marks`. It must have these and no others.
fn profiles(table: &LabelledMatrix, marks: &[String], path: &Path) -> Result<Vec<Profile>> {
    if let Some(extra) = table.columns.iter().find(|mark| !marks.contains(mark)) {
        return Err(Error::in_file(path, format!("the reference model lacks {}", quote(extra))));
    }
    let find = |mark| {
        let column = table.columns.iter().position(|name| name == mark);
        column.ok_or_else(|| Error::in_file(path, format!("the mark {} is missing", quote(mark))))
    };
    let columns = marks.iter().map(find).collect::<Result<Vec<_>>>()?;
    let rows = table.values.chunks(table.columns.len());
    Ok(rows.map(|row| Profile::new(columns.iter().map(|&column| row[column]))).collect())
}
