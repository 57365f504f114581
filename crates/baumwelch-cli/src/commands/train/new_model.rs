//! The models from which `train` starts.

use anyhow::{Result, ensure};
use baumwelch::emission::{
    Bernoulli, Categorical, CovarianceType, Gaussian, GaussianMixture, Multinomial,
    NegativeBinomial, Poisson,
};
use baumwelch::{Chain, Emission, Hmm, Matrix, Observations};

use crate::arguments::{Covariance, Shape};
use crate::bind::{Data, Family, Part};
use crate::output::text::{counted, quoted_list};

/// A model of the right shape for `data`, whose first states are the `known` ones.
pub fn blank(states: usize, known: &[String], data: &Data, shape: &Shape) -> Result<Hmm> {
    ensure!(
        known.len() <= states,
        "the state column names {} ({}), more than --states allows",
        counted(known.len(), "state"),
        quoted_list(known)
    );
    let families = || data.parts.iter().map(|part| part.family);
    ensure!(
        shape.covariance.is_none() || families().any(Family::is_continuous),
        "--covariance needs --family gaussian or gaussian-mixture"
    );
    ensure!(
        shape.components.is_none() || families().any(|family| family == Family::GaussianMixture),
        "--components needs --family gaussian-mixture"
    );
    let dataset = data.dataset()?;
    let emissions = data
        .parts
        .iter()
        .zip(dataset.parts())
        .map(|(part, block)| emission(states, part, block, shape));
    let emissions = emissions.collect::<Result<_>>()?;
    let mut chain = Chain::uniform(states)?;
    if shape.end {
        let share = 1.0 / (states + 1) as f64;
        (chain.transitions, chain.end) =
            (Matrix::filled(states, states, share), Some(vec![share; states]));
    }
    let mut model = Hmm::from_parts(chain, emissions)?;
    if !known.is_empty() {
        let spare =
            (known.len()..).map(|number| number.to_string()).filter(|name| !known.contains(name));
        model.state_names = known.iter().cloned().chain(spare).take(states).collect();
    }
    Ok(model)
}

fn emission(states: usize, part: &Part, block: &Observations, shape: &Shape) -> Result<Emission> {
    let width = part.columns.len();
    let form = match shape.covariance.unwrap_or(Covariance::Diagonal) {
        Covariance::Diagonal => CovarianceType::Diagonal,
        Covariance::Full => CovarianceType::Full,
        Covariance::Spherical => CovarianceType::Spherical,
        Covariance::Tied => CovarianceType::Tied,
    };
    Ok(match part.family {
        Family::Categorical => {
            let blank = Categorical::blank(states, part.symbols.len())?;
            Categorical { symbols: part.symbols.clone(), ..blank }.into()
        }
        Family::Bernoulli => Bernoulli::blank(states, width)?.into(),
        Family::Multinomial => {
            ensure!(width > 1, "multinomial emissions need a column of counts for each outcome");
            Multinomial { trials: Some(usual_total(block)), ..Multinomial::blank(states, width)? }
                .into()
        }
        Family::Poisson => Poisson::blank(states, width)?.into(),
        Family::NegativeBinomial => NegativeBinomial::blank(states, width)?.into(),
        Family::Gaussian => Gaussian::blank(states, width, form)?.into(),
        Family::GaussianMixture => {
            GaussianMixture::blank(states, shape.components.map_or(2, usize::from), width, form)?
                .into()
        }
    })
}

/// The mean total of the complete rows: the number of trials that `sample` will draw.
fn usual_total(counts: &Observations) -> u32 {
    let mut row = vec![0.0; counts.width()];
    let totals = (0..counts.n_rows()).map(|step| {
        counts.read_row(step, &mut row);
        row.iter().sum::<f64>()
    });
    let (sum, rows) = totals
        .filter(|total| !total.is_nan())
        .fold((0.0, 0.0), |(sum, rows), total| (sum + total, rows + 1.0));
    ((sum / rows).round() as u32).max(1)
}
