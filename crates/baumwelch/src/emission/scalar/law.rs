//! The distribution of one cell: all that a scalar family has to say.

use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::Support;

use crate::emission::linear::Feature;

use crate::exec::Isa;
use crate::math::*;
use crate::params::Tables;

/// Euler's constant: the mean of -ln x, where x is exponential with mean 1.
pub(super) const EULER: f64 = 0.577_215_664_901_532_9;

/// The scale on which a continuous [`Law`] is about bell-shaped. Starts and smoothing work on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// x
    Plain,
    /// ln x
    Log,
    /// ln(x / (1 - x))
    Logit,
    /// The direction of the angle x.
    Circle,
}

impl Scale {
    pub(super) fn of(self, cell: f64) -> f64 {
        match self {
            Self::Plain => cell,
            Self::Log => cell.ln(),
            Self::Logit => (cell / (1.0 - cell)).ln(),
            Self::Circle => wrapped(cell),
        }
    }
}

/// The prior of a law that has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoPrior {}

/// The law of each cell in columns that are independent given the state.
///
/// Declare the type with [`parameters!`](crate::parameters). Its log density is
///
/// Σ coefficient(parameters) × feature(cell) + remainder(cell, parameters) + constant(cell).
///
/// Missing cells, vectors and threads, priors, fixed and shared parameters, the search and the
/// model file all follow from that. The statistics are a states × columns table for each feature,
/// and then for each sum of the remainder. Setting `i` of the prior adds its excess over its flat
/// value to the sum of feature `i`.
pub trait Law:
    Tables + Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// The parameters of one cell in one state, in the order of the tables: `[f64; N]`.
    type Values: Copy + Default + Send + Sync + AsRef<[f64]> + AsMut<[f64]>;
    /// The part of the log density that is not linear in features; `()` if there is none.
    type Remainder: Remainder;

    /// The values that a cell may take.
    const SUPPORT: Support;
    /// The features of a cell.
    const FEATURES: &[Feature];
    /// The part of a row's log density that no parameter affects, if any. It must pass over NaN.
    const CONSTANT: Option<fn(&[f64]) -> f64> = None;
    /// For a law of counts, the whole log density of one cell, in a form that keeps its digits. It takes
    /// the place of the terms above where the counts are so large that those would cancel.
    const WHOLE: Option<fn(Self::Values, f64) -> f64> = None;
    /// The scale on which [`start`](Self::start) and [`dispersion`](Self::dispersion) speak.
    const SCALE: Scale = Scale::Plain;
    /// The parameter that lets the density narrow onto tied values, if there is one. Smoothing then
    /// holds the law open, and a state that narrows regardless is reported as collapsed.
    const SPREAD: Option<usize> = None;

    /// The coefficient of each feature. It may be -∞.
    fn coefficients(values: Self::Values) -> impl IntoIterator<Item = f64>;

    /// The mean and the variance.
    fn moments(values: Self::Values) -> (f64, f64);

    /// The centre and the variance of most of the cells, where heavy tails make the moments a poor
    /// guide. The search and the order of the states go by them.
    fn bulk(values: Self::Values) -> (f64, f64) {
        Self::moments(values)
    }

    /// About the variance of most of the cells on the law's [`SCALE`](Self::SCALE).
    fn dispersion(values: Self::Values) -> f64 {
        Self::bulk(values).1
    }

    /// The dispersion under which rounding would ruin the density. The default suits a scale
    /// without units.
    fn least_dispersion(_values: Self::Values) -> f64 {
        1e-8
    }

    /// Starting values for cells with this mean and variance on the law's [`SCALE`](Self::SCALE).
    fn start(mean: f64, variance: f64) -> Self::Values;

    /// A function that draws a cell, unless the values are too extreme for that.
    fn sampler(values: Self::Values) -> Option<impl Fn(&mut Rng) -> f64 + Sync>;

    /// A function that gives the probability of at most a cell, and that of more. Residuals need it.
    fn tails(_values: Self::Values) -> Option<impl Fn(f64) -> Tails + Sync> {
        None::<fn(f64) -> Tails>
    }

    /// The best value of one `parameter` given the others and an entry's `sums`, if there is a
    /// formula for it. Otherwise it is found numerically.
    fn best(_parameter: usize, _values: Self::Values, _sums: &[f64]) -> Option<f64> {
        None
    }

    /// The best values of all the parameters together, given an entry's `sums` that were taken at
    /// `values`, if there is a formula for them.
    fn best_of_all(_values: Self::Values, _sums: &[f64]) -> Option<Self::Values> {
        None
    }

    /// The derivative of the expected log density by each parameter, given an entry's `sums` that
    /// were taken at `values`. Without a formula, it is a central difference of the M-step's bound.
    fn derivatives(values: Self::Values, sums: &[f64]) -> Self::Values {
        const STEP: f64 = 1e-5;
        let (unit, own) = (Self::dispersion(values).sqrt(), &sums[Self::FEATURES.len()..]);
        let height = |at: Self::Values| {
            let terms = Self::coefficients(at).into_iter().zip(sums);
            terms.filter(|(it, _)| it.is_finite()).map(|(it, sum)| it * sum).sum::<f64>()
                + Self::Remainder::gain(values.as_ref(), at.as_ref(), own)
        };
        let mut derivatives = values;
        for (parameter, (spec, _)) in Self::default().parameters().into_iter().enumerate() {
            let [up, down] = [STEP, -STEP].map(|step| {
                let mut moved = values;
                moved.as_mut()[parameter] =
                    spec.domain.moved(values.as_ref()[parameter], step, unit);
                moved
            });
            derivatives.as_mut()[parameter] =
                (height(up) - height(down)) / (up.as_ref()[parameter] - down.as_ref()[parameter]);
        }
        derivatives
    }

    /// The range in which training keeps a parameter that could otherwise grow without end.
    fn bounds(_parameter: usize) -> (f64, f64) {
        (f64::MIN, f64::MAX)
    }

    /// A row that no state can emit gets this likelihood in all of them, so that a chain may cross it.
    fn impossible_likelihood(&self) -> Option<f64> {
        None
    }
}

/// The most sums that a [`Remainder`] may keep.
pub const MOST_REMAINDER_SUMS: usize = 5;

/// A term of a log density in which cells and parameters do not separate.
///
/// It has no sufficient statistics, so the M-step climbs a lower bound on its expectation that
/// touches it at the current values. Mark the vector methods `#[inline(always)]`.
pub trait Remainder: Send + Sync + Sized {
    /// The number of sums behind the bound; 0 if there is no such term.
    const SUMS: usize;

    /// The term at one state's `values`, as one of `count` that a pass holds at once.
    fn new(values: &[f64], count: usize, isa: Isa) -> Self;

    /// Its value at each cell.
    fn log_density<S: Simd>(&self, simd: S, cells: Vector<S>) -> Vector<S>;

    /// Writes what each cell adds to each sum.
    fn statistics<S: Simd>(&self, simd: S, cells: Vector<S>, out: &mut [Vector<S>]);

    /// A lower bound on how far the term's expectation rises from the values `from`, at which the
    /// `sums` were taken, to the values `to`.
    fn gain(from: &[f64], to: &[f64], sums: &[f64]) -> f64;

    /// Restates sums that were taken at the values `from`, as well as it can, for the values `to`.
    fn restate(_from: &[f64], _to: &[f64], _sums: &mut [f64]) {}
}

impl Remainder for () {
    const SUMS: usize = 0;

    fn new(_: &[f64], _: usize, _: Isa) {}

    fn log_density<S: Simd>(&self, simd: S, _: Vector<S>) -> Vector<S> {
        splat(simd, 0.0)
    }

    fn statistics<S: Simd>(&self, _: S, _: Vector<S>, _: &mut [Vector<S>]) {}

    fn gain(_: &[f64], _: &[f64], _: &[f64]) -> f64 {
        0.0
    }
}

/// Declares the type of a [`Law`]: its name in model files, each table with
/// its [kind](crate::Params) and [domain](crate::Domain), and each setting of its prior with the
/// value that is flat. `prior NAME;` uses a type without settings, such as
/// [`NoPrior`](crate::emission::NoPrior). The type gets public fields, `new` and `blank`.
#[macro_export]
macro_rules! parameters {
    (
        $(#[$about:meta])* $visibility:vis struct $type:ident as $family:literal { $($tables:tt)+ }
        $(#[$about_prior:meta])* prior $prior:ident {
            $($(#[$about_setting:meta])* $setting:ident = $flat:literal,)*
        }
    ) => {
        $(#[$about_prior])*
        #[derive(Clone, Debug, PartialEq, $crate::serde::Serialize, $crate::serde::Deserialize)]
        #[serde(crate = "baumwelch::serde", default, deny_unknown_fields)]
        $visibility struct $prior {
            $($(#[$about_setting])* pub $setting: $crate::Hyperparameter,)*
        }

        impl Default for $prior {
            fn default() -> Self {
                Self { $($setting: $flat.into(),)* }
            }
        }

        $crate::parameters! {
            $(#[$about])* $visibility struct $type as $family { $($tables)+ }
            prior $prior $($setting = $flat)*;
        }
    };
    (
        $(#[$about:meta])* $visibility:vis struct $type:ident as $family:literal {
            $($(#[$about_table:meta])* $table:ident: $kind:ident in $domain:ident,)+
        }
        prior $prior:ident $($setting:ident = $flat:literal)*;
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, $crate::serde::Serialize, $crate::serde::Deserialize)]
        #[serde(crate = "baumwelch::serde", deny_unknown_fields)]
        $visibility struct $type {
            $($(#[$about_table])* pub $table: $crate::Matrix,)+
            /// The prior on the parameters.
            #[serde(default, skip_serializing_if = "baumwelch::emission::is_default")]
            pub prior: $prior,
        }

        #[allow(dead_code, reason = "a private law may not need both")]
        impl $type {
            /// These parameters, each states × columns, and a flat prior.
            pub fn new($($table: $crate::Matrix),+) -> Self {
                Self { $($table,)+ prior: $prior::default() }
            }

            /// Valid tables of this size, for training to fill.
            pub fn blank(states: usize, columns: usize) -> $crate::Result<Self> {
                $crate::emission::blank_law(states, columns)
            }
        }

        $crate::tables!($type as $family, |law|
            [$($table in $table: $kind, $crate::Domain::$domain;)+]
            [$($setting in prior.$setting = $flat;)*]);
    };
}
