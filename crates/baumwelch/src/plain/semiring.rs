//! Weights that can be added and multiplied.

/// A commutative semiring: both operations commute and associate, `times` distributes over
/// `plus`, and zero annihilates.
pub trait Semiring: Clone {
    /// The weight of no path.
    fn zero() -> Self;
    /// The weight of the empty path.
    fn one() -> Self;
    /// Combines alternatives.
    fn plus(&self, other: &Self) -> Self;
    /// Combines steps.
    fn times(&self, other: &Self) -> Self;
}

/// Probabilities as they are. They underflow on long sequences.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Real(pub f64);

/// Natural logarithms of probabilities.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Log(pub f64);

/// Natural logarithms, of which a sum keeps only the largest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct MaxPlus(pub f64);

macro_rules! semiring {
    ($name:ident, $zero:expr, $one:expr, $plus:expr, $times:expr) => {
        impl Semiring for $name {
            fn zero() -> Self {
                Self($zero)
            }

            fn one() -> Self {
                Self($one)
            }

            fn plus(&self, other: &Self) -> Self {
                Self($plus(self.0, other.0))
            }

            fn times(&self, other: &Self) -> Self {
                Self($times(self.0, other.0))
            }
        }
    };
}

semiring!(Real, 0.0, 1.0, std::ops::Add::add, std::ops::Mul::mul);
semiring!(Log, f64::NEG_INFINITY, 0.0, log_add, std::ops::Add::add);
semiring!(MaxPlus, f64::NEG_INFINITY, 0.0, f64::max, std::ops::Add::add);

/// ln(eᵃ + eᵇ)
fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = (a.max(b), a.min(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}
