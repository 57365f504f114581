//! Choosing the number of states.

use super::{Control, Fit, Progress, Stop, Training};
use crate::{Dataset, Engine, Error, Hmm, Params, Result};

impl Hmm {
    /// Akaike's information criterion, where the parameters in `fitted` were. Lower is better.
    pub fn aic(&self, log_likelihood: f64, fitted: Params) -> f64 {
        2.0 * (self.n_parameters(fitted) as f64 - log_likelihood)
    }

    /// The Bayesian information criterion on this many rows. Lower is better.
    pub fn bic(&self, log_likelihood: f64, rows: f64, fitted: Params) -> f64 {
        self.n_parameters(fitted) as f64 * rows.ln() - 2.0 * log_likelihood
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
            _ => candidate.bic,
        };
        let collapsed = |candidate: &Candidate| !candidate.fit.collapsed.is_empty();
        let (best, winner) = (candidates.iter().enumerate())
            .min_by(|(_, a), (_, b)| {
                collapsed(a).cmp(&collapsed(b)).then(loss(a).total_cmp(&loss(b)))
            })
            .ok_or(Error::invalid("models", "there are none to compare"))?;
        if let Criterion::HeldOut(held_out) = criterion
            && candidates.iter().all(|candidate| candidate.held_out == Some(f64::NEG_INFINITY))
            && let Err(impossible) = engine.e_step(&winner.fit.model, held_out)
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
            Criterion::Aic | Criterion::Bic => None,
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
            bic: fit.model.bic(log_likelihood, data.weighted_rows(), self.update),
            held_out: held_out.map(|held_out| engine.score(&fit.model, held_out)).transpose()?,
            fit,
        })
    }
}
