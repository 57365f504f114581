//! What keeps the M-step uphill where an outlying regressor takes a row's shift to its limit.
//!
//! Past [`LONGEST_SHIFT`] a row's density no longer follows the slopes, but the M-step's bound assumes
//! that it does. Each function takes the `shifts` of one column, a vector for each step.

use super::parts::LONGEST_SHIFT;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// One step could take a longer shift than this across the limit.
const NEAR_LIMIT: f64 = LONGEST_SHIFT - 50.0;
/// The factor on a row's curvature that keeps the slopes from moving it.
const HOLD: f64 = 1e12;

pub(super) fn any_near_limit<'a>(
    isa: Isa,
    shifts: impl Iterator<Item = &'a Lanes> + Clone,
) -> bool {
    dispatch!(isa, simd => {
        let mut longest = splat(simd, 0.0);
        for shift in shifts.clone() {
            longest = longest.max(shift.load(simd).abs());
        }
        longest.reduce_max() > NEAR_LIMIT
    })
}

fn lanes_beyond(shift: &Lanes, length: f64) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |&lane| shift.0[lane].abs() > length)
}

/// A copy of the design in `room`, with 0 for the regressors of each row that is past the limit.
pub(super) fn without_limited_rows<'a, 'b>(
    (design, order): (&[Lanes], usize),
    shifts: impl Iterator<Item = &'a Lanes>,
    room: &'b mut Vec<Lanes>,
) -> &'b [Lanes] {
    design.clone_into(room);
    for (row, shift) in room.chunks_exact_mut(order).zip(shifts) {
        for lane in lanes_beyond(shift, LONGEST_SHIFT) {
            row[1..].iter_mut().for_each(|regressor| regressor.0[lane] = 0.0);
        }
    }
    room
}

/// Adds to the slopes' curvatures in `table` for each row that could cross the limit. Each step's
/// `factors` begin with its own weighted curvature, which is next to 0 unless its density peaks out there.
pub(super) fn hold_slopes<'a>(
    (design, order): (&[Lanes], usize),
    shifts: impl Iterator<Item = &'a Lanes>,
    (factors, row): (&[Lanes], usize),
    table: &mut [f64],
) {
    let steps = design.chunks_exact(order).zip(factors.chunks_exact(row));
    for ((design, factors), shift) in steps.zip(shifts) {
        for lane in lanes_beyond(shift, NEAR_LIMIT) {
            for (at, regressor) in design.iter().enumerate().skip(1) {
                table[at * row + at] += HOLD * factors[0].0[lane] * regressor.0[lane].powi(2);
            }
        }
    }
}
