//! What the rest of the library asks of an emission family. A family knows no recursion.

use rand_distr::weighted::WeightedAliasIndex;

use crate::data::{Batch, LaneRows, Resolution, Support, Units};
use crate::model::{Constraint, Parameter, Update, check_values};
use crate::simd::{Buffer, Isa, LANES, Lanes};
use crate::{Error, Matrix, Observations, Params, Result, Rng, limits};

/// Draws one row from a state.
pub(crate) type Sampler<'a> = Box<dyn Fn(usize, &mut Rng, &mut [f64]) + Sync + 'a>;

/// A family's parameters and priors. Every method but `validate` and `width` may assume them valid.
pub(crate) trait Family: Sync {
    /// The number of columns in a row.
    fn width(&self) -> usize;

    fn support(&self) -> Support;

    /// Checks shapes, limits, parameters and priors.
    fn validate(&self, states: usize) -> Result<()>;

    /// Derives what the kernels need. Called once a pass.
    fn evaluator(&self) -> Box<dyn Evaluator + '_>;

    /// The part of a row's log-likelihood that no parameter affects, if there is one. The
    /// evaluator leaves it out, so that training computes it once. It must depend on the row alone.
    fn log_constant(&self) -> Option<fn(&[f64]) -> f64> {
        None
    }

    /// The length of the sufficient statistics, which are linear in the posteriors.
    fn n_sums(&self) -> usize;

    /// The point about which the sums take moments, if they do.
    fn centre(&self) -> &[f64] {
        &[]
    }

    /// Restates sums taken about `from` as sums about [`centre`](Self::centre).
    fn recentre(&self, _sums: &mut [f64], _from: &[f64]) {}

    /// The M-step for the parameters in `which`. A state without weight keeps its parameters.
    /// Returns the states that a variance floor holds up.
    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize>;

    /// Raises the updated parameters to any floor from the user or from smoothing. `maximise` leaves
    /// one that is below it there, so code that moves parameters itself must call this.
    fn constrain(&mut self, _update: Update) {}

    /// Sets the parameters in `which`, whatever they were, to a start for training in which row
    /// `t` belongs to state `s` with weight `shares[t][s]`. The start must leave every value of
    /// the support possible, since the rows may be only a sample.
    fn initialise(&mut self, rows: &Observations, shares: &Matrix, which: Params, rng: &mut Rng);

    /// The log density, up to a constant, that `maximise` climbs along with the likelihood.
    fn log_prior(&self, update: Update) -> f64;

    /// The units in which to smooth a fit to these rows.
    fn units(&self, rows: &Observations) -> Units {
        match self.support() {
            Support::Reals | Support::Counts => {
                Units { columns: Resolution::of_columns(rows), scales: Vec::new() }
            }
            _ => Units::default(),
        }
    }

    /// The log-likelihood that states with these expected `visits` may owe to luck. The search
    /// takes it off their start's objective.
    fn luck(&self, _visits: &[f64], _update: Update) -> f64 {
        0.0
    }

    fn n_parameters(&self, which: Params) -> usize;

    fn parameters(&mut self) -> Vec<Parameter<'_>>;

    /// States × columns, or states × symbols for a categorical column.
    fn means(&self) -> Matrix;

    /// Shaped like `means`.
    fn variances(&self) -> Matrix;

    fn sampler(&self) -> Result<Sampler<'_>>;
}

/// A family's kernels. Batches hold from 1 to about 64 steps; `scratch` is theirs to reuse.
pub(crate) trait Evaluator: Send + Sync {
    /// Writes `out[step][state]`: finite or -∞, never NaN. Missing cells are marginalised.
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>);

    /// Adds each row's statistics, weighted by `weights[step][state]`. A weight is any finite
    /// number ≥ 0 (a posterior, or the sum of those of equal rows); padding has weight 0.
    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    );

    /// Roughly the vector operations that `log_likelihoods` spends per step and state.
    fn cost(&self) -> usize;
}

/// Steps per batch when a whole table of rows goes through a kernel.
const TABLE_STEPS: usize = 16;

impl dyn Evaluator + '_ {
    /// Passes `sink` the log-likelihoods, less any constant, of each eight rows: `(first row, [state])`.
    pub(crate) fn tabulate(
        &self,
        isa: Isa,
        rows: &Observations,
        states: usize,
        mut sink: impl FnMut(usize, &mut [Lanes]),
    ) {
        let (lanes, steps) =
            (LaneRows::consecutive(0..rows.n_rows()), rows.n_rows().div_ceil(LANES));
        let (mut values, mut scratch) = (Buffer::zeroed(0), Buffer::zeroed(0));
        let mut out = Buffer::zeroed(steps.min(TABLE_STEPS) * states);
        for first in (0..steps).step_by(TABLE_STEPS) {
            let block = first..steps.min(first + TABLE_STEPS);
            let out = &mut out[..block.len() * states];
            self.log_likelihoods(
                isa,
                rows.batch(isa, &lanes, block.clone(), &mut values),
                out,
                &mut scratch,
            );
            block.zip(out.chunks_exact_mut(states)).for_each(|(step, out)| sink(step * LANES, out));
        }
    }

    /// Adds the statistics of all `rows`, row `t` weighing `weights(t)[s]` in state `s`.
    pub(crate) fn accumulate_rows<'w>(
        &self,
        isa: Isa,
        rows: &Observations,
        weights: impl Fn(usize) -> &'w [f64],
        sums: &mut [f64],
    ) {
        let (lanes, steps) =
            (LaneRows::consecutive(0..rows.n_rows()), rows.n_rows().div_ceil(LANES));
        let states = weights(0).len();
        let [mut values, mut scratch, mut block_weights] = [0; 3].map(Buffer::zeroed);
        for first in (0..steps).step_by(TABLE_STEPS) {
            let block = first..steps.min(first + TABLE_STEPS);
            block_weights.clear();
            block_weights.resize(block.len() * states, Lanes::ZERO);
            for (offset, row) in
                (block.start * LANES..rows.n_rows().min(block.end * LANES)).enumerate()
            {
                for (out, &weight) in
                    block_weights[offset / LANES * states..].iter_mut().zip(weights(row))
                {
                    out.0[offset % LANES] = weight;
                }
            }
            self.accumulate(
                isa,
                rows.batch(isa, &lanes, block, &mut values),
                &block_weights,
                sums,
                &mut scratch,
            );
        }
    }
}

/// The statistics of `rows` when row `t` belongs to state `s` with weight `shares[t][s]`.
pub(super) fn weighted_sums(family: &dyn Family, rows: &Observations, shares: &Matrix) -> Vec<f64> {
    let mut sums = vec![0.0; family.n_sums()];
    family.evaluator().accumulate_rows(Isa::default(), rows, |row| &shares[row], &mut sums);
    sums
}

/// Fails unless a states × columns table of parameters is within the limits and not empty.
pub(super) fn check_size(states: usize, columns: usize) -> Result<()> {
    limits::check_states(states)?;
    limits::check_features(columns)?;
    if columns == 0 {
        return Err(Error::invalid("emissions", "each needs at least one column"));
    }
    limits::check_parameters(&[states, columns])
}

/// Fails unless `table` has a row for each state and every entry can lie in `constraint`.
pub(super) fn check_table(
    name: &'static str,
    table: &Matrix,
    states: usize,
    constraint: Constraint,
) -> Result<()> {
    check_size(states, table.n_columns())?;
    table.expect_shape(name, states, table.n_columns())?;
    check_values(name, table.values(), table.n_columns(), constraint)
}

/// A table with a run of values for each state.
pub(super) fn per_state(
    kind: Params,
    constraint: Constraint,
    values: &mut Matrix,
) -> Parameter<'_> {
    Parameter { kind, constraint, per_state: true, values }
}

/// A sampler for each row of a table of distributions.
pub(super) fn alias_tables(
    name: &'static str,
    table: &Matrix,
) -> Result<Vec<WeightedAliasIndex<f64>>> {
    let tables = table.rows().map(|row| WeightedAliasIndex::new(row.to_vec()));
    tables.collect::<Result<_, _>>().map_err(|error| Error::invalid(name, error.to_string()))
}
