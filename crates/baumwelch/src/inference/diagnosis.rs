//! Whether the residuals reject a model, and what to try if they do.
//!
//! Under the model, each column's randomised residuals given the past are independent and standard
//! normal. A fault is reported only if it is both significant and large enough to matter, since any
//! model of real data fails some test once there are enough rows.

use std::f64::consts::TAU;
use std::ops::Range;

use serde::Serialize;

use super::residuals::{Given, Jumps};
use crate::data::{Dataset, Support};
use crate::emission::{Emission, Link};
use crate::error::Result;
use crate::exec::Engine;
use crate::math::{IncompleteGamma, Tails};
use crate::model::Hmm;

/// The most rows that are read, and about the most cells and moves in them.
const MOST_ROWS: usize = 200_000;
const MOST_CELLS: usize = 1 << 22;
const MOST_MOVES: usize = 1 << 31;
/// The chance of any finding under a true model is at most about this. Each column has four tests.
const LEVEL: f64 = 0.01;
const TESTS: usize = 4;
/// Fewer residuals than this are not tested, and a lag with fewer pairs is left out.
const LEAST_COUNT: usize = 20;
const MOST_LAGS: usize = 30;
/// Smaller correlations, and smaller gaps between distribution functions, do not matter.
const LEAST_CORRELATION: f64 = 0.05;
const LEAST_DISTANCE: f64 = 0.02;
/// A residual beyond this is extreme. Correlations count it as this large, so that a few do not decide them.
const EXTREME: f64 = 3.5;
/// Half the width of a 95% band, in standard errors.
const BAND: f64 = 1.959_963_984_540_054;

/// What the residuals of some data say of a model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The rows that were read. Of long data those are the first 200,000, or fewer with over 20 columns
    /// or 100 states.
    pub rows: usize,
    /// One for each column of the model.
    pub columns: Vec<ResidualCheck>,
}

/// The residuals of one column, given the past. Those of discrete values are randomised.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ResidualCheck {
    /// The number of finite residuals.
    pub count: usize,
    /// Whether they are enough to test.
    pub is_tested: bool,
    /// The points of a quantile plot. They thin out towards the middle, and include both ends.
    pub quantiles: Vec<Quantile>,
    /// The correlation within sequences at each lag from 1.
    pub autocorrelations: Vec<f64>,
    /// For each of those, the size that it exceeds one time in twenty under the model.
    pub margins: Vec<f64>,
    /// The ways in which they reject the model.
    pub findings: Vec<Finding>,
}

/// One residual of a given rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quantile {
    /// The standard normal quantile of the rank.
    pub expected: f64,
    /// The residual.
    pub observed: f64,
    /// About the distance between the two that is exceeded one time in twenty under the model.
    pub margin: f64,
}

/// One way in which a column rejects the model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub fault: Fault,
    /// Plain sentences that say what is wrong and what to try. They do not name the column.
    pub text: String,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// The residuals are correlated because the column wanders like a random walk.
    Drift,
    /// The residuals are correlated with earlier ones, by the test of Box and Pierce.
    Autocorrelation,
    /// Their sizes are.
    Clusters,
    /// Over twice as many as expected are extreme, or one is beyond belief.
    Outliers,
    /// They are not normal, by the test of Kolmogorov and Smirnov.
    Shape,
}

impl Engine {
    /// Tests each column's residuals, and gives what their quantile and autocorrelation plots show.
    pub fn diagnose(&self, model: &Hmm, data: &Dataset) -> Result<Diagnosis> {
        model.validate()?;
        data.check(model, self)?;
        let affordable = (MOST_CELLS / model.width()).min(MOST_MOVES / model.n_states().pow(2));
        let (mut room, mut ranges) = (affordable.clamp(1000, MOST_ROWS), Vec::new());
        for rows in data.sequences() {
            let length = rows.len().min(room);
            ranges.extend((length > 0).then_some(rows.start..rows.start + length));
            room -= length;
        }
        let data = &data.select(&ranges)?;
        let residuals = self.residuals_with(model, data, Given::Past, Jumps::Randomised)?;
        let weighed = data.sequences().enumerate().filter(|(it, _)| data.weight(*it) > 0.0);
        let sequences = &Vec::from_iter(weighed.map(|(_, rows)| rows));
        let columns = model.emissions.iter().zip(data.parts()).flat_map(|(emission, block)| {
            (0..emission.width()).map(move |within| (emission, block, within))
        });
        let level = LEVEL / (TESTS * model.width()) as f64;
        let columns = self.map(columns.enumerate(), |(column, (emission, block, within))| {
            let own =
                Series { values: residuals.rows().map(|row| row[column]).collect(), sequences };
            let cells = || {
                let mut row = vec![0.0; block.width()];
                let cell = |at| {
                    block.read_row(at, &mut row);
                    row[within]
                };
                Series { values: (0..data.n_rows()).map(cell).collect(), sequences }
            };
            check(&own, cells, emission, level)
        });
        Ok(Diagnosis { rows: data.n_rows(), columns })
    }
}

fn check<'a>(
    residuals: &Series,
    cells: impl Fn() -> Series<'a>,
    emission: &Emission,
    level: f64,
) -> ResidualCheck {
    let mut sorted = Vec::from_iter(residuals.present());
    sorted.sort_unstable_by(f64::total_cmp);
    let (count, quantiles) = (sorted.len(), quantiles(&sorted));
    if count < LEAST_COUNT {
        return ResidualCheck { count, quantiles, ..ResidualCheck::default() };
    }
    let lags = (count / 10).min(MOST_LAGS);
    let correlations = residuals.map(|it| it.clamp(-EXTREME, EXTREME)).correlations(lags);
    let mut findings = Vec::new();
    let mut find = |fault, text| findings.push(Finding { fault, text });
    let correlated = strongest(&correlations, level);
    let is_level = emission.regressors().is_none_or(|it| it.lags == 0)
        && !matches!(emission.support(), Support::Symbols(_) | Support::Marks | Support::Angles);
    if correlated.is_some() && is_level && cells().drifts() {
        // Every other fault would follow from this one.
        let text = "It drifts, as a price or a running total does, so the states only cut it into levels. \
            Model its changes instead, such as returns in place of prices, or add a lag.";
        find(Fault::Drift, text.into());
    } else {
        if let Some((lag, value)) = correlated {
            let remedy = match emission.regressors() {
                Some(it) if it.lags > 0 => "more lags, more states, or a covariate for any cycle",
                _ if Link::of(emission.name()).is_some() => {
                    "lags, more states, or a covariate for any cycle"
                }
                _ => "more states, or a covariate on the transitions",
            };
            find(
                Fault::Autocorrelation,
                format!(
                    "Its residuals are correlated with earlier ones ({value:.2} at lag {lag}). Try {remedy}."
                ),
            );
        } else if let Some((lag, value)) =
            strongest(&residuals.map(|it| it.abs().min(EXTREME)).correlations(lags), level)
        {
            find(
                Fault::Clusters,
                format!(
                    "The sizes of its residuals are correlated with earlier ones ({value:.2} at lag {lag}). Try more states."
                ),
            );
        }
        // An angle's residual is extreme wherever it lies near ±π, which makes it no outlier.
        if let Some(fact) =
            outliers(&sorted, level).filter(|_| emission.support() != Support::Angles)
        {
            let remedy = other_family(emission, true);
            find(Fault::Outliers, format!("{fact}. Look for errors in the data, or try {remedy}."));
        }
        if let Some(distance) = distance(&sorted, level) {
            let (percent, remedy) = (100.0 * distance, other_family(emission, false));
            find(
                Fault::Shape,
                format!(
                    "Its residuals are not normal: the share below some value is off by {percent:.0} percentage points. Try {remedy}."
                ),
            );
        }
    }
    let margins = correlations.iter().map(|(_, pairs)| BAND / pairs.sqrt()).collect();
    let autocorrelations = correlations.iter().map(|it| it.0).collect();
    ResidualCheck { count, is_tested: true, quantiles, autocorrelations, margins, findings }
}

/// What to try where a family's tails, or else its shape, do not suit the data.
fn other_family(emission: &Emission, for_tails: bool) -> &'static str {
    match (emission.name(), for_tails) {
        ("gaussian" | "gaussian_mixture", true) => "Student's t family, whose tails are heavier",
        ("gaussian" | "student_t", false) => {
            "more states, a Gaussian mixture, or for sizes the gamma family"
        }
        ("poisson" | "zero_inflated_poisson", _) => "the negative binomial family, or more states",
        ("negative_binomial", false) => "its zero-inflated family, or more states",
        ("exponential", _) => "the gamma or the Weibull family",
        ("gamma" | "weibull", _) => "the log-normal family, or more states",
        ("log_normal", _) => "the gamma family, or more states",
        ("von_mises", _) => "the wrapped Cauchy family, or more states",
        ("wrapped_cauchy", _) => "the von Mises family, or more states",
        _ => "more states",
    }
}

fn quantiles(sorted: &[f64]) -> Vec<Quantile> {
    /// The least distance between the expected values of two points.
    const SPACING: f64 = 0.04;
    let (count, mut points) = (sorted.len() as f64, Vec::new());
    let mut rank = 0;
    while let Some(&observed) = sorted.get(rank) {
        let share = (rank as f64 + 0.5) / count;
        let expected = Tails::new(share, 1.0 - share).normal_score();
        let density = (-0.5 * expected * expected).exp() / TAU.sqrt();
        let margin = BAND * (share * (1.0 - share) / count).sqrt() / density;
        points.push(Quantile { expected, observed, margin });
        rank += ((SPACING * density * count) as usize).max(1);
    }
    points
}

/// The lag and the value of the most significant correlation that matters, if together they are significant.
fn strongest(correlations: &[(f64, f64)], level: f64) -> Option<(usize, f64)> {
    let evidence = |&(value, pairs): &(f64, f64)| pairs * value * value;
    let large = (1..).zip(correlations).filter(|(_, it)| it.0.abs() >= LEAST_CORRELATION);
    let (lag, &(value, _)) =
        large.max_by(|one, other| evidence(one.1).total_cmp(&evidence(other.1)))?;
    // The first lag has a test of its own, since many lags would drown it.
    let is_significant = |some: &[(f64, f64)]| {
        let total: f64 = some.iter().map(evidence).sum();
        IncompleteGamma::new(0.5 * some.len() as f64).tails(0.5 * total).upper.plain() < 0.5 * level
    };
    (is_significant(&correlations[..1]) || is_significant(correlations)).then_some((lag, value))
}

/// What is wrong with the extreme residuals, if anything.
fn outliers(sorted: &[f64], level: f64) -> Option<String> {
    let beyond = |size: f64| 2.0 * Tails::normal(size).upper.plain() * sorted.len() as f64;
    let (found, expected) =
        (sorted.iter().filter(|it| it.abs() > EXTREME).count(), beyond(EXTREME));
    let chance = Tails::poisson(expected, found as f64 - 1.0).upper.plain();
    let farthest = sorted[0].abs().max(sorted[sorted.len() - 1].abs());
    if chance < 0.5 * level && found as f64 > 2.0 * expected && found > 1 {
        return Some(format!(
            "{found} of its residuals are beyond ±{EXTREME}, where the model expects {expected:.1}"
        ));
    }
    (beyond(farthest) < 0.5 * level).then(|| {
        format!("It has a residual of size {farthest:.1}, which the model all but rules out")
    })
}

/// The largest gap to the normal distribution function, if it is significant and matters.
fn distance(sorted: &[f64], level: f64) -> Option<f64> {
    let count = sorted.len() as f64;
    let gap = |(rank, &it): (usize, &f64)| {
        (Tails::normal(it).lower.plain() - (rank as f64 + 0.5) / count).abs()
    };
    let distance = sorted.iter().enumerate().map(gap).fold(0.0, f64::max) + 0.5 / count;
    // The bound of Dvoretzky, Kiefer and Wolfowitz.
    let chance = 2.0 * (-2.0 * count * distance * distance).exp();
    (chance < level && distance >= LEAST_DISTANCE).then_some(distance)
}

/// A value for each row. Only the finite ones in `sequences` count.
struct Series<'a> {
    values: Vec<f64>,
    sequences: &'a [Range<usize>],
}

impl Series<'_> {
    fn present(&self) -> impl Iterator<Item = f64> {
        self.sequences
            .iter()
            .flat_map(|rows| &self.values[rows.clone()])
            .copied()
            .filter(|it| it.is_finite())
    }

    fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let values =
            self.values.iter().map(|&it| if it.is_finite() { change(it) } else { f64::NAN });
        Self { values: values.collect(), ..*self }
    }

    /// The finite values of `term` on the pairs that lie `lag` rows apart in one sequence.
    fn pairs(&self, lag: usize, term: impl Fn(f64, f64) -> f64) -> impl Iterator<Item = f64> {
        let sequences = self.sequences.iter().map(|rows| &self.values[rows.clone()]);
        let pairs = sequences.flat_map(move |values| values.iter().zip(values.iter().skip(lag)));
        pairs.map(move |(&one, &other)| term(one, other)).filter(|it| it.is_finite())
    }

    /// Their mean and their number.
    fn mean_of_pairs(&self, lag: usize, term: impl Fn(f64, f64) -> f64) -> (f64, f64) {
        let (sum, count) =
            self.pairs(lag, term).fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
        (sum / count, count)
    }

    /// The correlation and the number of pairs at each lag from 1, while there are enough.
    fn correlations(&self, lags: usize) -> Vec<(f64, f64)> {
        let mean = self.mean_of_pairs(0, |it, _| it).0;
        let covariance = |lag| self.mean_of_pairs(lag, |one, other| (one - mean) * (other - mean));
        let variance = covariance(0).0;
        let usable = (1..=lags)
            .map(covariance)
            .take_while(|it| it.1 >= LEAST_COUNT as f64 && variance > 0.0);
        usable.map(|(value, pairs)| ((value / variance).clamp(-1.0, 1.0), pairs)).collect()
    }

    /// Whether its steps are small beside its spread, and add up as those of a random walk do.
    fn drifts(&self) -> bool {
        let mean = self.mean_of_pairs(0, |it, _| it).0;
        let variance = self.mean_of_pairs(0, |it, _| (it - mean).powi(2)).0;
        // Medians pass over the jumps between states. A random walk goes √8 times as far in 8 steps.
        let [near, far] = [1, 8].map(|lag| {
            let mut sizes = Vec::from_iter(self.pairs(lag, |one, other| (other - one).abs()));
            sizes.sort_unstable_by(f64::total_cmp);
            sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
        });
        let step = self.mean_of_pairs(1, |one, other| (other - one).powi(2)).0;
        step < 0.1 * variance && far > 2.2 * near
    }
}
