//! Multinomial logits, and the sums from which they are trained.

use std::ops::Range;

use nalgebra::DMatrix;

use super::effects::{Effects, reference};
use crate::data::{Covariate, Design};
use crate::error::Result;
use crate::math::normalise;
use crate::matrix::Matrix;

/// No outcome that is possible is given a lower log-probability than this, so none underflows.
const LN_LEAST_PROBABILITY: f64 = -690.0;

/// One distribution over the states.
#[derive(Clone)]
pub(super) struct Logit {
    pub reference: usize,
    /// The other outcomes that are possible.
    pub others: Vec<usize>,
    /// Their rows of the coefficients and of the gradient.
    pub rows: Range<usize>,
    /// The rows of the curvature, one for each of its [`pairs`](Self::pairs).
    pub curvature_rows: Range<usize>,
}

impl Logit {
    /// Each two places among the other outcomes, the second not after the first.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..self.others.len()).flat_map(|one| (0..=one).map(move |other| (one, other)))
    }
}

/// Distributions over the states whose log-odds are linear in the same features: 1, then the terms.
///
/// Their sums are the gradient of the expected log-probability of the outcomes, as other outcomes ×
/// features, and then its negated Hessian, the curvature, as pairs of outcomes × pairs of features.
/// By Fisher's identity, that gradient is the log-likelihood's own.
#[derive(Clone)]
pub(super) struct Logits {
    pub design: Design,
    pub states: usize,
    pub each: Vec<Logit>,
    /// Other outcomes × features.
    pub coefficients: Matrix,
    /// The pairs of features whose product can differ from 0.
    pub products: Vec<(usize, usize)>,
}

impl Logits {
    /// `probabilities` has the distributions at the centres, end to end.
    pub fn new(
        all: &[Covariate],
        effects: Option<&Effects>,
        probabilities: &[f64],
        states: usize,
    ) -> Result<Self> {
        let design = Design::new(all, effects.map_or(&[], |it| &it.covariates))?;
        let (mut each, mut coefficients) = (Vec::<Logit>::new(), Vec::new());
        for (row, probabilities) in probabilities.chunks(states).enumerate() {
            let reference = reference(row, probabilities);
            let others = Vec::from_iter(
                (0..states).filter(|&to| to != reference && probabilities[to] > 0.0),
            );
            for &to in &others {
                coefficients.push(probabilities[to].ln() - probabilities[reference].ln());
                coefficients.extend(effects.map_or(&[][..], |it| &it.slopes[row * states + to]));
            }
            let (first, first_pair) =
                each.last().map_or((0, 0), |it| (it.rows.end, it.curvature_rows.end));
            let rows = first..first + others.len();
            let curvature_rows = first_pair..first_pair + others.len() * (others.len() + 1) / 2;
            each.push(Logit { reference, others, rows, curvature_rows });
        }
        let features = 1 + design.terms.len();
        // No row has two levels of one covariate.
        let column = |feature: usize| feature.checked_sub(1).map(|term| design.terms[term].column);
        let products = (0..features).flat_map(|one| (0..=one).map(move |other| (one, other)));
        let products =
            products.filter(|&(one, other)| one == other || column(one) != column(other)).collect();
        let coefficients = Matrix::new(coefficients.len() / features, features, coefficients)?;
        Ok(Self { design, states, each, coefficients, products })
    }

    pub fn n_features(&self) -> usize {
        self.coefficients.n_columns()
    }

    /// The rows of the gradient, and those of the curvature.
    pub fn n_rows(&self) -> (usize, usize) {
        self.each.last().map_or((0, 0), |it| (it.rows.end, it.curvature_rows.end))
    }

    /// The length of the gradient, which the curvature follows in the sums.
    pub fn n_coefficients(&self) -> usize {
        self.coefficients.values().len()
    }

    pub fn n_sums(&self) -> usize {
        self.n_coefficients() + self.n_rows().1 * self.products.len()
    }

    /// The features of a row with these covariates, or with `None` of one at the centres.
    pub fn features(&self, cells: Option<&[f64]>) -> Vec<f64> {
        let terms =
            self.design.terms.iter().map(|term| cells.map_or(0.0, |cells| term.value(cells)));
        [1.0].into_iter().chain(terms).collect()
    }

    /// A row for each distribution: its probabilities given these features.
    pub fn probabilities(&self, features: &[f64]) -> Matrix {
        let mut table = Matrix::filled(self.each.len(), self.states, 0.0);
        for (logit, out) in self.each.iter().zip(table.rows_mut()) {
            for (&to, row) in logit.others.iter().zip(logit.rows.clone()) {
                out[to] = self.coefficients[row].iter().zip(features).map(|(a, b)| a * b).sum();
            }
            let largest = out.iter().copied().fold(0.0, f64::max);
            for &to in logit.others.iter().chain([&logit.reference]) {
                out[to] = (out[to] - largest).max(LN_LEAST_PROBABILITY).exp();
            }
            normalise(out);
        }
        table
    }

    /// Adds one row to the sums of a logit. `residual(state)` is the derivative by that state's
    /// log-odds, and the curvature is that of `weight` draws with these `probabilities`.
    pub fn add(
        &self,
        logit: &Logit,
        features: &[f64],
        residual: impl Fn(usize) -> f64,
        (weight, probabilities): (f64, &[f64]),
        sums: &mut [f64],
    ) {
        let (gradient, curvature) = sums.split_at_mut(self.n_coefficients());
        for (&to, sums) in
            logit.others.iter().zip(gradient.chunks_mut(features.len()).skip(logit.rows.start))
        {
            sums.iter_mut().zip(features).for_each(|(sum, feature)| *sum += residual(to) * feature);
        }
        let rows = curvature.chunks_mut(self.products.len()).skip(logit.curvature_rows.start);
        for ((one, other), sums) in logit.pairs().zip(rows) {
            let share = |place: usize| probabilities[logit.others[place]];
            let covariance = weight * share(one) * (f64::from(one == other) - share(other));
            for (sum, &(a, b)) in sums.iter_mut().zip(&self.products) {
                *sum += covariance * features[a] * features[b];
            }
        }
    }

    /// Adds to the sums of a logit the `counts` of its outcomes, where it has these `probabilities`.
    pub fn add_counts(
        &self,
        logit: &Logit,
        features: &[f64],
        counts: &[f64],
        probabilities: &[f64],
        sums: &mut [f64],
    ) {
        let total: f64 = counts.iter().sum();
        self.add(
            logit,
            features,
            |to| counts[to] - total * probabilities[to],
            (total, probabilities),
            sums,
        );
    }

    /// The places of a logit's coefficients among all, and of its gradient in the sums.
    pub fn places(&self, logit: &Logit) -> Range<usize> {
        logit.rows.start * self.n_features()..logit.rows.end * self.n_features()
    }

    /// The curvature of one logit, over its coefficients in order.
    pub fn curvature(&self, logit: &Logit, sums: &[f64]) -> DMatrix<f64> {
        let (features, size) = (self.n_features(), self.places(logit).len());
        let mut matrix = DMatrix::zeros(size, size);
        let rows = sums[self.n_coefficients()..].chunks(self.products.len());
        for ((one, other), sums) in logit.pairs().zip(rows.skip(logit.curvature_rows.start)) {
            for (&sum, &(a, b)) in sums.iter().zip(&self.products) {
                for (a, b) in [(a, b), (b, a)] {
                    let (i, j) = (one * features + a, other * features + b);
                    (matrix[(i, j)], matrix[(j, i)]) = (sum, sum);
                }
            }
        }
        matrix
    }

    /// Adds `factor` × curvature × coefficients to the gradient.
    ///
    /// With 1, the sums become those of a quadratic about coefficients of 0. In that form they can
    /// be averaged with sums that were taken under other coefficients, as online EM does.
    pub fn shift_origin(&self, sums: &mut [f64], factor: f64) {
        for logit in &self.each {
            let (places, curvature) = (self.places(logit), self.curvature(logit, sums));
            let coefficients = &self.coefficients.values()[places.clone()];
            for (sum, column) in sums[places].iter_mut().zip(curvature.column_iter()) {
                *sum += factor * column.iter().zip(coefficients).map(|(a, b)| a * b).sum::<f64>();
            }
        }
    }

    /// The least and the largest that `coefficients` can add to one outcome's log-odds, at the centres
    /// or with each covariate within its range.
    pub fn bounds(&self, coefficients: &[f64], ranges: &[[f64; 2]]) -> [f64; 2] {
        let (mut bounds, mut slopes) = ([coefficients[0]; 2], coefficients[1..].iter());
        for terms in self.design.terms.chunk_by(|one, next| one.column == next.column) {
            let mut own = [0.0f64; 2];
            for (term, slope) in terms.iter().zip(&mut slopes) {
                let ends = term
                    .level
                    .map_or(ranges[term.column].map(|end| end - term.centre), |_| [0.0, 1.0]);
                own = ends
                    .iter()
                    .fold(own, |[low, high], end| [low.min(slope * end), high.max(slope * end)]);
            }
            bounds = [bounds[0] + own[0], bounds[1] + own[1]];
        }
        bounds
    }
}
