//! Entering a piece from a seam vector or a sequence's end, and leaving it as one.

use std::f64::consts::LN_2;

use super::group::Group;
use super::kernel::LaneKernel;
use super::state::RecursionState;
use crate::engine::arithmetic::{LEAST_PREDICTED, UNIT};
use crate::engine::direction::Direction;
use crate::engine::schedule::plan::Exit;
use crate::math::*;

impl LaneKernel<'_> {
    /// Writes a seam vector, or with `None` the start or end weights, into one lane.
    pub(crate) fn put(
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
                .zip(&self.boundary_weights[direction])
                .for_each(|(out, &edge)| out.0[lane] = edge),
        }
    }

    /// Writes each lane's entry; lanes past the last get the start or end weights.
    pub(crate) fn put_all(
        &self,
        direction: Direction,
        entries: &[Option<&[f64]>],
        vectors: &mut [Lanes],
    ) {
        vectors
            .iter_mut()
            .zip(&self.boundary_weights[direction])
            .for_each(|(out, &edge)| *out = Lanes::splat(edge));
        for (lane, &entry) in entries.iter().enumerate().filter(|(_, entry)| entry.is_some()) {
            self.put(direction, entry, lane, vectors);
        }
    }

    /// Starts `recursion` from each lane's entry. `spare` is one step's worth of scratch.
    pub(crate) fn enter(
        &self,
        direction: Direction,
        group: &Group,
        entries: &[Option<&[f64]>],
        recursion: &mut RecursionState,
        spare: &mut [Lanes],
    ) {
        recursion.pending.resize(self.states, Lanes::ZERO);
        recursion.scale = Lanes::splat(self.arithmetic.one());
        (recursion.exponent, recursion.offset, recursion.least) =
            (Lanes::ZERO, Lanes::ZERO, Lanes::splat(f64::INFINITY));
        if direction == Direction::Backward || entries.iter().all(Option::is_none) {
            self.put_all(direction, entries, &mut recursion.pending);
        } else {
            self.cross_seams(group, entries, recursion, spare);
        }
        if direction == Direction::Forward {
            self.put_starts(group, entries, &mut recursion.pending);
        }
    }

    /// Predicts the first step of each lane from its entry, which belongs to the row before.
    fn cross_seams(
        &self,
        group: &Group,
        entries: &[Option<&[f64]>],
        recursion: &mut RecursionState,
        spare: &mut [Lanes],
    ) {
        let direction = Direction::Forward;
        self.put_all(direction, entries, spare);
        match self.matrix_size {
            0 => self.propagate(direction, spare, &mut recursion.pending),
            _ => self.propagate_by_row(group, spare, &mut recursion.pending),
        }
        for (lane, entry) in entries.iter().enumerate() {
            match entry {
                None => self.put(direction, None, lane, &mut recursion.pending),
                Some(_) => {
                    recursion.least.0[lane] = recursion
                        .pending
                        .iter()
                        .fold(f64::INFINITY, |least, weight| least.min(weight.0[lane]))
                }
            }
        }
    }

    /// Where one lane ends, given its `weights`: the last step's α, or the pending β.
    pub(crate) fn exit(
        &self,
        recursion: &RecursionState,
        weights: &[Lanes],
        lane: usize,
        closes: bool,
    ) -> Exit {
        let offset = recursion.exponent.0[lane] * LN_2 + recursion.offset.0[lane];
        let mut exit = self.finish(
            weights.iter().map(|weight| weight.0[lane]),
            recursion.scale.0[lane],
            offset,
            closes,
        );
        exit.doubtful |= self.arithmetic.is_scaled() && recursion.least.0[lane] < LEAST_PREDICTED;
        exit
    }

    /// Normalises the final weights `(weights ⊗ scale) · e^offset`, or totals them with the end weights.
    pub(crate) fn finish(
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
        let ending = weights.zip(&self.boundary_weights[Direction::Backward]);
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
