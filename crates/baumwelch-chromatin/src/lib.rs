//! ChromHMM's commands and files, on baumwelch's engine.
//!
//! [`execute`] is `baumwelch chromhmm`: it runs one command line, and hands its messages to a
//! [`Console`].

mod binarize;
mod browser;
mod compare;
mod convert;
mod decode;
mod enrich;
mod error;
mod files;
mod flags;
mod genes;
mod java;
mod learn;
mod model;
mod parallel;
mod prune;
mod reorder;
mod subset;
mod tail;

pub use error::Error;
use flags::{Arguments, Command};

const COMMANDS: [&Command; 17] = [
    &binarize::reads::BINARIZE_BED,
    &binarize::reads::BINARIZE_BAM,
    &binarize::signal::BINARIZE_SIGNAL,
    &binarize::merge::MERGE_BINARY,
    &learn::LEARN_MODEL,
    &decode::MAKE_SEGMENTATION,
    &browser::MAKE_BROWSER_FILES,
    &enrich::overlap::OVERLAP_ENRICHMENT,
    &enrich::neighborhood::NEIGHBORHOOD_ENRICHMENT,
    &enrich::signal::NEIGHBORHOOD_SIGNAL,
    &reorder::REORDER,
    &compare::COMPARE_MODELS,
    &subset::EVAL_SUBSET,
    &prune::STATE_PRUNING,
    &genes::CONVERT_GENE_TABLE,
    &convert::CONVERT_MODEL,
    &VERSION,
];

const VERSION: Command = Command {
    name: "Version",
    summary: "Print the version of ChromHMM that these commands follow",
    flags: &[],
    positionals: "",
    run: |arguments| {
        // Pipelines take the fourth word.
        let own = env!("CARGO_PKG_VERSION");
        let line = format!("This is Version 1.27 of ChromHMM's commands, in baumwelch {own}");
        arguments.console.progress(&line);
        Ok(())
    },
};

/// Receives a command's messages, from any of its threads.
pub trait Console: Sync {
    /// A line that ChromHMM would print, such as the name of a file being written.
    fn progress(&self, line: &str);
    /// Something that was skipped, or that looks like a mistake.
    fn warning(&self, line: &str);
}

/// Runs `COMMAND [flags] arguments`, sending its messages to `console`.
pub fn execute(arguments: &[String], console: &dyn Console) -> Result<(), Error> {
    let Some((name, words)) = arguments.split_first() else {
        return Err(Error::Usage(format!("no command was given\n{}", overview())));
    };
    match COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name)) {
        Some(command) if words == ["-h"] || words.iter().any(|word| word == "--help") => {
            console.progress(&command.help());
        }
        Some(command) => (command.run)(&Arguments::parse(command, words, console)?)?,
        None if ["-h", "--help", "help"].contains(&name.as_str()) => console.progress(&overview()),
        None => return Err(Error::Usage(format!("there is no command {name}\n{}", overview()))),
    }
    Ok(())
}

fn overview() -> String {
    let rows = COMMANDS.map(|command| format!("  {:<24} {}\n", command.name, command.summary));
    format!(
        "Usage: baumwelch chromhmm COMMAND [flags] arguments\n\n{}\n\
         `baumwelch chromhmm COMMAND --help` lists a command's flags.",
        rows.concat()
    )
}
