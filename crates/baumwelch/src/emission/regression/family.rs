//! A regression as a family.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};
use rand::distr::Distribution;

use super::kernels::Kernels;
use super::parts::{COVARIATE_SLOPES, LAG_SLOPES, LagForm, Link, Regression, Regressors};
use super::response::{Response, as_gaussian};
use super::restate::{base_sums, restate};
use super::start::{clues, leading};
use crate::data::{Observations, Support, Units};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Cumulative, Family, HasFamily, Sampler};
use crate::emission::scalar::law::Law;
use crate::emission::scalar::negative_binomial::NegativeBinomial;
use crate::error::{Error, Result, expect_size};
use crate::exec::Isa;
use crate::limits;
use crate::math::{Rng, Tails};
use crate::matrix::Matrix;
use crate::params::{Domain, Params, Tables, Update, all_free};

/// The most terms and lags, of all its columns together, that one regression may have.
pub const MAX_REGRESSORS: usize = 500;

/// The M-steps that a start gets on its labelled rows, where one does not reach their optimum.
const FIRST_STEPS: usize = 4;

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily + Clone> Regression<E> {
    /// A valid `base` with slopes of 0 for these `covariates`, which have this many `terms`, and for
    /// `lags` earlier rows.
    pub(crate) fn new(base: E, covariates: &[String], terms: usize, lags: usize) -> Result<Self> {
        check_base(base.family())?;
        let (states, width) = (base.family().parameters()[0].1.n_rows(), base.family().width());
        check_size(states, width, terms, lags)?;
        let zeros = |size| {
            if size > 0 { Matrix::filled(states, width * size, 0.0) } else { Matrix::default() }
        };
        let regressors = Regressors {
            covariates: covariates.to_vec(),
            covariate_slopes: zeros(terms),
            lags,
            lag_slopes: zeros(lags * width),
            ..Regressors::default()
        };
        let regression = Self { base, regressors };
        regression.validate(states).map(|()| regression)
    }

    /// The regression whose kernels and statistics it has: itself, unless it takes deviations.
    pub(crate) fn ordinary(&self) -> Cow<'_, Self> {
        match self.regressors.lag_form {
            LagForm::Regressors => Cow::Borrowed(self),
            LagForm::Deviations => Cow::Owned(self.over_histories()),
        }
    }

    /// The covariance matrix of a state's columns about their shifted means.
    pub(crate) fn noise(&self, state: usize) -> DMatrix<f64> {
        let independent =
            || DMatrix::from_diagonal(&DVector::from_row_slice(&self.moments().1[state]));
        as_gaussian(self.base()).map_or_else(independent, |gaussian| gaussian.covariance(state))
    }

    /// The means and the variances of each state where `shift(entry)` has moved its mean.
    pub(crate) fn shifted_moments(&self, shift: impl Fn(usize) -> f64) -> (Matrix, Matrix) {
        let (mut base, link) = (self.base.clone(), self.link());
        for (_, table) in
            base.family_mut().parameters_mut().into_iter().take(self.n_moving_tables())
        {
            table
                .values_mut()
                .iter_mut()
                .enumerate()
                .for_each(|(entry, it)| *it = link.shifted(*it, shift(entry)));
        }
        base.family().moments()
    }
}

/// Fails unless a family has a link, and is no regression already.
fn check_base(base: &dyn Family) -> Result<()> {
    let has_slopes = || base.parameters().iter().any(|(spec, _)| spec.kind == Params::SLOPES);
    let reason = match Link::of(base.family()) {
        None => format!(
            "{} emissions take no covariates or lags; the families that do are gaussian, \
             student_t, gamma, poisson, negative_binomial, bernoulli and binomial",
            base.family()
        ),
        Some(_) if has_slopes() => "the emission has covariates or lags already".into(),
        Some(_) => return Ok(()),
    };
    Err(Error::invalid("regression", reason))
}

fn check_size(states: usize, width: usize, terms: usize, lags: usize) -> Result<()> {
    let size = lags.saturating_mul(width).saturating_add(terms);
    if size > MAX_REGRESSORS {
        return Err(Error::TooLarge {
            what: "regressors (terms, and lags of each column)",
            size,
            limit: MAX_REGRESSORS,
        });
    }
    limits::check_parameters(&[states, width, size + 1, size + 1])
}

impl<E: HasFamily + Clone> Family for Regression<E> {
    fn width(&self) -> usize {
        self.base().width()
    }

    fn support(&self) -> Support {
        self.base().support()
    }

    fn validate(&self, states: usize) -> Result<()> {
        let base = self.base();
        let Regressors {
            covariates, covariate_slopes, lags, lag_slopes, lag_centres, scales, ..
        } = &self.regressors;
        check_base(base)?;
        base.validate(states)?;
        if covariates.is_empty() && *lags == 0 {
            return Err(Error::invalid("regression", "it needs covariates or lags"));
        }
        let (width, terms) = (base.width(), self.regressors.n_terms(base.width()));
        check_size(states, width, terms, *lags)?;
        self.check_lag_form(states)?;
        let tables = [
            (COVARIATE_SLOPES, covariate_slopes, terms.max(covariates.len()), covariates.len()),
            (LAG_SLOPES, lag_slopes, lags * width, *lags),
        ];
        for (spec, table, size, count) in tables {
            table.expect_shape(spec.name, if count > 0 { states } else { 0 }, width * size)?;
            spec.domain.check(spec.name, table.values(), width * size)?;
        }
        let lists = [
            ("lag_centres", lag_centres, width, Domain::Real),
            ("scales", scales, terms + lags * width, Domain::Positive),
        ];
        lists.into_iter().filter(|it| !it.1.is_empty()).try_for_each(
            |(name, values, length, domain)| {
                expect_size(format_args!("entries of {name}"), length, values.len())?;
                domain.check(name, values, length)
            },
        )
    }

    fn memory(&self) -> usize {
        self.regressors.memory()
    }

    fn evaluator(&self, isa: Isa) -> Box<dyn Evaluator + '_> {
        let ordinary = self.ordinary();
        Box::new(Kernels::new(&ordinary.base, ordinary.predictor(), isa))
    }

    fn n_sums(&self) -> usize {
        let mut layout = self.layout(&self.predictor());
        layout.states = layout.states.pow(self.memory() as u32 + 1);
        layout.reaches().end
    }

    /// Each entry's intercept, on the scale of the link, and its slopes.
    fn centre(&self) -> Cow<'_, [f64]> {
        let ordinary = self.ordinary();
        let (slopes, link) = (ordinary.predictor().slopes, self.link());
        let entries = ordinary.intercepts().values().iter().zip(slopes.rows());
        let of_entry = |(&mean, slopes): (_, &[f64])| {
            [&[link.apply(mean).clamp(f64::MIN, f64::MAX)], slopes].concat()
        };
        entries.flat_map(of_entry).collect()
    }

    fn recentre(&self, sums: &mut [f64], from: &[f64]) {
        let ordinary = self.ordinary();
        let (predictor, to) = (ordinary.predictor(), ordinary.centre());
        let order = predictor.size() + 1;
        let steps = Matrix::from_fn(to.len() / order, order, |i, j| {
            to[i * order + j] - from[i * order + j]
        });
        restate(ordinary.base(), &predictor, &steps, sums, false);
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        match self.regressors.lag_form {
            LagForm::Regressors => self.climb(sums, update),
            LagForm::Deviations => self.climb_deviations(sums, update),
        }
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        match self.regressors.lag_form {
            LagForm::Regressors => self.derivatives_by_table(sums),
            LagForm::Deviations => self.derivatives_of_deviations(sums),
        }
    }

    fn prune(&mut self, sums: &[f64], update: Update) {
        let layout = self.layout(&self.predictor());
        // The families that take deviations have nothing to prune.
        if layout.base > 0 && self.memory() == 0 {
            let (sums, update) = (base_sums(self.base(), layout, sums), self.of_base(update));
            self.base.family_mut().prune(&sums, update);
        }
    }

    fn constrain(&mut self, update: Update) {
        let update = self.of_base(update);
        self.base.family_mut().constrain(update);
    }

    /// It starts the base on the observations alone, and then fits the slopes to the labelled rows.
    fn initialise(&mut self, rows: Weighted, which: Params, rng: &mut Rng) {
        let observations = leading(&rows.rows.to_matrix(), self.width());
        self.base.family_mut().initialise(Weighted { rows: &observations, ..rows }, which, rng);
        if !which.contains(Params::SLOPES) {
            return;
        }
        self.regressors.covariate_slopes.values_mut().fill(0.0);
        self.regressors.lag_slopes.values_mut().fill(0.0);
        // Each state gets one more row, spread over all, so that a few labelled ones are not fitted exactly.
        let shares = &rows.shares.map(|share| share + 1.0 / rows.shares.n_rows() as f64);
        let is_free = |kind| {
            which.contains(kind) && (kind != Params::PROBABILITIES || self.link() == Link::Logit)
        };
        let tables = self.parameters().into_iter();
        let free = Vec::from_iter(
            tables.map(|(spec, it)| all_free(if is_free(spec.kind) { it.n_rows() } else { 0 })),
        );
        // Among the rows of one state, both forms have the same slopes, but deviations keep its means.
        let (form, means) =
            (std::mem::take(&mut self.regressors.lag_form), self.intercepts().clone());
        for _ in 0..if self.link() == Link::Identity { 1 } else { FIRST_STEPS } {
            let sums =
                Weighted { shares, ..rows }.statistics(self.n_sums(), &*self.evaluator(rows.isa));
            self.climb(&sums, Update::exact(&free));
        }
        if form == LagForm::Deviations {
            self.regressors.lag_form = form;
            *self.intercepts_mut() = means;
        }
    }

    fn log_prior(&self, update: Update) -> f64 {
        self.base().log_prior(self.of_base(update)) - self.penalty(update)
    }

    fn imagine(&mut self, means: &[f64], rows: f64) -> bool {
        self.base.family_mut().imagine(means, rows)
    }

    fn concentrate(&mut self, concentration: f64) -> bool {
        self.base.family_mut().concentrate(concentration)
    }

    fn units(&self, isa: Isa, rows: &Observations) -> Units {
        self.base_units(isa, rows)
    }

    /// Each slope uses up a row.
    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        let size = self.regressors.size(self.width()) as f64;
        let left = Vec::from_iter(visits.iter().map(|rows| (rows - size).max(rows.min(1.0))));
        self.base().luck(&left, self.of_base(update))
    }

    fn clues(&self, rows: &Observations) -> Option<Matrix> {
        Some(clues(rows, self.width()))
    }

    fn moments(&self) -> (Matrix, Matrix) {
        self.base().moments()
    }

    fn bulk(&self) -> (Matrix, Matrix) {
        self.base().bulk()
    }

    fn unit(&self, table: usize) -> Option<Matrix> {
        /// The largest unit of a logarithm or a logit.
        const MOST: f64 = 1.0;
        let (spec, values) = self.parameters()[table];
        if spec.kind != Params::SLOPES {
            return self.base().unit(table);
        }
        let (predictor, (means, variances), link) = (self.predictor(), self.bulk(), self.link());
        let (size, first) = (
            values.n_columns() / predictor.width,
            if spec == LAG_SLOPES { predictor.terms } else { 0 },
        );
        // Together, the slopes of one column move it by about one unit.
        Some(Matrix::from_fn(values.n_rows(), values.n_columns(), |state, at| {
            let (mean, deviation) = (means[state][at / size], variances[state][at / size].sqrt());
            let unit =
                if link == Link::Identity { deviation } else { (deviation / mean).min(MOST) };
            unit / predictor.scales[first + at % size] / (predictor.size() as f64).sqrt()
        }))
    }

    fn cumulative(&self) -> Option<Cumulative<'_>> {
        let (base, predictor, link) = (self.base().cumulative()?, self.predictor(), self.link());
        let (responses, means) = (Response::all(self.base()), self.intercepts().values());
        // Where lags are deviations, each history has intercepts of its own.
        let by_history = (self.memory() > 0).then(|| self.over_histories().intercepts().clone());
        let run = predictor.n_states().pow(self.memory() as u32);
        Some(Box::new(move |history, column, value, row| {
            let state = history / run;
            let entry = state * predictor.width + column;
            let of_past = by_history.as_ref().map_or(0.0, |it| it[history][column] - means[entry]);
            let shift = of_past + predictor.shift(entry, &row[predictor.width..]);
            let mean = || link.shifted(means[entry], shift);
            match responses[entry] {
                Response::Poisson { .. } => Tails::poisson(mean(), value),
                it @ Response::Trials { trials, .. } if it.is_negative_binomial() => {
                    Tails::negative_binomial(mean(), trials, value)
                }
                Response::Trials { trials, rest, .. } => {
                    Tails::binomial(trials, mean(), link.shifted(rest, -shift), value)
                }
                _ => base(state, column, link.shifted(value, -shift), row),
            }
        }))
    }

    /// The row comes with its regressors after the cells that are to be drawn.
    fn sampler(&self) -> Result<Sampler<'_>> {
        /// The rate above which Poisson noise is lost in rounding.
        const NOISELESS: f64 = 1e18;
        let (base, predictor, link) = (self.base().sampler()?, self.predictor(), self.link());
        let (responses, means) = (Response::all(self.base()), self.intercepts().values());
        Ok(Box::new(move |state, rng, row| {
            let (out, regressors) = row.split_at_mut(predictor.width);
            if !self.support().is_discrete() {
                base(state, rng, out);
            }
            for (entry, out) in (state * predictor.width..).zip(out) {
                let shift = predictor.shift(entry, regressors);
                let mean = link.shifted(means[entry], shift);
                *out = match responses[entry] {
                    Response::Poisson { .. } => {
                        rand_distr::Poisson::new(mean).map_or(mean.round(), |it| it.sample(rng))
                    }
                    it @ Response::Trials { trials, .. } if it.is_negative_binomial() => {
                        <NegativeBinomial as Law>::sampler([mean.min(NOISELESS), trials])
                            .map_or(mean.round(), |draw| draw(rng))
                    }
                    Response::Trials { trials, .. } => {
                        rand_distr::Binomial::new(trials as u64, mean)
                            .map_or(f64::NAN, |it| it.sample(rng) as f64)
                    }
                    _ => link.shifted(*out, shift),
                };
            }
        }))
    }
}
