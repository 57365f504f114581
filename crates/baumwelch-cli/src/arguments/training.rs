//! The options of `train`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use baumwelch::emission::LagForm;
use baumwelch::{DurationLaw, Selector};
use clap::{ArgGroup, Args, ValueEnum};

use super::time::Timing;
use crate::bind::Family;
use crate::options::{Reading, trimmed};
use crate::output::text::quoted;
use crate::read::input::{CellKind, CovariateColumn};
use crate::read::table::same_name;

/// A value for the column that is named, or else for any.
pub type ByColumn<T> = (Option<String>, T);

/// The headings of the help that several options of [`Shape`] share.
const EMISSIONS: &str = "Emissions";
const COVARIATES: &str = "Covariates and lags";
const CHAIN: &str = "Stays, starts and ends";
const GIVEN: &str = "Given and shared parameters";

#[derive(Args)]
pub struct Train {
    /// The number of hidden states, or a range such as 2..8 to choose from
    #[arg(short = 'k', long, value_name = "K", value_parser = states)]
    #[arg(required_unless_present_any = ["init", "state_column", "recorded_column"])]
    pub states: Option<RangeInclusive<usize>>,
    /// Where to save the model [default: model.json, or model-2.json if that exists, and so on]
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub choice: Choice,
    #[command(flatten)]
    pub priors: Priors,
    #[command(flatten)]
    pub effort: Effort,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Shape {
    #[arg(help = FAMILY, long_help = format!("{FAMILY}\n\n[families: {}]", Family::names()))]
    #[arg(short, long, value_name = "FAMILY", value_delimiter = ',', value_parser = family)]
    pub family: Vec<ByColumn<Family>>,
    /// The form of Gaussian covariances [default: diagonal]
    #[arg(long, value_name = "FORM", help_heading = EMISSIONS)]
    pub covariance: Option<Covariance>,
    /// The number of Gaussians in each state's mixture [default: 2]
    #[arg(long, value_name = "M", help_heading = EMISSIONS)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub components: Option<u16>,
    /// The number of trials behind each binomial count
    #[arg(long, value_name = "N", help_heading = EMISSIONS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub trials: Option<u32>,
    /// Columns on which the emissions' means depend
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = trimmed)]
    #[arg(conflicts_with = "init", help_heading = COVARIATES)]
    pub covariates: Vec<String>,
    /// Columns of each row that drive the move into it, by multinomial logit
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = trimmed)]
    #[arg(conflicts_with = "init", help_heading = COVARIATES)]
    pub transition_covariates: Vec<String>,
    /// Columns of a sequence's first row that drive its first state
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = trimmed)]
    #[arg(conflicts_with = "init", help_heading = COVARIATES)]
    pub start_covariates: Vec<String>,
    /// Those of the covariates whose numbers are codes: each value is a level, as in a column of text
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = trimmed)]
    #[arg(conflicts_with = "init", help_heading = COVARIATES)]
    pub factors: Vec<String>,
    /// The number of earlier rows on which the emissions' means depend
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    #[arg(conflicts_with = "init", help_heading = COVARIATES)]
    pub lags: usize,
    /// How the lags act: as "regressors", or as "deviations" from their states' means (Hamilton's model)
    #[arg(long, value_name = "FORM", default_value = "regressors", requires = "lags")]
    #[arg(help_heading = COVARIATES)]
    pub lag_form: LagForm,
    /// The law of the length of a stay: one for all states, or STATE=LAW,... [default: geometric]
    /// [laws: poisson, negative-binomial, gamma, free]
    #[arg(long, value_name = "LAW", value_delimiter = ',', value_parser = duration_law)]
    #[arg(help_heading = CHAIN)]
    pub durations: Vec<(Option<String>, DurationLaw)>,
    /// Start each sequence in the long-run distribution of the transitions
    #[arg(long, help_heading = CHAIN)]
    pub stationary: bool,
    /// Also learn the probability that a sequence ends in each state
    #[arg(long, help_heading = CHAIN)]
    pub end: bool,
    /// Start from this model, with its states, columns and families, and do not search
    #[arg(long, value_name = "MODEL", help_heading = GIVEN)]
    #[arg(conflicts_with_all = ["family", "covariance", "components", "trials", "end", "starts"])]
    pub init: Option<PathBuf>,
    /// Leave these parameters as the model of --init has them, such as transitions or means:0
    /// [form: [EMISSION.]NAME[:STATE+STATE]]
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "init", help_heading = GIVEN)]
    pub fix: Vec<Selector>,
    /// Give states one value of these parameters in common, such as variances, lags or rates:0+2
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = GIVEN)]
    pub shared: Vec<Selector>,
    #[command(flatten)]
    pub timing: Timing,
}

const FAMILY: &str = "What states emit, such as gaussian or poisson: one for all columns, or COLUMN=FAMILY,... \
     [default: inferred]";

impl Shape {
    /// The options of `--family`, each with the values that it can read.
    pub fn families(&self) -> anyhow::Result<Vec<ByColumn<Family>>> {
        let complete = |(column, family): &ByColumn<Family>| {
            Ok((column.clone(), family.with_trials(self.trials)?))
        };
        self.family.iter().map(complete).collect()
    }

    /// Every column that an option names as a covariate, once, and how to read it.
    pub fn covariate_columns(&self) -> anyhow::Result<Vec<CovariateColumn>> {
        let lists = [&self.covariates, &self.transition_covariates, &self.start_covariates];
        let (mut columns, time) = (Vec::<CovariateColumn>::new(), self.timing.time_column.as_ref());
        for name in lists.into_iter().flatten().chain(time) {
            if columns.iter().all(|(other, _)| other != name) {
                columns.push((name.clone(), (Some(name) == time).then_some(CellKind::Time)));
            }
        }
        for factor in &self.factors {
            let found = columns.iter_mut().find(|(name, _)| same_name(name, factor));
            let Some((_, kind @ (None | Some(CellKind::Label)))) = found else {
                anyhow::bail!(
                    "--factors names {}, which must be in --covariates, --transition-covariates or \
                     --start-covariates, and not the time",
                    quoted(factor)
                )
            };
            *kind = Some(CellKind::Label);
        }
        Ok(columns)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Choosing the number of states")]
pub struct Choice {
    /// How to choose from a range of states [default: bic, or with --variational lower-bound]
    #[arg(long)]
    pub criterion: Option<Criterion>,
    /// Choose from a range of states by the log-likelihood of this other file
    #[arg(long, value_name = "FILE", conflicts_with = "criterion")]
    pub held_out: Vec<PathBuf>,
    /// Train by variational Bayes, which leaves empty the states that the data do not need
    #[arg(long, conflicts_with_all = ["init", "shared", "accelerate", "imagined"])]
    #[arg(conflicts_with_all = ["start_prior", "transition_prior", "emission_prior"])]
    pub variational: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("imagined").args(["mean_prior", "sd_prior"]).multiple(true)))]
#[command(next_help_heading = "Priors (C adds C - 1 to every count, so 1 is none)")]
pub struct Priors {
    /// Leave out the weak prior that keeps new data possible and variances above zero
    #[arg(long)]
    pub no_smoothing: bool,
    /// On the first state
    #[arg(long, value_name = "C", value_parser = concentration)]
    pub start_prior: Option<f64>,
    /// On the transitions
    #[arg(long, value_name = "C", value_parser = concentration)]
    pub transition_prior: Option<f64>,
    /// On the probabilities of symbols, marks, successes and extra zeros, and on mixture weights
    #[arg(long, value_name = "C", value_parser = concentration)]
    pub emission_prior: Option<f64>,
    /// Draw means and rates towards this: one number, or COLUMN=MEAN,...
    #[arg(long, value_name = "MEAN", value_delimiter = ',', value_parser = column_number)]
    #[arg(allow_hyphen_values = true)]
    pub mean_prior: Vec<ByColumn<f64>>,
    /// Draw Gaussian standard deviations towards this: one number, or COLUMN=SD,...
    #[arg(long, value_name = "SD", value_delimiter = ',', value_parser = column_number)]
    pub sd_prior: Vec<ByColumn<f64>>,
    /// How many rows --mean-prior and --sd-prior are worth in each state
    #[arg(long, value_name = "ROWS", default_value_t = 1.0, value_parser = not_negative)]
    #[arg(requires = "imagined")]
    pub prior_rows: f64,
}

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct Effort {
    /// One seed gives one result
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The least number of starts to try [default: chosen from the data]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub starts: Option<u16>,
    /// The most iterations after the search for a start [default: 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub iterations: Option<u32>,
    /// Stop when an iteration gains less log-likelihood than this; 0 never stops early
    #[arg(long, value_name = "GAIN", value_parser = not_negative)]
    pub tolerance: Option<f64>,
    /// Extrapolate between iterations, which needs fewer passes over the data
    #[arg(long)]
    pub accelerate: bool,
    /// The time between checkpoints, from which the same command resumes
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    pub checkpoint_every: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Covariance {
    #[value(alias = "diag")]
    Diagonal,
    Full,
    Spherical,
    Tied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Criterion {
    Bic,
    Aic,
    LowerBound,
}

fn states(text: &str) -> Result<RangeInclusive<usize>, String> {
    let (least, most) =
        ["..=", "..", "-"].iter().find_map(|mark| text.split_once(mark)).unwrap_or((text, text));
    let number = |text: &str| {
        let states =
            text.trim().parse().map_err(|_| "expected a number, or a range such as 2..8")?;
        baumwelch::limits::check_states(states).map_err(|error| error.to_string())?;
        Ok::<_, String>(states)
    };
    let range = number(least)?..=number(most)?;
    if range.is_empty() { Err("the range is empty".into()) } else { Ok(range) }
}

fn by_column(text: &str) -> ByColumn<&str> {
    text.rsplit_once('=')
        .map_or((None, text), |(column, value)| (Some(column.trim().into()), value))
}

fn column_number(text: &str) -> Result<ByColumn<f64>, &'static str> {
    let (column, number) = by_column(text);
    let number = number.trim().parse().ok().filter(|number: &f64| number.is_finite());
    Ok((column, number.ok_or("expected a number, or COLUMN=NUMBER")?))
}

fn family(text: &str) -> Result<ByColumn<Family>, String> {
    let (column, name) = by_column(text);
    Ok((column, name.parse()?))
}

fn duration_law(text: &str) -> Result<(Option<String>, DurationLaw), baumwelch::Error> {
    let (state, name) = by_column(text);
    Ok((state, name.parse()?))
}

fn concentration(text: &str) -> Result<f64, &'static str> {
    number_from(1.0, text).ok_or("expected a number, 1 or more")
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    number_from(0.0, text).ok_or("expected a number, 0 or more")
}

fn number_from(least: f64, text: &str) -> Option<f64> {
    text.parse().ok().filter(|value| (least..f64::INFINITY).contains(value))
}
