//! The E-step over [`Steps`], for data in which one code dominates. Its pieces count steps, not rows.

use super::outer::add_row_products;
use super::powers::Powers;
use super::rescaling::Rescaling;
use super::steps::{RUN_LENGTHS, Step, Steps};
use crate::engine::arithmetic::{Arithmetic, FLOOR, LEAST_OVERLAP, UNIT};
use crate::engine::direction::Direction;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::engine::emissions::table::LikelihoodTable;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::kernels::lanes::scaled::weigh;
use crate::engine::kernels::lanes::state::Workspace;
use crate::engine::kernels::tally::Tally;
use crate::engine::schedule::plan::{Costs, Exit, Kernel, Leg, Piece};
use crate::error::Result;
use crate::exec::{Recycled, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// The bytes of one window's three lattices.
const WINDOW_BYTES: usize = 768 << 10;

pub(crate) struct RunKernel<'a> {
    lanes: &'a LaneKernel<'a>,
    table: &'a LikelihoodTable<'a>,
    pub steps: std::sync::Arc<Steps>,
    powers: Powers,
    /// The logarithm of what the powers leave out of each row in a run.
    run_shift: f64,
    blocks: usize,
    window: usize,
}

/// Roughly the vector operations that one step of one recursion takes, waiting included.
pub(crate) fn run_step_cost(states: usize) -> usize {
    70 + 2 * states * states.div_ceil(LANES)
}

impl<'a> RunKernel<'a> {
    /// `lanes` is a scaled kernel whose only likelihoods are `table`, and `steps` are its codes.
    pub fn new(
        lanes: &'a LaneKernel<'a>,
        table: &'a LikelihoodTable<'a>,
        steps: std::sync::Arc<Steps>,
    ) -> Self {
        let (states, blocks) = (lanes.states, lanes.states.div_ceil(LANES));
        let dominant = &scalars(&table.rows[steps.dominant * blocks..])[..states];
        let largest = dominant.iter().copied().fold(0.0, f64::max);
        let dominant: Vec<f64> = dominant.iter().map(|likelihood| likelihood / largest).collect();
        let powers = Powers::new(lanes.engine.isa(), lanes.problem.transitions, &dominant);
        let run_shift = largest.ln() + table.shifts.get(steps.dominant).unwrap_or(&0.0);
        let window = (WINDOW_BYTES / (3 * blocks * size_of::<Lanes>())).max(1024);
        Self { lanes, table, steps, powers, run_shift, blocks, window }
    }

    /// The length of a tally's moves.
    pub fn n_sums(&self) -> usize {
        RUN_LENGTHS * Powers::sums_per_run(self.lanes.states)
    }

    /// Adds the expected transitions, and completes the tally's counts of the dominant code.
    pub fn add_counts(&self, tally: &mut Tally, transitions: &mut Matrix) {
        let visits = scalars_mut(&mut tally.emissions[0][self.steps.dominant * self.blocks..]);
        self.powers.add_counts(scalars(&tally.moves), transitions, visits);
    }

    /// The logarithm of all that the table and the powers leave out of some steps.
    fn shift(&self, steps: &[Step]) -> f64 {
        let within_runs =
            steps.iter().map(|step| step.run()).sum::<usize>() as f64 * self.run_shift;
        if self.table.shifts.is_empty() {
            within_runs
        } else {
            within_runs + steps.iter().map(|step| self.table.shifts[step.code()]).sum::<f64>()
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
        let (crossing, table) = (&self.powers.crossing[Forward], &self.table.rows[..]);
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
                    crossing[step.run()].apply::<_, SumProduct>(simd, blocks, FLOOR, scalars(before), emit);
                }
                running.update(sum);
            }
            *rescaling = running;
        }));
    }

    /// Moves `beta` back over `steps`. Row `i` of `ahead` becomes step `i`'s β times its
    /// likelihoods, and row `i` of `behind` β before that step.
    fn backward(
        &self,
        steps: &[Step],
        beta: &mut [Lanes],
        rescaling: &mut Rescaling,
        ahead: &mut [Lanes],
        behind: &mut [Lanes],
    ) {
        let (crossing, table) = (&self.powers.crossing[Backward], &self.table.rows[..]);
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
                crossing[step.run()].apply::<_, SumProduct>(simd, blocks, FLOOR, scalars(ahead), #[inline(always)] |block, beta| before[block].store(beta));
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

    /// Adds each step's posterior to its code's counts and, from step `first` on, its outer product to its run's sums.
    fn count(
        &self,
        steps: &[Step],
        first: usize,
        [behind, ahead, posteriors]: [&[Lanes]; 3],
        order: &mut Vec<u32>,
        tally: &mut Tally,
    ) {
        // Steps are sorted by run, so that each run's sums can stay in registers.
        let mut starts = [0; RUN_LENGTHS + 1];
        steps[first..].iter().for_each(|step| starts[step.run()] += 1);
        (1..=RUN_LENGTHS).for_each(|run| starts[run] += starts[run - 1]);
        order.resize(steps.len() - first, 0);
        for (index, step) in steps.iter().enumerate().skip(first).rev() {
            starts[step.run()] -= 1;
            order[starts[step.run()]] = index as u32;
        }
        let (counts, sums) = (
            &mut tally.emissions[0][..],
            scalars_mut(&mut tally.moves).chunks_exact_mut(Powers::sums_per_run(self.lanes.states)),
        );
        dispatch!(self.lanes.engine.isa(), simd => with_states!(self.blocks, [1, 2, 3, 4], blocks => {
            for (step, posterior) in steps.iter().zip(posteriors.chunks_exact(blocks)) {
                for (count, posterior) in counts[step.code() * blocks..][..blocks].iter_mut().zip(posterior) {
                    count.store(count.load(simd) + posterior.load(simd));
                }
            }
            for (ends, sums) in starts.windows(2).zip(sums) {
                for rows in order[ends[0]..ends[1]].chunks(64) {
                    add_row_products(simd, blocks, rows, behind, ahead, sums);
                }
            }
        }));
    }

    /// Adds one piece's counts to `tally`, and sets its exits.
    pub fn smooth(&self, piece: &mut Piece, tally: &mut Tally) -> Result<()> {
        let (blocks, steps, [opens, closes]) =
            (self.blocks, &self.steps.steps[piece.rows.clone()], piece.outermost);
        let mut alpha = self.lanes.entry_row(Forward, piece.entry[Forward].as_deref());
        let mut beta = self.lanes.entry_row(Backward, piece.entry[Backward].as_deref());
        let (mut forward, mut backward, mut least) =
            (Rescaling::NONE, Rescaling::NONE, f64::INFINITY);
        let space = &mut *Recycled::<Workspace>::take();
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
        (piece.exit[Forward], piece.log_weight) = (exit.vector, exit.log_weight);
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
            self.backward(window, &mut beta, &mut backward, ahead, posteriors);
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
        piece.exit[Backward] = self.finish(&beta, backward, &[], false).vector;
        (piece.overlap, piece.doubtful) = (least, least < LEAST_OVERLAP);
        Ok(())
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
                self.backward(last, &mut weights, &mut rescaling, ahead, lattice);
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
            recursion: LANES * run_step_cost(self.lanes.states),
            window: self.window,
        }
    }

    fn log_end(&self) -> Vec<f64> {
        self.lanes.log_end_weights()
    }

    fn sweep(
        &self,
        direction: Direction,
        legs: &[Leg],
        entries: &[Option<&[f64]>],
    ) -> Result<Vec<Exit>> {
        let space = &mut *Recycled::<Workspace>::take();
        legs.iter()
            .cycle()
            .zip(entries)
            .map(|(leg, &entry)| self.sweep_leg(direction, leg, entry, space))
            .collect()
    }
}
