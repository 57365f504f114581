//! `baumwelch decode` and `baumwelch filter`: the states behind the data.

use anyhow::Result;
use baumwelch::Hmm;
use serde::Serialize;

use super::header::probability_columns;
use super::per_step::write_steps;
use crate::arguments::{Apply, Decode, Method};
use crate::bind::{Data, runs};
use crate::options::Kind;
use crate::output::csv::{Dialect, end_row};
use crate::output::text::plain;
use crate::output::{Sink, write_json, write_to};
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
            write_steps(output, &model, &data, &path, names, &[&posteriors])
        }
    })
}

pub fn filter(session: &Session, options: &Apply) -> Result<()> {
    let (model, data) = super::apply::load(session, options, true)?;
    let dataset = data.dataset()?;
    let mut filtered = Store::zeros(dataset.n_rows() * model.n_states())?;
    session.engine.filter_into(&model, &dataset, &mut filtered).map_err(|it| data.explain(it))?;
    write_to(options.output.as_deref(), |output| {
        write_steps(output, &model, &data, &[], probability_columns(&model), &[&filtered])
    })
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
