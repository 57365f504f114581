//! Puts the priors of the command line on a model. Those that are not given stay as they are.

use anyhow::{Context, Result, bail, ensure};
use baumwelch::emission::{
    Bernoulli, Beta, Categorical, CountPrior, CovarianceType, Covariances, Gamma, Gaussian,
    GaussianMixture, Hyperparameter, Multinomial, NormalPrior,
};
use baumwelch::{Emission, Hmm, Matrix};

use crate::arguments::{ByColumn, Priors};
use crate::bind::{Family, Part};
use crate::output::text::quoted;
use crate::read::table::same_name;

/// `parts` are what the model's emissions read.
pub fn set(model: &mut Hmm, parts: &[Part], priors: &Priors) -> Result<()> {
    if let Some(concentration) = priors.start_prior {
        model.chain.start_prior = concentration.into();
    }
    if let Some(concentration) = priors.transition_prior {
        model.chain.transition_prior = concentration.into();
    }
    if let Some(concentration) = priors.emission_prior {
        set_concentration(model, concentration)?;
    }
    let has_means = |family: Family| {
        family.is_continuous() || matches!(family, Family::Poisson | Family::NegativeBinomial)
    };
    let means = values("--mean-prior", &priors.mean_prior, parts, has_means)?;
    let deviations = values("--sd-prior", &priors.sd_prior, parts, Family::is_continuous)?;
    let (states, rows) = (model.n_states(), priors.prior_rows);
    for ((emission, means), deviations) in model.emissions.iter_mut().zip(means).zip(deviations) {
        let totals = |means: &[f64], offset: f64| {
            ensure!(means.iter().all(|&mean| mean >= 0.0), "--mean-prior is negative for counts");
            Ok(each(states, means.len(), |column| offset + rows * means[column]))
        };
        match (emission, means) {
            (Emission::Poisson(it), Some(means)) => {
                it.prior = Gamma { shape: totals(&means, 1.0)?, rate: rows.into() };
            }
            (Emission::NegativeBinomial(it), Some(means)) => {
                it.prior = CountPrior { total: totals(&means, 0.0)?, rows: rows.into() };
            }
            (
                Emission::Gaussian(Gaussian { means: own, covariances, prior, .. })
                | Emission::GaussianMixture(GaussianMixture {
                    means: own, covariances, prior, ..
                }),
                means,
            ) => {
                if let Some(means) = means {
                    prior.mean = each(own.n_rows(), means.len(), |column| means[column]);
                    prior.mean_weight = rows.into();
                }
                if let Some(deviations) = deviations {
                    set_scatter(prior, covariances, &deviations, rows)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn set_concentration(model: &mut Hmm, concentration: f64) -> Result<()> {
    let mut used = false;
    for emission in &mut model.emissions {
        match emission {
            Emission::Categorical(Categorical { prior, .. })
            | Emission::Multinomial(Multinomial { prior, .. })
            | Emission::GaussianMixture(GaussianMixture { weight_prior: prior, .. }) => {
                *prior = concentration.into();
            }
            Emission::Bernoulli(Bernoulli { prior, .. }) => {
                *prior = Beta { alpha: concentration.into(), beta: concentration.into() };
            }
            _ => continue,
        }
        used = true;
    }
    ensure!(
        used,
        "--emission-prior is for probabilities, and these emissions have none; see --mean-prior"
    );
    Ok(())
}

/// Imagines `rows` rows whose columns are independent and have these `deviations`.
fn set_scatter(
    prior: &mut NormalPrior,
    covariances: &Covariances,
    deviations: &[f64],
    rows: f64,
) -> Result<()> {
    ensure!(deviations.iter().all(|&deviation| deviation > 0.0), "--sd-prior must be above 0");
    let (kind, width) = (covariances.kind, deviations.len());
    let squares = |column: usize| rows * deviations[column].powi(2);
    prior.count = rows.into();
    prior.scatter = each(covariances.values.n_rows(), kind.n_values(width), |index| match kind {
        CovarianceType::Diagonal => squares(index),
        CovarianceType::Spherical => (0..width).map(squares).sum::<f64>() / width as f64,
        _ if index / width == index % width => squares(index % width),
        _ => 0.0,
    });
    Ok(())
}

/// A table whose rows are all alike.
fn each(rows: usize, columns: usize, value: impl Fn(usize) -> f64) -> Hyperparameter {
    Matrix::from_fn(rows, columns, |_, column| value(column)).into()
}

/// For each part, the value that `option` gives each of its columns, if it gives any.
fn values(
    option: &str,
    given: &[ByColumn<f64>],
    parts: &[Part],
    takes: impl Fn(Family) -> bool,
) -> Result<Vec<Option<Vec<f64>>>> {
    let columns = || parts.iter().filter(|part| takes(part.family)).flat_map(|part| &part.columns);
    let (named, unnamed): (Vec<_>, Vec<_>) = given.iter().partition(|(name, _)| name.is_some());
    ensure!(unnamed.len() <= 1, "give {option} one number, or COLUMN=NUMBER pairs");
    ensure!(given.is_empty() || columns().next().is_some(), "these emissions take no {option}");
    let mut names = named.iter().filter_map(|(name, _)| name.as_deref());
    if let Some(name) = names.find(|name| !columns().any(|column| same_name(column, name))) {
        bail!("{option} names {}, which is no column that takes it", quoted(name));
    }
    let value = |column: &String| {
        let is_own = |name: &String| same_name(name, column);
        let own = named.iter().find(|(name, _)| name.as_ref().is_some_and(is_own));
        own.or(unnamed.first()).map(|(_, value)| *value)
    };
    let of_part = |part: &Part| {
        if !takes(part.family) || part.columns.iter().all(|column| value(column).is_none()) {
            return Ok(None);
        }
        let required = |column: &String| {
            value(column).with_context(|| format!("{option} needs {} too", quoted(column)))
        };
        part.columns.iter().map(required).collect::<Result<_>>().map(Some)
    };
    parts.iter().map(of_part).collect()
}
