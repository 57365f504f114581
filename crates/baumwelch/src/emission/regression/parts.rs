//! The parameters of a regression.

use serde::{Deserialize, Serialize};

use crate::emission::family::{Family, HasFamily};
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::params::{Domain, Hyperparameter, Params, Setting, Spec, Tables, is_default};

pub(super) const COVARIATE_SLOPES: Spec =
    Spec { name: "covariate_slopes", kind: Params::SLOPES, domain: Domain::Real };
pub(super) const LAG_SLOPES: Spec =
    Spec { name: "lag_slopes", kind: Params::SLOPES, domain: Domain::Real };

/// An emission whose means depend on covariates, on its own earlier rows, or on both.
/// [`Hmm::regress`](crate::Hmm::regress) makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Regression<E> {
    /// The emission where every covariate and every lag is at its centre, or every deviation is 0.
    pub base: E,
    /// What moves its means.
    pub regressors: Regressors,
}

/// The inputs of a [`Regression`], and their slopes on the scale of its [`Link`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Regressors {
    /// The names of some of the model's [`covariates`](crate::Hmm::covariates).
    #[serde(skip_serializing_if = "is_default")]
    pub covariates: Vec<String>,
    /// For each state, columns × [terms](crate::Design), row after row. Empty without covariates.
    #[serde(skip_serializing_if = "is_default")]
    pub covariate_slopes: Matrix,
    /// The number of earlier rows on which a row depends.
    #[serde(skip_serializing_if = "is_default")]
    pub lags: usize,
    /// How those rows act on it.
    #[serde(skip_serializing_if = "is_default")]
    pub lag_form: LagForm,
    /// For each state, columns × lags × columns: entry (j, n, i) is the effect on column j of column
    /// i, n + 1 rows before. Empty without lags.
    #[serde(skip_serializing_if = "is_default")]
    pub lag_slopes: Matrix,
    /// For each column, the value at which its lags have no effect. None count as zeros, and a fit
    /// that initialises the model replaces them by the means, unless the slopes were given.
    #[serde(skip_serializing_if = "is_default")]
    pub lag_centres: Vec<f64>,
    /// For each term and then each lag of each column, the change against which a slope counts as
    /// steep. None count as ones, and a fit that initialises the model finds them.
    #[serde(skip_serializing_if = "is_default")]
    pub scales: Vec<f64>,
}

/// How earlier rows act on a row's mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LagForm {
    /// Their values are regressors, so that after a change of state the series drifts to its new level.
    #[default]
    Regressors,
    /// Their deviations from the means of their own states are, so that it jumps there. This is
    /// Hamilton's autoregression.
    Deviations,
}

impl LagForm {
    /// Its name in model files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Regressors => "regressors",
            Self::Deviations => "deviations",
        }
    }
}

impl std::str::FromStr for LagForm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Regressors, Self::Deviations].into_iter().find(|it| it.name() == name);
        let reason = || format!("{name:?} is neither \"regressors\" nor \"deviations\"");
        found.ok_or_else(|| Error::invalid("lag form", reason()))
    }
}

/// The function of a mean that is linear in the regressors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Link {
    /// The mean itself.
    Identity,
    /// Its natural logarithm.
    Log,
    /// The logarithm of a probability's odds.
    Logit,
}

impl Link {
    /// The link of the family with this name in model files, if it can be regressed.
    pub fn of(family: &str) -> Option<Self> {
        match family {
            "gaussian" | "student_t" => Some(Self::Identity),
            "poisson" | "negative_binomial" | "gamma" => Some(Self::Log),
            "bernoulli" | "binomial" => Some(Self::Logit),
            _ => None,
        }
    }

    /// A mean, or a probability, on the scale of the link.
    pub fn apply(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Log => mean.ln(),
            Self::Logit => mean.ln() - (-mean).ln_1p(),
        }
    }

    /// The mean after a `shift` on that scale.
    pub(crate) fn shifted(self, mean: f64, shift: f64) -> f64 {
        let factor = || shift.clamp(-LONGEST_SHIFT, LONGEST_SHIFT).exp();
        match self {
            Self::Identity => mean + shift,
            Self::Log => (mean * factor()).min(f64::MAX),
            Self::Logit => mean / (mean + (1.0 - mean) / factor()),
        }
    }
}

/// A longer shift of a logarithm or a logit counts as this long, so that nothing overflows.
pub(super) const LONGEST_SHIFT: f64 = 300.0;

impl Regressors {
    /// The tables that are in use.
    fn tables(&self) -> impl Iterator<Item = (Spec, &Matrix)> {
        let covariates =
            (!self.covariates.is_empty()).then_some((COVARIATE_SLOPES, &self.covariate_slopes));
        covariates.into_iter().chain((self.lags > 0).then_some((LAG_SLOPES, &self.lag_slopes)))
    }
}

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily> Regression<E> {
    /// The link of a valid regression.
    pub fn link(&self) -> Link {
        Link::of(self.base.family().family()).unwrap_or(Link::Identity)
    }

    pub(super) fn base(&self) -> &dyn Family {
        self.base.family()
    }

    /// The base's table of means, or of probabilities.
    pub(crate) fn intercepts(&self) -> &Matrix {
        self.base().parameters()[0].1
    }

    pub(super) fn intercepts_mut(&mut self) -> &mut Matrix {
        self.base.family_mut().parameters_mut().swap_remove(0).1
    }

    /// How many of the base's first tables a shift moves. A gamma's deviation moves with its mean,
    /// which keeps its shape.
    pub(crate) fn n_moving_tables(&self) -> usize {
        if self.base().family() == "gamma" { 2 } else { 1 }
    }
}

impl<E: HasFamily> Tables for Regression<E> {
    fn family(&self) -> &'static str {
        self.base().family()
    }

    fn parameters(&self) -> Vec<(Spec, &Matrix)> {
        self.base().parameters().into_iter().chain(self.regressors.tables()).collect()
    }

    fn parameters_mut(&mut self) -> Vec<(Spec, &mut Matrix)> {
        let Regressors { covariates, covariate_slopes, lags, lag_slopes, .. } =
            &mut self.regressors;
        let mut tables = self.base.family_mut().parameters_mut();
        tables.extend((!covariates.is_empty()).then_some((COVARIATE_SLOPES, covariate_slopes)));
        tables.extend((*lags > 0).then_some((LAG_SLOPES, lag_slopes)));
        tables
    }

    fn priors(&self) -> Vec<(Setting, &Hyperparameter)> {
        self.base().priors()
    }

    fn priors_mut(&mut self) -> Vec<(Setting, &mut Hyperparameter)> {
        self.base.family_mut().priors_mut()
    }
}
