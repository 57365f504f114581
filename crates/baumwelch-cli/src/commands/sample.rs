//! `baumwelch sample`: new data, in the format that the model was trained on.

use anyhow::Result;
use baumwelch::{Hmm, Simulation};

use super::header::extend_header;
use crate::arguments::Sample;
use crate::bind::Part;
use crate::bind::future::Future;
use crate::options::{InputNotes, Kind, Unit};
use crate::output::csv::{Dialect, end_row};
use crate::output::text::{date, plain};
use crate::output::{Sink, check_target, write_to};
use crate::saved::{Notes, state_names};
use crate::session::Session;

const FASTA_LINE: u64 = 80;

pub fn run(session: &Session, options: &Sample) -> Result<()> {
    if let Some(path) = &options.output {
        check_target(path, options.future.iter().chain([&options.model]))?;
    }
    let model = Hmm::load(&options.model)?;
    let (notes, parts) = (InputNotes::of(&model).unwrap_or_default(), Part::all(&model)?);
    let future = Future::read(session, &model, options.future.as_deref(), None)?;
    let mut simulation = match &future {
        Some(future) => Simulation::given(&model, &future.rows, options.seed)
            .map_err(|it| future.explain(it, |row| row))?,
        None => Simulation::new(&model, options.seed)?,
    };
    write_to(options.output.as_deref(), |output| match (&parts[..], notes.format) {
        ([part], Some(Kind::Fasta | Kind::Text))
            if part.family.reads_labels() && !options.with_states && future.is_none() =>
        {
            write_symbols(output, &mut simulation, options, &notes, &part.symbols)
        }
        _ => write_table(
            output,
            &mut simulation,
            options,
            &model,
            &parts,
            notes.sequence_column,
            future.as_ref(),
        ),
    })
}

fn write_symbols(
    output: Sink,
    simulation: &mut Simulation,
    options: &Sample,
    notes: &InputNotes,
    symbols: &[String],
) -> Result<()> {
    let (fasta, words) = (notes.format == Some(Kind::Fasta), notes.by == Some(Unit::Word));
    let spell = |symbol: &String| if symbol == "\t" { symbol.clone() } else { plain(symbol) };
    let symbols: Vec<_> = symbols.iter().map(spell).collect();
    let mut text = Vec::new();
    for sequence in 1..=options.sequences {
        if fasta {
            writeln!(output, ">sample{sequence}")?;
        }
        for step in 0..options.length.unwrap_or(0) {
            let Some((_, row)) = simulation.next_row() else { break };
            text.extend((step > 0 && words).then_some(b' '));
            text.extend((step > 0 && fasta && step % FASTA_LINE == 0).then_some(b'\n'));
            text.extend_from_slice(symbols[row[0] as usize].as_bytes());
            if text.len() >= 1 << 16 {
                output.write_all(&std::mem::take(&mut text))?;
            }
        }
        text.push(b'\n');
        output.write_all(&text)?;
        text.clear();
        simulation.restart(None)?;
    }
    Ok(())
}

fn write_table(
    output: Sink,
    simulation: &mut Simulation,
    options: &Sample,
    model: &Hmm,
    parts: &[Part],
    sequence_column: Option<String>,
    future: Option<&Future>,
) -> Result<()> {
    let dialect = Dialect::CSV;
    let sequence_column = sequence_column.or((options.sequences > 1).then(|| "sequence".into()));
    let numbered = sequence_column.is_some();
    let mut header: Vec<_> = parts.iter().flat_map(|part| part.columns.clone()).collect();
    header.extend(model.covariates.iter().map(|covariate| covariate.name.clone()));
    extend_header(&mut header, sequence_column);
    header.rotate_right(numbered.into());
    extend_header(&mut header, options.with_states.then(|| "state".into()));
    output.write_all(&dialect.header(&header))?;

    let states = dialect.cells(&state_names(model));
    let symbols =
        parts.iter().flat_map(|part| vec![dialect.cells(&part.symbols); part.columns.len()]);
    let levels = model.covariates.iter().map(|covariate| dialect.cells(&covariate.levels));
    let (symbols, mut row): (Vec<_>, _) = (symbols.chain(levels).collect(), Vec::new());
    let mut covariates = future.iter().flat_map(|future| future.rows.rows());
    let time = model.chain.time.as_ref().map(|it| model.width() + it.place(&model.covariates));
    let dates = time.filter(|&at| model.covariates[at - model.width()].dates);
    let (mut cells, mut first_row) = (Vec::new(), 0);
    for sequence in 0..future.map_or(options.sequences as usize, |it| it.sequences.lengths.len()) {
        let given = future.map(|it| it.sequences.lengths[sequence] as u64);
        let name = future.filter(|it| it.is_grouped).map(|it| &it.sequences.names[sequence]);
        if let Some(future) = future {
            let length = future.sequences.lengths[sequence];
            simulation.check_times(length).map_err(|it| future.explain(it, |at| first_row + at))?;
            first_row += length;
        }
        for step in 0..given.or(options.length).unwrap_or(0) {
            let Some((state, values)) = simulation.next_row() else {
                let unused = given.map_or(0, |rows| rows - step) as usize;
                simulation.skip(unused);
                covariates.by_ref().take(unused).for_each(drop);
                break;
            };
            cells.clear();
            cells.extend(values.iter().chain(covariates.next().unwrap_or_default()));
            if let Some((at, time)) = time.zip(simulation.time()) {
                cells[at] = time;
            }
            row.clear();
            if let Some(name) = name {
                dialect.push_text(&mut row, name.as_bytes());
            } else if numbered {
                dialect.push_count(&mut row, sequence + 1);
            }
            for (at, (&value, symbols)) in cells.iter().zip(&symbols).enumerate() {
                match symbols.get(value as usize) {
                    _ if value.is_nan() => dialect.push_text(&mut row, b"NA"),
                    _ if dates == Some(at) => dialect.push_text(&mut row, date(value).as_bytes()),
                    Some(symbol) => row.extend_from_slice(symbol),
                    None => dialect.push_number(&mut row, value),
                }
            }
            if options.with_states {
                row.extend_from_slice(&states[state]);
            }
            end_row(&mut row);
            output.write_all(&row)?;
        }
        simulation.restart(None)?;
    }
    Ok(())
}
