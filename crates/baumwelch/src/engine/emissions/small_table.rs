//! Tables of at most eight codes and states, such as DNA's: shuffles and masks replace addressing.

use std::ops::Range;

use fearless_simd::u64x8;

use crate::data::{Integers, LaneRows, MAX_STEPS, Unsigned, with_integers};
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// The fields of a likelihood table.
pub(crate) struct SmallTable<'a> {
    pub codes: &'a Integers<'a>,
    pub last: usize,
    pub states: usize,
    pub rows: &'a [Lanes],
}

#[inline(always)]
pub(crate) fn has_registers<S: Simd>(_: S) -> bool {
    is_wide::<S>()
}

/// `[step / 8][lane]`: the codes of eight steps, a byte each.
#[inline(always)]
fn read_codes<S: Simd>(
    simd: S,
    table: &SmallTable,
    rows: &LaneRows,
    steps: Range<usize>,
) -> [Vector<S>; MAX_STEPS / LANES] {
    let (mut bytes, last) = ([[0u8; MAX_STEPS]; LANES], table.last as u64);
    with_integers!(table.codes, codes => rows.read(codes, steps, &mut bytes, #[inline(always)] |code| code.min(Unsigned::truncating(last)).index() as u8));
    let mut by_lane = [splat(simd, 0.0); LANES];
    for (vector, bytes) in by_lane.iter_mut().zip(&bytes) {
        *vector = fearless_simd::u8x64::load_array_ref(simd, bytes).bitcast();
    }
    transpose(by_lane)
}

/// Each lane's code at one step.
#[inline(always)]
fn codes_at<S: Simd>(codes: &[Vector<S>; MAX_STEPS / LANES], step: usize) -> u64x8<S> {
    (codes[step / LANES % LANES].to_bits() >> (8 * (step % LANES) as u32)) & 0xFF
}

impl SmallTable<'_> {
    pub(crate) fn look_up(
        &self,
        isa: Isa,
        rows: &LaneRows,
        steps: Range<usize>,
        out: &mut [Lanes],
    ) {
        dispatch!(isa, simd => if has_registers(simd) {
            let (codes, by_state) = (read_codes(simd, self, rows, steps), transpose_partial(simd, self.rows));
            // Byte 0 of each lane, eight times over.
            let first_bytes = u64x8::load_array(simd, std::array::from_fn(|lane| 0x0808_0808_0808_0808 * lane as u64));
            with_states!(simd, self.states, [2, 3, 4], states => for (step, out) in out.chunks_exact_mut(states).enumerate() {
                let places = (codes_at(&codes, step) << 3).swizzle_dyn(first_bytes.to_bytes()) + 0x0706_0504_0302_0100;
                for (out, likelihoods) in out.iter_mut().zip(&by_state) {
                    out.store(likelihoods.swizzle_dyn(places.to_bytes()));
                }
            });
        });
    }

    pub(crate) fn count(
        &self,
        isa: Isa,
        rows: &LaneRows,
        steps: Range<usize>,
        posteriors: &[Lanes],
        counts: &mut [Lanes],
    ) {
        dispatch!(isa, simd => if has_registers(simd) {
            let codes = read_codes(simd, self, rows, steps);
            with_states!(simd, self.states, [2, 3, 4, 5, 6, 7, 8], states => for first in (0..=self.last).step_by(CODES) {
                let mut sums = [[splat(simd, 0.0); LANES]; CODES];
                for (step, posteriors) in posteriors.chunks_exact(states).enumerate() {
                    let code = codes_at(&codes, step);
                    for (offset, sums) in sums.iter_mut().enumerate() {
                        let hit = code.simd_eq((first + offset) as u64);
                        for (sum, posterior) in sums.iter_mut().zip(posteriors) {
                            *sum = hit.select(*sum + posterior.load(simd), *sum);
                        }
                    }
                }
                for (count, &sums) in counts[first..].iter_mut().zip(&sums) {
                    let mut total = count.load(simd);
                    for &lane in &transpose(sums) {
                        total += lane;
                    }
                    count.store(total);
                }
            });
        });
    }
}

/// The codes counted in one go.
const CODES: usize = 4;
