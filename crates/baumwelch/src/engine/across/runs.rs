//! The E-step over [`Steps`], for data in which one code dominates. Its pieces count steps, not rows.

use super::outer;
use super::powers::Powers;
use super::rows::Rescaling;
use super::steps::{GAPS, Step, Steps};
use crate::engine::arithmetic::{Arithmetic, FLOOR, LEAST_OVERLAP, UNIT};
use crate::engine::lanes::{LaneKernel, Workspace, weigh, with_states, with_workspace};
use crate::engine::likelihoods::add;
use crate::engine::plan::Direction::{self, Backward, Forward};
use crate::engine::plan::{Costs, Exit, Kernel, Leg, Piece};
use crate::engine::table::Table;
use crate::engine::tally::Tally;
use crate::simd::*;
use crate::{Dataset, Matrix, Result};

/// The bytes of one window's three lattices.
const WINDOW_BYTES: usize = 768 << 10;
/// Data with fewer rows are not examined for runs.
const LEAST_ROWS: usize = 4096;

pub(in crate::engine) struct RunKernel<'a> {
    lanes: &'a LaneKernel<'a>,
    table: &'a Table<'a>,
    pub steps: &'a Steps,
    powers: Powers,
    /// The logarithm of what the powers leave out of each row in a gap.
    gap_shift: f64,
    blocks: usize,
    window: usize,
}

/// Roughly the vector operations that one step of one recursion takes, waiting included.
fn recursion_cost(states: usize) -> usize {
    70 + 2 * states * states.div_ceil(LANES)
}

impl<'a> RunKernel<'a> {
    /// `None` unless this would beat `lanes`, a scaled kernel, on `data`.
    pub fn new(lanes: &'a LaneKernel<'a>, data: &'a Dataset) -> Option<Self> {
        let (states, table) =
            (lanes.states, lanes.likelihoods.sole_table().filter(|_| data.n_rows() >= LEAST_ROWS)?);
        let (costs, blocks) = (lanes.costs(), states.div_ceil(LANES));
        let by_lanes = data.n_rows() / LANES * (2 * costs.likelihoods + 4 * costs.recursion);
        let cost = |steps: usize| 3 * (steps + GAPS * states) * recursion_cost(states);
        if cost(data.n_rows() / GAPS) > by_lanes {
            return None;
        }
        let steps =
            data.memo.steps.get_or_init(|| Steps::new(lanes.engine, data, table)).as_ref()?;
        if cost(steps.steps.len()) > by_lanes {
            return None;
        }
        let dominant = &scalars(&table.rows[steps.dominant * blocks..])[..states];
        let largest = dominant.iter().copied().fold(0.0, f64::max);
        let dominant: Vec<f64> = dominant.iter().map(|likelihood| likelihood / largest).collect();
        let powers = Powers::new(lanes.engine.isa(), &lanes.chain.transitions, &dominant);
        let gap_shift = largest.ln() + table.shifts.get(steps.dominant).unwrap_or(&0.0);
        let window = (WINDOW_BYTES / (3 * blocks * size_of::<Lanes>())).max(1024);
        Some(Self { lanes, table, steps, powers, gap_shift, blocks, window })
    }

    /// The length of a tally's moves.
    pub fn n_sums(&self) -> usize {
        GAPS * Powers::sums_per_gap(self.lanes.states)
    }

    /// Adds the expected transitions, and completes the tally's counts of the dominant code.
    pub fn add_counts(&self, tally: &mut Tally, transitions: &mut Matrix) {
        let visits = scalars_mut(&mut tally.emissions[0][self.steps.dominant * self.blocks..]);
        self.powers.add_counts(scalars(&tally.moves), transitions, visits);
    }

    /// The logarithm of all that the table and the powers leave out of some steps.
    fn shift(&self, steps: &[Step]) -> f64 {
        let within_gaps =
            steps.iter().map(|step| step.gap()).sum::<usize>() as f64 * self.gap_shift;
        if self.table.shifts.is_empty() {
            within_gaps
        } else {
            within_gaps + steps.iter().map(|step| self.table.shifts[step.code()]).sum::<f64>()
        }
    }

    fn finish(
        &self,
        weights: &[Lanes],
        rescaling: Rescaling,
        steps: &[Step],
        closes: bool,
    ) -> Exit {
        let weights = scalars(weights)[..self.lanes.states].iter().copied();
        self.lanes.finish(weights, rescaling.scale, rescaling.log() + self.shift(steps), closes)
    }

    /// Writes α after each step to `lattice`, whose first row is α before them, or with `opens`
    /// the start weights.
    fn advance(
        &self,
        steps: &[Step],
        opens: bool,
        rescaling: &mut Rescaling,
        lattice: &mut [Lanes],
    ) {
        let (crossing, table) = (&self.powers.crossing[Forward as usize], &self.table.rows[..]);
        dispatch!(self.lanes.engine.isa(), simd => with_states!(self.blocks, [1, 2, 3, 4], blocks => {
            let mut running = *rescaling;
            for (index, step) in steps.iter().enumerate() {
                let (before, after) = lattice[index * blocks..][..2 * blocks].split_at_mut(blocks);
                let (likelihoods, mut sum) = (&table[step.code() * blocks..][..blocks], splat(simd, -0.0));
                let mut emit = named(#[inline(always)] |block: usize, predicted| {
                    let weights = running.emit(predicted, likelihoods[block].load(simd));
                    after[block].store(weights);
                    sum += weights;
                });
                if opens && index == 0 {
                    for (block, start) in before.iter().enumerate() {
                        emit(block, start.load(simd));
                    }
                } else {
                    crossing[step.gap()].apply::<_, SumProduct>(simd, blocks, FLOOR, scalars(before), emit);
                }
                running.update(sum);
            }
            *rescaling = running;
        }));
    }

    /// Moves `beta` back over `steps`. Row `i` of `ahead` becomes step `i`'s β times its
    /// likelihoods, and row `i` of `behind` β before that step.
    fn retreat(
        &self,
        steps: &[Step],
        beta: &mut [Lanes],
        rescaling: &mut Rescaling,
        ahead: &mut [Lanes],
        behind: &mut [Lanes],
    ) {
        let (crossing, table) = (&self.powers.crossing[Backward as usize], &self.table.rows[..]);
        behind[steps.len() * self.blocks..][..self.blocks].copy_from_slice(beta);
        dispatch!(self.lanes.engine.isa(), simd => with_states!(self.blocks, [1, 2, 3, 4], blocks => {
            let mut running = *rescaling;
            for (index, step) in steps.iter().enumerate().rev() {
                let (before, after) = behind[index * blocks..][..2 * blocks].split_at_mut(blocks);
                let (likelihoods, ahead) = (&table[step.code() * blocks..][..blocks], &mut ahead[index * blocks..][..blocks]);
                let mut sum = splat(simd, -0.0);
                for block in 0..blocks {
                    let weights = running.emit(after[block].load(simd), likelihoods[block].load(simd));
                    ahead[block].store(weights);
                    sum += weights;
                }
                running.update(sum);
                crossing[step.gap()].apply::<_, SumProduct>(simd, blocks, FLOOR, scalars(ahead), #[inline(always)] |block, beta| before[block].store(beta));
            }
            *rescaling = running;
        }));
        beta.copy_from_slice(&behind[..self.blocks]);
    }

    /// Turns each row of `betas` into the weighted posterior and each row of `alphas` into α times
    /// the weight over the overlap. Returns the least overlap.
    fn weigh(&self, weight: f64, alphas: &mut [Lanes], betas: &mut [Lanes]) -> f64 {
        dispatch!(self.lanes.engine.isa(), simd => with_states!(self.blocks, [1, 2, 3, 4], blocks => {
            let mut least = Lanes::splat(f64::INFINITY).load(simd);
            // Eight rows' overlaps are summed, and divided by, together.
            for (alphas, betas) in alphas.chunks_mut(LANES * blocks).zip(betas.chunks_mut(LANES * blocks)) {
                let mut sums = [Lanes::splat(UNIT * UNIT); LANES];
                for ((alpha, beta), sum) in alphas.chunks_exact(blocks).zip(betas.chunks_exact_mut(blocks)).zip(&mut sums) {
                    let mut total = splat(simd, -0.0);
                    for (alpha, beta) in alpha.iter().zip(beta) {
                        beta.store(alpha.load(simd) * beta.load(simd));
                        total += beta.load(simd);
                    }
                    sum.store(total);
                }
                let mut overlaps = splat(simd, -0.0);
                for &part in &transpose_partial(simd, &sums) {
                    overlaps += part;
                }
                least = least.min(overlaps);
                let shares = (splat(simd, weight) / overlaps.max(LEAST_OVERLAP)).to_array();
                for ((alpha, joint), &share) in alphas.chunks_exact_mut(blocks).zip(betas.chunks_exact_mut(blocks)).zip(&shares) {
                    weigh(simd, splat(simd, share), alpha, joint);
                }
            }
            least.reduce_min()
        }))
    }

    /// Adds each step's posterior to its code's counts and, from step `first` on, its outer product to its gap's sums.
    fn count(
        &self,
        steps: &[Step],
        first: usize,
        [behind, ahead, posteriors]: [&[Lanes]; 3],
        order: &mut Vec<u32>,
        tally: &mut Tally,
    ) {
        // Steps are sorted by gap, so that each gap's sums can stay in registers.
        let mut starts = [0; GAPS + 1];
        steps[first..].iter().for_each(|step| starts[step.gap()] += 1);
        (1..=GAPS).for_each(|gap| starts[gap] += starts[gap - 1]);
        order.resize(steps.len() - first, 0);
        for (index, step) in steps.iter().enumerate().skip(first).rev() {
            starts[step.gap()] -= 1;
            order[starts[step.gap()]] = index as u32;
        }
        let (counts, sums) = (
            &mut tally.emissions[0][..],
            scalars_mut(&mut tally.moves).chunks_exact_mut(Powers::sums_per_gap(self.lanes.states)),
        );
        dispatch!(self.lanes.engine.isa(), simd => with_states!(self.blocks, [1, 2, 3, 4], blocks => {
            for (step, posterior) in steps.iter().zip(posteriors.chunks_exact(blocks)) {
                for (count, posterior) in counts[step.code() * blocks..][..blocks].iter_mut().zip(posterior) {
                    count.store(count.load(simd) + posterior.load(simd));
                }
            }
            for (ends, sums) in starts.windows(2).zip(sums) {
                for rows in order[ends[0]..ends[1]].chunks(64) {
                    outer::add_outer_products(simd, blocks, rows, behind, ahead, sums);
                }
            }
        }));
    }

    /// Adds one piece's counts to `tally`, and sets its exits.
    pub fn smooth(&self, piece: &mut Piece, tally: &mut Tally) -> Result<()> {
        let (blocks, steps, [opens, closes]) =
            (self.blocks, &self.steps.steps[piece.rows.clone()], piece.outermost);
        let mut alpha = self.lanes.entry_row(Forward, piece.entry[Forward as usize].as_deref());
        let mut beta = self.lanes.entry_row(Backward, piece.entry[Backward as usize].as_deref());
        let (mut forward, mut backward, mut least) =
            (Rescaling::NONE, Rescaling::NONE, f64::INFINITY);
        with_workspace(|space| {
            let Workspace { lattice, likelihoods: ahead, posteriors, order, .. } = space;
            let cells = (self.window.min(steps.len()) + 1) * blocks;
            let (lattice, ahead, posteriors) =
                (reserve(lattice, cells), reserve(ahead, cells), reserve(posteriors, cells));
            let mut checkpoints = Vec::new();
            for (index, window) in steps.chunks(self.window).enumerate() {
                self.lanes.engine.check_interrupt()?;
                lattice[..blocks].copy_from_slice(&alpha);
                checkpoints.push((alpha, forward));
                self.advance(window, opens && index == 0, &mut forward, lattice);
                alpha = lattice[window.len() * blocks..][..blocks].to_vec();
            }
            let exit = self.finish(&alpha, forward, steps, closes);
            (piece.exit[Forward as usize], piece.log_weight) = (exit.vector, exit.log_weight);
            let windows = checkpoints.len();
            for (index, (window, (alpha, mut rescaling))) in
                steps.chunks(self.window).zip(checkpoints).enumerate().rev()
            {
                self.lanes.engine.check_interrupt()?;
                let opens = opens && index == 0;
                if index + 1 < windows {
                    lattice[..blocks].copy_from_slice(&alpha);
                    self.advance(window, opens, &mut rescaling, lattice);
                }
                self.retreat(window, &mut beta, &mut backward, ahead, posteriors);
                // No row lies before a sequence's first step.
                let rows = usize::from(opens) * blocks..(window.len() + 1) * blocks;
                least = least.min(self.weigh(
                    piece.weight,
                    &mut lattice[rows.clone()],
                    &mut posteriors[rows.clone()],
                ));
                if opens {
                    add(scalars_mut(&mut tally.start), scalars(&posteriors[blocks..]));
                }
                if closes && index + 1 == windows {
                    add(scalars_mut(&mut tally.end), scalars(&posteriors[rows.end - blocks..]));
                }
                self.count(
                    window,
                    usize::from(opens),
                    [lattice, ahead, &posteriors[blocks..]],
                    order,
                    tally,
                );
            }
            piece.exit[Backward as usize] = self.finish(&beta, backward, &[], false).vector;
            (piece.overlap, piece.doubtful) = (least, least < LEAST_OVERLAP);
            Ok(())
        })
    }

    fn sweep_leg(
        &self,
        direction: Direction,
        leg: &Leg,
        entry: Option<&[f64]>,
        space: &mut Workspace,
    ) -> Result<Exit> {
        const CHUNK: usize = 128;
        let (blocks, steps) = (self.blocks, &self.steps.steps[leg.rows.clone()]);
        let (mut weights, mut rescaling) =
            (self.lanes.entry_row(direction, entry), Rescaling::NONE);
        let (lattice, ahead) = (
            reserve(&mut space.lattice, (CHUNK + 1) * blocks),
            reserve(&mut space.likelihoods, CHUNK * blocks),
        );
        for (index, (first, last)) in steps.chunks(CHUNK).zip(steps.rchunks(CHUNK)).enumerate() {
            self.lanes.engine.check_interrupt()?;
            if direction == Forward {
                lattice[..blocks].copy_from_slice(&weights);
                self.advance(first, entry.is_none() && index == 0, &mut rescaling, lattice);
                weights.copy_from_slice(&lattice[first.len() * blocks..][..blocks]);
            } else {
                self.retreat(last, &mut weights, &mut rescaling, ahead, lattice);
            }
        }
        Ok(self.finish(&weights, rescaling, steps, leg.closes))
    }
}

/// Lets a closure with an attribute be bound to a name.
#[inline(always)]
fn named<S: Simd, F: FnMut(usize, Vector<S>)>(closure: F) -> F {
    closure
}

impl Kernel for RunKernel<'_> {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Scaled
    }

    fn n_states(&self) -> usize {
        self.lanes.states
    }

    fn costs(&self) -> Costs {
        Costs {
            likelihoods: 0,
            recursion: LANES * recursion_cost(self.lanes.states),
            window: self.window,
        }
    }

    fn log_end(&self) -> Vec<f64> {
        self.lanes.log_end()
    }

    fn sweep(
        &self,
        direction: Direction,
        legs: &[Leg],
        entries: &[Option<&[f64]>],
    ) -> Result<Vec<Exit>> {
        with_workspace(|space| {
            legs.iter()
                .cycle()
                .zip(entries)
                .map(|(leg, &entry)| self.sweep_leg(direction, leg, entry, space))
                .collect()
        })
    }
}
