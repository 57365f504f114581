//! Columns of numbers, and what reading them showed about their values.

use super::Place;
use crate::store::Store;

pub struct Numbers {
    /// NaN is missing.
    pub values: Store<f64>,
    pub profile: Profile,
}

/// The first values that rule a family out.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    /// The first value that is negative or has a fraction.
    pub no_count: Option<(f64, Place)>,
    /// The first value that is neither 0 nor 1.
    pub no_flag: Option<(f64, Place)>,
    /// Whether any value is not missing.
    pub observed: bool,
}

impl Profile {
    #[inline]
    pub fn observe(&mut self, value: f64, place: Place) {
        if self.no_count.is_some() || value.is_nan() {
            return;
        }
        self.observed = true;
        if self.no_flag.is_none() && value != 0.0 && value != 1.0 {
            self.no_flag = Some((value, place));
        }
        if value as u64 as f64 != value {
            self.no_count = Some((value, place));
        }
    }

    /// Takes in the profile of the values that follow.
    pub fn extend(&mut self, later: Self) {
        self.no_count = self.no_count.or(later.no_count);
        self.no_flag = self.no_flag.or(later.no_flag);
        self.observed |= later.observed;
    }
}
