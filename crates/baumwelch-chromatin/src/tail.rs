//! Upper tails of the Poisson, binomial and hypergeometric distributions.
//!
//! Each is built outwards from its mode with the ratio of successive probabilities, then
//! normalised. Log-factorials of a genome's size would cost the fifth decimal.

use std::ops::RangeInclusive;

/// The least tail that is resolved.
pub(crate) const SMALLEST: f64 = 1e-300;

/// `at_least[i]` is P(X ≥ `first` + i). Below, it is 1 to rounding; above, negligible.
pub(crate) struct Tail {
    first: u64,
    at_least: Vec<f64>,
}

impl Tail {
    /// Resolves tails down to `smallest`.
    pub fn poisson(mean: f64, smallest: f64) -> Self {
        Self::new(mean, 0..=u64::MAX, smallest, |count| mean / (count + 1.0))
    }

    pub fn binomial(draws: f64, rate: f64) -> Self {
        let ratio = |count| (draws - count) / (count + 1.0) * rate / (1.0 - rate);
        Self::new((draws + 1.0) * rate, 0..=draws as u64, SMALLEST, ratio)
    }

    /// Of `population` items, `marked` count, and `draws` are taken without replacement.
    pub fn hypergeometric(draws: f64, marked: f64, population: f64) -> Self {
        let (draws, others) = (draws.min(population), population - marked);
        let mode = (draws + 1.0) * (marked + 1.0) / (population + 2.0);
        let support = (draws - others) as u64..=draws.min(marked) as u64;
        Self::new(mode, support, SMALLEST, |count| {
            (marked - count) * (draws - count) / ((count + 1.0) * (others - draws + count + 1.0))
        })
    }

    /// `ratio(k)` is P(X = k + 1) / P(X = k).
    fn new(
        mode: f64,
        support: RangeInclusive<u64>,
        smallest: f64,
        ratio: impl Fn(f64) -> f64,
    ) -> Self {
        // The weight of the mode is large so that those far from it stay normal numbers.
        const PEAK: f64 = 1e100;
        const NEGLIGIBLE: f64 = PEAK * 1e-20;
        let mode = (mode as u64).min(*support.end()).max(*support.start());
        let (mut first, mut weights) = (mode, vec![PEAK]);
        let mut weight = PEAK;
        while first > *support.start() && weight > NEGLIGIBLE {
            first -= 1;
            weight /= ratio(first as f64);
            weights.push(weight);
        }
        weights.reverse();
        weight = PEAK;
        for count in mode..*support.end() {
            weight *= ratio(count as f64);
            if weight < NEGLIGIBLE * smallest {
                break;
            }
            weights.push(weight);
        }
        let mut total = 0.0;
        for weight in weights.iter_mut().rev() {
            total += *weight;
            *weight = total;
        }
        weights.iter_mut().for_each(|weight| *weight /= total);
        Self { first, at_least: weights }
    }

    /// P(X ≥ `count`).
    pub fn at_least(&self, count: u64) -> f64 {
        self.at_least.get(count.saturating_sub(self.first) as usize).copied().unwrap_or(0.0)
    }

    /// The greatest count whose tail is at least `probability`, which must be below 1.
    pub fn last_reaching(&self, probability: f64) -> u64 {
        self.first + self.at_least.partition_point(|&tail| tail >= probability) as u64 - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_equal_their_closed_forms() {
        let close = |found: f64, exact: f64| assert!((found / exact - 1.0).abs() < 1e-12);
        close(Tail::poisson(2.0, 1e-4).at_least(2), 1.0 - 3.0 * (-2.0f64).exp());
        close(Tail::binomial(900.0, 0.5).at_least(900), 0.5f64.powi(900));
        close(Tail::binomial(5.0, 1.0).at_least(5), 1.0);
        // Four aces in a hand of five.
        close(Tail::hypergeometric(5.0, 4.0, 52.0).at_least(4), 48.0 / 2_598_960.0);
        assert_eq!(Tail::hypergeometric(5.0, 4.0, 52.0).at_least(5), 0.0);
    }
}
