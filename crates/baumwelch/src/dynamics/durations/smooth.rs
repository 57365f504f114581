//! The laws with a formula: Poisson, negative binomial and gamma.
//!
//! Each is known up to a constant, at any real length from 1 on. Its constant, its survival function
//! and the moments of its scores are all sums over a tail, which [`Smooth::tail`] takes to about twelve
//! digits in a few thousand terms at most, however long the stays are.

use super::law::DurationLaw;
use crate::math::{bisect, digamma, stirling_error};

/// Terms this far under the largest, in logarithms, are left out.
const NEGLIGIBLE: f64 = 50.0;
/// Where the terms change by a factor e over no fewer rows than this, an integral stands for their sum.
const SMOOTH_SCALE: f64 = 64.0;
/// The terms from one look at that scale to the next.
const TERMS_PER_LOOK: usize = 16;
/// The Euler-Maclaurin correction to that integral, as weights of the two terms on each side of its start.
const CORRECTION: [f64; 4] = [17.0 / 5760.0, -291.0 / 5760.0, 291.0 / 5760.0, -17.0 / 5760.0];
/// The positive nodes of the eight-point Gauss-Legendre rule, with their weights.
const GAUSS: [(f64, f64); 4] = [
    (0.183_434_642_495_649_8, 0.362_683_783_378_362),
    (0.525_532_409_916_329, 0.313_706_645_877_887_3),
    (0.796_666_477_413_626_7, 0.222_381_034_453_374_5),
    (0.960_289_856_497_536_3, 0.101_228_536_290_376_3),
];

/// One such law. A Poisson law has no use for the shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Smooth {
    pub law: DurationLaw,
    pub mean: f64,
    pub shape: f64,
}

/// The law at one length.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub length: f64,
    /// The logarithm of its probability, up to a constant.
    pub log: f64,
    /// The derivatives of that by the logarithms of the mean and of the shape, up to constants.
    pub scores: [f64; 2],
}

/// The stays of some length or more.
#[derive(Clone, Copy, Default)]
pub(super) struct Tail {
    /// The logarithm of the sum of their terms.
    pub log: f64,
    /// The means, among them, of the length, the scores and the scores' products.
    pub length: f64,
    pub scores: [f64; 2],
    pub products: [[f64; 2]; 2],
}

/// ln Γ(base + step) - ln Γ(base), which keeps its digits at a large base.
fn ln_rising(base: f64, step: f64) -> f64 {
    (base - 0.5) * (step / base).ln_1p()
        + step * ((base + step).ln() - 1.0)
        + (stirling_error(base + step) - stirling_error(base))
}

impl Smooth {
    fn term(self, length: f64) -> Term {
        let (Self { mean, shape, .. }, count) = (self, length - 1.0);
        let (log, scores) = match self.law {
            DurationLaw::Gamma => {
                let excess = length / mean - 1.0;
                let bulk = shape * ((length / mean).ln() - excess);
                (bulk - length.ln(), [shape * excess, bulk])
            }
            DurationLaw::NegativeBinomial => {
                let ways = if count < shape {
                    ln_rising(shape, count) - libm::lgamma(length)
                } else {
                    ln_rising(length, shape - 1.0) - libm::lgamma(shape)
                };
                let by_mean = (count - mean) * shape / (mean + shape);
                let by_shape = shape * (digamma(count + shape) - (mean + shape).ln()) - by_mean;
                (ways - count * (shape / mean).ln_1p(), [by_mean, by_shape])
            }
            _ => (count * mean.ln() - mean - libm::lgamma(length), [count - mean, 0.0]),
        };
        Term { length, log, scores }
    }

    /// The logarithm of the next term over that at `length`.
    fn slope(self, length: f64) -> f64 {
        let Self { mean, shape, .. } = self;
        match self.law {
            DurationLaw::Gamma => (shape - 1.0) * length.recip().ln_1p() - shape / mean,
            DurationLaw::NegativeBinomial => {
                ((length - 1.0 + shape) / length * (mean / (mean + shape))).ln()
            }
            _ => (mean / length).ln(),
        }
    }

    /// The terms at `first`, `first + 1` and so on.
    pub(super) fn terms(self, first: f64) -> impl Iterator<Item = Term> {
        let Self { mean, shape, .. } = self;
        std::iter::successors(Some(self.term(first)), move |&Term { length, log, scores }| {
            let scores = match self.law {
                DurationLaw::Gamma => return Some(self.term(length + 1.0)),
                DurationLaw::NegativeBinomial => {
                    let step = shape / (mean + shape);
                    [scores[0] + step, scores[1] + shape / (length - 1.0 + shape) - step]
                }
                _ => [scores[0] + 1.0, 0.0],
            };
            Some(Term { length: length + 1.0, log: log + self.slope(length), scores })
        })
    }

    /// Roughly the rows over which the terms around `length` change by a factor e.
    fn scale(self, length: f64) -> f64 {
        let bend = match self.law {
            DurationLaw::Gamma => (self.shape - 1.0) / length,
            DurationLaw::NegativeBinomial => (self.shape - 1.0) / (length + self.shape),
            _ => 1.0,
        };
        self.slope(length).abs().max((bend.abs() / length).sqrt()).max(2.0 / length).recip()
    }

    /// The likeliest length.
    fn mode(self) -> f64 {
        let peak = match self.law {
            DurationLaw::Gamma => self.mean - self.mean / self.shape,
            DurationLaw::NegativeBinomial => 1.0 + self.mean - self.mean / self.shape,
            _ => 1.0 + self.mean,
        };
        let below = (peak.floor() - 1.0).max(1.0);
        below + f64::from(self.slope(below) > 0.0) + f64::from(self.slope(below + 1.0) > 0.0)
    }

    /// If the terms are log-convex, the slope that they rise towards. Otherwise they are log-concave.
    pub(super) fn convex_limit(self) -> Option<f64> {
        match self.law {
            DurationLaw::Gamma if self.shape < 1.0 => Some(-self.shape / self.mean),
            DurationLaw::NegativeBinomial if self.shape < 1.0 => {
                Some(-(self.shape / self.mean).ln_1p())
            }
            _ => None,
        }
    }

    /// The stays of `first` rows or more.
    pub(super) fn tail(self, mut first: f64) -> Tail {
        let mode = self.mode();
        let top = self.term(mode.max(first)).log;
        let least = top - NEGLIGIBLE;
        if self.term(first).log < least {
            first = first.max(bisect(|it| least - self.term(it).log, 1.0, mode).floor());
        }
        let (mut total, mut tail) = (0.0, Tail::default());
        let mut add = |Term { length, log, scores }: Term, weight: f64| {
            let weight = weight * (log - top).exp();
            (total, tail.length) = (total + weight, tail.length + weight * length);
            for (i, products) in tail.products.iter_mut().enumerate() {
                tail.scores[i] += weight * scores[i];
                products
                    .iter_mut()
                    .zip(scores)
                    .for_each(|(sum, it)| *sum += weight * scores[i] * it);
            }
        };
        for (index, term) in self.terms(first).enumerate() {
            if term.length > mode && term.log <= least {
                break;
            }
            if index % TERMS_PER_LOOK == 0 && self.scale(term.length) >= SMOOTH_SCALE {
                self.terms(term.length - 2.0).zip(CORRECTION).for_each(|(it, by)| add(it, by));
                self.integrate(
                    term.length - 0.5,
                    |it| it.length > mode && it.log <= least,
                    &mut add,
                );
                break;
            }
            add(term, 1.0);
        }
        let Tail { length, scores, products, .. } = tail;
        Tail {
            log: top + total.ln(),
            length: length / total,
            scores: scores.map(|it| it / total),
            products: products.map(|row| row.map(|it| it / total)),
        }
    }

    /// Passes `add` the nodes and the weights of the integral from `left` on, until the weight of
    /// everything around a node `is_past` mattering.
    fn integrate(
        self,
        mut left: f64,
        is_past: impl Fn(Term) -> bool,
        add: &mut impl FnMut(Term, f64),
    ) {
        loop {
            let half = self.scale(left);
            for (node, weight) in GAUSS {
                add(self.term(left + half * (1.0 - node)), half * weight);
                add(self.term(left + half * (1.0 + node)), half * weight);
            }
            left += 2.0 * half;
            let term = self.term(left);
            if is_past(Term { log: term.log + half.ln(), ..term }) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use DurationLaw::*;

    #[test]
    fn tails_equal_plain_sums() {
        for law in [Poisson, NegativeBinomial, Gamma] {
            for (mean, shape) in [(0.01, 3.0), (5.0, 0.04), (40.0, 1.0), (700.0, 217.0), (9e3, 4.0)]
            {
                let smooth = Smooth { law, mean, shape };
                for first in [1, 7, 300, 2000] {
                    let terms = Vec::from_iter((first..130_000).map(|it| smooth.term(it.into())));
                    let top = terms.iter().fold(f64::MIN, |top, it| it.log.max(top));
                    let sum = |of: fn(&Term) -> f64| -> f64 {
                        terms.iter().rev().map(|it| of(it) * (it.log - top).exp()).sum()
                    };
                    let (tail, total) = (smooth.tail(first.into()), sum(|_| 1.0));
                    let pairs = [
                        (tail.log, top + total.ln()),
                        (tail.length, sum(|it| it.length) / total),
                        (tail.scores[1], sum(|it| it.scores[1]) / total),
                    ];
                    for (found, want) in pairs {
                        let error = (found - want).abs() / want.abs().max(1.0);
                        assert!(error < 1e-10, "{smooth:?} from {first}: {found}, not {want}");
                    }
                }
            }
        }
    }

    #[test]
    fn extreme_laws_keep_their_means() {
        for mean in [1e-12, 1e-3, 1e4, 1e9] {
            for shape in [1e-8, 0.5, 1e7] {
                for law in [Poisson, NegativeBinomial] {
                    let found = Smooth { law, mean, shape }.tail(1.0).length;
                    assert!(
                        (found / (1.0 + mean) - 1.0).abs() < 1e-6,
                        "{law} {mean} {shape}: {found}"
                    );
                }
                assert!(Smooth { law: Gamma, mean, shape }.tail(1.0).length >= 1.0);
            }
        }
    }
}
