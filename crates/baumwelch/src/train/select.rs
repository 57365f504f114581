//! Choosing the number of states.

use super::report::{Control, Fit, Progress, Stop};
use super::settings::Training;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::model::Hmm;
use crate::params::Params;

/// All that an information criterion needs to know about a fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merit {
    /// Its log-likelihood on the training data.
    pub log_likelihood: f64,
    /// Its number of free parameters.
    pub parameters: usize,
    /// The rows of the training data, each counted by its weight.
    pub rows: f64,
}

impl Merit {
    /// Akaike's information criterion. Lower is better.
    pub fn aic(self) -> f64 {
        2.0 * (self.parameters as f64 - self.log_likelihood)
    }

    /// The Bayesian information criterion. Lower is better.
    pub fn bic(self) -> f64 {
        self.parameters as f64 * self.rows.ln() - 2.0 * self.log_likelihood
    }
}

/// The index of the first fit with the least loss, given whether each has a collapsed state and its
/// loss. A collapsed state makes a likelihood meaningless, so such fits come last.
pub fn best_fit(fits: impl IntoIterator<Item = (bool, f64)>) -> Result<usize> {
    let best = fits
        .into_iter()
        .enumerate()
        .min_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    best.map(|(index, _)| index).ok_or(Error::invalid("models", "there are none to compare"))
}

impl Hmm {
    /// [`Merit::aic`], where the parameters in `fitted` were.
    pub fn aic(&self, log_likelihood: f64, fitted: Params) -> f64 {
        Merit { log_likelihood, parameters: self.n_parameters(fitted), rows: 1.0 }.aic()
    }

    /// [`Merit::bic`] on this many rows, where the parameters in `fitted` were.
    pub fn bic(&self, log_likelihood: f64, rows: f64, fitted: Params) -> f64 {
        Merit { log_likelihood, parameters: self.n_parameters(fitted), rows }.bic()
    }
}

/// What makes one fit better than another.
#[derive(Clone, Copy, Debug)]
pub enum Criterion<'a> {
    /// The lowest [`Hmm::bic`].
    Bic,
    /// The lowest [`Hmm::aic`].
    Aic,
    /// The highest log-likelihood of these other data.
    HeldOut(&'a Dataset<'a>),
    /// The highest [`Fit::lower_bound`], among variational models.
    LowerBound,
}

/// One of the fits in a [`Comparison`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// The fit.
    pub fit: Fit,
    /// Its log-likelihood on the training data.
    pub log_likelihood: f64,
    /// Its number of free parameters.
    pub parameters: usize,
    /// See [`Hmm::aic`].
    pub aic: f64,
    /// See [`Hmm::bic`].
    pub bic: f64,
    /// Its log-likelihood on the held-out data, if those are the criterion.
    pub held_out: Option<f64>,
}

/// Fits of several shapes to the same data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The fits, in the order of their models.
    pub candidates: Vec<Candidate>,
    /// The index of the best. Without smoothing a state may collapse, and then its fit comes last.
    pub best: usize,
    /// Whether cancelling left later models out.
    pub cancelled: bool,
}

impl Comparison {
    /// Picks the best of fits made by [`Training::candidate`] with the same criterion.
    pub fn of(engine: &Engine, candidates: Vec<Candidate>, criterion: Criterion) -> Result<Self> {
        let loss = |candidate: &Candidate| match (criterion, candidate.held_out) {
            (_, Some(held_out)) => -held_out,
            (Criterion::Aic, _) => candidate.aic,
            (Criterion::LowerBound, _) => {
                candidate.fit.lower_bound().map_or(f64::INFINITY, |it| -it)
            }
            _ => candidate.bic,
        };
        let best = best_fit(candidates.iter().map(|it| (!it.fit.collapsed.is_empty(), loss(it))))?;
        if let Criterion::HeldOut(held_out) = criterion
            && candidates.iter().all(|candidate| candidate.held_out == Some(f64::NEG_INFINITY))
            && let Err(impossible) = engine.e_step(&candidates[best].fit.model, held_out)
        {
            return Err(Error::invalid("held-out data", impossible.to_string()));
        }
        Ok(Self { candidates, best, cancelled: false })
    }
}

impl Training {
    /// Fits each of `models`, such as blank ones with a range of numbers of states, and picks one.
    pub fn compare(
        &self,
        engine: &Engine,
        models: impl IntoIterator<Item = Hmm>,
        data: &Dataset,
        criterion: Criterion,
        mut progress: impl FnMut(&Progress) -> Control,
    ) -> Result<Comparison> {
        let (mut candidates, mut cancelled) = (Vec::new(), false);
        for model in models {
            match self.candidate(engine, model, data, criterion, &mut progress) {
                Err(Error::Interrupted) if !candidates.is_empty() => {
                    cancelled = true;
                    break;
                }
                candidate => candidates.push(candidate?),
            }
        }
        Ok(Comparison { cancelled, ..Comparison::of(engine, candidates, criterion)? })
    }

    /// One fit of a comparison. Cancelling it is an [`Error::Interrupted`].
    pub fn candidate(
        &self,
        engine: &Engine,
        model: Hmm,
        data: &Dataset,
        criterion: Criterion,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Candidate> {
        let held_out = match criterion {
            Criterion::HeldOut(held_out) => Some(held_out),
            Criterion::LowerBound if model.variational.is_none() => {
                return Err(Error::invalid(
                    "criterion",
                    "the lower bound needs variational models",
                ));
            }
            Criterion::Aic | Criterion::Bic | Criterion::LowerBound => None,
        };
        model.validate()?;
        held_out.map(|held_out| held_out.check(&model, engine)).transpose()?;
        let scored = Self { score_last: true, ..self.clone() };
        let fit = scored.fit_with(engine, model, data, progress)?;
        let log_likelihood =
            fit.log_likelihood.filter(|_| fit.stop != Stop::Cancelled).ok_or(Error::Interrupted)?;
        Ok(Candidate {
            log_likelihood,
            parameters: fit.model.n_parameters(self.update),
            aic: fit.model.aic(log_likelihood, self.update),
            bic: fit.model.bic(log_likelihood, fit.model.explained_rows(data), self.update),
            held_out: held_out.map(|held_out| engine.score(&fit.model, held_out)).transpose()?,
            fit,
        })
    }
}
