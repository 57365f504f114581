//! A model as a dictionary, with a dictionary for each of its `emissions`.
//!
//! Tables and priors go under the library's names. A key may be left out: a prior is then flat,
//! and a table is the blank one of the size given under `blank`.

use baumwelch::emission::{
    CovarianceType, Gaussian, GaussianMixture, MAX_REGRESSORS, Regression, Regressors, Shape,
};
use baumwelch::{
    Chain, Covariate, Design, Emission, Hmm, Hyperparameter, Hyperparameters, Matrix, Selector,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;

use crate::arrays::{Numbers, rows, vector};
use crate::call::{from_json, raised, to_json};
use crate::dictionary::Fields;
use crate::durations::{read_durations, write_durations};
use crate::names::Selectors;
use crate::time::{read_panel, write_time};

const COVARIANCE_TYPES: [(&str, CovarianceType); 4] = [
    ("spherical", CovarianceType::Spherical),
    ("diag", CovarianceType::Diagonal),
    ("full", CovarianceType::Full),
    ("tied", CovarianceType::Tied),
];

fn write_prior(fields: &Bound<'_, PyDict>, name: &str, prior: &Hyperparameter) -> PyResult<()> {
    match prior {
        Hyperparameter::Same(value) => fields.set_item(name, value),
        Hyperparameter::Each(values) => fields.set_item(name, rows(fields.py(), values)?),
    }
}

/// The chain, without any covariates or continuous time.
fn read_chain(fields: &Fields) -> PyResult<Chain> {
    let mut chain = match fields.get("blank")? {
        Some((states, ends)) => Chain::blank(states, ends).map_err(raised)?,
        None => Chain::new(Vec::new(), Matrix::default()),
    };
    let flat = |name| PyResult::Ok(fields.get(name)?.map(|Numbers(values)| values.into_values()));
    chain.start = flat("start")?.unwrap_or(chain.start);
    chain.end = flat("end")?.or(chain.end);
    fields.read_table("transitions", &mut chain.transitions)?;
    read_durations(fields, &mut chain)?;
    fields.read_prior("start_prior", &mut chain.start_prior)?;
    fields.read_prior("transition_prior", &mut chain.transition_prior)?;
    Ok(chain)
}

pub(crate) fn read_model(fields: &Fields) -> PyResult<Hmm> {
    let chain = read_chain(fields)?;
    let emissions: Vec<Fields> = fields.get("emissions")?.unwrap_or_default();
    let metadata = fields.get::<String>("metadata")?.map(|text| from_json(&text));
    let covariates = fields.get::<String>("covariates")?.map(|text| from_json(&text));
    let covariates: Vec<Covariate> = covariates.transpose()?.unwrap_or_default();
    let emissions = emissions.iter().map(|it| read_regression(it, read_emission(it)?, &covariates));
    let emissions = emissions.collect::<PyResult<_>>()?;
    let mut model = Hmm {
        state_names: fields.get("state_names")?.unwrap_or_default(),
        column_names: fields.get("column_names")?.unwrap_or_default(),
        covariates,
        chain,
        emissions,
        fixed: fields.get::<Selectors>("fixed")?.unwrap_or_default().0,
        shared: fields.get::<Selectors>("shared")?.unwrap_or_default().0,
        variational: None,
        metadata: metadata.transpose()?.unwrap_or_default(),
    };
    model = read_effects(fields, model)?;
    if let Some(time) = fields.get::<String>("time")? {
        model.chain.time = Some(from_json(&time)?);
    } else if let Some(panel) = fields.get::<String>("panel")? {
        let intensities = fields.get("intensities")?.map(|Numbers(values)| values);
        model = read_panel(model, &panel, intensities, fields.get("usual_gap")?)?;
    }
    let Some(given) = fields.get::<Fields>("variational")? else { return Ok(model) };
    read_variational(&given, model)
}

/// The keys of the covariates and of the slopes, for the transitions and for the start.
const EFFECTS: [[&str; 2]; 2] =
    [["transition_covariates", "transition_slopes"], ["start_covariates", "start_slopes"]];

/// Gives the chain any covariates and stationary start. Slopes that are left out are 0.
fn read_effects(fields: &Fields, mut model: Hmm) -> PyResult<Hmm> {
    model.chain.stationary_start = fields.get("stationary")?.unwrap_or_default();
    if let Some(names) = fields.get::<Vec<String>>(EFFECTS[0][0])? {
        model = model.with_transition_covariates(&names).map_err(raised)?;
    }
    if let Some(names) = fields.get::<Vec<String>>(EFFECTS[1][0])? {
        model = model.with_start_covariates(&names).map_err(raised)?;
    }
    for ([_, key], effects) in EFFECTS
        .into_iter()
        .zip([&mut model.chain.transition_effects, &mut model.chain.start_effects])
    {
        effects.iter_mut().try_for_each(|it| fields.read_table(key, &mut it.slopes))?;
    }
    Ok(model)
}

fn read_variational(given: &Fields, model: Hmm) -> PyResult<Hmm> {
    let mut model = model.into_variational().map_err(raised)?;
    if let Some(variational) = &mut model.variational {
        variational.wishart_variances = given.get("wishart_variances")?.unwrap_or_default();
        read_hyperparameters(given.get("prior")?, &mut variational.prior)?;
        read_hyperparameters(given.get("posterior")?, &mut variational.posterior)?;
    }
    Ok(model)
}

/// Reads a variational prior or posterior. A table that is left out stays unset.
fn read_hyperparameters(fields: Option<Fields>, tables: &mut Hyperparameters) -> PyResult<()> {
    let Some(fields) = fields else { return Ok(()) };
    fields.read_table("start", &mut tables.start)?;
    fields.read_table("transitions", &mut tables.transitions)?;
    let emissions: Vec<Fields> = fields.get("emissions")?.unwrap_or_default();
    for (fields, emission) in emissions.iter().zip(&mut tables.emissions) {
        emission.tables_mut().into_iter().try_for_each(|(name, it)| fields.read_table(name, it))?;
    }
    Ok(())
}

fn write_hyperparameters<'py>(
    py: Python<'py>,
    tables: &Hyperparameters,
) -> PyResult<Bound<'py, PyDict>> {
    let write = |tables: Vec<(&str, &Matrix)>| {
        let fields = PyDict::new(py);
        let mut set = tables.into_iter().filter(|(_, table)| table.n_rows() > 0);
        set.try_for_each(|(name, table)| fields.set_item(name, rows(py, table)?)).map(|()| fields)
    };
    let fields = write(vec![("start", &tables.start), ("transitions", &tables.transitions)])?;
    let emissions = tables.emissions.iter().map(|emission| write(emission.tables()));
    fields.set_item("emissions", emissions.collect::<PyResult<Vec<_>>>()?)?;
    Ok(fields)
}

fn write_chain(fields: &Bound<'_, PyDict>, chain: &Chain) -> PyResult<()> {
    let py = fields.py();
    fields.set_item("start", vector(py, &chain.start))?;
    if let Some(end) = &chain.end {
        fields.set_item("end", vector(py, end))?;
    }
    fields.set_item("transitions", rows(py, &chain.transitions)?)?;
    write_prior(fields, "start_prior", &chain.start_prior)?;
    write_prior(fields, "transition_prior", &chain.transition_prior)?;
    for ([names, slopes], effects) in
        EFFECTS.into_iter().zip([&chain.transition_effects, &chain.start_effects])
    {
        if let Some(effects) = effects {
            fields.set_item(names, &effects.covariates)?;
            fields.set_item(slopes, rows(py, &effects.slopes)?)?;
        }
    }
    if chain.stationary_start {
        fields.set_item("stationary", true)?;
    }
    write_durations(fields, chain)
}

pub(crate) fn write_model<'py>(py: Python<'py>, model: &Hmm) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    write_chain(&fields, &model.chain)?;
    write_time(&fields, model)?;

    let emissions = model.emissions.iter().map(|emission| write_emission(py, emission));
    fields.set_item("emissions", emissions.collect::<PyResult<Vec<_>>>()?)?;
    let texts = |selectors: &[Selector]| selectors.iter().map(ToString::to_string).collect();
    let lists = [
        ("state_names", &model.state_names),
        ("column_names", &model.column_names),
        ("fixed", &texts(&model.fixed)),
        ("shared", &texts(&model.shared)),
    ];
    for (name, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        fields.set_item(name, list)?;
    }
    if !model.covariates.is_empty() {
        fields.set_item("covariates", to_json(&model.covariates)?)?;
    }
    if let Some(variational) = &model.variational {
        let own = PyDict::new(py);
        own.set_item("prior", write_hyperparameters(py, &variational.prior)?)?;
        own.set_item("posterior", write_hyperparameters(py, &variational.posterior)?)?;
        own.set_item("wishart_variances", variational.wishart_variances)?;
        own.set_item("empty_states", model.empty_states())?;
        fields.set_item("variational", own)?;
    }
    if !model.metadata.is_empty() {
        fields.set_item("metadata", to_json(&model.metadata)?)?;
    }
    Ok(fields)
}

fn read_emission(fields: &Fields) -> PyResult<Emission> {
    let family: Option<PyBackedStr> = fields.get("family")?;
    let family = family.as_deref().unwrap_or_default();
    let form: Option<PyBackedStr> = fields.get("covariance_type")?;
    let known = COVARIANCE_TYPES.iter().find(|(name, _)| form.as_ref().is_none_or(|it| it == name));
    let &(_, covariance) = known.ok_or_else(|| PyValueError::new_err("unknown covariance_type"))?;
    let components = fields.get("components")?.unwrap_or(1);
    let mut emission = match fields.get("blank")? {
        Some((states, columns)) => {
            Emission::blank(family, Shape { states, columns, components, covariance }, None)
        }
        None => Emission::empty(family),
    }
    .map_err(raised)?;
    for (spec, table) in emission.tables_mut().parameters_mut() {
        fields.read_table(spec.name, table)?;
    }
    for (setting, prior) in emission.tables_mut().priors_mut() {
        fields.read_prior(setting.name, prior)?;
    }
    match &mut emission {
        Emission::Categorical(it) => it.symbols = fields.get("symbols")?.unwrap_or_default(),
        Emission::Binomial(it) => it.trials = fields.get("trials")?.unwrap_or_default(),
        Emission::Multinomial(it) => it.trials = fields.get("trials")?,
        Emission::Gaussian(Gaussian { covariances, min_variance, .. })
        | Emission::GaussianMixture(GaussianMixture { covariances, min_variance, .. }) => {
            (covariances.kind, *min_variance) = (covariance, fields.get("min_variance")?);
        }
        _ => {}
    }
    Ok(emission)
}

/// `base`, with any covariates and lags that `fields` name. Slopes that are not given are 0.
fn read_regression(fields: &Fields, base: Emission, all: &[Covariate]) -> PyResult<Emission> {
    let Some(lags) = fields.get::<usize>("lags")? else { return Ok(base) };
    let covariates: Vec<String> = fields.get("covariates")?.unwrap_or_default();
    let terms = Design::new(all, &covariates).map_err(raised)?.terms.len();
    // Validation refuses a family without tables, and a size past the limit.
    let states = base.tables().parameters().first().map_or(0, |(_, table)| table.n_rows());
    let width = base.width();
    let zeros = |size: usize| match size {
        1..=MAX_REGRESSORS => Matrix::filled(states, width * size, 0.0),
        _ => Matrix::default(),
    };
    let list = |name| {
        PyResult::Ok(fields.get(name)?.map(|Numbers(it)| it.into_values()).unwrap_or_default())
    };
    let form: Option<String> = fields.get("lag_form")?;
    let mut regressors = Regressors {
        covariates,
        covariate_slopes: zeros(terms),
        lags,
        lag_form: form.map(|it| it.parse()).transpose().map_err(raised)?.unwrap_or_default(),
        lag_slopes: zeros(lags.saturating_mul(width)),
        lag_centres: list("lag_centres")?,
        scales: list("regressor_scales")?,
    };
    fields.read_table("covariate_slopes", &mut regressors.covariate_slopes)?;
    fields.read_table("lag_slopes", &mut regressors.lag_slopes)?;
    Ok(Regression { base, regressors }.into())
}

fn write_emission<'py>(py: Python<'py>, emission: &Emission) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("family", emission.name())?;
    for (spec, table) in emission.tables().parameters() {
        fields.set_item(spec.name, rows(py, table)?)?;
    }
    for (setting, prior) in emission.tables().priors() {
        write_prior(&fields, setting.name, prior)?;
    }
    if let Some(Regressors { covariates, lags, lag_form, lag_centres, scales, .. }) =
        emission.regressors()
    {
        fields.set_item("covariates", covariates)?;
        fields.set_item("lags", lags)?;
        fields.set_item("lag_form", lag_form.name())?;
        for (name, list) in [("lag_centres", lag_centres), ("regressor_scales", scales)] {
            if !list.is_empty() {
                fields.set_item(name, vector(py, list))?;
            }
        }
    }
    match emission.base() {
        Emission::Categorical(it) => fields.set_item("symbols", &it.symbols)?,
        Emission::Binomial(it) => fields.set_item("trials", it.trials)?,
        Emission::Multinomial(it) => fields.set_item("trials", it.trials)?,
        Emission::Gaussian(Gaussian { covariances, min_variance, .. })
        | Emission::GaussianMixture(GaussianMixture { covariances, min_variance, .. }) => {
            let known = COVARIANCE_TYPES.iter().find(|(_, kind)| *kind == covariances.kind);
            fields.set_item("covariance_type", known.map(|(name, _)| name))?;
            fields.set_item("min_variance", min_variance)?;
        }
        Emission::LogLikelihoods(it) => fields.set_item("blank", (it.states, it.states))?,
        _ => {}
    }
    Ok(fields)
}
