//! The models from which `train` starts.

use anyhow::{Context, Result, ensure};
use baumwelch::emission::{self, CovarianceType, Link};
use baumwelch::{Chain, Domain, DurationLaw, Emission, Hmm, Observations};

use crate::arguments::{Covariance, Shape};
use crate::bind::{Data, Part};
use crate::output::text::{counted, quoted_list};
use crate::saved::state_names;

/// A model of the right shape for `data`, whose first states are the `known` ones.
pub fn blank(states: usize, known: &[String], data: &Data, shape: &Shape) -> Result<Hmm> {
    ensure!(
        known.len() <= states,
        "the state column names {} ({}), more than --states allows",
        counted(known.len(), "state"),
        quoted_list(known)
    );
    let any_has = |table| data.parts.iter().any(|part| part.family.has(|it| it.name == table));
    ensure!(
        shape.covariance.is_none() || any_has("covariances"),
        "--covariance needs --family gaussian or gaussian-mixture"
    );
    ensure!(
        shape.components.is_none() || any_has("weights"),
        "--components needs --family gaussian-mixture"
    );
    ensure!(
        shape.trials.is_none() || data.parts.iter().any(|part| part.family.name == "binomial"),
        "--trials needs --family binomial"
    );
    let dataset = data.dataset()?;
    let blocks = data.parts.iter().zip(dataset.parts());
    let emissions = blocks.map(|(part, block)| emission(states, part, block, shape));
    let emissions = emissions.collect::<Result<_>>()?;
    let mut model = Hmm::unchecked(Chain::blank(states, shape.end)?, emissions);
    model.covariates = data.covariates.as_ref().map_or_else(Vec::new, |it| it.all.clone());
    if shape.lags > 0 || !shape.covariates.is_empty() {
        // If no emission has a link, the first one's refusal says which families do.
        let linked = Vec::from_iter(
            (0..data.parts.len()).filter(|&it| Link::of(data.parts[it].family.name).is_some()),
        );
        for &index in if linked.is_empty() { &[0][..] } else { &linked } {
            model.regress(index, &shape.covariates, shape.lags)?;
        }
        model = model.with_lag_form(shape.lag_form)?;
    }
    model = model.with_transition_covariates(&shape.transition_covariates)?;
    model = model.with_start_covariates(&shape.start_covariates)?;
    model.validate()?;
    if !known.is_empty() {
        let spare =
            (known.len()..).map(|number| number.to_string()).filter(|name| !known.contains(name));
        model.state_names = known.iter().cloned().chain(spare).take(states).collect();
    }
    Ok(model)
}

/// Gives `model` the laws of `--durations`. One that names no state is for all the others.
pub fn add_durations(model: &mut Hmm, given: &[(Option<String>, DurationLaw)]) -> Result<()> {
    if given.is_empty() {
        return Ok(());
    }
    // The last place is for the law that names no state.
    let (names, mut laws) = (state_names(model), vec![None; model.n_states() + 1]);
    for (state, law) in given {
        let place = |state: &String| {
            let number = state.parse().ok().filter(|&number| number < names.len());
            let place = names.iter().position(|name| name == state).or(number);
            place.with_context(|| {
                format!(
                    "--durations names the state {state:?}, but there are only {}",
                    quoted_list(&names)
                )
            })
        };
        let place = state.as_ref().map_or(Ok(names.len()), place)?;
        ensure!(
            laws[place].replace(*law).is_none(),
            "--durations gives a state two laws; say STATE=LAW for each"
        );
    }
    let law =
        |state: usize| laws[state].or(laws[names.len()]).unwrap_or(model.chain.duration_law(state));
    model.chain = model.chain.clone().with_durations(&Vec::from_iter((0..names.len()).map(law)))?;
    Ok(())
}

fn emission(states: usize, part: &Part, block: &Observations, shape: &Shape) -> Result<Emission> {
    let Part { family, columns, symbols } = part;
    let width = if family.reads_labels() { symbols.len() } else { columns.len() };
    let shares_out =
        family.has(|it| it.name == "probabilities" && it.domain == Domain::Distribution);
    ensure!(
        width > 1 || family.reads_labels() || !shares_out,
        "{family} emissions need a column of counts for each outcome"
    );
    let mut sizes = emission::Shape::new(states, width);
    sizes.components = shape.components.map_or(sizes.components, usize::from);
    sizes.covariance = match shape.covariance.unwrap_or(Covariance::Diagonal) {
        Covariance::Diagonal => CovarianceType::Diagonal,
        Covariance::Full => CovarianceType::Full,
        Covariance::Spherical => CovarianceType::Spherical,
        Covariance::Tied => CovarianceType::Tied,
    };
    let mut blank = Emission::blank(family.name, sizes, Some(block))?;
    match (&mut blank, shape.trials) {
        (Emission::Categorical(categorical), _) => categorical.symbols = symbols.clone(),
        (Emission::Binomial(binomial), Some(trials)) => binomial.trials = trials,
        _ => {}
    }
    Ok(blank)
}
