//! Starting models.

use rand::{RngExt, SeedableRng};

use super::Training;
use crate::{Dataset, Engine, Hmm, Matrix, Params, Result, Rng};

impl Training {
    /// One start drawn from the data, with no search and no iterations.
    pub fn first_start(&self, engine: &Engine, model: Hmm, data: &Dataset) -> Result<Hmm> {
        self.random_start(engine, model, data)
    }

    /// One random start, with no search and no iterations.
    pub fn random_start(&self, engine: &Engine, mut model: Hmm, data: &Dataset) -> Result<Hmm> {
        model.validate()?;
        data.check(&model, engine)?;
        let sample = self.sample(&model, data)?;
        let (data, states) = (sample.as_ref().unwrap_or(data), model.n_states());
        let mut rng = Rng::seed_from_u64(self.seed);
        let mut shares = Matrix::filled(data.n_rows(), states, 0.01);
        let mut state = 0;
        for row in shares.rows_mut() {
            if rng.random_range(0..data.n_rows()) < 4 * states {
                state = (state + 1) % states;
            }
            row[state] = 1.0;
        }
        for (emission, part) in model.emissions.iter_mut().zip(data.parts()) {
            emission.family_mut().initialise(part, &shares, self.initialise, &mut rng);
        }
        if self.initialise.contains(Params::START) {
            model.chain.start.fill(1.0 / states as f64);
        }
        if self.initialise.contains(Params::TRANSITIONS) {
            let moves = model.chain.moves().n_columns();
            let entry = |i, j| 0.1 / moves as f64 + if i == j { 0.9 } else { 0.0 };
            model.chain.set_moves(&Matrix::from_fn(states, moves, entry));
        }
        Ok(model)
    }
}
