//! Logits on vectors of rows.

use super::by_row::{LN_LEAST_WEIGHT, RowScratch, RowsAt, WeightsByRow};
use super::logits::{Logit, Logits};
use super::stationary::stationary_start;
use crate::data::Observations;
use crate::exec::dispatch;
use crate::math::*;

/// While no log-odds are larger than this, their exponentials need no shift to stay in range, and no
/// probability comes near the least weight.
const MODERATE_LOG_ODDS: f64 = 200.0;
/// The vector operations in an exponential, with its share of the rest.
const EXP_COST: usize = 24;

/// The probabilities of some logits at each row.
pub(super) struct LogitKernel<'a> {
    logits: Logits,
    covariates: &'a Observations<'a>,
    /// Where their sums begin among the chain's.
    first_sum: usize,
    is_moderate: bool,
}

impl<'a> LogitKernel<'a> {
    /// `ranges` has the least and the largest value in each column of `covariates`.
    pub fn new(
        logits: Logits,
        covariates: &'a Observations<'a>,
        ranges: &[[f64; 2]],
        first_sum: usize,
    ) -> Self {
        let mut bounds = logits.coefficients.rows().flat_map(|row| logits.bounds(row, ranges));
        let is_moderate = bounds.all(|bound| bound.abs() < MODERATE_LOG_ODDS);
        drop(bounds);
        Self { logits, covariates, first_sum, is_moderate }
    }

    /// The terms of these rows, `[step][term]`.
    fn terms<'b>(
        &self,
        at: RowsAt,
        buffer: &'b mut Vec<Lanes>,
        spare: &mut Vec<Lanes>,
    ) -> &'b [Lanes] {
        let terms = reserve(buffer, at.steps.len() * self.logits.design.terms.len());
        self.logits.design.fill(at.isa, self.covariates, at.rows, at.steps, terms, spare);
        terms
    }
}

/// Sets each step's log-odds of one outcome, given `terms[step][term]`.
#[inline(always)]
fn log_odds<S: Simd>(simd: S, coefficients: &[f64], terms: &[Lanes], out: &mut [Lanes]) {
    let slopes = &coefficients[1..];
    with_states!(simd, slopes.len(), [1], width => for (terms, out) in terms.chunks_exact(width).zip(out) {
        let mut sum = splat(simd, coefficients[0]);
        for term in 0..width {
            sum = terms[term].load(simd).mul_add(slopes[term], sum);
        }
        out.store(sum);
    });
}

/// Gives each step's row of `outs` a logit's probabilities or their logarithms, from the moderate
/// log-odds of its other outcomes, `[outcome][step]`.
#[inline(always)]
fn share_out<'o, S: Simd>(
    simd: S,
    logit: &Logit,
    odds: &mut [Lanes],
    in_logs: bool,
    outs: impl ExactSizeIterator<Item = &'o mut [Lanes]>,
) {
    let steps = outs.len();
    if !in_logs {
        exp_all(simd, odds);
    }
    with_states!(simd, logit.others.len(), [1, 2, 3], others => for (step, out) in outs.enumerate() {
        let mut sum = splat(simd, 1.0);
        for outcome in 0..others {
            let odds = odds[outcome * steps + step].load(simd);
            sum += if in_logs { exp(simd, odds) } else { odds };
        }
        let reference = if in_logs { -ln(simd, sum) } else { sum.recip() };
        out[logit.reference].store(reference);
        for (outcome, &to) in logit.others[..others].iter().enumerate() {
            let odds = odds[outcome * steps + step].load(simd);
            out[to].store(if in_logs { odds + reference } else { odds * reference });
        }
    });
}

impl WeightsByRow for LogitKernel<'_> {
    fn cost(&self) -> usize {
        let outcomes = self.logits.n_rows().0 + self.logits.each.len();
        16 + 8 * self.covariates.width() + self.logits.n_coefficients() + EXP_COST * outcomes
    }

    fn fill(
        &self,
        at: RowsAt,
        in_logs: bool,
        out: &mut [Lanes],
        [terms, odds, spare, _]: &mut RowScratch,
    ) {
        let (isa, steps, Logits { states, each, coefficients, .. }) =
            (at.isa, at.steps.len(), &self.logits);
        let (terms, size) = (self.terms(at, terms, spare), states * each.len());
        for (index, logit) in each.iter().enumerate() {
            // `[outcome][step]`, the reference last. Long runs over the steps keep the pipeline full.
            let odds = reserve(odds, (logit.others.len() + 1) * steps);
            if logit.others.len() + 1 < *states {
                let impossible = Lanes::splat(if in_logs { f64::NEG_INFINITY } else { 0.0 });
                out.chunks_exact_mut(size)
                    .for_each(|out| out[index * states..][..*states].fill(impossible));
            }
            let (others, reference) = odds.split_at_mut(logit.others.len() * steps);
            dispatch!(isa, simd => for (row, odds) in logit.rows.clone().zip(others.chunks_exact_mut(steps)) {
                log_odds(simd, &coefficients[row], terms, odds);
            });
            if self.is_moderate {
                dispatch!(isa, simd => share_out(simd, logit, others, in_logs, out.chunks_exact_mut(size).map(|out| &mut out[index * states..])));
                continue;
            }
            reference.fill(Lanes::ZERO);
            let places =
                logit.others.iter().chain([&logit.reference]).map(|to| index * states + to);
            dispatch!(isa, simd => for (step, out) in out.chunks_exact_mut(size).enumerate() {
                let odds = || odds[step..].iter().step_by(steps).zip(places.clone());
                let (mut largest, mut sum) = (splat(simd, 0.0), splat(simd, 0.0));
                for (odds, _) in odds() {
                    largest = largest.max(odds.load(simd));
                }
                for (odds, place) in odds() {
                    let log = odds.load(simd) - largest;
                    let weight = exp(simd, log.max(LN_LEAST_WEIGHT));
                    out[place].store(if in_logs { log } else { weight });
                    sum += weight;
                }
                let total = if in_logs { ln(simd, sum) } else { sum.recip() };
                for place in places.clone() {
                    let value = out[place].load(simd);
                    out[place].store(if in_logs { value - total } else { value * total });
                }
            });
        }
    }

    fn accumulate(
        &self,
        at: RowsAt,
        weights: &[Lanes],
        counts: &[Lanes],
        sums: &mut [f64],
        [terms, features, left, spare]: &mut RowScratch,
    ) {
        let (isa, steps, logits) = (at.isa, at.steps.len(), &self.logits);
        let (width, pairs, size) =
            (logits.n_features(), logits.products.len(), logits.states * logits.each.len());
        let terms = self.terms(at, terms, spare);
        let (features, products) =
            reserve(features, steps * (width + pairs)).split_at_mut(steps * width);
        let (gradient, curvature) = sums[self.first_sum..].split_at_mut(logits.n_coefficients());
        dispatch!(isa, simd => {
            with_states!(simd, width, [2], width => {
                for (terms, features) in terms.chunks_exact(width - 1).zip(features.chunks_exact_mut(width)) {
                    features[0] = Lanes::splat(1.0);
                    features[1..].copy_from_slice(terms);
                }
            });
            for (pair, &(a, b)) in logits.products.iter().enumerate() {
                for (features, out) in features.chunks_exact(width).zip(products.chunks_exact_mut(pairs)) {
                    out[pair].store(features[a].load(simd) * features[b].load(simd));
                }
            }
            for (index, logit) in logits.each.iter().enumerate().filter(|(_, it)| !it.others.is_empty()) {
                let (rows, first) = (logit.curvature_rows.len(), index * logits.states);
                let (residuals, covariances) = reserve(left, steps * (logit.others.len() + rows)).split_at_mut(steps * logit.others.len());
                with_states!(simd, logit.others.len(), [1, 2, 3], others => {
                    let outcomes = &logit.others[..others];
                    let outs = residuals.chunks_exact_mut(others).zip(covariances.chunks_exact_mut(others * (others + 1) / 2));
                    for ((weights, counts), (residuals, covariances)) in weights.chunks_exact(size).zip(counts.chunks_exact(size)).zip(outs) {
                        let (weights, counts) = (&weights[first..], &counts[first..]);
                        let mut total = counts[logit.reference].load(simd);
                        for &to in outcomes {
                            total += counts[to].load(simd);
                        }
                        for one in 0..others {
                            let weight = weights[outcomes[one]].load(simd);
                            let (expected, row) = (total * weight, one * (one + 1) / 2);
                            residuals[one].store(counts[outcomes[one]].load(simd) - expected);
                            for other in 0..one {
                                covariances[row + other].store(-expected * weights[outcomes[other]].load(simd));
                            }
                            covariances[row + one].store(expected * (splat(simd, 1.0) - weight));
                        }
                    }
                });
                let blocks = [
                    ((&*residuals, logit.others.len()), (&*features, width), &mut gradient[logit.rows.start * width..]),
                    ((&*covariances, rows), (&*products, pairs), &mut curvature[logit.curvature_rows.start * pairs..]),
                ];
                for (left, right, sums) in blocks {
                    add_outer_products(simd, left, right, sums);
                }
            }
        });
    }
}

/// The long-run distribution of each row's transitions. Only first rows need it, so it goes lane by lane.
pub(super) struct StationaryKernel<'a> {
    /// Those of the transitions, whose sums are the first of the chain's.
    pub logits: Logits,
    pub covariates: &'a Observations<'a>,
}

impl StationaryKernel<'_> {
    fn features(&self, row: usize) -> Vec<f64> {
        let mut cells = vec![0.0; self.covariates.width()];
        self.covariates.read_row(row, &mut cells);
        self.logits.features(Some(&cells))
    }
}

impl WeightsByRow for StationaryKernel<'_> {
    fn cost(&self) -> usize {
        LANES * self.logits.states.pow(2) * (EXP_COST + self.logits.states)
    }

    fn fill(&self, at: RowsAt, in_logs: bool, out: &mut [Lanes], _: &mut RowScratch) {
        out.fill(Lanes::ZERO);
        for (step, out) in at.steps.zip(out.chunks_exact_mut(self.logits.states)) {
            for (lane, row) in at.rows.at(step).into_iter().enumerate().take(at.rows.used) {
                let shares = stationary_start(&self.logits.probabilities(&self.features(row)));
                for (out, share) in out.iter_mut().zip(shares) {
                    out.0[lane] = if in_logs { share.ln() } else { share };
                }
            }
        }
    }

    fn accumulate(
        &self,
        at: RowsAt,
        _: &[Lanes],
        counts: &[Lanes],
        sums: &mut [f64],
        _: &mut RowScratch,
    ) {
        for (step, counts) in at.steps.zip(counts.chunks_exact(self.logits.states)) {
            for (lane, row) in at.rows.at(step).into_iter().enumerate() {
                let starts: Vec<f64> = counts.iter().map(|counts| counts.0[lane]).collect();
                if starts.iter().any(|&count| count > 0.0) {
                    self.logits.add_stationary_starts(&self.features(row), &starts, sums);
                }
            }
        }
    }
}
