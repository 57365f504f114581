//! `baumwelch decode --paths`: the likeliest few paths through each sequence.

use anyhow::Result;
use baumwelch::RankedPath;
use serde_json::json;

use crate::arguments::Apply;
use crate::bind::runs;
use crate::output::csv::{Dialect, end_row};
use crate::output::{Sink, write_json, write_to};
use crate::saved::state_names;
use crate::session::Session;

/// A sequence's name, a rank from 1, and the path of that rank.
type Entry<'a> = (&'a str, usize, &'a RankedPath);

pub fn run(session: &Session, options: &Apply, count: usize, as_json: bool) -> Result<()> {
    let (model, data) = super::apply::load(session, options, false)?;
    let found = session.engine.likeliest_paths(&model, &data.dataset()?, count);
    let found = found.map_err(|error| data.explain(error))?;
    let mut entries = data.sequences.names.iter().zip(&found).flat_map(|(name, paths)| {
        (1..).zip(paths).map(move |(rank, path)| (name.as_str(), rank, path))
    });
    let states = state_names(&model);
    write_to(options.output.as_deref(), |output| match as_json {
        true => entries.try_for_each(|entry| write_object(output, entry, &states)),
        false => write_table(output, entries, &states),
    })
}

/// A row for each segment, in which steps count from 1 and the last one is included.
fn write_table<'a>(
    output: Sink,
    entries: impl Iterator<Item = Entry<'a>>,
    states: &[String],
) -> Result<()> {
    let (dialect, mut row) = (Dialect::CSV, Vec::new());
    let names = ["sequence", "path", "probability", "log_probability", "first", "last", "state"];
    output.write_all(&dialect.header(&names))?;
    let states = dialect.cells(states);
    for (sequence, rank, path) in entries {
        row.clear();
        dialect.push_text(&mut row, sequence.as_bytes());
        dialect.push_count(&mut row, rank);
        dialect.push_number(&mut row, path.log_probability.exp());
        dialect.push_number(&mut row, path.log_probability);
        let common = row.len();
        for (state, run) in runs(&path.states) {
            row.truncate(common);
            dialect.push_count(&mut row, run.start + 1);
            dialect.push_count(&mut row, run.end);
            row.extend_from_slice(&states[state]);
            end_row(&mut row);
            output.write_all(&row)?;
        }
    }
    Ok(())
}

fn write_object(output: Sink, (sequence, rank, path): Entry, states: &[String]) -> Result<()> {
    let segments = runs(&path.states).map(
        |(state, run)| json!({"first": run.start + 1, "last": run.end, "state": states[state]}),
    );
    let object = json!({
        "sequence": sequence,
        "path": rank,
        "probability": path.log_probability.exp(),
        "log_probability": path.log_probability,
        "segments": Vec::from_iter(segments),
    });
    write_json(output, &object)
}
