//! Invalid parameters, priors and sizes.

use baumwelch::emission::*;
use baumwelch::{Chain, Error, Hmm, Matrix};

fn row(values: &[f64]) -> Matrix {
    Matrix::from_rows(&[values]).unwrap()
}

fn normal(kind: CovarianceType, values: &[f64]) -> Gaussian {
    Gaussian::new(row(&[0.0, 0.0]), Covariances { kind, values: row(values) })
}

#[test]
fn invalid_emissions_are_refused_by_name() {
    use CovarianceType::{Diagonal, Full};
    let unit = || normal(Diagonal, &[1.0, 1.0]);
    let with_prior = |prior| Gaussian { prior, ..unit() };
    let faults: Vec<(Emission, &str)> = vec![
        (Bernoulli::new(row(&[0.5, 1.5])).into(), "probabilities, row 0, column 1"),
        (Bernoulli::new(row(&[])).into(), "at least one column"),
        (
            Bernoulli {
                prior: Beta { alpha: 0.5.into(), ..Beta::default() },
                ..Bernoulli::new(row(&[0.5]))
            }
            .into(),
            "no mode",
        ),
        (Multinomial::new(row(&[0.5, 0.6])).into(), "sum to 1.1"),
        (Poisson::new(row(&[-1.0])).into(), "rates, row 0, column 0"),
        (Poisson::new(Matrix::filled(2, 1, 1.0)).into(), "rows of rates: expected 1, found 2"),
        (NegativeBinomial::new(row(&[1.0]), row(&[0.0])).into(), "shapes, row 0, column 0"),
        (normal(Diagonal, &[1.0, 0.0]).into(), "covariances, row 0, column 1"),
        (normal(Full, &[1.0, 1.0]).into(), "expected 4, found 2"),
        (normal(Full, &[1.0, 0.5, 0.2, 1.0]).into(), "matrix 0 is not symmetric"),
        (normal(Full, &[1.0, 2.0, 2.0, 1.0]).into(), "matrix 0 is not positive definite"),
        (normal(Full, &[1.0, 1.0, 1.0, 1.0]).into(), "matrix 0 is not positive definite"),
        (normal(Full, &[0.0, 0.0, 0.0, 1.0]).into(), "matrix 0 is not positive definite"),
        (Gaussian { min_variance: Some(f64::NAN), ..unit() }.into(), "least variance"),
        (
            with_prior(NormalPrior { scatter: (-1.0).into(), ..NormalPrior::default() }).into(),
            "prior scatter",
        ),
        (
            with_prior(NormalPrior { mean: row(&[0.0]).into(), ..NormalPrior::default() }).into(),
            "columns of prior mean",
        ),
        (
            GaussianMixture::new(row(&[0.5, 0.5]), unit().means, unit().covariances).into(),
            "rows of the means: expected 2",
        ),
        (
            GaussianMixture::new(row(&[]), unit().means, unit().covariances).into(),
            "at least one component",
        ),
    ];
    for (emission, message) in faults {
        let error = Hmm::new(Chain::uniform(1).unwrap(), emission).unwrap_err().to_string();
        assert!(error.contains(message), "{error:?} lacks {message:?}");
    }
}

#[test]
fn oversized_blanks_are_refused_before_allocating() {
    let errors = [
        Bernoulli::blank(10_000, 100_000).err(),
        Multinomial::blank(2, usize::MAX).err(),
        Poisson::blank(usize::MAX, 2).err(),
        NegativeBinomial::blank(10_000, 100_000).err(),
        Gaussian::blank(2, 50_000, CovarianceType::Full).err(),
        GaussianMixture::blank(2, usize::MAX, 2, CovarianceType::Diagonal).err(),
    ];
    assert!(errors.iter().all(|error| matches!(error, Some(Error::TooLarge { .. }))), "{errors:?}");
}

#[test]
fn a_multinomial_needs_trials_to_be_sampled() {
    let model = Hmm::new(Chain::uniform(2).unwrap(), Multinomial::blank(2, 3).unwrap()).unwrap();
    assert!(model.sample(5, 0).unwrap_err().to_string().contains("trials"));
}
