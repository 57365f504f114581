//! What the states emit. [`Law`] is the way to add a family.

mod categorical;
mod conjugate;
mod covariances;
mod custom;
mod digamma;
mod evaluator;
mod family;
mod linear;
mod log_likelihoods;
mod mixing;
mod multinomial;
mod narrowness;
mod normal;
mod registry;
mod scalar;

pub use crate::data::Support;
pub use crate::math::{Rng, Vector};
pub use crate::params::{Hyperparameter, Tables, is_default};
pub use conjugate::Conjugate;
pub(crate) use conjugate::dirichlet;
pub use covariances::{CovarianceType, Covariances};
pub use custom::Custom;
pub(crate) use evaluator::{Evaluator, Weighted};
pub use family::Shape;
pub(crate) use family::{Family, Sampler};
pub use fearless_simd::prelude as simd;
pub use linear::Feature;
pub(crate) use mixing::mixed_moments;
pub(crate) use narrowness::IMAGINED_ROWS;
pub use normal::prior::NormalPrior;
pub use normal::wishart::NormalWishart;
pub use registry::*;
pub use scalar::independent::blank_law;
pub use scalar::law::{Law, MOST_REMAINDER_SUMS, NoPrior, Remainder, Scale};
pub use scalar::zeros::WithZeros;
