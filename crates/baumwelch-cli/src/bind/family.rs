//! The emission families as the command names and infers them.

use std::fmt;

use anyhow::{Result, anyhow};
use baumwelch::Emission;
use clap::ValueEnum;

use crate::read::input::{CellKind, Values};
use crate::read::numbers::Numbers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Family {
    Categorical,
    Bernoulli,
    Multinomial,
    Poisson,
    NegativeBinomial,
    #[value(alias = "normal")]
    Gaussian,
    #[value(aliases = ["gmm", "mixture"])]
    GaussianMixture,
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Family {
    pub fn of(emission: &Emission) -> Result<Self> {
        let name = emission.name().replace('_', "-");
        Self::from_str(&name, false)
            .map_err(|_| anyhow!("the command cannot read data for {name} emissions"))
    }

    /// `None` for ratings and codes, which may be modelled in several ways.
    pub fn infer(values: &Values) -> Option<Self> {
        let Values::Numbers(numbers) = values else { return Some(Self::Categorical) };
        match (numbers.profile.no_flag, numbers.profile.no_count) {
            (None, _) => Some(Self::Bernoulli),
            (_, None) if lie_on_a_scale(numbers) => None,
            (_, None) if vary_like_counts(numbers) => Some(Self::Poisson),
            _ => Some(Self::Gaussian),
        }
    }

    pub fn cell_kind(self) -> CellKind {
        if self == Self::Categorical { CellKind::Label } else { CellKind::Number }
    }

    pub fn is_continuous(self) -> bool {
        matches!(self, Self::Gaussian | Self::GaussianMixture)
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
