//! One sample, and the back end that trains models on it.

use std::cell::Cell;

use rand::{Rng as _, SeedableRng};

use super::population::{Contender, Finish, Population, SLICE, race};
use super::trial::Trials;
use crate::data::Dataset;
use crate::emission::Emission;
use crate::error::Result;
use crate::exec::Engine;
use crate::math::{LANES, Rng, SINGLE_LANES};
use crate::model::{Hmm, Objective};
use crate::params::Params;
use crate::train::search::ensemble::em::Ensemble;
use crate::train::search::ensemble::rows::EnsembleRows;

/// The memory for all the models of a race, and the copies of its model that each takes.
const RACE_BYTES: usize = 1 << 30;
const COPIES: usize = 6;
/// The models in a race on the exact back end.
const EXACT_WIDTH: usize = 4;
/// The budget, in exact passes of one model, and its limits in vector operations.
const BUDGET_PASSES: f64 = 2000.0;
const BUDGET_LIMITS: [f64; 2] = [5e7, 3e10];

/// Races models that differ from `model` at most in their number of states.
pub(crate) struct Arena<'a> {
    pub engine: &'a Engine,
    pub data: &'a Dataset<'a>,
    objective: &'a Objective,
    model: &'a Hmm,
    /// The data for ensembles, if they apply.
    rows: Option<EnsembleRows<'a>>,
    /// The vector operations that the search has spent, and those that it may.
    spent: Cell<f64>,
    budget: f64,
}

impl<'a> Arena<'a> {
    pub fn exact(
        engine: &'a Engine,
        model: &'a Hmm,
        data: &'a Dataset<'a>,
        objective: &'a Objective,
    ) -> Self {
        // With fewer than ten cells for each parameter, more search gains mostly overfitting.
        let (cells, parameters) = (data.n_rows() * model.width(), model.bytes() / size_of::<f64>());
        let worth = (cells as f64 / (10 * parameters) as f64).clamp(0.15, 1.0);
        let budget = (BUDGET_PASSES * exact_cost(model, data)).min(BUDGET_LIMITS[1]) * worth;
        Self {
            engine,
            data,
            objective,
            model,
            rows: None,
            spent: Cell::new(0.0),
            budget: budget.max(BUDGET_LIMITS[0]),
        }
    }

    /// The same, with this share of its budget.
    pub fn with_effort(self, share: f64) -> Self {
        Self { budget: share * self.budget, ..self }
    }

    /// The same, with ensembles if they apply and pay.
    pub fn with_ensembles(self) -> Self {
        Self { rows: EnsembleRows::new(self.engine, self.model, self.data, self.objective), ..self }
    }

    pub fn has_ensembles(&self) -> bool {
        self.rows.is_some()
    }

    /// The number of models that are best raced together; 0 if there is no memory for a race.
    pub fn width(&self) -> usize {
        /// The passes of the longest race.
        const RACE_PASSES: f64 = 60.0;
        if self.has_ensembles() {
            return SINGLE_LANES;
        }
        let affordable = self.budget / (RACE_PASSES * exact_cost(self.model, self.data));
        (affordable as usize).clamp(1, EXACT_WIDTH).min(RACE_BYTES / (COPIES * self.model.bytes()))
    }

    /// Whether another round is within the budget, which stretches while rounds are `improving`.
    pub fn can_afford(&self, improving: bool) -> bool {
        self.spent.get() < self.budget * if improving { 1.5 } else { 1.0 }
    }

    /// Objectives that differ by less than this are those of the same model.
    pub fn margin(&self) -> f64 {
        0.3 + 2e-5 * self.data.n_rows() as f64
    }

    /// Trains up to [`width`](Self::width) models of one shape, and returns them best first.
    pub fn race(&self, starts: Vec<Hmm>, finish: Finish) -> Result<Vec<Contender>> {
        let resized;
        let objective = if starts[0].n_states() == self.model.n_states() {
            self.objective
        } else {
            resized = Objective::new(&starts[0], Params::all(), self.objective.smoothing.as_ref())?;
            &resized
        };
        let population: Box<dyn Population> = match &self.rows {
            Some(rows) => Box::new(Ensemble::new(self.engine, rows, starts)),
            None => Box::new(Trials::new(
                self.engine,
                self.data,
                objective,
                starts,
                finish.least_gain(),
            )?),
        };
        let (contenders, slices) = race(population, finish, objective)?;
        let model = &contenders[0].model;
        let cost = match &self.rows {
            Some(rows) => (slices.len() * self.data.n_rows() * rows.cost(model.n_states())) as f64,
            None => slices.iter().sum::<usize>() as f64 * exact_cost(model, self.data),
        };
        self.spent.set(self.spent.get() + SLICE as f64 * cost);
        Ok(contenders)
    }

    /// Makes `count` models, each from its index and a random stream of its own, so that threads
    /// do not change them.
    pub fn make(
        &self,
        count: usize,
        rng: &mut Rng,
        make: impl Fn(usize, &mut Rng) -> Result<Hmm> + Sync,
    ) -> Result<Vec<Hmm>> {
        /// Under this many bytes, making a model takes less time than waking a thread.
        const SMALL_MODEL: usize = 600;
        let (seed, engine) = (
            rng.next_u64(),
            if self.model.bytes() < SMALL_MODEL { &self.engine.sequential() } else { self.engine },
        );
        let models = engine.map(0..count, |index| {
            engine.check_interrupt()?;
            make(index, &mut Rng::seed_from_u64(seed.wrapping_add(index as u64)))
        });
        models.into_iter().collect()
    }
}

/// Roughly the vector operations in an exact pass of one model.
fn exact_cost(model: &Hmm, data: &Dataset) -> f64 {
    let states = model.n_states();
    let sums = |emission: &Emission| {
        if emission.width() == 1 { 2 * states } else { emission.family().n_sums() }
    };
    (data.n_rows()
        * (states * (3 * states + 40) + 2 * model.emissions.iter().map(sums).sum::<usize>()))
        as f64
        / LANES as f64
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::Observations;
    use crate::dynamics::Chain;
    use crate::emission::{Bernoulli, Categorical, CovarianceType, Gaussian, Poisson};
    use crate::exec::Isa;
    use crate::model::Smoothing;
    use crate::train::settings::Training;

    #[test]
    fn an_ensemble_climbs_to_the_optimum_of_exact_em() {
        let rng = &mut Rng::seed_from_u64(1);
        // The emission, and a cell in regime 0, 1 or 2 from a uniform number.
        type Draw = fn(f64, usize, f64) -> f64;
        let cases: [(Emission, Draw); 4] = [
            (Categorical::blank(3, 7).unwrap().into(), |regime, _, u| {
                (2.0 * regime + 3.0 * u).floor()
            }),
            (Poisson::blank(3, 2).unwrap().into(), |regime, _, u| (6.0 * regime + 5.0 * u).floor()),
            (Bernoulli::blank(3, 3).unwrap().into(), |regime, column, u| {
                f64::from((u < 0.1) != (regime as usize == column))
            }),
            (Gaussian::blank(3, 2, CovarianceType::Diagonal).unwrap().into(), |regime, _, u| {
                1e4 + regime + 1.5 * u
            }),
        ];
        for (emission, draw) in cases {
            let width = emission.width();
            let cells = (0..3000 * width)
                .map(|at| draw((at / width / 37 % 3) as f64, at % width, rng.random()));
            let data =
                Dataset::new(Observations::narrowest(cells.collect(), width).unwrap()).unwrap();
            let blank = Hmm::new(Chain::uniform(3).unwrap(), emission).unwrap();
            for isa in Isa::available() {
                let engine = &Engine::new().with_isa(isa);
                let start = Training::default().first_start(engine, blank.clone(), &data).unwrap();
                let smoothing = Smoothing::new(engine, &blank, &data);
                let objective = &Objective::new(&blank, Params::all(), Some(&smoothing)).unwrap();
                let exact = || Arena::exact(engine, &blank, &data, objective);
                let arenas = [exact(), exact().with_ensembles()];
                assert!(arenas[1].has_ensembles());
                let [want, found] = arenas.map(|arena| {
                    let trained = arena.race(vec![start.clone()], Finish::after(100)).unwrap();
                    engine.score(&trained[0].model, &data).unwrap()
                });
                assert!(want > engine.score(&start, &data).unwrap() + 100.0);
                assert!((found - want).abs() < 0.02, "{isa:?}: {found}, not {want}");
            }
        }
    }
}
