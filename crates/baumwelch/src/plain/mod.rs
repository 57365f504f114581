//! The plain recursions, over any commutative semiring.
//!
//! They store whole lattices and take one step at a time. Use them for log α and log β, for
//! weights of your own, or as an oracle; [`Engine`](crate::Engine) gives the same answers faster.
//!
//! ```
//! use baumwelch::plain::{Real, Trellis};
//!
//! let real = |values: &[f64]| values.iter().copied().map(Real).collect();
//! // Two states, three steps.
//! let emissions = real(&[0.7, 0.4, 0.3, 0.6, 0.7, 0.4]);
//! let trellis = Trellis::new(real(&[0.8, 0.2]), real(&[0.6, 0.4, 0.5, 0.5]), emissions)?;
//! assert!((trellis.total().0 - 0.152544).abs() < 1e-15);
//! # Ok::<(), baumwelch::Error>(())
//! ```

mod semiring;
mod trellis;

pub use semiring::{Log, MaxPlus, Real, Semiring};
pub use trellis::Trellis;
