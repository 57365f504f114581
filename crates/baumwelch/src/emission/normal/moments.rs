//! The sufficient statistics of normal components.

use super::components::{Components, triangle};

/// One component's weighted sums, of deviations d from its mean.
pub(crate) struct Moments<T> {
    /// Σ w: one value.
    pub weight: T,
    /// For each column. With variances: Σ w over the rows that have it. With matrices, where a
    /// missing cell counts through its conditional moments: Σ w × its conditional variance.
    pub presence: T,
    /// Σ w d, for each column.
    pub first: T,
    /// Σ w d² for each column or, with matrices, the packed lower triangle of Σ w d dᵀ.
    pub second: T,
}

pub(crate) type MomentsMut<'a> = Moments<&'a mut [f64]>;

impl<'a> MomentsMut<'a> {
    #[inline(always)]
    pub fn of_mut(sums: &'a mut [f64], width: usize) -> Self {
        let (weight, rest) = sums.split_at_mut(1);
        let (presence, rest) = rest.split_at_mut(width);
        let (first, second) = rest.split_at_mut(width);
        Self { weight, presence, first, second }
    }
}

/// The moments of one column of one component.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub weight: f64,
    pub first: f64,
    pub second: f64,
    /// The part of `second` that comes from no observation.
    pub guessed: f64,
}

impl Components<'_> {
    pub fn n_sums(self) -> usize {
        self.len() * self.stride()
    }

    /// The expected number of rows in a component.
    pub fn weight(self, sums: &[f64], component: usize) -> f64 {
        sums[component * self.stride()]
    }

    pub(crate) fn moments(self, sums: &[f64], component: usize) -> Moments<&[f64]> {
        let (weight, rest) = sums[component * self.stride()..][..self.stride()].split_at(1);
        let (presence, rest) = rest.split_at(self.width());
        let (first, second) = rest.split_at(self.width());
        Moments { weight, presence, first, second }
    }

    pub(crate) fn column(self, sums: &[f64], component: usize, column: usize) -> Column {
        let Moments { weight, presence, first, second } = self.moments(sums, component);
        let (weight, second, guessed) = match self.is_matrix() {
            true => (weight[0], second[triangle(column, column)], presence[column]),
            false => (presence[column], second[column], 0.0),
        };
        Column { weight, first: first[column], second, guessed }
    }

    /// Restates moments about the points `from` as moments about the points `to`.
    pub fn shift(self, sums: &mut [f64], from: &[f64], to: &[f64]) {
        let (width, is_matrix) = (self.width(), self.is_matrix());
        let points = from.chunks_exact(width).zip(to.chunks_exact(width));
        for (sums, (from, to)) in sums.chunks_exact_mut(self.stride()).zip(points) {
            let Moments { weight, presence, first, second } = Moments::of_mut(sums, width);
            let step = |column: usize| to[column] - from[column];
            // From the last column down, so that those before it still have their old first moments.
            for i in (0..width).rev() {
                let moved = first[i] - step(i) * if is_matrix { weight[0] } else { presence[i] };
                if is_matrix {
                    for j in 0..=i {
                        second[triangle(i, j)] -= step(i) * first[j] + moved * step(j);
                    }
                } else {
                    second[i] -= step(i) * (first[i] + moved);
                }
                first[i] = moved;
            }
        }
    }
}
