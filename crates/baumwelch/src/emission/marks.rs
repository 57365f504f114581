//! What the engine needs to evaluate independent marks on their bits.

use crate::exec::{Isa, dispatch};
use crate::math::*;

/// An emission whose log-likelihood is one of two terms for each column.
#[derive(Clone, Copy)]
pub(crate) struct Marks<'a> {
    /// `[state][mark]`: the terms of presence and of absence, each finite or -∞.
    pub logs: &'a [[f64; 2]],
    pub width: usize,
    /// The log-likelihood of a row that no state can emit, unless that stays -∞.
    pub ln_impossible: Option<f64>,
}

impl Marks<'_> {
    pub fn n_states(&self) -> usize {
        self.logs.len() / self.width
    }
}

/// Gives every state the log-likelihood `log` in the rows of `out[step][state]` where all have -∞.
pub(crate) fn raise_impossible(isa: Isa, log: f64, states: usize, out: &mut [Lanes]) {
    dispatch!(isa, simd => for out in out.chunks_exact_mut(states) {
        let mut best = splat(simd, f64::NEG_INFINITY);
        for entry in &*out {
            best = best.max(entry.load(simd));
        }
        let impossible = best.simd_eq(f64::NEG_INFINITY);
        if impossible.any_true() {
            for entry in out {
                entry.store(impossible.select(splat(simd, log), entry.load(simd)));
            }
        }
    });
}
