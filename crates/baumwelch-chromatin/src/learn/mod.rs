//! LearnModel: trains a model, segments its data, and reports on both.

mod em;
mod information;
mod m_step;
mod report;
mod start;
mod visits;

use std::time::Instant;

use rayon::prelude::*;

use self::em::Training;
use self::report::Annotations;
use self::start::Start;
use self::visits::Visits;
use crate::browser::NO_HEADER;
use crate::decode::{self, Decoder, Settings};
use crate::error::{Error, Result};
use crate::files::bins::BinFile;
use crate::files::output::{Outputs, create_directory, inside};
use crate::files::sequence::{Sequence, binary_files};
use crate::files::states::{MOST_STATES, Ordering};
use crate::flags::{Arguments, Command, IMAGES};
use crate::model::tables::{self, View};
use crate::model::{Model, order};

pub(crate) const LEARN_MODEL: Command = Command {
    name: "LearnModel",
    summary: "Train a model on binary files, segment them and report",
    flags: &[
        start::FLAGS,
        visits::FLAGS,
        &[("-p threads", "batch instead of incremental EM, on at most this many threads (0: all)")],
        em::FLAGS,
        m_step::FLAGS,
        order::FLAGS,
        &[("-holdroworder", "leave the states in their order")],
        decode::FLAGS,
        report::FLAGS,
        &[NO_HEADER],
        IMAGES,
    ],
    positionals: "inputdir outputdir states assembly",
    run: |arguments| {
        let most = arguments.number("-p", 0..=usize::MAX)?.filter(|&most| most > 0);
        let threads = baumwelch::Engine::new().threads().min(most.unwrap_or(usize::MAX));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| Error::Data(error.to_string()))?.install(|| learn(arguments))
    },
};

fn learn(arguments: &Arguments) -> Result<()> {
    let began = Instant::now();
    let states = arguments.bounded("states", arguments.positionals[2], &(1..=MOST_STATES))?;
    let (start, training) = (Start::new(arguments)?, Training::new(arguments, began)?);
    arguments.idle(arguments.has("-holdroworder"), &["-stateordering"], "with -holdroworder");
    let rule = match order::requested(arguments)? {
        _ if arguments.has("-holdroworder") => Ordering::Fixed,
        requested => requested.unwrap_or(Ordering::Emission),
    };
    let files = binary_files(arguments, arguments.path(0))?;
    check_marks(&files, arguments)?;
    let mut visits = Visits::new(arguments, files.len())?;
    let seed = visits.seed.to_string();
    let tag = arguments.text("-i").or(matches!(start, Start::Random).then_some(&seed));

    // Whatever can be wrong with the other inputs is found before the training.
    let settings = Settings::new(arguments, arguments.path(1), report::sizes(arguments)?)?;
    let cells = if settings.writes_nothing() { vec![] } else { decode::cells(&files, &settings)? };
    let annotations = Annotations::read(arguments)?;
    inside(settings.directory, tag.unwrap_or_default())?;
    let sequences: Vec<_> = files.par_iter().map(Sequence::read).collect::<Result<_>>()?;
    let mut model = start.model(states, &files[0], &sequences, &mut visits)?;
    if !matches!(start, Start::Load { .. }) {
        model.ordering = rule;
    }
    create_directory(settings.directory)?;

    let stem = model.stem(tag);
    let save = |model: &Model, outputs: &Outputs| {
        let ordered = model.with_states(&order::states(model, rule));
        let columns = order::marks(model, arguments.has("-holdcolumnorder"));
        let view = View { rule, state_names: model.states().names, columns };
        Ok((tables::write_all(&ordered, &view, settings.directory, &stem, outputs)?, ordered))
    };
    let checkpoint = |model: &Model| save(model, &settings.outputs.quiet()).map(drop);
    training.run(&mut model, &sequences, &mut visits, settings.floored, checkpoint)?;
    let (parameters, model) = save(&model, &settings.outputs)?;

    let mut sections = Vec::new();
    if !cells.is_empty() {
        let decoder = Decoder::new(&settings, &model, stem.clone(), &cells)?;
        let section = |cell| {
            let decoded = decoder.decode(cell, &|index: usize| Ok(&sequences[index]))?;
            let describe =
                |decoded| annotations.describe(decoded, cell, &decoder.prefix(cell), &settings);
            decoded.map(describe).transpose()
        };
        sections =
            cells.par_iter().filter_map(|cell| section(cell).transpose()).collect::<Result<_>>()?;
    }
    report::write_page(arguments, &settings, &model, &stem, parameters, sections)
}

/// Columns are matched by position, so other names are only suspicious.
fn check_marks(files: &[BinFile], arguments: &Arguments) -> Result<()> {
    let first = &files[0];
    for file in files.iter().filter(|file| file.header.marks != first.header.marks) {
        if file.header.marks.len() != first.header.marks.len() {
            return Err(file.conflict("its number of marks differs from that of", first));
        }
        let warning = file.conflict("its marks are taken, by position, to be those of", first);
        arguments.console.warning(&warning.to_string());
    }
    Ok(())
}
