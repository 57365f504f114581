//! Lags that act on deviations from the past states' means (Hamilton, 1989).
//!
//! A row's density then depends on a *history*: its own state and those of its lags. With histories
//! for states it is an ordinary regression, whose kernels and statistics serve here. About the past
//! states' means, those statistics fold into an ordinary regression's on the deviations, which gives
//! the slopes and the spreads. Only the means, which every lag shares, need a step of their own.

use nalgebra::{DMatrix, DVector};

use super::newton::newton_step;
use super::parts::{LagForm, Link, Regression, Regressors};
use super::response::as_gaussian;
use crate::emission::family::{Family, HasFamily};
use crate::error::{Error, Result};
use crate::math::add;
use crate::matrix::Matrix;
use crate::params::{Domain, Update};

/// The most histories that a model may have: its states to the power of one more than its lags.
pub const MAX_HISTORIES: usize = 1024;

impl Regressors {
    /// The number of earlier states on which a row's density depends.
    pub(crate) fn memory(&self) -> usize {
        if self.lag_form == LagForm::Deviations { self.lags } else { 0 }
    }
}

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily + Clone> Regression<E> {
    /// Fails unless its form suits its family, its regressors and this many states.
    pub(super) fn check_lag_form(&self, states: usize) -> Result<()> {
        let Regressors { lag_form, lags, covariates, .. } = &self.regressors;
        let histories = states.saturating_pow(*lags as u32 + 1);
        let reason = if *lag_form == LagForm::Regressors {
            return Ok(());
        } else if *lags == 0 {
            "deviations need lags".into()
        } else if self.link() != Link::Identity {
            format!(
                "deviations suit gaussian and student_t emissions, not {}",
                self.base().family()
            )
        } else if !covariates.is_empty() {
            "deviations cannot be combined with covariates on the means; take the lags as regressors".into()
        } else if histories > MAX_HISTORIES {
            format!(
                "with deviations a row depends on {states}^{} successions of states, and the limit is \
                 {MAX_HISTORIES}; use fewer states or lags, or take the lags as regressors",
                lags + 1
            )
        } else {
            return Ok(());
        };
        Err(Error::invalid("lag form", reason))
    }

    fn n_histories(&self) -> usize {
        self.intercepts().n_rows().pow(self.regressors.lags as u32 + 1)
    }

    /// The state `back` rows before. It is a digit of the history, whose highest is the present state.
    fn state_in(&self, history: usize, back: usize) -> usize {
        let states = self.intercepts().n_rows();
        history / states.pow((self.regressors.lags - back) as u32) % states
    }

    /// For each lag of each column: the mean of its state, less the lag's centre.
    fn offsets(&self, history: usize) -> Vec<f64> {
        let (means, centres) = (self.intercepts(), &self.regressors.lag_centres);
        let of_lag = |back| {
            let means = means[self.state_in(history, back)].iter().enumerate();
            means.map(|(column, mean)| mean - centres.get(column).unwrap_or(&0.0))
        };
        (1..=self.regressors.lags).flat_map(of_lag).collect()
    }

    /// The ordinary regression with a state for each history.
    pub(crate) fn over_histories(&self) -> Self {
        let (mut wide, count) = (self.clone(), self.n_histories());
        wide.regressors.lag_form = LagForm::Regressors;
        // A tied covariance has one row for all the states.
        let own = wide.base.family_mut().parameters_mut().into_iter().map(|it| it.1);
        for table in own.chain([&mut wide.regressors.lag_slopes]).filter(|it| it.n_rows() > 1) {
            let entry = |history, at| table[self.state_in(history, 0)][at];
            *table = Matrix::from_fn(count, table.n_columns(), entry);
        }
        let means = wide.base.family_mut().parameters_mut().swap_remove(0).1;
        let slopes = wide.regressors.lag_slopes.rows();
        for (history, (means, slopes)) in means.rows_mut().zip(slopes).enumerate() {
            let offsets = self.offsets(history);
            for (mean, slopes) in means.iter_mut().zip(slopes.chunks_exact(offsets.len())) {
                *mean -= slopes.iter().zip(&offsets).map(|(slope, it)| slope * it).sum::<f64>();
            }
        }
        wide
    }

    /// From the `sums` of the histories, those of an ordinary regression on the deviations.
    pub(super) fn folded(&self, sums: &[f64]) -> Vec<f64> {
        let layout = self.layout(&self.predictor());
        let (mut folded, row) = (vec![0.0; layout.reaches().end], layout.row());
        for history in 0..self.n_histories() {
            let (mut own, offsets) =
                (sums[layout.of_state(history)].to_vec(), self.offsets(history));
            for table in own[layout.base..].chunks_exact_mut(layout.order * row) {
                // Each regressor loses its offset, first along the rows and then down the columns.
                for cells in table.chunks_exact_mut(row) {
                    (1..).zip(&offsets).for_each(|(at, offset)| cells[at] -= offset * cells[0]);
                }
                let (first, others) = table.split_at_mut(row);
                for (cells, offset) in others.chunks_exact_mut(row).zip(&offsets) {
                    cells.iter_mut().zip(&*first).for_each(|(cell, it)| *cell -= offset * it);
                }
            }
            add(&mut folded[layout.of_state(self.state_in(history, 0))], &own);
        }
        folded
    }

    /// The slope of EM's objective in each mean, and minus its second derivatives. With `has_prior`
    /// they include the prior's.
    fn by_means(&self, sums: &[f64], has_prior: bool) -> (DVector<f64>, DMatrix<f64>) {
        let (predictor, precisions) = (self.predictor(), self.precisions());
        let (layout, width) = (self.layout(&predictor), predictor.width);
        let size = layout.states * width;
        let (mut slope, mut curvature) = (DVector::zeros(size), DMatrix::zeros(size, size));
        // `pulls` is columns × means: how far each mean moves the expected cells. `totals` gives a
        // column's weighted residuals and its weight.
        let mut include = |state: usize,
                           pulls: &DMatrix<f64>,
                           totals: &dyn Fn(usize) -> (f64, f64)| {
            let weighted = pulls.tr_mul(&precisions[state]);
            slope += &weighted * DVector::from_fn(width, |column, _| totals(column).0);
            let scaled =
                DMatrix::from_fn(width, size, |column, at| totals(column).1 * pulls[(column, at)]);
            curvature += weighted * scaled;
        };
        let direct = |state: usize| {
            DMatrix::from_fn(width, size, |column, at| f64::from(at == state * width + column))
        };
        for history in 0..self.n_histories() {
            let state = self.state_in(history, 0);
            let mut pulls = direct(state);
            for (column, at) in
                (0..width).flat_map(|j| (0..predictor.size()).map(move |at| (j, at)))
            {
                let mean = self.state_in(history, 1 + at / width) * width + at % width;
                pulls[(column, mean)] -= predictor.slopes[state * width + column][at];
            }
            include(state, &pulls, &|column| {
                let table = &sums[layout.table(history, column)];
                (table[layout.output(column)], table[0])
            });
        }
        if let Some(gaussian) = as_gaussian(self.base()).filter(|_| has_prior) {
            for state in 0..layout.states {
                include(state, &direct(state), &|column| {
                    gaussian.imagined_residuals(state, column)
                });
            }
        }
        (slope, curvature)
    }

    /// The M-step, first of the means and then of the rest. Returns the collapsed states.
    pub(super) fn climb_deviations(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let (groups, width) = (&update.free[0], self.base().width());
        let (slope, curvature) = self.by_means(sums, true);
        // Means × unknowns: the states of a group move together.
        let ties = DMatrix::from_fn(slope.len(), groups.len() * width, |mean, unknown| {
            f64::from(
                mean % width == unknown % width
                    && groups[unknown / width].contains(&(mean / width)),
            )
        });
        let (mut sums, before) = (sums.to_vec(), self.centre().into_owned());
        if let Some((step, _)) =
            newton_step(&ties.tr_mul(&slope), &(ties.tr_mul(&curvature) * &ties))
        {
            for (mean, step) in self.intercepts_mut().values_mut().iter_mut().zip(&(ties * step)) {
                *mean = Domain::Real.accept(*mean, *mean + step);
            }
            self.recentre(&mut sums, &before);
        }
        let mut free = update.free.to_vec();
        free[0].clear();
        self.climb(&self.folded(&sums), Update { free: &free, ..update })
    }

    /// The derivatives by each table, given the `sums` of the histories.
    pub(super) fn derivatives_of_deviations(&self, sums: &[f64]) -> Vec<Matrix> {
        let mut tables = self.derivatives_by_table(&self.folded(sums));
        tables[0].values_mut().copy_from_slice(self.by_means(sums, false).0.as_slice());
        tables
    }
}
