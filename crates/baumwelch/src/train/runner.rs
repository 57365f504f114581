//! One start in the search, and what EM has made of it.

use super::climb::Climb;
use super::source::InMemory;
use crate::{Dataset, Engine, Error, Hmm, Objective, Result};

pub(super) struct Runner {
    /// Its place among those that entered with it.
    pub index: usize,
    pub start: Hmm,
    pub climb: Climb,
    /// The expected number of rows in each state; empty until it has been through EM.
    pub visits: Vec<f64>,
    pub converged: bool,
    handicap: f64,
    failed: bool,
}

impl Runner {
    pub fn new(index: usize, start: Hmm, objective: &Objective) -> Self {
        let mut model = start.clone();
        objective.constrain(&mut model);
        let climb = Climb::new(model, objective.clone(), true, Vec::new());
        Self {
            index,
            start,
            climb,
            visits: Vec::new(),
            converged: false,
            handicap: 0.0,
            failed: false,
        }
    }

    pub fn is_trained(&self) -> bool {
        !self.failed && !self.visits.is_empty()
    }

    /// What runners are ranked by: the objective, less what luck may have given.
    pub fn standing(&self) -> f64 {
        if self.is_trained() { self.climb.objective() - self.handicap } else { f64::NEG_INFINITY }
    }

    /// The model, with the start given the weight of one row. What the sample lacks, the rest
    /// of the data may have.
    pub fn revived(&self) -> Hmm {
        let mut model = self.climb.model.clone();
        let share = 1.0 / (self.visits.iter().sum::<f64>().max(10.0) + 1.0);
        model.blend(
            &mut self.start.clone(),
            |table, _| if table.can_vanish() { share } else { 0.0 },
        );
        model
    }

    /// Prepares it for other data.
    pub fn move_on(&mut self) {
        self.climb = Climb::new(self.revived(), self.climb.goal.clone(), true, Vec::new());
        self.converged = false;
    }

    /// Runs about `passes` more passes. A start that cannot explain the data merely fails.
    pub fn run(&mut self, engine: &Engine, data: &Dataset, passes: usize) -> Result<()> {
        let (last_pass, climb) = (self.climb.passes + passes, &mut self.climb);
        while !self.converged && !self.failed && climb.passes < last_pass {
            let step = climb.expect(&mut InMemory { engine, data }).and_then(|statistics| {
                // Tight, since a start that crawls now may overtake later and passes are rationed.
                let tolerance = 1e-6 + 1e-8 * statistics.n_rows();
                self.converged = climb.gained_less_than(tolerance);
                self.visits = statistics.visits();
                climb.maximise(&statistics)
            });
            match step {
                Err(Error::Interrupted) => return step,
                _ => self.failed = step.is_err(),
            }
        }
        self.handicap = if self.is_trained() {
            self.climb.goal.luck(&self.climb.model, &self.visits)
        } else {
            0.0
        };
        Ok(())
    }
}
