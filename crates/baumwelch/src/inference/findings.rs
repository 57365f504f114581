//! The ways in which a column's residuals reject a model, and what to try for each.
//!
//! Under the model, each column's randomised residuals given the past are independent and standard
//! normal. A fault is reported only if it is both significant and large enough to matter, since any
//! model of real data fails some test once there are enough rows.

use serde::Serialize;

use super::series::{Correlation, Series};
use crate::data::Support;
use crate::emission::{Emission, Link};
use crate::math::{IncompleteGamma, Tails};

/// The chance of any finding under a true model is at most about this. Each column has four tests.
const LEVEL: f64 = 0.01;
const TESTS: usize = 4;
/// Smaller correlations, and smaller gaps between distribution functions, do not matter.
const LEAST_CORRELATION: f64 = 0.05;
const LEAST_DISTANCE: f64 = 0.02;
/// A Gaussian state tends to settle on the zeros of a column if they are more than this share of it.
const MANY_ZEROS: f64 = 0.1;
/// A residual beyond this is extreme. Correlations count it as this large, so that a few do not
/// decide them.
pub(super) const EXTREME: f64 = 3.5;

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
    /// A Gaussian column is often exactly 0 and otherwise positive, as rainfall is.
    Zeros,
    /// The residuals are correlated because the column wanders like a random walk.
    Drift,
    /// The residuals are correlated with earlier ones, by the test of Box and Pierce.
    Autocorrelation,
    /// Large residuals tend to follow large ones, whatever their signs.
    Clusters,
    /// Over twice as many as expected are extreme, or one is beyond belief.
    Outliers,
    /// They are not normal, by the test of Kolmogorov and Smirnov.
    Shape,
}

/// The tests of one column of an emission.
pub(super) struct Tests<'a> {
    emission: &'a Emission,
    /// The chance with which each rejects a true model.
    level: f64,
}

impl<'a> Tests<'a> {
    /// Those of a model with this many `columns` in all.
    pub fn new(emission: &'a Emission, columns: usize) -> Self {
        Self { emission, level: LEVEL / (TESTS * columns) as f64 }
    }

    /// The findings in these `sorted` residuals with these `correlations`. The correlations `of_sizes`
    /// are worked out only if they matter. `cells` is the column itself.
    pub fn findings(
        &self,
        sorted: &[f64],
        correlations: &[Correlation],
        of_sizes: impl FnOnce() -> Vec<Correlation>,
        cells: &Series,
    ) -> Vec<Finding> {
        if let Some(zeros) = self.zeros(cells) {
            // The other faults would follow from this one, and their remedies would mislead.
            return vec![zeros];
        }
        let correlated = self.autocorrelation(correlations);
        let has_levels = !matches!(
            self.emission.support(),
            Support::Symbols(_) | Support::Marks | Support::Angles
        );
        if correlated.is_some() && has_levels && !self.has_lags() && cells.drifts() {
            // Every other fault would follow from this one.
            let text = "It drifts, as a price or a running total does, so the states only cut it \
                        into levels. Model its changes instead, such as returns in place of \
                        prices, or add a lag.";
            return vec![Finding { fault: Fault::Drift, text: text.into() }];
        }
        let dependence = correlated.or_else(|| self.clusters(&of_sizes()));
        [dependence, self.outliers(sorted), self.shape(sorted)].into_iter().flatten().collect()
    }

    fn has_lags(&self) -> bool {
        self.emission.regressors().is_some_and(|it| it.lags > 0)
    }

    fn zeros(&self, cells: &Series) -> Option<Finding> {
        let is_gaussian = matches!(self.emission.name(), "gaussian" | "gaussian_mixture");
        let share = is_gaussian.then(|| cells.share_of_zeros())??;
        let text = format!(
            "It is exactly 0 in {:.0}% of the steps and otherwise positive, which suits no Gaussian. \
             Try the gamma family, which has a mass at zero.",
            100.0 * share
        );
        (share > MANY_ZEROS).then_some(Finding { fault: Fault::Zeros, text })
    }

    fn autocorrelation(&self, correlations: &[Correlation]) -> Option<Finding> {
        let (lag, value) = strongest(correlations, self.level)?;
        let remedy = if self.has_lags() {
            "more lags, more states, or a covariate for any cycle"
        } else if Link::of(self.emission.name()).is_some() {
            "lags, more states, or a covariate for any cycle"
        } else {
            "more states, or a covariate on the transitions"
        };
        let text = format!(
            "Its residuals are correlated with earlier ones ({value:.2} at lag {lag}). Try {remedy}."
        );
        Some(Finding { fault: Fault::Autocorrelation, text })
    }

    fn clusters(&self, of_sizes: &[Correlation]) -> Option<Finding> {
        // A negative correlation is no cluster, and more states do not cure it.
        let positive = of_sizes.iter().map(|it| Correlation { value: it.value.max(0.0), ..*it });
        let (lag, value) = strongest(&Vec::from_iter(positive), self.level)?;
        let text = format!(
            "The sizes of its residuals are correlated with earlier ones ({value:.2} at lag {lag}). \
             Try more states."
        );
        Some(Finding { fault: Fault::Clusters, text })
    }

    fn outliers(&self, sorted: &[f64]) -> Option<Finding> {
        // An angle's residual is extreme wherever it lies near ±π, which makes it no outlier.
        let fact =
            extremes(sorted, self.level).filter(|_| self.emission.support() != Support::Angles)?;
        let remedy = other_family(self.emission, true);
        let text = format!("{fact}. Look for errors in the data, or try {remedy}.");
        Some(Finding { fault: Fault::Outliers, text })
    }

    fn shape(&self, sorted: &[f64]) -> Option<Finding> {
        let percent = 100.0 * distance(sorted, self.level)?;
        let remedy = other_family(self.emission, false);
        let text = format!(
            "Its residuals are not normal: the share below some value is off by {percent:.0} \
             percentage points. Try {remedy}."
        );
        Some(Finding { fault: Fault::Shape, text })
    }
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

/// The lag and the value of the most significant correlation that matters, if together they are
/// significant.
fn strongest(correlations: &[Correlation], level: f64) -> Option<(usize, f64)> {
    let evidence = |&Correlation { value, pairs }: &Correlation| pairs * value * value;
    let large = (1..).zip(correlations).filter(|(_, it)| it.value.abs() >= LEAST_CORRELATION);
    let (lag, &Correlation { value, .. }) =
        large.max_by(|one, other| evidence(one.1).total_cmp(&evidence(other.1)))?;
    // The first lag has a test of its own, since many lags would drown it.
    let is_significant = |some: &[Correlation]| {
        let total: f64 = some.iter().map(evidence).sum();
        IncompleteGamma::new(0.5 * some.len() as f64).tails(0.5 * total).upper.plain() < 0.5 * level
    };
    (is_significant(&correlations[..1]) || is_significant(correlations)).then_some((lag, value))
}

/// What is wrong with the extreme residuals, if anything.
fn extremes(sorted: &[f64], level: f64) -> Option<String> {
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
