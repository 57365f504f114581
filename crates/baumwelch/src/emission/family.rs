//! What the rest of the library asks of an emission family. A family knows no recursion.

use std::any::Any;
use std::borrow::Cow;

use rand_distr::weighted::WeightedAliasIndex;

use super::covariances::CovarianceType;
use super::evaluator::{Evaluator, Weighted};
use crate::data::{Observations, Support, Units};
use crate::error::{Error, Result};
use crate::exec::Isa;
use crate::limits;
use crate::math::{Rng, Tails};
use crate::matrix::Matrix;
use crate::params::{Params, Tables, Update};

/// The sizes of a blank emission. A family ignores those that it has no use for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// The number of states.
    pub states: usize,
    /// The number of columns or, for a categorical column, of symbols.
    pub columns: usize,
    /// The number of components in each state of a mixture.
    pub components: usize,
    /// The form of any covariances.
    pub covariance: CovarianceType,
}

impl Shape {
    /// Two components in a mixture, and diagonal covariances.
    pub fn new(states: usize, columns: usize) -> Self {
        Self { states, columns, components: 2, covariance: CovarianceType::Diagonal }
    }
}

/// Draws one row from a state.
pub(crate) type Sampler<'a> = Box<dyn Fn(usize, &mut Rng, &mut [f64]) + Sync + 'a>;

/// Given a state, a column, a value and a row: the tails of that column at that value, with the other
/// columns marginalised. The row matters only for its regressors, or for a multinomial's total.
pub(crate) type Cumulative<'a> = Box<dyn Fn(usize, usize, f64, &[f64]) -> Tails + Sync + 'a>;

/// A family's mathematics. Every method but `width`, `reset` and `validate` may assume it valid.
pub(crate) trait Family: Tables + Any + Send + Sync {
    /// The number of columns in a row.
    fn width(&self) -> usize;

    fn support(&self) -> Support;

    /// Gives it valid tables of this shape, for training to fill.
    fn reset(&mut self, shape: Shape) -> Result<()> {
        let Shape { states, columns, .. } = shape;
        check_size(self.support(), states, columns)?;
        for (spec, table) in self.parameters_mut() {
            limits::check_table_memory(states * columns)?;
            *table = Matrix::filled(states, columns, spec.domain.neutral(columns));
        }
        Ok(())
    }

    /// Checks shapes, limits, parameters and priors. By default all are states × columns.
    fn validate(&self, states: usize) -> Result<()> {
        check_tables(self, states)
    }

    /// The number of earlier states on which a row's density depends. With any, the states of its
    /// kernels and its sums are *histories*: numbers whose digits are states, the present one highest.
    fn memory(&self) -> usize {
        0
    }

    /// Derives what the kernels need. Called once a pass.
    fn evaluator(&self, isa: Isa) -> Box<dyn Evaluator + '_>;

    /// The length of the sufficient statistics, which are linear in the posteriors.
    fn n_sums(&self) -> usize;

    /// The parameters on which the sums depend, such as the point about which they take moments.
    fn centre(&self) -> Cow<'_, [f64]> {
        Cow::Borrowed(&[])
    }

    /// Restates sums taken about `from` as sums about [`centre`](Self::centre).
    fn recentre(&self, _sums: &mut [f64], _from: &[f64]) {}

    /// The M-step. A state without weight keeps its parameters. Returns the collapsed states.
    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize>;

    /// The derivative of the log-likelihood by each entry of each table, given `sums` that were taken
    /// under these parameters. [`Hmm::gradient`](crate::Hmm::gradient) has the conventions.
    fn gradient(&self, sums: &[f64]) -> Vec<Matrix>;

    /// Removes any free parameters that a start has to be safe, and that the `sums` of all the data
    /// show no need for. The last M-step has made them too small to matter.
    fn prune(&mut self, _sums: &[f64], _update: Update) {}

    /// Brings the updated parameters within any bounds, and any floor from the user or from smoothing.
    /// `maximise` leaves one that is outside there, so code that moves parameters itself must call this.
    fn constrain(&mut self, _update: Update) {}

    /// Sets the tables of the kinds in `which` to a start for training. The start must leave every
    /// value of the support possible, since the rows may be only a sample.
    fn initialise(&mut self, rows: Weighted, which: Params, rng: &mut Rng);

    /// The log density, up to a constant, that `maximise` climbs along with the likelihood.
    fn log_prior(&self, update: Update) -> f64;

    /// Gives each state a prior of `rows` imagined rows with these column `means`. Says whether
    /// the family has such a prior.
    fn imagine(&mut self, _means: &[f64], _rows: f64) -> bool {
        false
    }

    /// For a law, entries × features: what its prior, or else smoothing, adds to their sums.
    fn imagined(&self, _update: Update) -> Matrix {
        Matrix::default()
    }

    /// Gives its probabilities or weights a prior with this concentration. Says whether it has one.
    fn concentrate(&mut self, concentration: f64) -> bool {
        let kinds = Params::PROBABILITIES | Params::WEIGHTS;
        let has_shares = self.parameters().iter().any(|(spec, _)| kinds.contains(spec.kind));
        let mut settings = self.priors_mut();
        settings.retain(|(setting, _)| has_shares && setting.flat == 1.0);
        settings.iter_mut().for_each(|(_, value)| **value = concentration.into());
        !settings.is_empty()
    }

    /// If its one table holds means, and a cell x has the log density x × slope + offset but for a
    /// constant: the function from a mean to those two.
    fn linear_form(&self) -> Option<fn(f64) -> [f64; 2]> {
        None
    }

    /// The units in which to smooth a fit to these rows.
    fn units(&self, _isa: Isa, _rows: &Observations) -> Units {
        Units::default()
    }

    /// Rows × any number of columns: what the search should cluster, if not the rows themselves.
    fn clues(&self, _rows: &Observations) -> Option<Matrix> {
        None
    }

    /// The log-likelihood that states with these expected `visits` may owe to luck. The search
    /// takes it off their start's objective.
    fn luck(&self, _visits: &[f64], _update: Update) -> f64 {
        0.0
    }

    /// The means and the variances: states × columns, or states × symbols for a categorical column.
    fn moments(&self) -> (Matrix, Matrix);

    /// The centre and the variance of most of the cells, which are finite however heavy the tails.
    fn bulk(&self) -> (Matrix, Matrix) {
        self.moments()
    }

    /// For a table of real numbers, the change in each entry that moves the cells by about their
    /// standard deviation, unless it is that deviation itself.
    fn unit(&self, _table: usize) -> Option<Matrix> {
        None
    }

    fn sampler(&self) -> Result<Sampler<'_>>;

    /// Its distribution function, if it has one. It takes the values of the support, and their limits.
    fn cumulative(&self) -> Option<Cumulative<'_>> {
        None
    }
}

/// A family of any type. It lets one family hold another.
pub(crate) trait HasFamily: Any + Send + Sync {
    fn family(&self) -> &dyn Family;

    fn family_mut(&mut self) -> &mut dyn Family;
}

/// Fails unless a states × columns table of parameters is within the limits and not empty.
pub(crate) fn check_size(support: Support, states: usize, columns: usize) -> Result<()> {
    limits::check_states(states)?;
    match support {
        Support::Symbols(_) => limits::check_symbols(columns)?,
        _ => limits::check_features(columns)?,
    }
    if columns == 0 {
        return Err(Error::invalid("emissions", "each needs at least one column or symbol"));
    }
    limits::check_parameters(&[states, columns])
}

/// Fails unless every table and setting is states × columns and in its range.
pub(crate) fn check_tables(family: &(impl Family + ?Sized), states: usize) -> Result<()> {
    let tables = family.parameters();
    let columns = tables[0].1.n_columns();
    check_size(family.support(), states, columns)?;
    for (spec, table) in tables {
        table.expect_shape(spec.name, states, columns)?;
        spec.domain.check(spec.name, table.values(), columns)?;
    }
    let mut priors = family.priors().into_iter();
    priors.try_for_each(|(it, value)| value.validate(it.name, (states, columns), it.flat))
}

/// A sampler for each row of a table of distributions.
pub(crate) fn alias_tables(
    name: &'static str,
    table: &Matrix,
) -> Result<Vec<WeightedAliasIndex<f64>>> {
    let tables = table.rows().map(|row| WeightedAliasIndex::new(row.to_vec()));
    tables.collect::<Result<_, _>>().map_err(|error| Error::invalid(name, error.to_string()))
}
