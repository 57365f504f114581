//! Puts the priors of the command line on a model. Those that are not given stay as they are.

use anyhow::{Context, Result, bail, ensure};
use baumwelch::emission::{CovarianceType, Gaussian, GaussianMixture, Support};
use baumwelch::{Emission, Hmm, Matrix, Params};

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
        let emissions = model.emissions.iter_mut();
        ensure!(
            emissions.fold(false, |any, emission| any | emission.concentrate(concentration)),
            "--emission-prior is for probabilities, and these emissions have none; see --mean-prior"
        );
    }
    // Of the laws of one column, only those of counts have a prior.
    let has_means = |family: Family| {
        family.has(|it| it.kind == Params::MEANS)
            && (family.support.is_discrete() || family.has(|it| it.name == "covariances"))
    };
    let has_covariances = |family: Family| family.has(|it| it.name == "covariances");
    let means = values("--mean-prior", &priors.mean_prior, parts, has_means)?;
    let deviations = values("--sd-prior", &priors.sd_prior, parts, has_covariances)?;
    for (index, emission) in model.emissions.iter_mut().enumerate() {
        if let Some(means) = &means[index] {
            set_means(emission, parts[index].family, means, priors.prior_rows)?;
        }
        if let Some(deviations) = &deviations[index] {
            set_scatter(emission, deviations, priors.prior_rows)?;
        }
    }
    Ok(())
}

/// Imagines `rows` rows whose columns have these `means`.
fn set_means(emission: &mut Emission, family: Family, means: &[f64], rows: f64) -> Result<()> {
    // The mean of whole numbers need not be one.
    let range = if family.support.is_discrete() { Support::NonNegative } else { family.support };
    if let Some(mean) = means.iter().find(|&&mean| !range.contains(mean)) {
        bail!("--mean-prior: {mean} is not {}, as {family} emissions need", range.description());
    }
    ensure!(emission.imagine(means, rows), "{family} emissions take no --mean-prior");
    Ok(())
}

/// Imagines `rows` rows whose columns are independent and have these `deviations`.
fn set_scatter(emission: &mut Emission, deviations: &[f64], rows: f64) -> Result<()> {
    ensure!(deviations.iter().all(|&deviation| deviation > 0.0), "--sd-prior must be above 0");
    let (Emission::Gaussian(Gaussian { covariances, prior, .. })
    | Emission::GaussianMixture(GaussianMixture { covariances, prior, .. })) = emission.base_mut()
    else {
        bail!("{} emissions take no --sd-prior", Family::of(emission)?)
    };
    let (kind, width) = (covariances.kind, deviations.len());
    let squares = |column: usize| rows * deviations[column].powi(2);
    let entry = |_, index: usize| match kind {
        CovarianceType::Diagonal => squares(index),
        CovarianceType::Spherical => (0..width).map(squares).sum::<f64>() / width as f64,
        _ if index / width == index % width => squares(index % width),
        _ => 0.0,
    };
    prior.count = rows.into();
    prior.scatter =
        Matrix::from_fn(covariances.values.n_rows(), kind.n_values(width), entry).into();
    Ok(())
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
