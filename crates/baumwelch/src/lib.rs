//! Hidden Markov models, trained with Baum-Welch.
//!
//! An [`Hmm`] is a [`Chain`] of states and one [`Emission`] for each block of columns. A
//! [`Dataset`] holds sequences of [`Observations`]. The [`Engine`] scores and decodes them and takes
//! the E-step, and [`Training`] searches for a start and fits. [`plain`] has the textbook
//! recursions, over any semiring.
//!
//! ```
//! use baumwelch::emission::Categorical;
//! use baumwelch::{Chain, Dataset, Engine, Hmm, Matrix, Observations};
//!
//! let chain = Chain::new(vec![0.6, 0.4], Matrix::from_rows(&[[0.7, 0.3], [0.4, 0.6]])?);
//! let emission = Categorical::new(Matrix::from_rows(&[[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]])?);
//! let model = Hmm::new(chain, emission)?;
//! let data = Dataset::new(Observations::symbols(vec![0u8, 1, 2]))?;
//!
//! let (path, log_probability) = Engine::new().viterbi(&model, &data)?;
//! assert_eq!(path, [1, 0, 0]);
//! assert!((log_probability.exp() - 0.01344).abs() < 1e-15);
//! # Ok::<(), baumwelch::Error>(())
//! ```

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
pub use model::{Chain, Dirichlet, Hmm, MStep, Objective, Params, Smoothing, Statistics};
pub use predict::{Filter, Forecast, Sample, Simulation};
pub use simd::Isa;
pub use train::{
    Candidate, Comparison, Control, Criterion, Fit, Online, Progress, Source, Stage, Stop,
    Subsample, Training,
};

/// The generator behind every seed: portable, so a seed means the same everywhere.
pub(crate) type Rng = rand_chacha::ChaCha8Rng;

/// Runs the Rust examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/rust.md")]
#[doc = include_str!("../../../docs/families.md")]
#[doc = include_str!("../../../docs/model-format.md")]
struct Manual;
