//! One start in the search, and what EM has made of it.

use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::total;
use crate::model::{Hmm, Objective};
use crate::train::em::EmRun;
use crate::train::source::InMemory;

pub(crate) struct Trial<'a> {
    /// Its place among those that entered with it.
    pub index: usize,
    pub start: Hmm,
    pub em: EmRun<'a>,
    pub converged: bool,
    /// Whether the data are impossible under it.
    failed: bool,
}

impl<'a> Trial<'a> {
    pub fn new(index: usize, start: Hmm, objective: &'a Objective) -> Result<Self> {
        let mut model = start.clone();
        model.validate()?;
        objective.constrain(&mut model);
        Ok(Self {
            index,
            start,
            em: EmRun::new(model, objective, true, Vec::new())?,
            converged: false,
            failed: false,
        })
    }

    pub fn is_trained(&self) -> bool {
        !self.failed && self.em.latest.is_some()
    }

    /// The expected number of rows in each state; none until it has been through EM.
    pub fn visits(&self) -> Vec<f64> {
        self.em.latest.as_ref().map_or(Vec::new(), |(_, statistics)| statistics.visits())
    }

    /// What trials are ranked by: the objective, less what luck may have given.
    pub fn standing(&self) -> f64 {
        if self.is_trained() {
            self.em.height() - self.em.objective.luck(&self.em.model, &self.visits())
        } else {
            f64::NEG_INFINITY
        }
    }

    /// The model, with the start given the weight of one row. What the sample lacks, the rest
    /// of the data may have.
    pub fn smoothed_model(&self) -> Hmm {
        let mut model = self.em.model.clone();
        let share = 1.0 / (total(&self.visits()).max(10.0) + 1.0);
        model.blend(&self.start, |spec, _| if spec.domain.can_vanish() { share } else { 0.0 });
        model
    }

    /// Prepares it for other data.
    pub fn move_on(&mut self) -> Result<()> {
        self.em = EmRun::new(self.smoothed_model(), self.em.objective, true, Vec::new())?;
        self.converged = false;
        Ok(())
    }

    /// Runs about `passes` more passes. A start that cannot explain the data merely fails.
    pub fn run(&mut self, engine: &Engine, data: &Dataset, passes: usize) -> Result<()> {
        let (last_pass, em) = (self.em.passes + passes, &mut self.em);
        while !self.converged && !self.failed && em.passes < last_pass {
            match em.expect(&mut InMemory { engine, data }) {
                Err(Error::Impossible { .. }) => self.failed = true,
                statistics => {
                    // Tight, since a start that crawls now may overtake later and passes are rationed.
                    let statistics = statistics?;
                    self.converged = em.gained_less_than(1e-6 + 1e-8 * statistics.n_rows());
                    em.maximise(statistics)?;
                }
            }
        }
        Ok(())
    }
}
