//! What training maximises, and the M-step that raises it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::freedom::Freedom;
use super::hmm::Hmm;
use super::lower::Valid;
use crate::data::{Dataset, Units};
use crate::dynamics::{Ascent, Chain, Runaway};
use crate::emission::{Emission, Family};
use crate::engine::Statistics;
use crate::error::Result;
use crate::exec::Engine;
use crate::params::{Params, Update};

/// What an M-step had to work around.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MStep {
    /// States with no expected visits or, in a variational model, with under half a row.
    pub unvisited: Vec<usize>,
    /// States that have collapsed onto tied values, so that only rounding limits their likelihood.
    pub collapsed: Vec<usize>,
}

/// A weak prior, in the units of some data, that keeps every outcome possible and every variance
/// away from zero. It applies to the parameters that have no prior of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smoothing {
    /// For each emission.
    units: Vec<Units>,
}

impl Smoothing {
    /// The smoothing for `data`, which `model` must be able to read.
    pub(crate) fn new(engine: &Engine, model: &Hmm, data: &Dataset) -> Self {
        let blocks = model.emissions.iter().zip(data.parts());
        Self { units: blocks.map(|(it, rows)| it.family().units(engine.isa(), rows)).collect() }
    }

    /// Whether it was made for emissions as wide as those of `model`. If not, it has no effect.
    fn suits(&self, model: &Hmm) -> bool {
        let suits = |(units, emission): (&Units, &Emission)| {
            [0, emission.width()].contains(&units.columns.len())
        };
        self.units.len() == model.emissions.len()
            && self.units.iter().zip(&model.emissions).all(suits)
    }
}

/// The log-likelihood plus the log prior of the free parameters, for valid models of one shape.
#[derive(Clone, Debug)]
pub(crate) struct Objective {
    pub free: Freedom,
    pub smoothing: Option<Smoothing>,
}

impl Objective {
    pub fn new(model: &Hmm, update: Params, smoothing: Option<&Smoothing>) -> Result<Self> {
        let smoothing = smoothing.filter(|it| it.suits(model)).cloned();
        Ok(Self { free: Freedom::new(model, update, &[])?, smoothing })
    }

    /// The units in which an emission is smoothed, if it is.
    pub fn units(&self, emission: usize) -> Option<&Units> {
        self.of(Some(emission)).smoothing
    }

    /// The update of one emission, or with `None` of the chain.
    pub(super) fn of(&self, emission: Option<usize>) -> Update<'_> {
        let smoothing = self.smoothing.as_ref();
        let smoothing = smoothing.map(|it| emission.map_or(Units::NONE, |index| &it.units[index]));
        Update { free: self.free.of(emission), smoothing }
    }

    /// The update of the chain, but of only these `free` parameters.
    pub fn restricted<'a>(&'a self, free: &'a Freedom) -> Update<'a> {
        Update { free: free.of(None), ..self.of(None) }
    }

    fn sum_over_emissions(&self, model: &Hmm, term: impl Fn(&dyn Family, Update) -> f64) -> f64 {
        let emissions = model.emissions.iter().enumerate();
        emissions.map(|(index, it)| term(it.family(), self.of(Some(index)))).sum()
    }

    /// The log density of the free parameters, up to a constant. For a variational model, it is
    /// what turns the log normaliser into the lower bound.
    pub fn log_prior(&self, model: &Hmm) -> f64 {
        if model.variational.is_some() {
            return -model.divergence();
        }
        model.chain.log_prior(self.of(None))
            + model.chain.log_prior_of_slopes(&model.covariates, self.of(None))
            + model.chain.durations.as_ref().map_or(0.0, |it| it.log_prior(self.of(None)))
            + self.sum_over_emissions(model, |family, update| family.log_prior(update))
    }

    /// Its gradient and curvature in the chain's logits, given the statistics of `model`.
    pub fn ascent<'a>(&'a self, model: &'a Hmm, statistics: &Statistics) -> Result<Ascent<'a>> {
        statistics.check(Valid::after_m_steps(model))?;
        Ascent::new(&model.chain, &model.covariates, statistics.of_chain(), self.of(None))
    }

    /// The [steepened](Chain::steepened) copies of a valid model's chain.
    pub fn steepened<'a>(
        &'a self,
        model: &'a Hmm,
    ) -> Result<impl Iterator<Item = (Runaway, Chain)>> {
        model.chain.steepened(&model.covariates, self.of(None))
    }

    /// The log-likelihood that a model with these expected `visits` may owe to luck.
    pub fn luck(&self, model: &Hmm, visits: &[f64]) -> f64 {
        self.sum_over_emissions(model, |family, update| family.luck(visits, update))
    }

    /// Ties the shared parameters, and raises the free ones to the floors that an M-step would keep.
    pub fn constrain(&self, model: &mut Hmm) {
        self.free.tie(model);
        for (index, emission) in model.emissions.iter_mut().enumerate() {
            emission.family_mut().constrain(self.of(Some(index)));
        }
    }

    /// Removes what the `statistics` of all the data show no need for.
    pub fn prune(&self, model: &mut Hmm, statistics: &Statistics) {
        for (index, emission) in model.emissions.iter_mut().enumerate() {
            emission.family_mut().prune(&statistics.emissions[index], self.of(Some(index)));
        }
    }

    /// Moves the free parameters to their posterior mode given `statistics`.
    pub fn m_step(&self, model: &mut Hmm, statistics: &Statistics) -> Result<MStep> {
        statistics.check(Valid::after_m_steps(model))?;
        if model.variational.is_some() {
            return self.variational_m_step(model, statistics);
        }
        self.free.tie(model);
        let mut collapsed = Vec::new();
        for (index, emission) in model.emissions.iter_mut().enumerate() {
            let (family, centre) = (emission.family_mut(), &statistics.centres[index]);
            let mut sums = Cow::from(&statistics.emissions[index]);
            if family.centre()[..] != centre[..] {
                family.recentre(sums.to_mut(), centre);
            }
            collapsed.extend(family.maximise(&sums, self.of(Some(index))));
        }
        collapsed.sort_unstable();
        collapsed.dedup();
        model.chain.m_step(&model.covariates, statistics.of_chain(), self.of(None))?;
        if let Some(durations) = &mut model.chain.durations {
            durations.maximise(&statistics.stays, self.of(None));
        }
        let unvisited = statistics.each_visits().enumerate().filter(|&(_, visits)| visits == 0.0);
        Ok(MStep { unvisited: unvisited.map(|(state, _)| state).collect(), collapsed })
    }
}

impl Hmm {
    /// The M-step of exact Baum-Welch for the parameters in `which` that are not fixed: their
    /// posterior mode given `statistics`, which under flat priors is the maximum-likelihood estimate.
    pub fn m_step(&mut self, statistics: &Statistics, which: Params) -> Result<MStep> {
        self.smoothed_m_step(statistics, which, None)
    }

    /// [`m_step`](Self::m_step) with any smoothing, such as that of a [`Fit`](crate::Fit).
    pub fn smoothed_m_step(
        &mut self,
        statistics: &Statistics,
        which: Params,
        smoothing: Option<&Smoothing>,
    ) -> Result<MStep> {
        self.validate()?;
        Objective::new(self, which, smoothing)?.m_step(self, statistics)
    }

    /// The log density, up to a constant, of a valid model's parameters in `which` under their
    /// priors. Baum-Welch never lowers the log-likelihood plus this.
    pub fn log_prior(&self, which: Params) -> f64 {
        self.smoothed_log_prior(which, None)
    }

    /// [`log_prior`](Self::log_prior) with any smoothing.
    pub fn smoothed_log_prior(&self, which: Params, smoothing: Option<&Smoothing>) -> f64 {
        Objective::new(self, which, smoothing).map_or(f64::NAN, |it| it.log_prior(self))
    }
}
