//! Writes the input's rows again, with what a command found at each step.

use anyhow::{Context, Result};
use baumwelch::Hmm;

use super::header::extend_header;
use crate::bind::Data;
use crate::output::Sink;
use crate::output::csv::{Dialect, end_row, write_rows};
use crate::saved::state_names;

/// A row for each step: the input's own, its state unless `path` is empty, and its row of each of the
/// `tables`, whose columns have these `names`. NaN is written as an empty cell.
pub fn write_steps(
    output: Sink,
    model: &Hmm,
    data: &Data,
    path: &[u16],
    names: Vec<String>,
    tables: &[&[f64]],
) -> Result<()> {
    let (dialect, mut header) = match &data.rows {
        Some(rows) => (rows.dialect, rows.header.clone()),
        None => (Dialect::CSV, ["sequence", "step", "symbol"].map(String::from).into()),
    };
    let length = data.sequences.steps();
    let widths = Vec::from_iter(tables.iter().map(|table| table.len() / length));
    extend_header(&mut header, path.first().map(|_| "state".into()));
    extend_header(&mut header, names);
    output.write_all(&dialect.header(&header))?;

    let states = dialect.cells(&state_names(model));
    let finish = |step: usize, row: &mut Vec<u8>| {
        if let Some(&state) = path.get(step) {
            row.extend_from_slice(&states[usize::from(state)]);
        }
        for (table, &width) in tables.iter().zip(&widths) {
            for &value in &table[step * width..][..width] {
                if value.is_nan() {
                    row.push(dialect.separator)
                } else {
                    dialect.push_number(row, value)
                }
            }
        }
        end_row(row);
    };
    if let Some(rows) = &data.rows {
        return Ok(write_rows(output, length, header.len(), |range, row| {
            for (text, step) in range.map(|index| rows.get(index)) {
                row.extend_from_slice(text);
                row.push(dialect.separator);
                finish(step, row);
            }
        })?);
    }
    let spelt = data.spelt.as_ref().context("the input was not kept")?;
    let dataset = data.dataset()?;
    let symbols: Vec<_> = spelt.symbols.iter().map(|symbol| &symbol.text).collect();
    let (names, symbols) = (dialect.cells(&data.sequences.names), dialect.cells(&symbols));
    Ok(write_rows(output, length, header.len(), |steps, row| {
        let ((mut sequence, mut position), mut codes) = (dataset.locate(steps.start), Vec::new());
        spelt.codes.widen(steps.clone(), &mut codes);
        for (step, code) in steps.zip(codes) {
            if position == data.sequences.lengths[sequence] {
                (sequence, position) = (sequence + 1, 0);
            }
            position += 1;
            row.extend_from_slice(&names[sequence]);
            dialect.push_count(row, position);
            row.extend_from_slice(&symbols[code as usize]);
            finish(step, row);
        }
    })?)
}
