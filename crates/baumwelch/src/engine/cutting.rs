//! Choosing the length of the pieces and the number of tasks. A poor choice only costs time.

use std::ops::Range;

use super::arithmetic::Arithmetic;
use super::exact::MAX_TRANSFER_STATES;
use super::plan::Direction::Forward;
use super::plan::{Kernel, Leg, Piece, Seam, open_leg};
use crate::Result;
use crate::simd::LANES;

const MAX_TASKS: usize = 64;
/// The least work, in vector operations, worth waking a thread for.
const TASK_COST: usize = 150_000;
/// A task does at least this much work for each number in its tally.
const COST_PER_SUM: usize = 128;
/// The most numbers in all tallies, and in all seam vectors, together.
const MAX_SUMS: usize = 1 << 24;
const MAX_SEAM_VALUES: usize = 1 << 23;
/// Pieces are this many warm-ups long where the data allow.
const WARM_UPS_PER_PIECE: usize = 12;
/// A sequence that costs less than this is not worth cutting.
const LEAST_CUT_COST: usize = 60_000;

/// Where exact seams cost less than this, probing and warming up would cost more.
const LEAST_PROBED_COST: usize = 150_000;

pub(super) struct Cutting {
    /// The most rows in a piece.
    pub length: usize,
    pub tasks: usize,
    /// How many rows early a guess starts, if the chain forgets.
    pub warm_up: Option<usize>,
}

impl Cutting {
    /// For a pass that runs one or two `recursions` and keeps `tally` numbers for each task.
    pub fn choose(
        kernel: &dyn Kernel,
        sequences: &[Piece],
        recursions: usize,
        tally: usize,
    ) -> Result<Self> {
        let (costs, states) = (kernel.costs(), kernel.n_states());
        let step_cost = recursions * (costs.likelihoods + costs.recursion * recursions);
        let steps = sequences.iter().map(|whole| whole.rows.len()).sum::<usize>().div_ceil(LANES);
        let affordable = steps * step_cost / TASK_COST.max(tally * COST_PER_SUM);
        let tasks = power_of_two(affordable.min(MAX_TASKS).min((MAX_SUMS / tally.max(1)).max(2)));
        let uncut = Self { length: usize::MAX, tasks, warm_up: None };

        // One recursion keeps no lattice, so its pieces need not fit a window.
        let window = (recursions == 2).then_some(costs.window);
        let longest =
            sequences.iter().map(|whole| whole.rows.clone()).max_by_key(Range::len).unwrap_or(0..0);
        let balanced = steps.min(2 * steps.div_ceil(tasks.min(16))).min(window.unwrap_or(steps));
        if longest.len() <= balanced || longest.len() * step_cost <= LEAST_CUT_COST {
            return Ok(uncut);
        }
        let transfers = steps * (costs.likelihoods + states * costs.recursion);
        let worth_probing = states > MAX_TRANSFER_STATES || transfers > LEAST_PROBED_COST;
        let warm_up = if worth_probing { probe(kernel, longest.clone(), steps)? } else { None };
        let Some(warm_up) = warm_up else {
            let lanes_are_busy = longest.len() <= 2 * steps;
            let one_sweep_is_all = recursions == 1 && states > MAX_TRANSFER_STATES;
            let length = if lanes_are_busy || one_sweep_is_all {
                usize::MAX
            } else {
                length_for(sequences, tasks)
            };
            return Ok(Self { length, ..uncut });
        };
        let least = if steps >= warm_up { tasks.min(2) } else { 1 };
        let long_groups =
            power_of_two((steps / (WARM_UPS_PER_PIECE * warm_up)).clamp(least, tasks));
        // Where warming up costs less than a second forward pass, each piece fits one window.
        let groups =
            window.filter(|window| 2 * window >= 3 * warm_up).map_or(long_groups, |window| {
                let most = MAX_SEAM_VALUES / (LANES * (4 * states + 24));
                steps.div_ceil(window).min(most).next_multiple_of(long_groups)
            });
        // A task's first group has no exits to start from, so it should have a few more.
        let few_sequences = sequences.len() < LANES * long_groups;
        let tasks = if few_sequences {
            tasks.min(long_groups.max(power_of_two(groups / 2)))
        } else {
            tasks
        };
        // One bad seam costs a whole task again, so many seams or long pieces get a wider margin.
        let length = length_for(sequences, groups);
        let least = if groups > 4 { warm_up + warm_up / 4 } else { warm_up };
        Ok(Self { length, tasks, warm_up: Some((length / 6).clamp(least, 5 * warm_up / 2)) })
    }
}

/// The largest power of two, 1 at least, that is not above `count`. It shares out evenly.
fn power_of_two(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

/// The piece length at which `sequences` make about `groups` full groups.
fn length_for(sequences: &[Piece], groups: usize) -> usize {
    let wanted = groups * LANES;
    let even = sequences.iter().map(|whole| whole.rows.len()).sum::<usize>().div_ceil(wanted);
    if sequences.len() > wanted {
        return even;
    }
    // Slightly longer pieces may save a last, nearly empty group.
    let count = |length: usize| {
        sequences.iter().map(|whole| whole.rows.len().div_ceil(length)).sum::<usize>()
    };
    (16..32)
        .map(|sixteenths| even * sixteenths / 16)
        .find(|&length| count(length) <= wanted)
        .unwrap_or(even)
}

/// Estimates how many rows the chain needs to forget, from two starts at eight places in `rows`.
/// `None` if that is too many beside a pass of `steps` steps.
fn probe(kernel: &dyn Kernel, rows: Range<usize>, steps: usize) -> Result<Option<usize>> {
    /// The starts differ by this many nats, and agreement is about this many nats further on.
    const SPREAD: f64 = 8.0;
    const TO_AGREEMENT: f64 = 29.5;
    let states = kernel.n_states();
    let limit = (steps / 3).min(rows.len() / 2);
    let tilted: Box<[f64]> =
        (0..states).map(|state| -SPREAD * state as f64 / states as f64).collect();
    let mut vectors: Vec<Seam> =
        [vec![Some(vec![0.0; states].into()); LANES], vec![Some(tilted); LANES]].concat();
    let (mut done, mut next) = (0, 8);
    while done < limit && next <= limit {
        let starts = (0..LANES).map(|lane| rows.start + lane * (rows.len() - limit) / LANES);
        let legs: Vec<Leg> = starts.map(|start| open_leg(start + done..start + next)).collect();
        let entries: Vec<_> = vectors.iter().map(Option::as_deref).collect();
        vectors =
            kernel.sweep(Forward, &legs, &entries)?.into_iter().map(|exit| exit.vector).collect();
        let pairs = vectors[..LANES].iter().flatten().zip(vectors[LANES..].iter().flatten());
        let distance = pairs
            .map(|(left, right)| kernel.arithmetic().distance(left, right))
            .fold(0.0, f64::max);
        // The distance falls about exponentially, so part of the way predicts the rest.
        let progress = 1.0 - distance.max(1.0).ln() / TO_AGREEMENT;
        if kernel.arithmetic() == Arithmetic::MaxPlus {
            // Best paths meet abruptly, after a time with a long tail.
            if progress == 1.0 {
                return Ok(Some(3 * next));
            }
        } else if progress > 0.4 {
            return Ok(Some((1.3 * next as f64 / progress) as usize + 8));
        }
        (done, next) = (next, limit.min(2 * next));
    }
    Ok(None)
}
