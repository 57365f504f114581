//! Hidden Markov models, trained with Baum-Welch.

mod atomic;
mod data;
pub mod emission;
mod engine;
mod error;
pub mod limits;
mod matrix;
mod model;
pub mod plain;
mod predict;
mod simd;
mod train;

pub use atomic::write_atomically;
pub use data::{Dataset, Integers, Observations};
pub use emission::Emission;
pub use engine::{Engine, StateIndex};
pub use error::{Error, Result};
pub use matrix::Matrix;
pub use model::{Chain, Dirichlet, Hmm, MStep, Params, Statistics};
pub use predict::{Filter, Forecast, Sample, Simulation};
pub use simd::Isa;
pub use train::{
    Candidate, Comparison, Control, Criterion, Fit, Online, Progress, Source, Stage, Stop,
    Subsample, Training,
};

/// The generator behind every seed: portable, so a seed means the same everywhere.
pub(crate) type Rng = rand_chacha::ChaCha8Rng;
