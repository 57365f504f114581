//! One file for each command. `apply`, `header` and `per_step` hold what several of them share.

mod apply;
mod chromhmm;
mod decode;
mod estimates;
mod forecast;
mod header;
mod paths;
mod per_step;
mod residuals;
mod sample;
mod score;
mod steps;
mod train;

use anyhow::Result;
use baumwelch::{Engine, Hmm};
use clap::CommandFactory;

use crate::arguments::{Apply, Arguments, Command, Decode, Show};
use crate::session::Session;
use crate::{output, report, store, summary};

/// Runs a command and returns its exit code.
pub fn run(arguments: Arguments) -> Result<u8> {
    store::set_memory_budget(arguments.memory);
    let engine = Engine::new().with_threads(arguments.threads.map_or(0, usize::from));
    // This pool reads and writes. It is idle while the engine's own threads work.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(engine.threads()).build()?;
    let session = Session { engine, quiet: arguments.quiet };
    pool.install(|| {
        match arguments.command {
            Command::Train(options) => train::run(&session, &options),
            Command::Chromhmm { arguments } => return Ok(chromhmm::run(&arguments)),
            Command::Score(options) => score::run(&session, &options),
            Command::Decode(Decode { paths: Some(count), json, apply, .. }) => {
                paths::run(&session, &apply, count as usize, json)
            }
            Command::Decode(options) => decode::decode(&session, &options),
            Command::Filter(options) => decode::filter(&session, &options),
            Command::Residuals(options) => residuals::run(&session, &options),
            Command::Forecast(options) => forecast::run(&session, &options),
            Command::Sample(options) => sample::run(&session, &options),
            Command::Steps(options) => steps::run(&session, &options),
            Command::Estimates { apply, uncertainty } => {
                estimates::run(&session, &apply, &uncertainty)
            }
            Command::Show(options) => show(&options),
            Command::Report(options) => report(&session, options),
            Command::Completions { shell } => completions(shell),
        }
        .map(|()| 0)
    })
}

fn show(options: &Show) -> Result<()> {
    let model = Hmm::load(&options.model)?;
    let text = if options.json { model.to_json()? } else { summary::summary(&model)? };
    output::write_to(None, |output| Ok(output.write_all(text.as_bytes())?))
}

fn report(session: &Session, mut options: Apply) -> Result<()> {
    options.reading.keep_times = true;
    let (model, data) = apply::load(session, &options, false)?;
    let page = report::page(&session.engine, &model, &data, &options)?;
    output::write_to(options.output.as_deref(), |output| Ok(output.write_all(page.as_bytes())?))
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "baumwelch", &mut script);
    output::write_to(None, |output| Ok(output.write_all(&script)?))
}
