//! The settings of a fit.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};
use crate::model::{Freedom, Hmm};
use crate::params::{Params, Selector};

/// How to train a model. The default initialises everything and runs to convergence.
///
/// ```
/// use baumwelch::emission::Categorical;
/// use baumwelch::{Chain, Dataset, Engine, Hmm, Observations, Training};
///
/// let symbols: Vec<u8> = [0, 0, 0, 0, 1, 1, 1, 1].repeat(10);
/// let data = Dataset::new(Observations::symbols(symbols))?;
/// let blank = Hmm::new(Chain::uniform(2)?, Categorical::blank(2, 2)?)?;
/// let fit = Training::default().fit(&Engine::new(), blank, &data)?;
/// assert!(fit.model.emissions[0].means()[0][0] > 0.99);
/// # Ok::<(), baumwelch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// The parameters to find a start for. The others start as the model has them.
    pub initialise: Params,
    /// Parameters that start as the model has them, although `initialise` has their kind.
    pub supplied: Vec<Selector>,
    /// The parameters that iterations change, but for those that the model [fixes](Hmm::fixed).
    pub update: Params,
    /// The most iterations after the search.
    pub max_iterations: usize,
    /// Training ends with the first iteration that finds its predecessor to have raised the
    /// objective by less than this; -∞ never ends it. `None` means the
    /// [`default_tolerance`](Self::default_tolerance).
    pub tolerance: Option<f64>,
    /// The seed of every random choice.
    pub seed: u64,
    /// The least number of starts that the search tries; 1 means no search. `None` suits the number to the model and the data.
    pub starts: Option<usize>,
    /// Whether a fit that chooses its own start adds a weak [`Smoothing`](crate::Smoothing) prior to the parameters
    /// that have none. A fit from a supplied start never does.
    pub smoothing: bool,
    /// Whether iterations may extrapolate. The objective still never falls. They always may for
    /// a chain with covariates or durations, or in continuous time.
    pub accelerate: bool,
    /// Whether to spend a last pass on the returned model's entry in the history.
    pub score_last: bool,
    /// Continues from a checkpoint, without a search: the `Progress::earlier` that came with
    /// the model. With the other settings unchanged and no acceleration, the result is that of
    /// an uninterrupted run.
    pub resume: Option<Vec<f64>>,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            initialise: Params::all(),
            supplied: Vec::new(),
            update: Params::all(),
            max_iterations: 1000,
            tolerance: None,
            seed: 0,
            starts: None,
            smoothing: true,
            accelerate: false,
            score_last: true,
            resume: None,
        }
    }
}

/// The most starts that a search may be asked for.
const MAX_STARTS: usize = 10_000;

impl Training {
    /// The tolerance for this many rows where none is given: (rows / 10⁶)², kept from 10⁻⁶ to
    /// 10⁻², and at least 10⁻⁸ a row. Where passes are cheap, it buys more digits.
    pub fn default_tolerance(rows: f64) -> f64 {
        (rows / 1e6).powi(2).clamp(1e-6, 1e-2).max(1e-8 * rows)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.tolerance.is_some_and(f64::is_nan) {
            return Err(Error::invalid("tolerance", "it is not a number"));
        }
        match self.starts {
            Some(0) => Err(Error::invalid("starts", "the search needs at least one")),
            Some(size) if size > MAX_STARTS => {
                Err(Error::TooLarge { what: "starts", size, limit: MAX_STARTS })
            }
            _ => Ok(()),
        }
    }

    /// These settings for the search of a valid model on this many `rows`. Regimes that differ in
    /// their slopes leave many optima, so a small regression gets more starts than usual.
    pub(crate) fn for_search(&self, model: &Hmm, rows: usize) -> Self {
        /// What those starts may cost in all, as rows × statistics.
        const BUDGET: usize = 3_000_000;
        const STARTS: RangeInclusive<usize> = 16..=128;
        let sums: usize = model.emissions.iter().map(|it| it.family().n_sums()).sum();
        let affordable = (BUDGET / rows.saturating_mul(sums).max(1)).min(*STARTS.end());
        let gets_more =
            model.has_regressions() && model.n_states() > 1 && STARTS.contains(&affordable);
        Self { starts: self.starts.or(gets_more.then_some(affordable)), ..self.clone() }
    }

    /// The parameters of a valid model that are to be initialised.
    pub(crate) fn blanks(&self, model: &Hmm) -> Result<Freedom> {
        Freedom::new(model, self.initialise, &self.supplied)
    }

    /// Whether a start or a prior is to be chosen from some of the data.
    pub(crate) fn needs_sample(&self, model: &Hmm) -> Result<bool> {
        let lacks_prior = model.variational.as_ref().is_some_and(|it| !it.prior.is_complete());
        Ok(lacks_prior || self.initialises(model)?)
    }

    pub(crate) fn initialises(&self, model: &Hmm) -> Result<bool> {
        Ok(!self.initialise.is_empty() && !self.blanks(model)?.kinds(|_| true).is_empty())
    }
}
