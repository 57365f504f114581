//! The command line.

mod estimates;
mod time;
mod training;

use std::path::PathBuf;

use clap::{Arg, Args, Parser, Subcommand, ValueEnum};

pub use self::estimates::Uncertainty;
pub use self::training::{ByColumn, Covariance, Criterion, Priors, Shape, Train};
use crate::options::Reading;

/// Hidden Markov models from CSV, Parquet, FASTA and text files.
#[derive(Parser)]
#[command(name = "baumwelch", bin_name = "baumwelch", version, no_binary_name = true)]
#[command(after_help = "\
Examples:
  baumwelch train pump.csv --states 3 -o pump.json
  baumwelch decode pump.json pump.csv > states.csv
  baumwelch report pump.json pump.csv -o report.html")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The most threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Parsed data past this size move to files in TMPDIR
    #[arg(long, global = true, value_name = "MIB", default_value_t = 96, help_heading = "General")]
    pub memory: usize,
    /// Print no progress or notes; warnings and errors remain
    #[arg(short, long, global = true, help_heading = "General")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model to data, and save it
    #[command(mut_args = only_in_long_help, after_help = "\
With --help it also lists the options for covariates, lags, durations, uneven times, priors and input.

Examples:
  baumwelch train pump.csv --states 3 -o pump.json
  baumwelch train quakes.csv --columns count --family poisson --states 2..5")]
    #[command(after_long_help = "\
Examples:
  baumwelch train genome.fa --states 2 -o genome.json
  baumwelch train quakes.csv --columns count --family poisson --states 2..5
  baumwelch train diary.csv --columns coughs,sleep --sequence-column patient --states 2
  baumwelch train book.txt --by word --states 8 --emission-prior 1.1
  baumwelch train rates.csv --columns rate --covariates inflation --lags 1 --states 2
  baumwelch train visits.csv --sequence-column patient --time-column date --recorded-column grade")]
    Train(Box<Train>),
    /// Print the log-likelihood of data under a model
    #[command(after_help = "\
Examples:
  baumwelch score model.json april.csv may.csv
  baumwelch score model.json reads.fa --each")]
    Score(Score),
    /// Find the state behind each observation
    #[command(after_help = "\
Examples:
  baumwelch decode model.json data.csv --posteriors -o states.csv
  baumwelch decode model.json data.csv --segments
  baumwelch decode model.json data.csv --paths 5
  baumwelch decode model.json genome.fa > regions.bed")]
    Decode(Decode),
    /// Give the probability of each state from the past alone, with no look-ahead
    #[command(after_help = "Example:\n  baumwelch filter model.json data.csv")]
    Filter(Apply),
    /// Say how surprising each observation is, to check a model or to find anomalies
    #[command(after_help = "\
Examples:
  baumwelch residuals model.json data.csv -o residuals.csv
  baumwelch residuals model.json data.csv --given others")]
    Residuals(Residuals),
    /// Predict the states and observations after the end of each sequence
    #[command(after_help = "Example:\n  baumwelch forecast model.json data.csv --steps 24")]
    Forecast(Forecast),
    /// Draw new data from a model
    #[command(after_help = "Example:\n  baumwelch sample model.json --length 1000 --seed 7")]
    Sample(Sample),
    /// Give each parameter's standard error and interval, from the data of the fit
    #[command(after_help = "\
Examples:
  baumwelch estimates model.json data.csv --summary
  baumwelch estimates model.json data.csv --at temperature=0,10,20 -o estimates.csv
  baumwelch estimates model.json data.csv --bootstrap 1000")]
    Estimates {
        #[command(flatten)]
        uncertainty: Uncertainty,
        #[command(flatten)]
        apply: Apply,
    },
    /// Print a summary of a model
    #[command(after_help = "Example:\n  baumwelch show model.json")]
    Show(Show),
    /// Write one HTML page on a model and its data
    #[command(after_help = "Example:\n  baumwelch report model.json data.csv -o report.html")]
    Report(Apply),
    /// Add the steps and turning angles of tracks to a table of their positions
    #[command(after_help = "\
Examples:
  baumwelch steps elk.csv --columns x,y --sequence-column id -o moves.csv
  baumwelch steps seals.csv --columns lon,lat --lonlat")]
    Steps(Steps),
    /// Run ChromHMM's commands, such as LearnModel
    #[command(disable_help_flag = true)]
    Chromhmm {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(baumwelch completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Keeps an option that stands under a heading out of `-h`, which then has only the common ones.
fn only_in_long_help(option: Arg) -> Arg {
    let has_heading = option.get_help_heading().is_some();
    option.hide_short_help(has_heading)
}

/// What every command that applies a model to data takes.
#[derive(Args)]
pub struct Apply {
    /// A model file
    pub model: PathBuf,
    /// Write to this file, gzipped if it ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Score {
    /// A row for each sequence, in place of the total
    #[arg(long)]
    pub each: bool,
    /// Print the total and each sequence's score as JSON
    #[arg(long, conflicts_with = "each")]
    pub json: bool,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Args)]
pub struct Decode {
    /// Add the probability of each state at each step, given the whole sequence
    #[arg(long)]
    pub posteriors: bool,
    /// A row for each run of one state [default for FASTA, as BED]
    #[arg(long, conflicts_with = "posteriors")]
    pub segments: bool,
    /// Print the segments as JSON, one object a line
    #[arg(long, conflicts_with = "posteriors")]
    pub json: bool,
    /// The segments of the N likeliest paths through each sequence, with their probabilities
    #[arg(long, value_name = "N", conflicts_with_all = ["posteriors", "method"])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=baumwelch::limits::MAX_PATHS as i64))]
    pub paths: Option<u32>,
    /// Which states to give
    #[arg(long, default_value = "viterbi")]
    pub method: Method,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Method {
    /// The likeliest path
    Viterbi,
    /// The likeliest state at each step on its own
    Posterior,
}

#[derive(Args)]
pub struct Residuals {
    /// The steps from which each step is predicted
    #[arg(long, default_value = "past")]
    pub given: Given,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Given {
    /// The earlier steps of its sequence
    Past,
    /// All the other steps of its sequence
    Others,
}

#[derive(Args)]
pub struct Steps {
    /// The two --columns are longitude and latitude, and steps are in kilometres
    #[arg(long)]
    pub lonlat: bool,
    /// Write to this file, gzipped if it ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Forecast {
    /// How many steps ahead [default: 10, or as many as --future has]
    #[arg(long, value_name = "H")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub steps: Option<u32>,
    /// For a model in continuous time: how long after the last row, in days or its own unit, such as 1,2,5
    #[arg(long, value_name = "SPAN", value_delimiter = ',', conflicts_with_all = ["steps", "future"])]
    pub horizon: Vec<f64>,
    /// A table of the model's covariates and times at the steps ahead, for all sequences or for each
    /// by name
    #[arg(long, value_name = "FILE")]
    pub future: Option<PathBuf>,
    /// Print the rows as JSON, one object a line
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Args)]
pub struct Sample {
    /// A model file
    pub model: PathBuf,
    /// The steps in each sequence
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(required_unless_present = "future")]
    pub length: Option<u64>,
    /// A table of the model's covariates and times; a step is drawn for each of its rows
    #[arg(long, value_name = "FILE", conflicts_with_all = ["length", "sequences"])]
    pub future: Option<PathBuf>,
    /// How many sequences
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pub sequences: u64,
    /// One seed gives one result
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Add the hidden state of each step; FASTA and text then become a table
    #[arg(long)]
    pub with_states: bool,
    /// Write to this file, gzipped if it ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Show {
    /// A model file
    pub model: PathBuf,
    /// Print the model file itself
    #[arg(long)]
    pub json: bool,
}
