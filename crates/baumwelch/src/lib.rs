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

// The macros name this crate as its users do.
extern crate self as baumwelch;

mod atomic;
mod data;
mod dynamics;
pub mod emission;
mod engine;
mod error;
mod exec;
mod inference;
pub mod limits;
mod math;
mod matrix;
mod model;
mod params;
pub mod plain;
mod train;
mod uncertainty;

pub use atomic::write_atomically;
pub use data::{
    Channel, Coordinates, Covariate, CovariateSpread, Dataset, Design, Integers, Narrow,
    Observations, Term, steps_and_angles,
};
pub use dynamics::{Chain, Death, DurationLaw, Durations, Effects, Runaway, Time};
pub use emission::Emission;
pub use engine::{StateIndex, Statistics};
pub use error::{Error, Result};
pub use exec::{Engine, Isa};
pub use inference::{
    Diagnosis, Fault, Finding, Given, Histogram, Quantile, RankedPath, ResidualCheck, StayHistogram,
};
pub use inference::{Filter, Forecast, Sample, Simulation};
pub use matrix::Matrix;
pub use model::{Hmm, Hyperparameters, MStep, Panel, Parameter, Smoothing, Variational};
pub use params::{Domain, Hyperparameter, Params, Selector, Setting, Spec};
#[doc(hidden)]
pub use serde;
pub use train::{
    Candidate, Comparison, Control, Criterion, Fit, Merit, Online, Progress, Source, Stage, Stop,
    Subsample, Training, best_fit,
};
pub use uncertainty::{
    Cells, Curve, CurveSet, Curves, Estimate, Estimates, Estimation, Quantity, Status, Summary,
};

/// Runs the Rust examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/rust.md")]
#[doc = include_str!("../../../docs/families.md")]
#[doc = include_str!("../../../docs/continuous-time.md")]
#[doc = include_str!("../../../docs/durations.md")]
#[doc = include_str!("../../../docs/model-format.md")]
#[doc = include_str!("../../../docs/variational.md")]
struct Manual;
