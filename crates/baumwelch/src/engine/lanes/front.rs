//! A recursion's state between two steps, and its conversion to and from seam vectors.

use std::f64::consts::LN_2;

use super::LaneKernel;
use crate::engine::arithmetic::{LEAST_PREDICTED, UNIT};
use crate::engine::plan::{Direction, Exit};
use crate::simd::*;

/// The true weights are `pending ⊗ scale` times `2^exponent · e^offset`.
#[derive(Clone, Default)]
pub(super) struct Front {
    /// The weights that the next step's likelihoods multiply: predicted α, or β.
    pub pending: Vec<Lanes>,
    /// Normalises the last step. It is applied a step late, off the critical path.
    pub scale: Lanes,
    pub exponent: Lanes,
    pub offset: Lanes,
    /// The least predicted weight or overlap so far.
    pub least: Lanes,
}

impl Front {
    /// Adds the shifts that some steps' likelihoods were scaled by.
    pub fn shift(&mut self, isa: Isa, shifts: &[Lanes]) {
        dispatch!(isa, simd => {
            let ((fours, rest), mut totals) = (shifts.as_chunks::<4>(), [splat(simd, 0.0); 4]);
            for four in fours {
                for (total, shift) in totals.iter_mut().zip(four) {
                    *total += shift.load(simd);
                }
            }
            for shift in rest {
                totals[0] += shift.load(simd);
            }
            self.offset.store(self.offset.load(simd) + ((totals[0] + totals[1]) + (totals[2] + totals[3])));
        });
    }
}

impl LaneKernel<'_> {
    /// Writes a seam vector, or with `None` the start or end weights, into one lane.
    pub(super) fn put(
        &self,
        direction: Direction,
        entry: Option<&[f64]>,
        lane: usize,
        vectors: &mut [Lanes],
    ) {
        match entry {
            Some(logs) => vectors
                .iter_mut()
                .zip(logs)
                .for_each(|(out, &log)| out.0[lane] = self.arithmetic.entry_from_log(log)),
            None => vectors
                .iter_mut()
                .zip(&self.edges[direction as usize])
                .for_each(|(out, &edge)| out.0[lane] = edge),
        }
    }

    /// Writes each lane's entry; lanes past the last get the start or end weights.
    pub(super) fn put_all(
        &self,
        direction: Direction,
        entries: &[Option<&[f64]>],
        vectors: &mut [Lanes],
    ) {
        vectors
            .iter_mut()
            .zip(&self.edges[direction as usize])
            .for_each(|(out, &edge)| *out = Lanes::splat(edge));
        for (lane, &entry) in entries.iter().enumerate().filter(|(_, entry)| entry.is_some()) {
            self.put(direction, entry, lane, vectors);
        }
    }

    /// Starts `front` from each lane's entry. `spare` is one step's worth of scratch.
    pub(super) fn enter(
        &self,
        direction: Direction,
        entries: &[Option<&[f64]>],
        front: &mut Front,
        spare: &mut [Lanes],
    ) {
        front.pending.resize(self.states, Lanes::ZERO);
        front.scale = Lanes::splat(self.arithmetic.one());
        (front.exponent, front.offset, front.least) =
            (Lanes::ZERO, Lanes::ZERO, Lanes::splat(f64::INFINITY));
        if direction == Direction::Backward || entries.iter().all(Option::is_none) {
            return self.put_all(direction, entries, &mut front.pending);
        }
        self.put_all(direction, entries, spare);
        self.propagate(direction, spare, &mut front.pending);
        for (lane, entry) in entries.iter().enumerate() {
            match entry {
                None => self.put(direction, None, lane, &mut front.pending),
                Some(_) => {
                    front.least.0[lane] = front
                        .pending
                        .iter()
                        .fold(f64::INFINITY, |least, weight| least.min(weight.0[lane]))
                }
            }
        }
    }

    /// Where one lane ends, given its `weights`: the last step's α, or the pending β.
    pub(super) fn exit(&self, front: &Front, weights: &[Lanes], lane: usize, closes: bool) -> Exit {
        let offset = front.exponent.0[lane] * LN_2 + front.offset.0[lane];
        let mut exit = self.finish(
            weights.iter().map(|weight| weight.0[lane]),
            front.scale.0[lane],
            offset,
            closes,
        );
        exit.doubtful |= self.arithmetic.is_scaled() && front.least.0[lane] < LEAST_PREDICTED;
        exit
    }

    /// Normalises the final weights `(weights ⊗ scale) · e^offset`, or totals them with the end weights.
    pub(in crate::engine) fn finish(
        &self,
        weights: impl Iterator<Item = f64> + Clone,
        scale: f64,
        offset: f64,
        closes: bool,
    ) -> Exit {
        let scaled = self.arithmetic.is_scaled();
        let weights = weights.map(|weight| if scaled { weight * scale } else { weight + scale });
        if !closes {
            let mut vector: Box<[f64]> = weights.collect();
            let log_weight = offset + self.arithmetic.normalise(&mut vector);
            return Exit { vector: Some(vector), log_weight, doubtful: false };
        }
        let ending = weights.zip(&self.edges[Direction::Backward as usize]);
        if !scaled {
            let log_weight =
                offset + self.arithmetic.total(ending.map(|(weight, end)| weight + end));
            return Exit { log_weight, ..Exit::default() };
        }
        let total = ending.map(|(weight, end)| weight * end).sum::<f64>() / UNIT;
        Exit {
            vector: None,
            log_weight: offset + (total / UNIT).ln(),
            doubtful: total < LEAST_PREDICTED * scale,
        }
    }
}
