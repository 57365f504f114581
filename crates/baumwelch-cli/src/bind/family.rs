//! The emission families as the command names and infers them.

use std::fmt;

use anyhow::{Result, anyhow};
use baumwelch::Emission;
use clap::ValueEnum;

use crate::read::Values;
use crate::read::numbers::Numbers;
use crate::read::table::CellKind;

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

    pub fn infer(values: &Values) -> Self {
        match values {
            Values::Labels(_) => Self::Categorical,
            Values::Numbers(numbers) if numbers.profile.no_flag.is_none() => Self::Bernoulli,
            Values::Numbers(numbers)
                if numbers.profile.no_count.is_none() && vary_like_counts(numbers) =>
            {
                Self::Poisson
            }
            Values::Numbers(_) => Self::Gaussian,
        }
    }

    pub fn cell_kind(self) -> CellKind {
        if self == Self::Categorical { CellKind::Label } else { CellKind::Number }
    }

    pub fn is_continuous(self) -> bool {
        matches!(self, Self::Gaussian | Self::GaussianMixture)
    }
}

/// Whether whole numbers are counts rather than rounded measurements, such as a pulse or a price.
///
/// Small ones are. Larger ones are if neighbours differ by about their square root.
fn vary_like_counts(numbers: &Numbers) -> bool {
    let values: Vec<_> =
        numbers.values(0..numbers.steps()).filter(|value| !value.is_nan()).take(10_000).collect();
    let pairs = values.windows(2).filter(|pair| pair[0] + pair[1] > 0.0);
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
