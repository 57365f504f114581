//! The matrix exponential at eight gaps at once, and the expected jumps and time within them.
//!
//! By uniformisation (Jensen, 1953) the chain takes steps of a matrix R at the events of a Poisson
//! process. So the moves over a gap with x expected events are e⁻ˣ Σ xⁿ Rⁿ / n!, and all gaps share the
//! powers of R. A long gap is halved until the series is short, and its matrix is squared as often.
//!
//! Nothing is ever subtracted, so small probabilities keep their digits and impossible moves stay
//! exactly 0. Nor does it matter whether the generator has a basis of eigenvectors.
//!
//! The derivative of the log-likelihood in an entry of the generator is the expected time in a state
//! on the diagonal, and off it the expected jumps over their intensity. It comes from running the same
//! steps backwards.

use nalgebra::DMatrix;

use super::time::Time;
use super::weights::Weights;
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// The most expected events that the series is summed for.
const MOST_EVENTS: f64 = 4.0;
/// The series ends with a term that is this small.
const LAST_TERM: f64 = 1e-16;
/// A move that is counted although it is less likely than this is traced back in logarithms.
const FAINT: f64 = 1e-120;

/// Gaps as `[step][2]`: the time since the row before, and 1 if the row is a death or else 0.
pub(super) type GapCells<'a> = &'a [Lanes];

/// The exponential of one generator, for gaps up to some length.
pub(super) struct Exponential {
    time: Time,
    states: usize,
    /// The rate of the events, which no state's exit rate exceeds.
    pace: f64,
    /// R.
    step: DMatrix<f64>,
    terms: usize,
    /// Terms × states²: Rⁿ / n!.
    series: Panels,
}

impl Exponential {
    /// That of valid intensities, for gaps of at most `longest`.
    pub fn new(time: &Time, longest: f64) -> Self {
        let states = time.n_states();
        let pace = (0..states).map(|state| time.exit_rate(state)).fold(f64::MIN_POSITIVE, f64::max);
        let step = DMatrix::from_fn(states, states, |from, to| match from == to {
            true => 1.0 - time.exit_rate(from) / pace,
            false => time.intensities[from][to] / pace,
        });
        // Each move gets the whole series after the steps that it cannot do without.
        let (events, mut terms, mut term) = ((pace * longest).min(MOST_EVENTS), 0, 1.0);
        while term > LAST_TERM {
            terms += 1;
            term *= events / terms as f64;
        }
        terms += states;
        let mut powers = vec![DMatrix::identity(states, states)];
        (1..terms).for_each(|n| powers.push(&powers[n - 1] * &step / n as f64));
        let series =
            Panels::from_fn(terms, states * states, |n, at| powers[n][(at / states, at % states)]);
        Self { time: time.clone(), states, pace, step, terms, series }
    }

    /// Roughly the vector operations that [`fill`](Self::fill) spends on a step.
    pub fn cost(&self) -> usize {
        32 + self.terms * (1 + self.states * self.states)
    }

    /// The length of the sums that [`accumulate`](Self::accumulate) adds to: states² for the jumps
    /// that are deaths, and as many for each term of the series.
    pub fn n_sums(&self) -> usize {
        (1 + self.terms) * self.states * self.states
    }

    /// Writes e⁻ˣ xⁿ for each term, where x is the `events` halved as often as need be, and returns x.
    #[inline(always)]
    fn poisson_terms<S: Simd>(simd: S, mut events: Vector<S>, terms: &mut [Lanes]) -> Vector<S> {
        while events.simd_gt(MOST_EVENTS).any_true() {
            events = events.simd_gt(MOST_EVENTS).select(events * 0.5, events);
        }
        // Even and odd terms side by side hide each other's latency.
        let (first, square) = (exp(simd, -events), events * events);
        let (mut term, mut next) = (first, first * events);
        for out in terms {
            out.store(term);
            (term, next) = (next, term * square);
        }
        events
    }

    /// Writes the moves over the halved gap with these `terms`.
    #[inline(always)]
    fn sum_series<S: Simd>(&self, weights: Weights<S>, terms: &[Lanes], moves: &mut [Lanes]) {
        self.series.apply::<S, SumProduct>(weights.simd, 0.0, terms, moves);
        for entry in moves.iter_mut().filter(|_| weights.in_logs) {
            entry.store(weights.of(entry.load(weights.simd)));
        }
    }

    /// Squares the `moves` of the lanes that are `short` of their gap. Each row is made to sum to 1
    /// again, since any drift would double with each squaring.
    #[inline(always)]
    fn square<S: Simd>(
        &self,
        weights: Weights<S>,
        short: <Vector<S> as SimdBase<S>>::Mask,
        moves: &mut [Lanes],
        spare: &mut [Lanes],
    ) {
        let (simd, states) = (weights.simd, self.states);
        for (from, row) in spare.chunks_exact_mut(states).enumerate() {
            for (to, out) in row.iter_mut().enumerate() {
                out.store(weights.sum(
                    states,
                    #[inline(always)]
                    |via| {
                        let first = moves[from * states + via].load(simd);
                        weights.times(first, moves[via * states + to].load(simd))
                    },
                ));
            }
        }
        for (row, squared) in moves.chunks_exact_mut(states).zip(spare.chunks_exact(states)) {
            let total = weights.sum(
                states,
                #[inline(always)]
                |to| squared[to].load(simd),
            );
            for (entry, squared) in row.iter_mut().zip(squared) {
                entry
                    .store(short.select(weights.over(squared.load(simd), total), entry.load(simd)));
            }
        }
    }

    /// Writes the probabilities of the moves over one step's gaps.
    #[inline(always)]
    fn probabilities<S: Simd>(
        &self,
        weights: Weights<S>,
        gaps: Vector<S>,
        moves: &mut [Lanes],
        [terms, spare]: [&mut [Lanes]; 2],
    ) {
        let events = gaps * self.pace;
        let mut reached = Self::poisson_terms(weights.simd, events, terms);
        self.sum_series(weights, terms, moves);
        while reached.simd_lt(events).any_true() {
            self.square(weights, reached.simd_lt(events), moves, spare);
            reached = reached.simd_lt(events).select(reached * 2.0, reached);
        }
    }

    /// Gives each move into the state of a death its weight: where the row is a death, the density of
    /// being alive until then and of dying at once, and elsewhere none.
    #[inline(always)]
    fn weigh_deaths<S: Simd>(&self, weights: Weights<S>, deaths: Vector<S>, moves: &mut [Lanes]) {
        let (simd, is_death) = (weights.simd, deaths.simd_gt(0.0));
        for death in &self.time.deaths {
            for (from, row) in moves.chunks_exact_mut(self.states).enumerate() {
                if from == death.state {
                    continue;
                }
                let density = weights.sum(
                    if is_death.any_true() { self.states } else { 0 },
                    #[inline(always)]
                    |last| {
                        let intensity = splat(simd, self.time.intensities[last][death.state]);
                        weights.times(row[last].load(simd), weights.of(intensity))
                    },
                );
                row[death.state].store(is_death.select(density, weights.zero()));
            }
        }
    }

    /// Leaves no weight to the moves into living states where the row is a death. Its symbol rules them
    /// out too, but a prediction of the row must not weigh their probabilities against densities.
    #[inline(always)]
    fn rule_out_living<S: Simd>(
        &self,
        weights: Weights<S>,
        deaths: Vector<S>,
        moves: &mut [Lanes],
    ) {
        let is_death = deaths.simd_gt(0.0);
        for to in (0..self.states).filter(|&to| is_death.any_true() && !self.time.is_death(to)) {
            for row in moves.chunks_exact_mut(self.states) {
                row[to].store(is_death.select(weights.zero(), row[to].load(weights.simd)));
            }
        }
    }

    /// Writes `out[step][from][to]`: the weights of the moves into rows, or their logarithms.
    pub fn fill(
        &self,
        isa: Isa,
        gaps: GapCells,
        in_logs: bool,
        out: &mut [Lanes],
        scratch: &mut Vec<Lanes>,
    ) {
        let size = self.states * self.states;
        let (terms, spare) = reserve(scratch, self.terms + size).split_at_mut(self.terms);
        dispatch!(isa, simd => for (cells, moves) in gaps.chunks_exact(2).zip(out.chunks_exact_mut(size)) {
            let weights = Weights { simd, in_logs };
            self.probabilities(weights, cells[0].load(simd), moves, [terms, spare]);
            self.weigh_deaths(weights, cells[1].load(simd), moves);
            self.rule_out_living(weights, cells[1].load(simd), moves);
        });
    }

    /// Counts the jumps that are deaths, given the `moves` of a step. The `pulls`, which are the
    /// derivatives in those, become the derivatives in the probabilities.
    #[inline(always)]
    fn trace_deaths<S: Simd>(
        &self,
        weights: Weights<S>,
        moves: &[Lanes],
        pulls: &mut [Lanes],
        jumps: &mut [f64],
    ) {
        let (simd, states) = (weights.simd, self.states);
        for death in &self.time.deaths {
            for (moves, pulls) in moves.chunks_exact(states).zip(pulls.chunks_exact_mut(states)) {
                let pull = pulls[death.state].load(simd);
                pulls[death.state].store(weights.zero());
                for last in 0..states {
                    let intensity = self.time.intensities[last][death.state];
                    if intensity > 0.0 && pull.simd_gt(weights.zero()).any_true() {
                        let own = weights.times(pull, weights.of(splat(simd, intensity)));
                        let count = weights.plain(weights.times(own, moves[last].load(simd)));
                        jumps[last * states + death.state] += count.reduce_sum();
                        let both = [pulls[last].load(simd), own];
                        pulls[last].store(weights.sum(
                            2,
                            #[inline(always)]
                            |index| both[index],
                        ));
                    }
                }
            }
        }
    }

    /// Takes `pulls` back through the squaring of `moves`, in the lanes that are `short` of their gap.
    /// The powers of one matrix commute, so the squarings can be taken in any order.
    #[inline(always)]
    fn trace_square<S: Simd>(
        &self,
        weights: Weights<S>,
        short: <Vector<S> as SimdBase<S>>::Mask,
        moves: &[Lanes],
        [pulls, spare]: [&mut [Lanes]; 2],
    ) {
        let (simd, states) = (weights.simd, self.states);
        for (at, out) in spare.iter_mut().enumerate() {
            let (from, to) = (at / states, at % states);
            let pull = weights.sum(
                2 * states,
                #[inline(always)]
                |index| {
                    let (pull, entry) = match index.checked_sub(states) {
                        None => (from * states + index, to * states + index),
                        Some(origin) => (origin * states + to, origin * states + from),
                    };
                    weights.times(pulls[pull].load(simd), moves[entry].load(simd))
                },
            );
            // An impossible move has no bearing on the others, and its pull may overflow.
            let pull = moves[at].load(simd).simd_gt(weights.zero()).select(pull, weights.zero());
            out.store(short.select(pull, pulls[at].load(simd)));
        }
        pulls.copy_from_slice(spare);
    }

    /// Adds to `sums`, given the plain weights that [`fill`](Self::fill) writes and their expected `counts`.
    pub fn accumulate(
        &self,
        isa: Isa,
        gaps: GapCells,
        [filled, counts]: [&[Lanes]; 2],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        let (steps, size) = (gaps.len() / 2, self.states * self.states);
        let space = reserve(scratch, steps * (self.terms + size) + 2 * size);
        let (all_terms, space) = space.split_at_mut(steps * self.terms);
        let (all_pulls, space) = space.split_at_mut(steps * size);
        let ((own, spare), (jumps, sums)) = (space.split_at_mut(size), sums.split_at_mut(size));
        dispatch!(isa, simd => {
            for (step, cells) in gaps.chunks_exact(2).enumerate() {
                let (filled, counts) = (&filled[step * size..][..size], &counts[step * size..][..size]);
                let (terms, pulls) = (&mut all_terms[step * self.terms..][..self.terms], &mut all_pulls[step * size..][..size]);
                let (gaps, deaths, mut faintest) = (cells[0].load(simd), cells[1].load(simd), splat(simd, 1.0));
                for (weight, count) in filled.iter().zip(counts) {
                    faintest = count.load(simd).simd_gt(0.0).select(faintest.min(weight.load(simd)), faintest);
                }
                let weights = Weights { simd, in_logs: faintest.simd_lt(FAINT).any_true() };
                let is_redone = weights.in_logs || deaths.simd_gt(0.0).any_true();
                if is_redone {
                    self.probabilities(weights, gaps, own, [terms, spare]);
                    self.weigh_deaths(weights, deaths, own);
                }
                let moves = if is_redone { &*own } else { filled };
                for ((pull, weight), count) in pulls.iter_mut().zip(moves).zip(counts) {
                    let (weight, count) = (weight.load(simd), count.load(simd));
                    let is_counted = count.simd_gt(0.0) & weight.simd_gt(weights.zero());
                    pull.store(is_counted.select(weights.over(weights.of(count), weight), weights.zero()));
                }
                self.trace_deaths(weights, moves, pulls, jumps);

                let events = gaps * self.pace;
                let mut reached = Self::poisson_terms(simd, events, terms);
                if reached.simd_lt(events).any_true() {
                    self.sum_series(weights, terms, own);
                }
                while reached.simd_lt(events).any_true() {
                    self.trace_square(weights, reached.simd_lt(events), own, [pulls, spare]);
                    reached = reached.simd_lt(events).select(reached * 2.0, reached);
                    if reached.simd_lt(events).any_true() {
                        self.square(weights, reached.simd_lt(events), own, spare);
                    }
                }
                for pull in pulls.iter_mut().filter(|_| weights.in_logs) {
                    pull.store(weights.plain(pull.load(simd)));
                }
            }
            add_outer_products(simd, (all_terms, self.terms), (all_pulls, size), sums);
        });
    }

    /// States × states, from all that was accumulated: the expected jumps off the diagonal, and the
    /// expected time in each state on it.
    pub fn jumps_and_time(&self, sums: &[f64]) -> Vec<f64> {
        let (states, size, back) = (self.states, self.states * self.states, self.step.transpose());
        // Horner's rule, on both sides of the derivative of each power.
        let (mut right, mut both) =
            (DMatrix::zeros(states, states), DMatrix::zeros(states, states));
        for n in (1..self.terms).rev() {
            let own = DMatrix::from_row_slice(states, states, &sums[(1 + n) * size..][..size]);
            right = (own + right * &back) / n as f64;
            both = &right + &back * both / n as f64;
        }
        let entry = |from: usize, to: usize| match from == to {
            true => both[(from, to)] / self.pace,
            false => both[(from, to)] * self.step[(from, to)] + sums[from * states + to],
        };
        Matrix::from_fn(states, states, entry).into_values()
    }

    /// The weights of the moves over one gap. Without `is_death` they are plain probabilities, as
    /// for a time at which nothing is known.
    pub fn over(&self, isa: Isa, gap: f64, is_death: Option<bool>) -> Matrix {
        let size = self.states * self.states;
        let mut space = Buffer::zeroed(self.terms + 2 * size);
        let (terms, space) = space.split_at_mut(self.terms);
        let (moves, spare) = space.split_at_mut(size);
        dispatch!(isa, simd => {
            let weights = Weights { simd, in_logs: false };
            self.probabilities(weights, splat(simd, gap), moves, [terms, spare]);
            if let Some(is_death) = is_death {
                self.weigh_deaths(weights, splat(simd, is_death.into()), moves);
            }
        });
        Matrix::from_fn(self.states, self.states, |from, to| moves[from * self.states + to].0[0])
    }
}
