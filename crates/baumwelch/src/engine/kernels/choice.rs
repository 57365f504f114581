//! Which kernel does what. A poor choice only costs time.
//!
//! - The lane kernel can do everything, and is the default. It runs eight pieces at once. It alone
//!   takes start and transition weights that differ by row.
//! - A sweep over one or two pieces would leave most lanes idle. With more states than lanes, and
//!   dense transitions or extended arithmetic, it runs state-parallel instead.
//! - An E-step on one coded column uses the word kernel, if that is estimated to be cheaper. It
//!   crosses several rows in one step: a run of the commonest code, or any few of a small alphabet.

use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::kernels::state_parallel::steps::{Majority, Steps, Vocabulary};
use crate::engine::kernels::state_parallel::words::{WordKernel, word_step_cost};
use crate::engine::output::{Output, Sink};
use crate::engine::schedule::plan::{Costs, Exit, Kernel, Leg};
use crate::error::Result;
use crate::math::LANES;

/// Data with fewer rows are not examined for words.
const LEAST_ROWS_FOR_WORDS: usize = 512;
/// What beginning and ending a sequence costs the word kernel, in steps.
const STEPS_PER_SEQUENCE: usize = 12;
/// The rows beyond which seams cost no more.
const SEAM_ROWS: usize = 2048;
/// The most steps that are stored for words other than runs, since they weigh as much as the data.
const MOST_STEPS: usize = 1 << 22;
/// The bytes of a vocabulary's matrices that fit the second-level cache beside a window.
const VOCABULARY_BYTES: usize = 128 << 10;

/// [`Kernel::sweep`], which can also pass each row's filtered probabilities to a sink.
pub(crate) fn sweep_by_best_kernel(
    lanes: &LaneKernel,
    direction: Direction,
    legs: &[Leg],
    entries: &[Option<&[f64]>],
    filtered: Option<Sink>,
) -> Result<Vec<Exit>> {
    let mostly_idle = legs.len() <= 2 && lanes.states > LANES;
    let suits = lanes.arithmetic == Arithmetic::Extended || !lanes.transitions.is_sparse();
    if mostly_idle && suits && filtered.is_none() && lanes.problem.by_row.is_constant() {
        let legs = legs.iter().cycle().zip(entries);
        return legs
            .map(|(leg, &entry)| lanes.sweep_state_parallel(direction, leg, entry))
            .collect();
    }
    lanes.sweep_in_lanes(direction, legs, entries, filtered)
}

/// The word kernel, if it would beat `lanes` at an E-step that writes this `output`.
pub(crate) fn word_kernel_if_faster<'a>(
    lanes: &'a LaneKernel<'a>,
    output: Output,
) -> Option<WordKernel<'a>> {
    let (data, states) = (lanes.problem.data, lanes.states);
    let applies = matches!(output, Output::Discard)
        && lanes.arithmetic.is_scaled()
        && lanes.problem.by_row.is_constant();
    let table = lanes
        .likelihoods
        .sole_table()
        .filter(|_| applies && data.n_rows() >= LEAST_ROWS_FOR_WORDS)?;
    let majority = data.memo.get(|_| true, || Majority::new(data, table));
    let matrix_bytes = states * states.next_multiple_of(LANES) * size_of::<f64>();
    let fits = |vocabulary: &Vocabulary| {
        vocabulary.n_words() * matrix_bytes <= VOCABULARY_BYTES
            && data.n_rows() <= MOST_STEPS * (vocabulary.longest + 1)
    };
    let with_cost = |(vocabulary, rows_in_step): (Vocabulary, f64)| {
        let steps = (data.n_rows() as f64 / rows_in_step) as usize
            + STEPS_PER_SEQUENCE * data.n_sequences()
            + states * vocabulary.n_words();
        // Both recursions and the counts.
        (3 * steps * word_step_cost(states), vocabulary)
    };
    let (by_words, vocabulary) = Vocabulary::candidates(table.last + 1, &majority)
        .filter(|(vocabulary, _)| vocabulary.letters.len() == 1 || fits(vocabulary))
        .map(with_cost)
        .min_by_key(|(cost, _)| *cost)?;
    (by_words <= e_step_cost(lanes)).then(|| {
        let derive = || Steps::new(lanes.engine, data, table, vocabulary.clone());
        let steps = data.memo.get(|steps: &Steps| steps.vocabulary == vocabulary, derive);
        WordKernel::new(lanes, table, steps)
    })
}

/// Roughly the vector operations in an E-step of the lane kernel.
fn e_step_cost(lanes: &LaneKernel) -> usize {
    let (data, costs) = (lanes.problem.data, lanes.costs());
    // Few sequences fill the lanes only as pieces, whose seams cost up to two sweeps from each state.
    let seam_rows = if data.n_sequences() < LANES { data.n_rows().min(SEAM_ROWS) } else { 0 };
    let by_row = 2 * costs.likelihoods + 4 * costs.recursion;
    let cost = (data.n_rows() * by_row + 2 * seam_rows * lanes.states * costs.recursion) / LANES;
    // Narrow registers slow the lanes down, but hardly the words, which mostly wait.
    if lanes.engine.isa().is_wide() { cost } else { cost * 3 / 2 }
}

impl Kernel for LaneKernel<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn n_states(&self) -> usize {
        self.states
    }

    fn costs(&self) -> Costs {
        let recursion = self.transitions.cost() + 6 * self.states + 32;
        Costs {
            likelihoods: self.likelihoods.cost()
                + self.problem.by_row.moves.as_ref().map_or(0, |it| it.cost()),
            recursion,
            window: self.window,
            fills_lanes: true,
        }
    }

    fn log_end(&self) -> Vec<f64> {
        self.log_end_weights()
    }

    fn sweep(
        &self,
        direction: Direction,
        legs: &[Leg],
        entries: &[Option<&[f64]>],
    ) -> Result<Vec<Exit>> {
        sweep_by_best_kernel(self, direction, legs, entries, None)
    }
}
