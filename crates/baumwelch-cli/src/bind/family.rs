//! The emission families as the command names and infers them.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use baumwelch::emission::Support;
use baumwelch::{Emission, Error, Spec};

use crate::read::input::{CellKind, Values};
use crate::read::numbers::Numbers;

/// One of the library's families.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Family {
    /// Its name in model files. The command writes it with hyphens.
    pub name: &'static str,
    pub support: Support,
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name.replace('_', "-"))
    }
}

impl FromStr for Family {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace(['-', ' '], "_");
        let name = match &name[..] {
            "normal" => "gaussian",
            "gmm" | "mixture" => "gaussian_mixture",
            "t" | "student" => "student_t",
            "lognormal" => "log_normal",
            "vonmises" => "von_mises",
            "zip" => "zero_inflated_poisson",
            "zinb" => "zero_inflated_negative_binomial",
            name => name,
        };
        Self::named(name).ok_or_else(|| format!("the families are {}", Self::names()))
    }
}

impl Family {
    /// Those that read data, rather than a table of log-likelihoods.
    fn all() -> impl Iterator<Item = Self> {
        // A new model of sizes takes zeros too.
        let widest = |it| if it == Support::Positive { Support::NonNegative } else { it };
        let all = Emission::families()
            .map(move |it| Self { name: it.name(), support: widest(it.support()) });
        all.filter(|family| family.support != Support::Logarithms)
    }

    fn named(name: &str) -> Option<Self> {
        Self::all().find(|family| family.name == name)
    }

    /// The list for the help.
    pub fn names() -> String {
        Vec::from_iter(Self::all().map(|family| family.to_string())).join(", ")
    }

    /// The library's refusal of a model, with any families in it spelt as the command takes them.
    pub fn respell(mut error: anyhow::Error) -> anyhow::Error {
        // What is in quotes is the user's own.
        if let Some(Error::Invalid { reason, .. }) = error.downcast_mut()
            && !reason.contains('"')
        {
            // One name is the end of another, so the longest go first.
            let mut families = Vec::from_iter(Self::all());
            families.sort_by_key(|it| Reverse(it.name.len()));
            for family in families {
                *reason = reason.replace(family.name, &family.to_string());
            }
        }
        error
    }

    pub fn of(emission: &Emission) -> Result<Self> {
        let name = emission.name();
        Self::named(name)
            .with_context(|| format!("the command cannot read data for {name} emissions"))
            .map(|family| Self { support: emission.support(), ..family })
    }

    /// The same family, with the number of `trials` if it needs one.
    pub fn with_trials(self, trials: Option<u32>) -> Result<Self> {
        let Support::Successes(_) = self.support else { return Ok(self) };
        let trials = trials.context(
            "binomial emissions need --trials N; where the trials vary from row to row, give \
             columns of successes and of failures the family multinomial",
        )?;
        Ok(Self { support: Support::Successes(trials), ..self })
    }

    /// `None` for ratings and codes, which may be modelled in several ways.
    pub fn infer(values: &Values) -> Option<Self> {
        let Values::Numbers(numbers) = values else { return Self::named("categorical") };
        match (numbers.profile.no_flag, numbers.profile.no_count) {
            (None, _) => Self::named("bernoulli"),
            (_, None) if lie_on_a_scale(numbers) => None,
            (_, None) if vary_like_counts(numbers) => Self::named("poisson"),
            _ => Self::named("gaussian"),
        }
    }

    /// Whether it reads one column of labels, rather than columns of numbers.
    pub fn reads_labels(self) -> bool {
        matches!(self.support, Support::Symbols(_))
    }

    pub fn cell_kind(self) -> CellKind {
        if self.reads_labels() { CellKind::Label } else { CellKind::Number }
    }

    /// Whether any of its tables of parameters passes a test.
    pub fn has(self, test: impl Fn(Spec) -> bool) -> bool {
        Emission::empty(self.name)
            .is_ok_and(|empty| empty.tables().parameters().iter().any(|&(spec, _)| test(spec)))
    }
}

/// Whether small whole numbers keep within bounds that counts of their mean would have passed.
fn lie_on_a_scale(numbers: &Numbers) -> bool {
    const LONGEST_SCALE: f64 = 12.0;
    /// Counts stay within the bounds by chance in about e⁻⁵ of such files.
    const EXPECTED_OUTSIDE: f64 = 5.0;
    let greatest = numbers.profile.greatest_count;
    if greatest > LONGEST_SCALE {
        return false;
    }
    let values = numbers.values(0..numbers.steps()).filter(|value| !value.is_nan());
    let (count, sum, least) =
        values.fold((0.0, 0.0, greatest), |(n, sum, least), it| (n + 1.0, sum + it, least.min(it)));
    let mean: f64 = sum / count;
    let poisson = |k: u32| (1..=k).fold((-mean).exp(), |product, i| product * mean / f64::from(i));
    count * (1.0 - (least as u32..=greatest as u32).map(poisson).sum::<f64>()) > EXPECTED_OUTSIDE
}

/// Whether whole numbers are counts rather than rounded measurements, such as a pulse or a price.
///
/// Small ones are. Larger ones are if neighbours differ by about their square root.
fn vary_like_counts(numbers: &Numbers) -> bool {
    // Up to 10,000 pairs of neighbours, from all over the column.
    let starts = (1..numbers.steps()).step_by(numbers.steps().div_ceil(10_000));
    let pairs = starts.map(|step| numbers.values(step - 1..step + 1).collect::<Vec<_>>());
    let pairs = pairs.filter(|pair| pair[0] + pair[1] > 0.0);
    let (mut sizes, mut spreads): (Vec<_>, Vec<_>) = pairs
        .map(|pair| (pair[0].max(pair[1]), (pair[0] - pair[1]).powi(2) / (pair[0] + pair[1])))
        .unzip();
    if sizes.is_empty() {
        return true;
    }
    let median =
        |values: &mut [f64]| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
    // For Poisson counts the median spread is near 0.45, that of a squared normal variable.
    median(&mut sizes) <= 15.0 || (0.2..2.0).contains(&median(&mut spreads))
}
