//! `baumwelch score`.

use anyhow::Result;
use serde_json::json;

use crate::arguments::Score;
use crate::output::csv::{Dialect, end_row, write_rows};
use crate::output::{write_json, write_to};
use crate::session::Session;

pub fn run(session: &Session, options: &Score) -> Result<()> {
    let (model, data) = super::apply::load(session, &options.apply, false)?;
    let (dataset, target) = (data.dataset()?, options.apply.output.as_deref());
    let total = || session.engine.score(&model, &dataset).map_err(|error| data.explain(error));
    if !options.each && !options.json {
        let total = total()?;
        return write_to(target, |output| Ok(writeln!(output, "{total}")?));
    }
    let scores = session.engine.scores(&model, &dataset).map_err(|error| data.explain(error))?;
    let (names, lengths) = (&data.sequences.names, &data.sequences.lengths);
    if options.json {
        let sequence = |index: usize| {
            json!({
                "sequence": names[index],
                "steps": lengths[index],
                "log_likelihood": scores[index],
            })
        };
        let sequences: Vec<_> = (0..scores.len()).map(sequence).collect();
        let result =
            json!({"log_likelihood": total()?, "steps": dataset.n_rows(), "sequences": sequences});
        return write_to(target, |output| write_json(output, &result));
    }
    write_to(target, |output| {
        let dialect = Dialect::CSV;
        output.write_all(&dialect.header(&["sequence", "steps", "log_likelihood"]))?;
        Ok(write_rows(output, scores.len(), 3, |sequences, row| {
            for index in sequences {
                dialect.push_text(row, names[index].as_bytes());
                dialect.push_count(row, lengths[index]);
                dialect.push_number(row, scores[index]);
                end_row(row);
            }
        })?)
    })
}
