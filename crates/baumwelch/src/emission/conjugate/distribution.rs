//! The conjugate distribution of each family that has one.

use serde::{Deserialize, Serialize};

use super::dirichlet;
use super::expected::{Expected, Term};
use crate::data::Observations;
use crate::emission::evaluator::Evaluator;
use crate::emission::linear::Slopes;
use crate::emission::normal::wishart::{Form, NormalWishart};
use crate::emission::registry::Emission;
use crate::error::{Error, Result};
use crate::exec::Isa;
use crate::math::{digamma, digamma_less_ln, gamma_divergence};
use crate::matrix::Matrix;
use crate::params::{Domain, Update, is_default};

/// The shape of Jeffreys' prior on a Poisson rate, and both parameters of his prior on a mark.
const JEFFREYS: f64 = 0.5;

/// A distribution over the parameters of one emission: its prior, or its posterior.
///
/// Tables have a row for each state. An empty one is unset, for training to fill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "distribution", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Conjugate {
    /// Over the probabilities of a categorical column.
    Dirichlet {
        /// States × symbols. A 0 rules the symbol out.
        concentrations: Matrix,
    },
    /// Over each Poisson rate.
    Gamma {
        /// States × columns: the total count behind each rate.
        shapes: Matrix,
        /// States × columns: the number of rows behind it.
        rates: Matrix,
    },
    /// Over each Bernoulli probability.
    Beta {
        /// States × marks: the rows with the mark.
        present: Matrix,
        /// States × marks: the rows without it.
        absent: Matrix,
    },
    /// Over a Gaussian's means and precisions.
    NormalWishart(NormalWishart),
}

macro_rules! tables_of {
    ($conjugate:expr) => {
        match $conjugate {
            Self::Dirichlet { concentrations } => vec![("concentrations", concentrations)],
            Self::Gamma { shapes, rates } => vec![("shapes", shapes), ("rates", rates)],
            Self::Beta { present, absent } => vec![("present", present), ("absent", absent)],
            Self::NormalWishart(NormalWishart { means, weights, dof, scales }) => {
                vec![("means", means), ("weights", weights), ("dof", dof), ("scales", scales)]
            }
        }
    };
}

/// `function` of the entries of two tables of one shape.
fn zip(left: &Matrix, right: &Matrix, function: impl Fn(f64, f64) -> f64) -> Matrix {
    Matrix::from_fn(left.n_rows(), left.n_columns(), |i, j| function(left[i][j], right[i][j]))
}

fn shape_of(emission: &Emission) -> (usize, usize) {
    let table = emission.tables().parameters()[0].1;
    (table.n_rows(), table.n_columns())
}

/// For each column, the mean of the counts with each weighed by its size, and at least 1. Unlike
/// the plain mean, it reflects rare bursts among many zeros.
fn typical_counts(rows: &Observations) -> Vec<f64> {
    let typical = |column: &[f64]| {
        let present = || column.iter().filter(|count| !count.is_nan());
        (present().map(|count| count * count).sum::<f64>() / present().sum::<f64>()).max(1.0)
    };
    rows.to_matrix().transposed().rows().map(typical).collect()
}

/// Unless they say otherwise, these methods take a distribution that is valid for the emission and
/// has every table, and a prior of the same kind.
impl Conjugate {
    /// The kind that suits `emission`, with every table unset.
    pub fn unset(emission: &Emission) -> Result<Self> {
        let unset = Matrix::default;
        Ok(match emission {
            Emission::Categorical(_) => Self::Dirichlet { concentrations: unset() },
            Emission::Poisson(_) => Self::Gamma { shapes: unset(), rates: unset() },
            Emission::Bernoulli(_) => Self::Beta { present: unset(), absent: unset() },
            Emission::Gaussian(_) => Self::NormalWishart(NormalWishart::default()),
            Emission::Regression(_) => {
                return Err(Error::invalid("variational Bayes", "it takes no covariates or lags"));
            }
            other => {
                let families = "categorical, gaussian, poisson and bernoulli emissions";
                let reason = format!("it is for {families}, not {}", other.name());
                return Err(Error::invalid("variational Bayes", reason));
            }
        })
    }

    /// Its tables, by their names in the model file.
    pub fn tables(&self) -> Vec<(&'static str, &Matrix)> {
        tables_of!(self)
    }

    /// The same tables, to change.
    pub fn tables_mut(&mut self) -> Vec<(&'static str, &mut Matrix)> {
        tables_of!(self)
    }

    /// For each of its tables, the index of the emission's parameter that it describes.
    pub(crate) fn parameters(&self) -> &'static [usize] {
        match self {
            Self::Dirichlet { .. } => &[0],
            Self::Gamma { .. } | Self::Beta { .. } => &[0, 0],
            Self::NormalWishart(_) => &NormalWishart::PARAMETERS,
        }
    }

    /// Fails unless it suits a valid emission. Any table may be unset.
    pub(crate) fn validate(&self, emission: &Emission, wishart: bool) -> Result<()> {
        if std::mem::discriminant(self) != std::mem::discriminant(&Self::unset(emission)?) {
            let reason = format!("it is not the one for a {} emission", emission.name());
            return Err(Error::invalid("distribution", reason));
        }
        if let (Self::NormalWishart(it), Emission::Gaussian(gaussian)) = (self, emission) {
            return it.validate(Form::new(gaussian, wishart));
        }
        let (states, columns) = shape_of(emission);
        for (name, table) in self.tables().into_iter().filter(|(_, it)| !is_default(*it)) {
            table.expect_shape(name, states, columns)?;
            match self {
                Self::Dirichlet { .. } => dirichlet::validate(name, table)?,
                _ => Domain::Positive.check(name, table.values(), columns)?,
            }
        }
        Ok(())
    }

    /// Fills the tables that are unset with a weak prior, in the units of these rows.
    pub(crate) fn complete(
        &mut self,
        emission: &Emission,
        wishart: bool,
        isa: Isa,
        rows: &Observations,
    ) {
        let (states, columns) = shape_of(emission);
        let jeffreys = || Matrix::filled(states, columns, JEFFREYS);
        match (self, emission) {
            (Self::NormalWishart(it), Emission::Gaussian(gaussian)) => {
                it.complete(Form::new(gaussian, wishart), isa, rows);
            }
            (Self::Gamma { shapes, rates }, _) => {
                shapes.fill_if_empty(jeffreys);
                rates.fill_if_empty(|| {
                    let typical = typical_counts(rows);
                    Matrix::from_fn(states, columns, |i, j| shapes[i][j] / typical[j])
                });
            }
            (Self::Dirichlet { concentrations }, _) => {
                concentrations.fill_if_empty(|| dirichlet::weak((states, columns)));
            }
            (it, _) => it.tables_mut().into_iter().for_each(|(_, it)| it.fill_if_empty(jeffreys)),
        }
    }

    /// Gives `emission` its mean parameters. A covariance is the inverse of the mean precision.
    pub(crate) fn summarise(&self, emission: &mut Emission) {
        let means = match self {
            Self::Dirichlet { concentrations } => vec![dirichlet::means(concentrations)],
            Self::Gamma { shapes, rates } => vec![zip(shapes, rates, |shape, rate| shape / rate)],
            Self::Beta { present, absent } => vec![zip(present, absent, |a, b| a / (a + b))],
            Self::NormalWishart(it) => vec![it.means.clone(), it.covariances()],
        };
        let tables = emission.tables_mut().parameters_mut();
        tables.into_iter().zip(means).for_each(|((_, table), means)| *table = means);
    }

    /// The kernels of the variational E-step, from the `own` ones of its `summary`.
    pub(crate) fn evaluator<'a>(
        &self,
        summary: &Emission,
        wishart: bool,
        own: Box<dyn Evaluator + 'a>,
    ) -> Box<dyn Evaluator + 'a> {
        let by_cell = |it: Matrix| Slopes::from_fn(it.n_rows(), it.n_columns(), |i, j| it[i][j]);
        let linear = |slopes: Matrix| Term::Linear(by_cell(slopes));
        let (term, offsets, imputing) = match (self, summary) {
            (Self::Dirichlet { concentrations: table }, _) => {
                let logs = dirichlet::expected_logs(table);
                (Term::Symbols(logs), Matrix::filled(table.n_rows(), 1, 0.0), false)
            }
            // Without a constant, its own kernels give large counts their whole densities.
            (Self::Gamma { shapes, .. }, _) if own.log_constant().is_none() => {
                (Term::Tilted(by_cell(shapes.map(digamma_less_ln))), shapes.map(|_| 0.0), false)
            }
            (Self::Gamma { shapes, rates }, _) => {
                let slopes = zip(shapes, rates, |shape, rate| digamma(shape) - rate.ln());
                (linear(slopes), zip(shapes, rates, |shape, rate| -shape / rate), false)
            }
            (Self::Beta { present, absent }, _) => {
                let slopes = zip(present, absent, |a, b| digamma(a) - digamma(b));
                (linear(slopes), zip(present, absent, |a, b| digamma(b) - digamma(a + b)), false)
            }
            (Self::NormalWishart(it), Emission::Gaussian(gaussian)) => {
                let offsets = it.offsets(Form::new(gaussian, wishart));
                (Term::Own, offsets, gaussian.covariances.kind.is_matrix())
            }
            _ => unreachable!("validation pairs each distribution with its family"),
        };
        Box::new(Expected::new(own, term, offsets, imputing))
    }

    /// Becomes, in the free parameters, the posterior given `sums` that are centred as `summary`'s.
    pub(crate) fn update(
        &mut self,
        prior: &Self,
        summary: &Emission,
        sums: &[f64],
        update: Update,
    ) {
        if let (Self::NormalWishart(it), Self::NormalWishart(prior), Emission::Gaussian(gaussian)) =
            (&mut *self, prior, summary)
        {
            it.update(prior, gaussian, sums, update);
        } else if update.changes(0) {
            // These families' sums are a table of counts for each of the distribution's tables.
            let priors = prior.tables();
            let counts = sums.chunks(sums.len() / priors.len());
            for (((_, own), (_, prior)), counts) in
                self.tables_mut().into_iter().zip(priors).zip(counts)
            {
                *own = dirichlet::updated(prior, counts);
            }
        }
    }

    /// Raises its variances to the floors that an [`update`](Self::update) would keep.
    pub(crate) fn constrain(&mut self, prior: &Self, summary: &Emission, update: Update) {
        if let (Self::NormalWishart(it), Self::NormalWishart(prior), Emission::Gaussian(gaussian)) =
            (self, prior, summary)
        {
            it.constrain(prior, gaussian, update);
        }
    }

    /// Its Kullback-Leibler divergence from the prior.
    pub(crate) fn divergence(&self, prior: &Self, emission: &Emission, wishart: bool) -> f64 {
        let sum_over_pairs = |term: fn([f64; 2], [f64; 2]) -> f64| {
            let [own, prior] = [self, prior].map(|it| {
                let tables = it.tables();
                tables[0].1.values().iter().zip(tables[1].1.values()).map(|(&a, &b)| [a, b])
            });
            own.zip(prior).map(|(own, prior)| term(own, prior)).sum()
        };
        match (self, prior, emission) {
            (Self::Dirichlet { concentrations }, Self::Dirichlet { concentrations: prior }, _) => {
                dirichlet::divergence(concentrations, prior)
            }
            (Self::Gamma { .. }, ..) => sum_over_pairs(gamma_divergence),
            (Self::Beta { .. }, ..) => {
                sum_over_pairs(|own, prior| dirichlet::row_divergence(&own, &prior))
            }
            (Self::NormalWishart(it), Self::NormalWishart(prior), Emission::Gaussian(gaussian)) => {
                it.divergence(prior, Form::new(gaussian, wishart))
            }
            _ => unreachable!("validation pairs each distribution with its family"),
        }
    }
}
