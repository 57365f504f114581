//! Choosing the length of the pieces and the number of tasks. A poor choice only costs time.

use std::ops::Range;

use super::plan::{Kernel, Leg, Piece, Seam, open_leg};
use super::transfer::uses_transfers;
use crate::engine::arithmetic::{Arithmetic, LN_LEAST_SHARE};
use crate::engine::direction::Direction::Forward;
use crate::error::Result;
use crate::math::LANES;

const MAX_TASKS: usize = 64;
/// The least work, in vector operations, worth handing to a thread.
const TASK_COST: usize = 100_000;
/// A task does at least this much work for each number in its tally.
const COST_PER_SUM: usize = 128;
/// The same in the word kernel, whose tallies are large enough to fault their pages in.
const COST_PER_WORD_SUM: usize = 512;
/// The most numbers in all tallies, and in all seam vectors, together.
const MAX_SUMS: usize = 1 << 24;
const MAX_SEAM_VALUES: usize = 1 << 23;
/// What a piece holds besides its four seam vectors, counted in numbers.
const VALUES_PER_PIECE: usize = 24;
/// No sequence is left so long that it would hold up this many threads.
const THREADS_TO_BALANCE: usize = 16;
/// With at most this many groups, a bad seam is too rare to widen every warm-up for.
const FEW_GROUPS: usize = 4;
/// Pieces are this many warm-ups long where the data allow.
const WARM_UPS_PER_PIECE: usize = 12;
/// A sequence that costs less than this is not worth cutting.
const LEAST_CUT_COST: usize = 60_000;
/// The same where only threads would gain.
const LEAST_SPREAD_COST: usize = 20_000_000;
/// Where exact seams cost less than this, probing and warming up would cost more.
const LEAST_PROBED_COST: usize = 150_000;

/// How long a chain remembers where it began.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Memory {
    /// A guess that starts this many rows early is forgotten.
    Rows(usize),
    /// Seams must be computed exactly.
    Lasting,
    /// The same, and the states drift so far apart that scaled arithmetic is likely to fail.
    Drifting,
}

pub(crate) struct Cutting {
    /// The most rows in a piece.
    pub length: usize,
    pub tasks: usize,
    pub memory: Memory,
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
        // The steps of the whole pass if every lane were busy.
        let steps = sequences.iter().map(|whole| whole.rows.len()).sum::<usize>().div_ceil(LANES);
        let per_sum = if costs.fills_lanes { COST_PER_SUM } else { COST_PER_WORD_SUM };
        let affordable = steps * step_cost / TASK_COST.max(tally * per_sum);
        let tasks = power_of_two(affordable.min(MAX_TASKS).min((MAX_SUMS / tally.max(1)).max(2)));
        let uncut = Self { length: usize::MAX, tasks, memory: Memory::Lasting };

        // One recursion keeps no lattice, so its pieces need not fit a window.
        let window = (recursions == 2).then_some(costs.window);
        let longest =
            sequences.iter().map(|whole| whole.rows.clone()).max_by_key(Range::len).unwrap_or(0..0);
        let fair_share = 2 * steps.div_ceil(tasks.min(THREADS_TO_BALANCE));
        let is_balanced = longest.len() <= steps.min(fair_share).min(window.unwrap_or(steps));
        let least_cost = if costs.fills_lanes { LEAST_CUT_COST } else { LEAST_SPREAD_COST };
        if is_balanced || longest.len() * step_cost <= least_cost {
            return Ok(uncut);
        }

        let transfers_cost = steps * (costs.likelihoods + states * costs.recursion);
        let is_probed = !uses_transfers(kernel) || transfers_cost > LEAST_PROBED_COST;
        let mut memory =
            if is_probed { probe(kernel, longest.clone(), steps)? } else { Memory::Lasting };
        if let Memory::Rows(warm_up) = memory {
            let guessed = uncut.with_warm_ups(warm_up, sequences, steps, window, states);
            // Pieces that outgrow the window cost a second forward pass, which exact seams spare.
            let is_replayed = costs.fills_lanes && window.is_some_and(|it| guessed.length > it);
            let swept = steps + steps * recursions * warm_up / guessed.length;
            let guesses_cost = swept * (costs.likelihoods + costs.recursion);
            if !is_replayed || !uses_transfers(kernel) || guesses_cost < transfers_cost {
                return Ok(guessed);
            }
            memory = Memory::Lasting;
        }
        // Exact seams cost a sweep of their own.
        let lanes_are_busy = longest.len() <= 2 * steps;
        // An uncut filter runs in one lane, which in extended arithmetic costs far more than seams.
        // A chain that drifts goes straight there once it is cut.
        let is_extended = kernel.arithmetic() == Arithmetic::Extended || memory == Memory::Drifting;
        let one_sweep_is_all = recursions == 1 && !uses_transfers(kernel) && !is_extended;
        if lanes_are_busy || one_sweep_is_all {
            return Ok(uncut);
        }
        let seams = states * (4 + if uses_transfers(kernel) { states } else { 0 });
        let window = window.filter(|_| costs.fills_lanes);
        let groups =
            window.map_or(tasks, |it| groups_within(it, steps, seams).next_multiple_of(tasks));
        Ok(Self { length: length_for(sequences, groups), tasks, memory })
    }

    /// Pieces for a chain that forgets its start within `warm_up` rows.
    fn with_warm_ups(
        &self,
        warm_up: usize,
        sequences: &[Piece],
        steps: usize,
        window: Option<usize>,
        states: usize,
    ) -> Self {
        // Groups of pieces so long that warming up hardly counts.
        let least = if steps >= warm_up { self.tasks.min(2) } else { 1 };
        let long_groups =
            power_of_two((steps / (WARM_UPS_PER_PIECE * warm_up)).clamp(least, self.tasks));
        // Where warming up costs less than a second forward pass, each piece fits one window.
        let groups =
            window.filter(|window| 2 * window >= 3 * warm_up).map_or(long_groups, |window| {
                groups_within(window, steps, 4 * states).next_multiple_of(long_groups)
            });
        // A task's first group has no exits to start from, so it should have a few more.
        let few_sequences = sequences.len() < LANES * long_groups;
        let tasks = if few_sequences {
            self.tasks.min(long_groups.max(power_of_two(groups / 2)))
        } else {
            self.tasks
        };

        // One bad seam costs a whole task again, so many seams or long pieces get a wider margin:
        // from a quarter more than the probe asks, up to two and a half times as much.
        let length = length_for(sequences, groups);
        let least = if groups > FEW_GROUPS { warm_up + warm_up / 4 } else { warm_up };
        Self {
            length,
            tasks,
            memory: Memory::Rows((2 * length / WARM_UPS_PER_PIECE).clamp(least, 5 * warm_up / 2)),
        }
    }
}

/// The groups at which each fits a `window`, as far as there is memory for this many numbers at the
/// seams of each piece.
fn groups_within(window: usize, steps: usize, seams: usize) -> usize {
    steps.div_ceil(window).min(MAX_SEAM_VALUES / (LANES * (seams + VALUES_PER_PIECE)))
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
/// It gives up where that is too many beside a pass of `steps` steps.
fn probe(kernel: &dyn Kernel, rows: Range<usize>, steps: usize) -> Result<Memory> {
    /// The starts differ by this many nats, and agreement is about this many nats further on.
    const SPREAD: f64 = 8.0;
    const TO_AGREEMENT: f64 = 29.5;
    let states = kernel.n_states();
    // Chains that come to extended arithmetic seldom forget slowly: they do so at once or never.
    let share = if kernel.arithmetic() == Arithmetic::Extended { 24 } else { 3 };
    let limit = (steps / share).min(rows.len() / 2);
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
                return Ok(Memory::Rows(3 * next));
            }
        } else if progress > 0.4 {
            return Ok(Memory::Rows((1.3 * next as f64 / progress) as usize + 8));
        }
        (done, next) = (next, limit.min(2 * next));
    }
    let has_drifted = vectors.iter().flatten().flatten().any(|&log| log < LN_LEAST_SHARE);
    Ok(if has_drifted && kernel.arithmetic().is_scaled() {
        Memory::Drifting
    } else {
        Memory::Lasting
    })
}
