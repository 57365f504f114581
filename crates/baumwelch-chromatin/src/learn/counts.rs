//! What an E-step expects of some files, in one run of numbers that can be shelved.

use baumwelch::{Dataset, Engine, Hmm};

use crate::model::Model;

/// The log-likelihood, and then the expected starts, transitions, and bins in which each state
/// has each mark present and absent.
pub(super) struct Counts(pub Vec<f64>);

impl Counts {
    pub fn zero(model: &Model) -> Self {
        Self(vec![0.0; 1 + model.start.len() + model.transitions.len() + 2 * model.emissions.len()])
    }

    /// The E-step of a model from [`Model::for_engine`], whose sums are those of its two features.
    pub fn of(engine: &Engine, hmm: &Hmm, bins: &Dataset) -> baumwelch::Result<Self> {
        let all = engine.e_step(hmm, bins)?;
        let tables =
            [&[all.log_likelihood], &all.start[..], all.transitions.values(), &all.emissions[0]];
        Ok(Self(tables.concat()))
    }

    pub fn add(&mut self, others: &[f64]) {
        self.0.iter_mut().zip(others).for_each(|(count, other)| *count += other);
    }

    pub fn log_likelihood(&self) -> f64 {
        self.0[0]
    }

    /// The counts of the starts, transitions and emissions, laid out as a [`Model`] has them.
    pub fn tables(&self, states: usize) -> (&[f64], &[f64], impl Iterator<Item = [f64; 2]>) {
        let (start, rest) = self.0[1..].split_at(states);
        let (transitions, emissions) = rest.split_at(states * states);
        let (present, absent) = emissions.split_at(emissions.len() / 2);
        (
            start,
            transitions,
            absent.iter().zip(present).map(|(&absent, &present)| [absent, present]),
        )
    }
}
