//! Entering a piece from a seam vector or a sequence's end, and leaving it as one.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::group::Group;
use super::kernel::LaneKernel;
use super::state::RecursionState;
use crate::engine::arithmetic::{Arithmetic, LEAST_PREDICTED, UNIT};
use crate::engine::direction::Direction;
use crate::engine::schedule::plan::Exit;
use crate::exec::dispatch;
use crate::math::*;

impl LaneKernel<'_> {
    /// Gives each state its entry, in some `lanes` of one step's `vectors`.
    pub(super) fn set(
        &self,
        entries: impl Iterator<Item = f64>,
        lanes: Range<usize>,
        vectors: &mut [Lanes],
    ) {
        if self.arithmetic != Arithmetic::Extended {
            return vectors
                .iter_mut()
                .zip(entries)
                .for_each(|(out, it)| out.0[lanes.clone()].fill(it));
        }
        dispatch!(self.engine.isa(), simd => for (out, log) in pairs_mut(vectors).iter_mut().zip(entries) {
            let weight = match log {
                f64::NEG_INFINITY => Extended::zero(simd),
                _ => Extended::from_log(simd, splat(simd, log)),
            };
            out[0].0[lanes.clone()].fill(weight.mantissa[0]);
            out[1].0[lanes.clone()].fill(weight.exponent[0]);
        });
    }

    /// Writes a seam vector, or with `None` the start or end weights, into one lane.
    pub(crate) fn put(
        &self,
        direction: Direction,
        entry: Option<&[f64]>,
        lane: usize,
        vectors: &mut [Lanes],
    ) {
        let (arithmetic, lanes) = (self.arithmetic, lane..lane + 1);
        match entry {
            Some(logs) => {
                self.set(logs.iter().map(|&log| arithmetic.entry_from_log(log)), lanes, vectors)
            }
            None => self.set(self.boundary_weights[direction].iter().copied(), lanes, vectors),
        }
    }

    /// Writes each lane's entry; lanes past the last get the start or end weights.
    pub(crate) fn put_all(
        &self,
        direction: Direction,
        entries: &[Option<&[f64]>],
        vectors: &mut [Lanes],
    ) {
        self.set(self.boundary_weights[direction].iter().copied(), 0..LANES, vectors);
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
        recursion.pending.resize(self.stride, Lanes::ZERO);
        (recursion.scale, recursion.origin) = (Lanes::splat(self.arithmetic.one()), None);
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
        if self.arithmetic == Arithmetic::Extended {
            let (logs, common) =
                logs_of(pairs(weights).iter().map(|pair| [pair[0].0[lane], pair[1].0[lane]]));
            return self.finish(logs.into_iter(), self.arithmetic.one(), offset + common, closes);
        }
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
