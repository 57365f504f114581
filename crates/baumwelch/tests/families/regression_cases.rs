//! Random models with covariates and lags, and their data.

use baumwelch::emission::{Link, Regressors};
use baumwelch::{Covariate, Dataset, Emission, Hmm, Matrix, Observations, Simulation};
use rand::RngExt;

use crate::cases::*;

pub fn regressed_cases() -> Vec<Case> {
    let laws = [
        Case::StudentT,
        Case::Gamma,
        Case::Poisson,
        Case::NegativeBinomial,
        Case::Bernoulli,
        Case::Binomial,
    ];
    laws.into_iter().chain(KINDS.map(Case::Gaussian)).collect()
}

pub fn regressors(model: &mut Hmm) -> &mut Regressors {
    let Emission::Regression(regression) = &mut model.emissions[0] else { unreachable!() };
    &mut regression.regressors
}

/// A model with a number, a text of three levels and `lags`, all with slopes of 0.
pub fn blank(case: Case, states: usize, width: usize, lags: usize, rng: &mut Rng) -> Hmm {
    let mut model = case.model(states, width, rng);
    model.covariates = vec![
        Covariate::number("x"),
        Covariate::text("kind", ["a", "b", "c"].map(String::from).into()),
    ];
    model.regress(0, &["x".into(), "kind".into()], lags).unwrap();
    model
}

/// The same with random slopes, under which the rows do not explode.
pub fn model(case: Case, states: usize, width: usize, lags: usize, rng: &mut Rng) -> Hmm {
    let mut model = blank(case, states, width, lags, rng);
    let (least, most) = match (case, Link::of(model.emissions[0].name())) {
        (Case::Bernoulli, _) | (_, Some(Link::Identity)) => (-0.4, 0.4),
        _ => (-0.03, 0.0),
    };
    model.covariates[0].centre = Some(0.3);
    let own = regressors(&mut model);
    own.covariate_slopes = own.covariate_slopes.map(|_| rng.random_range(-0.8..0.8));
    own.lag_slopes = own.lag_slopes.map(|_| rng.random_range(least..most) / width as f64);
    own.lag_centres = vec![1.0; width * lags.min(1)];
    model
}

pub fn covariates(count: usize, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(count, 2, |_, j| {
        if j == 0 { rng.random_range(-2.0..2.0) } else { rng.random_range(0..3).into() }
    })
}

/// Observations with about this share missing, and their covariates.
pub fn table(model: &Hmm, count: usize, missing: f64, rng: &mut Rng) -> [Matrix; 2] {
    let given = covariates(count, rng);
    let rows = Simulation::given(model, &given, rng.random()).unwrap().take(count).unwrap().rows;
    [rows.map(|cell| if rng.random_bool(missing) { f64::NAN } else { cell }), given]
}

pub fn data([rows, given]: &[Matrix; 2]) -> Dataset<'_> {
    dataset(rows).with_covariates(Observations::reals(given.values(), 2).unwrap()).unwrap()
}
