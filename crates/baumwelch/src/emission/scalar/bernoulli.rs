//! Independent binary marks.

use rand::RngExt;

use super::law::Law;
use crate::data::Support;
use crate::emission::linear::Feature;
use crate::error::Result;
use crate::math::{Rng, Tails};
use crate::matrix::Matrix;

crate::parameters! {
    /// Each column is a mark, present (1) or absent (0) independently of the others given the state.
    pub struct Bernoulli as "bernoulli" {
        /// States × marks: the probability that the mark is present. 0 and 1 stay fixed in training.
        probabilities: PROBABILITIES in Probability,
    }
    /// A beta prior on each probability p, with density ∝ p^(alpha - 1) (1 - p)^(beta - 1).
    /// The default, 1 and 1, is flat.
    prior Beta {
        /// One more than the imagined rows with the mark present.
        alpha = 1.0,
        /// One more than the imagined rows with the mark absent.
        beta = 1.0,
    }
}

impl Bernoulli {
    /// The expected rows with each mark present, and with it absent, both states × marks, from
    /// this emission's entry in [`Statistics::emissions`](crate::Statistics::emissions).
    /// A missing cell counts in neither.
    pub fn counts(&self, sums: &[f64]) -> Result<(Matrix, Matrix)> {
        let (states, marks) = (self.probabilities.n_rows(), self.probabilities.n_columns());
        let table = |sums: &[f64]| Matrix::new(states, marks, sums.to_vec());
        let (present, absent) = sums.split_at(sums.len() / 2);
        Ok((table(present)?, table(absent)?))
    }
}

impl Law for Bernoulli {
    type Values = [f64; 1];
    type Remainder = ();

    const SUPPORT: Support = Support::Marks;
    // Presence and absence are weighed apart, so that nothing cancels at probabilities of 0 and 1.
    const FEATURES: &[Feature] = &[Feature::Value, Feature::Complement];

    fn coefficients([present]: [f64; 1]) -> impl IntoIterator<Item = f64> {
        [present.ln(), (1.0 - present).ln()]
    }

    fn best(_: usize, _: [f64; 1], sums: &[f64]) -> Option<f64> {
        Some(sums[0] / (sums[0] + sums[1]))
    }

    fn derivatives([present]: [f64; 1], sums: &[f64]) -> [f64; 1] {
        [sums[0] / present - sums[1] / (1.0 - present)]
    }

    fn moments([present]: [f64; 1]) -> (f64, f64) {
        (present, present * (1.0 - present))
    }

    fn start(mean: f64, _: f64) -> [f64; 1] {
        [mean]
    }

    fn tails([present]: [f64; 1]) -> Option<impl Fn(f64) -> Tails + Sync> {
        Some(move |mark| Tails::binomial(1.0, present, 1.0 - present, mark))
    }

    fn sampler([present]: [f64; 1]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        Some(move |rng: &mut Rng| f64::from(rng.random::<f64>() < present))
    }
}
