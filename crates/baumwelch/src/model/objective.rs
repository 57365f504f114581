//! What training maximises, and the M-step that raises it.

use serde::{Deserialize, Serialize};

use super::{Hmm, MStep, Params, Statistics, Update};
use crate::data::{Support, Units};
use crate::error::expect_size;
use crate::{Dataset, Result};

/// A weak prior, in the units of some data, that keeps every outcome possible and every variance
/// away from zero. It applies to the parameters that have no prior of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smoothing {
    units: Vec<Units>,
}

impl Smoothing {
    /// The smoothing for `data`, which `model` must be able to read.
    pub(crate) fn new(model: &Hmm, data: &Dataset) -> Self {
        let blocks = model.emissions.iter().zip(data.parts());
        Self { units: blocks.map(|(emission, rows)| emission.family().units(rows)).collect() }
    }
}

/// The log-likelihood plus the log prior of the parameters that are updated.
#[derive(Clone, Debug, PartialEq)]
pub struct Objective {
    /// The parameters that an M-step changes.
    pub update: Params,
    /// The prior of those that have none of their own. Without it they have a flat one.
    pub smoothing: Option<Smoothing>,
}

impl Objective {
    /// That of exact Baum-Welch: only the model's own priors count.
    pub fn exact(update: Params) -> Self {
        Self { update, smoothing: None }
    }

    /// The update of the chain, or with `emission` that of one emission.
    pub(crate) fn of(&self, emission: Option<usize>) -> Update<'_> {
        let smoothing = self.smoothing.as_ref().map(|smoothing| {
            emission.and_then(|index| smoothing.units.get(index)).unwrap_or(Units::NONE)
        });
        Update { which: self.update, smoothing }
    }

    /// Fails unless the smoothing was made for a model of this shape.
    pub fn check(&self, model: &Hmm) -> Result<()> {
        let Some(Smoothing { units }) = &self.smoothing else { return Ok(()) };
        expect_size("emissions in the smoothing", model.emissions.len(), units.len())?;
        model.emissions.iter().zip(units).try_for_each(|(emission, Units { columns, .. })| {
            let has_units = matches!(emission.family().support(), Support::Reals | Support::Counts);
            let width = if has_units { emission.width() } else { 0 };
            expect_size("columns in the smoothing", width, columns.len())
        })
    }

    /// The log density of the updated parameters of a valid model, up to a constant.
    pub fn log_prior(&self, model: &Hmm) -> f64 {
        let emissions = model.emissions.iter().enumerate();
        let emissions = emissions.map(|(index, it)| it.family().log_prior(self.of(Some(index))));
        model.chain.log_prior(self.of(None)) + emissions.sum::<f64>()
    }

    /// Raises the updated parameters of a valid model to the floors that an M-step would keep.
    pub(crate) fn constrain(&self, model: &mut Hmm) {
        for (index, emission) in model.emissions.iter_mut().enumerate() {
            emission.family_mut().constrain(self.of(Some(index)));
        }
    }

    /// The log-likelihood that a model with these expected `visits` may owe to luck.
    pub(crate) fn luck(&self, model: &Hmm, visits: &[f64]) -> f64 {
        let emissions = model.emissions.iter().enumerate();
        emissions.map(|(index, it)| it.family().luck(visits, self.of(Some(index)))).sum()
    }

    /// The M-step: moves the updated parameters to their posterior mode given `statistics`.
    pub fn m_step(&self, model: &mut Hmm, statistics: &Statistics) -> Result<MStep> {
        statistics.check(model)?;
        self.check(model)?;
        let mut collapsed = Vec::new();
        for (index, emission) in model.emissions.iter_mut().enumerate() {
            let (family, centre) = (emission.family_mut(), &statistics.centres[index]);
            let mut sums = std::borrow::Cow::from(&statistics.emissions[index]);
            if family.centre() != centre {
                family.recentre(sums.to_mut(), centre);
            }
            collapsed.extend(family.maximise(&sums, self.of(Some(index))));
        }
        collapsed.sort_unstable();
        collapsed.dedup();
        model.chain.maximise(statistics, self.of(None));
        let unvisited = statistics.each_visits().enumerate().filter(|&(_, visits)| visits == 0.0);
        Ok(MStep { unvisited: unvisited.map(|(state, _)| state).collect(), collapsed })
    }
}

impl Hmm {
    /// The M-step of exact Baum-Welch for the parameters in `which`: their posterior mode given
    /// `statistics`, which under flat priors is the maximum-likelihood estimate.
    pub fn m_step(&mut self, statistics: &Statistics, which: Params) -> Result<MStep> {
        Objective::exact(which).m_step(self, statistics)
    }

    /// The log density, up to a constant, of the parameters in `which` under their own priors.
    pub fn log_prior(&self, which: Params) -> f64 {
        Objective::exact(which).log_prior(self)
    }
}
