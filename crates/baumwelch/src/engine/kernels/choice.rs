//! Which kernel does what. A poor choice only costs time.
//!
//! - The lane kernel can do everything, and is the default. It runs eight pieces at once.
//! - A sweep over one or two pieces would leave most lanes idle. With dense transitions and more
//!   states than lanes, it runs state-parallel instead.
//! - An E-step on one coded column in which one code dominates uses the run kernel, if that is
//!   estimated to be cheaper. It crosses each run of that code in one step.

use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::engine::kernels::lanes::kernel::LaneKernel;
use crate::engine::kernels::state_parallel::runs::{RunKernel, run_step_cost};
use crate::engine::kernels::state_parallel::steps::{RUN_LENGTHS, Steps};
use crate::engine::output::{Output, Sink};
use crate::engine::schedule::plan::{Costs, Exit, Kernel, Leg};
use crate::error::Result;
use crate::math::LANES;

/// Data with fewer rows are not examined for runs.
const LEAST_ROWS_FOR_RUNS: usize = 4096;

/// [`Kernel::sweep`], which can also pass each row's filtered probabilities to a sink.
pub(crate) fn sweep_by_best_kernel(
    lanes: &LaneKernel,
    direction: Direction,
    legs: &[Leg],
    entries: &[Option<&[f64]>],
    filtered: Option<Sink>,
) -> Result<Vec<Exit>> {
    let mostly_idle = legs.len() <= 2 && lanes.states > LANES && !lanes.transitions.is_sparse();
    if mostly_idle && filtered.is_none() {
        let legs = legs.iter().cycle().zip(entries);
        return legs
            .map(|(leg, &entry)| lanes.sweep_state_parallel(direction, leg, entry))
            .collect();
    }
    lanes.sweep_in_lanes(direction, legs, entries, filtered)
}

/// The run kernel, if it would beat `lanes` at an E-step that writes this `output`.
pub(crate) fn run_kernel_if_faster<'a>(
    lanes: &'a LaneKernel<'a>,
    output: Output,
) -> Option<RunKernel<'a>> {
    let (data, states) = (lanes.problem.data, lanes.states);
    let applies = matches!(output, Output::Discard) && lanes.arithmetic.is_scaled();
    let table = lanes
        .likelihoods
        .sole_table()
        .filter(|_| applies && data.n_rows() >= LEAST_ROWS_FOR_RUNS)?;
    let costs = lanes.costs();
    let by_lanes = data.n_rows() / LANES * (2 * costs.likelihoods + 4 * costs.recursion);
    let pays =
        |steps: usize| 3 * (steps + RUN_LENGTHS * states) * run_step_cost(states) <= by_lanes;
    if !pays(data.n_rows() / RUN_LENGTHS) {
        return None;
    }
    let steps = data.memo.get(|_| true, || Steps::new(lanes.engine, data, table));
    (steps.dominates() && pays(steps.steps.len())).then(|| RunKernel::new(lanes, table, steps))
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
        Costs { likelihoods: self.likelihoods.cost(), recursion, window: self.window }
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
