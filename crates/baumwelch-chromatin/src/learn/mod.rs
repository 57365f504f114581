//! LearnModel: trains a model, segments its data, and reports on both.

mod comparison;
mod counts;
mod em;
mod holdout;
mod information;
mod inputs;
mod m_step;
mod report;
mod search;
mod shelf;
mod start;
mod visits;

use std::time::Instant;

use self::comparison::Candidate;
use self::em::Training;
use self::holdout::Holdout;
use self::inputs::Inputs;
use self::report::Annotations;
use self::start::Start;
use self::visits::Visits;
use crate::browser::NO_HEADER;
use crate::decode::{self, Cell, Decoder, Settings};
use crate::error::{Error, Result};
use crate::files::bins::BinFile;
use crate::files::output::{Outputs, create_directory, inside};
use crate::files::sequence::binary_files;
use crate::files::states::Ordering;
use crate::flags::{Arguments, Command, IMAGES};
use crate::model::tables::{self, View};
use crate::model::{Model, order};
use crate::parallel;

pub(crate) const LEARN_MODEL: Command = Command {
    name: "LearnModel",
    summary: "Train a model on binary files, segment them and report; states may be 8..12",
    flags: &[
        start::FLAGS,
        visits::FLAGS,
        &[("-p threads", "batch instead of incremental EM, on at most this many threads (0: all)")],
        em::FLAGS,
        m_step::FLAGS,
        holdout::FLAGS,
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
    let mut began = Instant::now();
    let counts = comparison::state_counts(arguments.positionals[2], arguments)?;
    let (start, training) = (Start::new(arguments)?, Training::new(arguments)?);
    let compares = counts.len() > 1 || arguments.has("-holdout");
    if compares && matches!(start, Start::Load { .. }) {
        return Err(arguments.refuse("-init load takes one number of states, and no -holdout"));
    }
    arguments.idle(arguments.has("-holdroworder"), &["-stateordering"], "with -holdroworder");
    let rule = match order::requested(arguments)? {
        _ if arguments.has("-holdroworder") => Ordering::Fixed,
        requested => requested.unwrap_or(Ordering::Emission),
    };
    let files = binary_files(arguments, arguments.path(0))?;
    check_marks(&files, arguments)?;
    let seed = Visits::new(arguments, files.len())?.seed.to_string();
    let tag = arguments.text("-i").or(matches!(start, Start::Random).then_some(&seed));

    // Whatever can be wrong with the other inputs is found before the training.
    let holdout = if compares { Holdout::new(arguments, &files)? } else { None };
    let settings = Settings::new(arguments, arguments.path(1), report::sizes(arguments)?)?;
    let cells = if settings.writes_nothing() { vec![] } else { decode::cells(&files, &settings)? };
    let annotations = Annotations::read(arguments)?;
    inside(settings.directory, tag.unwrap_or_default())?;
    let inputs = Inputs::new(&files, arguments.has("-lowmem").then_some(settings.directory))?;
    let job = Job {
        arguments,
        start,
        training,
        rule,
        tag,
        settings: &settings,
        cells: &cells,
        annotations,
    };
    if !compares {
        return job.learn(counts[0], &inputs, began).map(drop);
    }

    let divided = holdout.map(|it| it.divide(&inputs).map(|parts| (parts, it))).transpose()?;
    let mut candidates = Vec::new();
    for states in counts {
        arguments.console.progress(&format!("Training the {states}-state model"));
        let mut candidate = Candidate::new(job.learn(states, &inputs, began)?, &inputs)?;
        if let Some(([rest, held_out], holdout)) = &divided {
            let holdout = holdout.description();
            arguments.console.progress(&format!("Training it again without {holdout}"));
            let trained = job.train(states, rest, Instant::now(), |_| Ok(()));
            let (model, _) =
                trained.map_err(|it| Error::Data(format!("without {holdout}: {it}")))?;
            candidate.held_out = Some(comparison::held_out_score(model, held_out)?);
        }
        candidates.push(candidate);
        began = Instant::now();
    }
    comparison::write(&candidates, tag, &settings)
}

/// What the models of one run share.
struct Job<'a> {
    arguments: &'a Arguments<'a>,
    start: Start<'a>,
    training: Training<'a>,
    rule: Ordering,
    tag: Option<&'a str>,
    settings: &'a Settings<'a>,
    cells: &'a [Cell<'a>],
    annotations: Annotations,
}

impl Job<'_> {
    /// A trained model, and the log-likelihood of each iteration.
    fn train(
        &self,
        states: usize,
        inputs: &Inputs,
        began: Instant,
        checkpoint: impl Fn(&Model) -> Result<()>,
    ) -> Result<(Model, Vec<f64>)> {
        let mut visits = Visits::new(self.arguments, inputs.len())?;
        if matches!(self.start, Start::Search) {
            self.arguments.console.progress("Searching for a start");
        }
        let deadline = self.training.deadline(began);
        let mut model = self.start.model(states, inputs, &mut visits, deadline)?;
        if !matches!(self.start, Start::Load { .. }) {
            model.ordering = self.rule;
        }
        create_directory(self.settings.directory)?;
        let history = self.training.run(&mut model, inputs, &mut visits, began, checkpoint)?;
        Ok((model, history))
    }

    /// Trains a model, writes it and all that is made from it, and returns it as it was written.
    fn learn(&self, states: usize, inputs: &Inputs, began: Instant) -> Result<Model> {
        let Self { arguments, rule, tag, settings, cells, ref annotations, .. } = *self;
        let save = |model: &Model, outputs: &Outputs| {
            let ordered = model.with_states(&order::states(model, rule));
            let columns = order::marks(model, arguments.has("-holdcolumnorder"));
            let (view, stem) =
                (View { rule, state_names: model.states().names, columns }, model.stem(tag));
            Ok((tables::write_all(&ordered, &view, settings.directory, &stem, outputs)?, ordered))
        };
        let checkpoint = |model: &Model| save(model, &settings.outputs.quiet()).map(drop);
        let (model, history) = self.train(states, inputs, began, checkpoint)?;
        let (parameters, model) = save(&model, &settings.outputs)?;

        let (stem, mut sections) = (model.stem(tag), Vec::new());
        if !cells.is_empty() {
            let decoder = Decoder::new(settings, &model, stem.clone(), cells)?;
            let section = |cell| {
                let decoded = decoder.decode(cell, &|file| inputs.get(file))?;
                let describe =
                    |decoded| annotations.describe(decoded, cell, &decoder.prefix(cell), settings);
                decoded.map(describe).transpose()
            };
            sections = parallel::try_map(cells.iter(), section)?.into_iter().flatten().collect();
        }
        report::write_page(arguments, settings, &model, &history, &stem, parameters, sections)?;
        Ok(model)
    }
}

/// Columns are matched by position, so other names are only suspicious.
fn check_marks(files: &[BinFile], arguments: &Arguments) -> Result<()> {
    let first = &files[0];
    for file in files.iter().filter(|file| file.header.marks != first.header.marks) {
        file.check_width(first)?;
        let warning = file.conflict("its marks are taken, by position, to be those of", first);
        arguments.console.warning(&warning.to_string());
    }
    Ok(())
}
