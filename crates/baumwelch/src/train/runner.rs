//! One start in the search, and what EM has made of it.

use std::cmp::Ordering;

use super::Training;
use super::climb::Climb;
use super::source::InMemory;
use crate::{Dataset, Emission, Engine, Error, Hmm, Params, Result};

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

/// What runners are ranked by.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    collapsed: usize,
    objective: f64,
}

impl Standing {
    /// The better comes first. A state on tied values scores high and means nothing, so the
    /// objective only decides between equal numbers of those.
    pub fn rank(self, other: Self) -> Ordering {
        self.collapsed.cmp(&other.collapsed).then(other.objective.total_cmp(&self.objective))
    }

    pub fn beats(self, other: Self, margin: f64) -> bool {
        self.rank(Self { objective: other.objective + margin, ..other }).is_lt()
    }
}

impl Runner {
    pub fn new(index: usize, start: Hmm, update: Params) -> Self {
        let climb = Self::climb_from(start.clone(), update);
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

    fn climb_from(model: Hmm, update: Params) -> Climb {
        Climb::new(model, &Training { update, accelerate: true, ..Training::default() })
    }

    pub fn is_trained(&self) -> bool {
        !self.failed && !self.visits.is_empty()
    }

    pub fn standing(&self) -> Standing {
        let collapsed = self.climb.repairs.collapsed.len();
        Standing {
            collapsed: if self.is_trained() { collapsed } else { usize::MAX },
            objective: self.climb.objective() - self.handicap,
        }
    }

    /// The model, with the start given the weight of one row. What the sample lacks, the rest
    /// of the data may have.
    pub fn revived(&self) -> Hmm {
        let mut model = self.climb.model.clone();
        let share = 1.0 / (self.visits.iter().sum::<f64>().max(10.0) + 1.0);
        model.blend(&mut self.start.clone(), share, |table| table.can_vanish());
        model
    }

    /// Prepares it for other data.
    pub fn move_on(&mut self, update: Params) {
        self.climb = Self::climb_from(self.revived(), update);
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
        self.handicap = handicap(&self.climb.model, &self.visits);
        Ok(())
    }
}

/// A normal fitted to a handful of rows that happen to lie close together gains likelihood by
/// luck, and among many starts some are lucky. Each such normal must earn more than luck gives.
fn handicap(model: &Hmm, visits: &[f64]) -> f64 {
    let starved = model.emissions.iter().map(|emission| {
        let is_starved = |rows: f64| rows < 2.0 * emission.width() as f64 + 4.0;
        match emission {
            Emission::Gaussian(_) => visits.iter().filter(|&&rows| is_starved(rows)).count(),
            Emission::GaussianMixture(mixture) => (mixture.weights.rows().zip(visits))
                .flat_map(|(weights, rows)| weights.iter().map(move |weight| weight * rows))
                .filter(|&rows| is_starved(rows))
                .count(),
            _ => 0,
        }
    });
    starved.sum::<usize>() as f64 * 2.0 * visits.iter().sum::<f64>().ln_1p()
}
