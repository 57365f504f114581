//! The stays of one state that began before the block in hand. They take nearly all the work where
//! stays are long.

use super::weights::{NOTHING, exp_or_zero};
use crate::dynamics::{LN_LEAST_FACTOR, StayTable};
use crate::math::*;

/// A sum this large has lost nothing to the factors that count as 0: each is under 10⁻²¹ of it.
pub(super) const TRUSTED: f64 = 1e-126;
/// In logarithms, terms this far under the largest are passed over.
const LN_NEGLIGIBLE: f64 = -50.0;

/// The stays that began in one block. Lane `l` is for the one that began `l` rows before its last.
#[derive(Clone, Copy)]
pub(super) struct Cohort {
    /// The logarithms of their weights at the end of that block.
    pub logs: [f64; LANES],
    /// What the logarithms of all older stays gained over that block.
    pub gain: f64,
}

/// The weight of the older stays that end with each row of a block, before the block's likelihoods.
#[derive(Clone, Copy, Default)]
pub(super) struct Endings {
    /// That weight is `sums` times e to the power of `scales`.
    pub sums: Lanes,
    pub scales: Lanes,
}

impl Endings {
    /// The scales after a block's `shift`; -∞ where nothing ends.
    #[inline(always)]
    pub fn scales_less<S: Simd>(&self, simd: S, shift: f64) -> Vector<S> {
        self.sums
            .load(simd)
            .simd_gt(0.0)
            .select(self.scales.load(simd) - shift, splat(simd, NOTHING))
    }
}

/// The stays that are still going on, for the ages from 1 up.
#[derive(Default)]
pub(super) struct Older {
    pub logs: Vec<Lanes>,
    /// Their weights over the largest.
    shares: Vec<Lanes>,
}

impl Older {
    /// Reads the weights at the end of the last of these cohorts.
    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, simd: S, cohorts: &[Cohort]) {
        self.logs.resize(cohorts.len(), Lanes::ZERO);
        let mut gain = 0.0;
        for (index, out) in self.logs.iter_mut().enumerate() {
            let cohort = &cohorts[cohorts.len() - 1 - index];
            out.store(Lanes(cohort.logs).load(simd) + gain);
            gain += cohort.gain;
        }
    }

    /// Fills `shares`, and returns the largest logarithm.
    #[inline(always)]
    fn scale<S: Simd>(&mut self, simd: S) -> f64 {
        let mut top = splat(simd, f64::MIN);
        for logs in &self.logs {
            top = top.max(logs.load(simd));
        }
        let top = top.reduce_max();
        self.shares.resize(self.logs.len(), Lanes::ZERO);
        for (index, share) in self.shares.iter_mut().enumerate() {
            share.store(exp_or_zero(simd, self.logs[index].load(simd) - top, LN_LEAST_FACTOR));
        }
        top
    }

    /// The endings, and whether they had to be summed in logarithms.
    #[inline(always)]
    pub fn endings<S: Simd>(&mut self, simd: S, table: &StayTable) -> (Endings, bool) {
        let mut out = Endings { sums: Lanes::ZERO, scales: Lanes::ZERO };
        if self.logs.is_empty() {
            return (out, false);
        }
        let (top, mut sums) = (self.scale(simd), [splat(simd, 0.0); 4]);
        for (index, shares) in self.shares.iter().enumerate() {
            let law = &table.probabilities[LANES * index + 1..][..2 * LANES];
            for lane in 0..LANES {
                sums[lane % 4] =
                    splat(simd, shares.0[lane]).mul_add(load_at(simd, law, lane), sums[lane % 4]);
            }
        }
        let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        if sum.simd_ge(TRUSTED).all_true() {
            out.sums.store(sum);
            out.scales = Lanes::splat(top);
            return (out, false);
        }
        let (law, mut tops, mut sum) =
            (&table.log_probabilities[1..], splat(simd, f64::MIN), splat(simd, 0.0));
        let possible = || scalars(&self.logs).iter().enumerate().filter(|(_, log)| **log > NOTHING);
        for (index, &log) in possible() {
            tops = tops.max(load_at(simd, law, index) + log);
        }
        for (index, &log) in possible() {
            let term = load_at(simd, law, index) + log - tops;
            if term.simd_ge(LN_NEGLIGIBLE).any_true() {
                sum += exp_or_zero(simd, term, LN_NEGLIGIBLE);
            }
        }
        out.sums.store(sum);
        out.scales.store(tops);
        (out, true)
    }

    /// Divides the posterior of the [`endings`](Self::endings) among the stays, given for each row what a
    /// unit of its sum is worth, and `log_scales` if it was summed in logarithms.
    ///
    /// Each stay's share is added to its cohort's `posteriors`. It is also added to `counts`, where lane
    /// `l` of vector `8 c + r` is for a length of `8 c + r + l + 2` rows.
    #[inline(always)]
    pub fn share_out<S: Simd>(
        &mut self,
        simd: S,
        table: &StayTable,
        (worths, log_scales): (&Lanes, Option<&Lanes>),
        posteriors: &mut [Lanes],
        counts: &mut [Lanes],
    ) {
        if log_scales.is_none() {
            self.scale(simd);
        }
        for (index, posterior) in posteriors.iter_mut().rev().enumerate() {
            let counts = &mut counts[LANES * index..][..LANES];
            let mut sum = splat(simd, 0.0);
            if let Some(scales) = log_scales {
                let (logs, law) =
                    (self.logs[index].load(simd), &table.log_probabilities[LANES * index + 1..]);
                for (row, count) in counts.iter_mut().enumerate() {
                    let term = load_at(simd, law, row) + logs - scales.0[row];
                    if term.simd_ge(LN_NEGLIGIBLE).any_true() {
                        let share = exp_or_zero(simd, term, LN_NEGLIGIBLE) * worths.0[row];
                        count.store(count.load(simd) + share);
                        sum += share;
                    }
                }
            } else {
                let shares = self.shares[index].load(simd);
                let law = &table.probabilities[LANES * index + 1..][..2 * LANES];
                for (row, count) in counts.iter_mut().enumerate() {
                    let share = load_at(simd, law, row) * worths.0[row] * shares;
                    count.store(count.load(simd) + share);
                    sum += share;
                }
            }
            posterior.store(posterior.load(simd) + sum);
        }
    }
}
