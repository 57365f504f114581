//! `baumwelch decode` and `baumwelch filter`: the states behind the data.

use anyhow::{Context, Result};
use baumwelch::{Dataset, Hmm};
use serde::Serialize;

use crate::arguments::{Apply, Decode, Method};
use crate::bind::{Data, runs};
use crate::options::Kind;
use crate::output::csv::{Dialect, end_row, write_rows};
use crate::output::text::plain;
use crate::output::{Sink, write_json, write_to};
use crate::read::table::same_name;
use crate::saved::state_names;
use crate::session::Session;
use crate::store::Store;

pub fn decode(session: &Session, options: &Decode) -> Result<()> {
    let keep_rows = !options.segments && !options.json;
    let (model, data) = super::apply::load(session, &options.apply, keep_rows)?;
    let (engine, dataset) = (&session.engine, data.dataset()?);
    let mut path = Store::<u16>::zeros(dataset.n_rows())?;
    let decoded = match options.method {
        Method::Viterbi => engine.viterbi_into(&model, &dataset, &mut path),
        Method::Posterior => engine.likeliest_states_into(&model, &dataset, &mut path),
    };
    decoded.map_err(|error| data.explain(error))?;
    let mut posteriors =
        Store::zeros(usize::from(options.posteriors) * path.len() * model.n_states())?;
    if options.posteriors {
        engine.posteriors_into(&model, &dataset, &mut posteriors).map_err(|it| data.explain(it))?;
    }
    write_to(options.apply.output.as_deref(), |output| {
        if options.json {
            write_json_segments(output, &model, &data, &path)
        } else if options.segments || (data.kind == Kind::Fasta && !options.posteriors) {
            write_segments(output, &model, &data, &path)
        } else {
            let names = if options.posteriors { probability_columns(&model) } else { Vec::new() };
            write_steps(output, &model, (&data, &dataset), &path, (names, &[&posteriors]))
        }
    })
}

pub fn filter(session: &Session, options: &Apply) -> Result<()> {
    let (model, data) = super::apply::load(session, options, true)?;
    let dataset = data.dataset()?;
    let mut filtered = Store::zeros(dataset.n_rows() * model.n_states())?;
    session.engine.filter_into(&model, &dataset, &mut filtered).map_err(|it| data.explain(it))?;
    write_to(options.output.as_deref(), |output| {
        write_steps(
            output,
            &model,
            (&data, &dataset),
            &[],
            (probability_columns(&model), &[&filtered]),
        )
    })
}

/// The names of the columns that hold the probability of each state.
pub fn probability_columns(model: &Hmm) -> Vec<String> {
    state_names(model).iter().map(|name| format!("p_{name}")).collect()
}

/// Appends `added` to `header`, with underscores after a name that it has already.
pub fn extend_header(header: &mut Vec<String>, added: impl IntoIterator<Item = String>) {
    let earlier = header.len();
    for mut name in added {
        while header[..earlier].iter().any(|taken| same_name(taken, &name)) {
            name.push('_');
        }
        header.push(name);
    }
}

/// A row for each step: the input's own, then any state, and the columns of some tables of numbers.
pub fn write_steps(
    output: Sink,
    model: &Hmm,
    (data, dataset): (&Data, &Dataset),
    path: &[u16],
    (names, tables): (Vec<String>, &[&[f64]]),
) -> Result<()> {
    let (dialect, mut header) = match &data.rows {
        Some(rows) => (rows.dialect, rows.header.clone()),
        None => (Dialect::CSV, ["sequence", "step", "symbol"].map(String::from).into()),
    };
    let widths = Vec::from_iter(tables.iter().map(|table| table.len() / dataset.n_rows()));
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
        return Ok(write_rows(output, dataset.n_rows(), header.len(), |range, row| {
            for (text, step) in range.map(|index| rows.get(index)) {
                row.extend_from_slice(text);
                row.push(dialect.separator);
                finish(step, row);
            }
        })?);
    }
    let spelt = data.spelt.as_ref().context("the input was not kept")?;
    let symbols: Vec<_> = spelt.symbols.iter().map(|symbol| &symbol.text).collect();
    let (names, symbols) = (dialect.cells(&data.sequences.names), dialect.cells(&symbols));
    Ok(write_rows(output, dataset.n_rows(), header.len(), |steps, row| {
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

/// BED for FASTA. Otherwise CSV, in which steps count from 1 and the last one is included.
fn write_segments(output: Sink, model: &Hmm, data: &Data, path: &[u16]) -> Result<()> {
    let bed = data.kind == Kind::Fasta;
    let dialect = if bed { Dialect::TSV } else { Dialect::CSV };
    // BED has no quotes.
    let cell = |name: &str| {
        if bed { (plain(name) + "\t").into_bytes() } else { dialect.cells(&[name]).concat() }
    };
    let states: Vec<_> = state_names(model).iter().map(|name| cell(name)).collect();
    let mut row =
        if bed { Vec::new() } else { dialect.header(&["sequence", "first", "last", "state"]) };
    for (name, steps) in data.sequences.iter() {
        let name = cell(name);
        for (state, run) in runs(&path[steps]) {
            row.extend_from_slice(&name);
            dialect.push_count(&mut row, run.start + usize::from(!bed));
            dialect.push_count(&mut row, run.end);
            row.extend_from_slice(&states[state]);
            end_row(&mut row);
            output.write_all(&row)?;
            row.clear();
        }
    }
    Ok(())
}

fn write_json_segments(output: Sink, model: &Hmm, data: &Data, path: &[u16]) -> Result<()> {
    #[derive(Serialize)]
    struct Segment<'a> {
        sequence: &'a str,
        first: usize,
        last: usize,
        state: &'a str,
    }
    let states = &state_names(model);
    let mut segments = data.sequences.iter().flat_map(|(sequence, steps)| {
        runs(&path[steps]).map(move |(state, run)| Segment {
            sequence,
            first: run.start + 1,
            last: run.end,
            state: &states[state],
        })
    });
    segments.try_for_each(|segment| write_json(output, &segment))
}
