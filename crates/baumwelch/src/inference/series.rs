//! Correlations, drift and zeros in one column of several sequences.

use std::ops::Range;

/// Fewer values than this are not tested, and a lag with fewer pairs is left out.
pub(super) const LEAST_COUNT: usize = 20;
/// A series drifts only if the mean square of its steps is under this share of its variance.
const SMALL_STEPS: f64 = 0.1;
/// In eight times the steps a random walk goes √8 times as far, whereas a cycle comes back. At each of these
/// lags, a series that drifts goes at least this many times as far as at the one before, or at 1.
const LEAST_GROWTH: [(usize, f64); 3] = [(8, 2.2), (64, 1.5), (512, 1.5)];
/// Past the first of them, a lag counts only if it has this many pairs for each of its steps.
const PAIRS_PER_STEP: usize = 16;

/// The correlation at one lag, and the number of pairs behind it.
#[derive(Clone, Copy)]
pub(super) struct Correlation {
    pub value: f64,
    pub pairs: f64,
}

/// A value for each row. Only the finite ones in `sequences` count.
pub(super) struct Series<'a> {
    pub values: Vec<f64>,
    pub sequences: &'a [Range<usize>],
}

impl Series<'_> {
    pub fn present(&self) -> impl Iterator<Item = f64> {
        self.sequences
            .iter()
            .flat_map(|rows| &self.values[rows.clone()])
            .copied()
            .filter(|it| it.is_finite())
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let values =
            self.values.iter().map(|&it| if it.is_finite() { change(it) } else { f64::NAN });
        Self { values: values.collect(), ..*self }
    }

    /// The finite values of `term` on the pairs that lie `lag` rows apart in one sequence.
    fn pairs(&self, lag: usize, term: impl Fn(f64, f64) -> f64) -> impl Iterator<Item = f64> {
        let sequences = self.sequences.iter().map(|rows| &self.values[rows.clone()]);
        let pairs = sequences.flat_map(move |values| values.iter().zip(values.iter().skip(lag)));
        pairs.map(move |(&one, &other)| term(one, other)).filter(|it| it.is_finite())
    }

    /// Their mean and their number.
    fn mean_of_pairs(&self, lag: usize, term: impl Fn(f64, f64) -> f64) -> (f64, f64) {
        let (sum, count) =
            self.pairs(lag, term).fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
        (sum / count, count)
    }

    /// The correlation at each lag from 1, while there are enough pairs.
    pub fn correlations(&self, lags: usize) -> Vec<Correlation> {
        let mean = self.mean_of_pairs(0, |it, _| it).0;
        let covariance = |lag| self.mean_of_pairs(lag, |one, other| (one - mean) * (other - mean));
        let variance = covariance(0).0;
        let usable = (1..=lags)
            .map(covariance)
            .take_while(|it| it.1 >= LEAST_COUNT as f64 && variance > 0.0);
        usable
            .map(|(value, pairs)| Correlation { value: (value / variance).clamp(-1.0, 1.0), pairs })
            .collect()
    }

    /// Whether its steps are small beside its spread, and add up as those of a random walk do.
    pub fn drifts(&self) -> bool {
        let mean = self.mean_of_pairs(0, |it, _| it).0;
        let variance = self.mean_of_pairs(0, |it, _| (it - mean).powi(2)).0;
        if self.mean_of_pairs(1, |one, other| (other - one).powi(2)).0 >= SMALL_STEPS * variance {
            return false;
        }
        let mut near = self.usual_change(1).0;
        LEAST_GROWTH.iter().enumerate().all(|(index, &(lag, growth))| {
            let (far, pairs) = self.usual_change(lag);
            let grows = far > growth * std::mem::replace(&mut near, far);
            grows || (index > 0 && pairs < PAIRS_PER_STEP * lag)
        })
    }

    /// The median size of the changes over `lag` rows, which passes over the jumps between states, and
    /// their number.
    fn usual_change(&self, lag: usize) -> (f64, usize) {
        let mut sizes = Vec::from_iter(self.pairs(lag, |one, other| (other - one).abs()));
        sizes.sort_unstable_by(f64::total_cmp);
        (sizes.get(sizes.len() / 2).copied().unwrap_or(0.0), sizes.len())
    }

    /// The share of its values that are 0, if all the others are positive and there are some.
    pub fn share_of_zeros(&self) -> Option<f64> {
        let (mut zeros, mut sizes) = (0.0, 0.0);
        for value in self.present() {
            if value < 0.0 {
                return None;
            }
            *if value == 0.0 { &mut zeros } else { &mut sizes } += 1.0;
        }
        (sizes > 0.0).then(|| zeros / (zeros + sizes))
    }
}
