//! The E-step over [`Steps`], each of which crosses a word of several rows. Its pieces count steps, not rows.

use super::crossings::Crossings;
use super::outer::add_row_products;
use super::recursions::{BackwardRows, ForwardRows, Recursions};
use super::rescaling::Rescaling;
use super::steps::{Step, Steps};
use crate::engine::arithmetic::{Arithmetic, LEAST_OVERLAP, UNIT};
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

pub(crate) struct WordKernel<'a> {
    lanes: &'a LaneKernel<'a>,
    table: &'a LikelihoodTable<'a>,
    pub steps: std::sync::Arc<Steps>,
    crossings: Crossings,
    blocks: usize,
    window: usize,
}

/// Roughly the vector operations that one step of one recursion takes, waiting included.
pub(crate) fn word_step_cost(states: usize) -> usize {
    70 + 2 * states * states.div_ceil(LANES)
}

impl<'a> WordKernel<'a> {
    /// `lanes` is a scaled kernel whose only likelihoods are `table`, and `steps` are its codes.
    pub fn new(
        lanes: &'a LaneKernel<'a>,
        table: &'a LikelihoodTable<'a>,
        steps: std::sync::Arc<Steps>,
    ) -> Self {
        let (isa, blocks) = (lanes.engine.isa(), lanes.states.div_ceil(LANES));
        let crossings =
            Crossings::new(isa, &lanes.problem.transitions, table, steps.vocabulary.clone());
        let window = (WINDOW_BYTES / (3 * blocks * size_of::<Lanes>())).max(1024);
        Self { lanes, table, steps, crossings, blocks, window }
    }

    /// The length of a tally's moves.
    pub fn n_sums(&self) -> usize {
        self.steps.vocabulary.n_words() * Crossings::sums_per_word(self.lanes.states)
    }

    /// Adds the expected transitions, and completes the tally's counts of the codes.
    pub fn add_counts(&self, tally: &mut Tally, transitions: &mut Matrix) {
        self.crossings.add_counts(scalars(&tally.moves), transitions, &mut tally.emissions[0]);
    }

    /// The logarithm of all that the table and the crossings leave out of some steps.
    fn shift(&self, steps: &[Step]) -> f64 {
        let of_step = |step: &Step| {
            self.crossings.shifts[step.word()] + self.table.shifts.get(step.code()).unwrap_or(&0.0)
        };
        // Short sums keep the rounding small.
        steps.chunks(64).map(|steps| steps.iter().map(of_step).sum::<f64>()).sum()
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

    fn recurse(
        &self,
        steps: &[Step],
        forward: Option<ForwardRows>,
        backward: Option<BackwardRows>,
    ) {
        let recursions = Recursions { crossings: &self.crossings, table: &self.table.rows, steps };
        recursions.run(self.lanes.engine.isa(), self.lanes.states, forward, backward);
    }

    /// Turns each row of `betas` into the weighted posterior and each row of `alphas` into α times
    /// the weight over the overlap. Returns the least overlap.
    fn weigh(&self, weight: f64, alphas: &mut [Lanes], betas: &mut [Lanes]) -> f64 {
        dispatch!(self.lanes.engine.isa(), simd => with_states!(simd, self.blocks, [1, 2, 3, 4], blocks => {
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

    /// Adds each step's posterior to its code's counts and, from step `first` on, its outer product to its word's sums.
    fn count(
        &self,
        steps: &[Step],
        first: usize,
        [behind, ahead, posteriors]: [&[Lanes]; 3],
        order: &mut Vec<u32>,
        tally: &mut Tally,
    ) {
        // Steps are sorted by word, so that each word's sums can stay in registers.
        let mut starts = vec![0; self.steps.vocabulary.n_words() + 1];
        steps[first..].iter().for_each(|step| starts[step.word()] += 1);
        (1..starts.len()).for_each(|word| starts[word] += starts[word - 1]);
        order.resize(steps.len() - first, 0);
        for (index, step) in steps.iter().enumerate().skip(first).rev() {
            starts[step.word()] -= 1;
            order[starts[step.word()]] = index as u32;
        }
        let (counts, sums) = (
            &mut tally.emissions[0][..],
            scalars_mut(&mut tally.moves)
                .chunks_exact_mut(Crossings::sums_per_word(self.lanes.states)),
        );
        dispatch!(self.lanes.engine.isa(), simd => with_states!(simd, self.blocks, [1, 2, 3, 4], blocks => {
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
        let windows = steps.len().div_ceil(self.window);
        let mut checkpoints = Vec::new();
        for (index, window) in steps.chunks(self.window).enumerate() {
            checkpoints.push((alpha.clone(), forward));
            if index + 1 < windows {
                self.lanes.engine.check_interrupt()?;
                lattice[..blocks].copy_from_slice(&alpha);
                let (opens, rescaling) = (opens && index == 0, &mut forward);
                self.recurse(window, Some(ForwardRows { lattice, opens, rescaling }), None);
                alpha.copy_from_slice(&lattice[window.len() * blocks..][..blocks]);
            }
        }
        for (index, (window, (alpha, mut rescaling))) in
            steps.chunks(self.window).zip(checkpoints).enumerate().rev()
        {
            self.lanes.engine.check_interrupt()?;
            let (opens, last) = (opens && index == 0, window.len() * blocks);
            lattice[..blocks].copy_from_slice(&alpha);
            posteriors[last..][..blocks].copy_from_slice(&beta);
            self.recurse(
                window,
                Some(ForwardRows { lattice, opens, rescaling: &mut rescaling }),
                Some(BackwardRows { behind: posteriors, ahead, rescaling: &mut backward }),
            );
            beta.copy_from_slice(&posteriors[..blocks]);
            if index + 1 == windows {
                let exit = self.finish(&lattice[last..], rescaling, steps, closes);
                (piece.exit[Forward], piece.log_weight) = (exit.vector, exit.log_weight);
            }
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
            let (rescaling, opens) = (&mut rescaling, entry.is_none() && index == 0);
            let ends = [0, first.len() * blocks];
            let [from, to] = if direction == Forward { ends } else { [ends[1], ends[0]] };
            lattice[from..][..blocks].copy_from_slice(&weights);
            if direction == Forward {
                self.recurse(first, Some(ForwardRows { lattice, opens, rescaling }), None);
            } else {
                self.recurse(last, None, Some(BackwardRows { behind: lattice, ahead, rescaling }));
            }
            weights.copy_from_slice(&lattice[to..][..blocks]);
        }
        Ok(self.finish(&weights, rescaling, steps, leg.closes))
    }
}

impl Kernel for WordKernel<'_> {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Scaled
    }

    fn n_states(&self) -> usize {
        self.lanes.states
    }

    fn costs(&self) -> Costs {
        Costs {
            likelihoods: 0,
            recursion: LANES * word_step_cost(self.lanes.states),
            window: self.window,
            fills_lanes: false,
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
