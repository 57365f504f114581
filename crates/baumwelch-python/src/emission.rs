//! Emissions as dictionaries: the family's name under `family`, and its fields under theirs.

use baumwelch::emission::{
    Bernoulli, Beta, Categorical, CountPrior, CovarianceType, Covariances, Gamma, Gaussian,
    GaussianMixture, Hyperparameter, LogLikelihoods, Multinomial, NegativeBinomial, NormalPrior,
    Poisson,
};
use baumwelch::{Emission, Matrix};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::arrays::{Setting, Table, rows};

const COVARIANCE_TYPES: [(&str, CovarianceType); 4] = [
    ("spherical", CovarianceType::Spherical),
    ("diag", CovarianceType::Diagonal),
    ("full", CovarianceType::Full),
    ("tied", CovarianceType::Tied),
];

struct Fields<'a, 'py>(&'a Bound<'py, PyDict>);

impl<'py> Fields<'_, 'py> {
    fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.0.as_any().get_item(name)?.extract().map_err(Into::into)
    }

    fn table(&self, name: &str) -> PyResult<Matrix> {
        Ok(self.get::<Table>(name)?.0)
    }

    fn setting(&self, name: &str) -> PyResult<Hyperparameter> {
        Ok(self.get::<Setting>(name)?.0)
    }

    fn covariances(&self) -> PyResult<Covariances> {
        let name: String = self.get("covariance_type")?;
        let known = COVARIANCE_TYPES.iter().find(|(known, _)| *known == name);
        let &(_, kind) = known.ok_or_else(|| PyValueError::new_err("unknown covariance_type"))?;
        Ok(Covariances { kind, values: self.table("covariances")? })
    }

    fn normal_prior(&self) -> PyResult<NormalPrior> {
        Ok(NormalPrior {
            mean: self.setting("mean")?,
            mean_weight: self.setting("mean_weight")?,
            scatter: self.setting("scatter")?,
            count: self.setting("count")?,
        })
    }

    fn set_table(&self, name: &str, table: &Matrix) -> PyResult<()> {
        self.0.set_item(name, rows(self.0.py(), table)?)
    }

    fn set_setting(&self, name: &str, setting: &Hyperparameter) -> PyResult<()> {
        self.0.set_item(name, Setting(setting.clone()))
    }

    fn set_normal(
        &self,
        means: &Matrix,
        covariances: &Covariances,
        prior: &NormalPrior,
        min_variance: Option<f64>,
    ) -> PyResult<()> {
        let known = COVARIANCE_TYPES.iter().find(|(_, kind)| *kind == covariances.kind);
        self.0.set_item("covariance_type", known.map(|(name, _)| *name))?;
        self.set_table("means", means)?;
        self.set_table("covariances", &covariances.values)?;
        self.set_setting("mean", &prior.mean)?;
        self.set_setting("mean_weight", &prior.mean_weight)?;
        self.set_setting("scatter", &prior.scatter)?;
        self.set_setting("count", &prior.count)?;
        self.0.set_item("min_variance", min_variance)
    }
}

pub(crate) fn read(dictionary: &Bound<'_, PyDict>) -> PyResult<Emission> {
    let fields = Fields(dictionary);
    Ok(match fields.get::<Bound<'_, PyString>>("family")?.to_str()? {
        "categorical" => Emission::Categorical(Categorical {
            symbols: fields.get("symbols")?,
            probabilities: fields.table("probabilities")?,
            prior: fields.setting("prior")?,
        }),
        "bernoulli" => Emission::Bernoulli(Bernoulli {
            prior: Beta { alpha: fields.setting("alpha")?, beta: fields.setting("beta")? },
            ..Bernoulli::new(fields.table("probabilities")?)
        }),
        "multinomial" => Emission::Multinomial(Multinomial {
            probabilities: fields.table("probabilities")?,
            trials: fields.get("trials")?,
            prior: fields.setting("prior")?,
        }),
        "poisson" => Emission::Poisson(Poisson {
            rates: fields.table("rates")?,
            prior: Gamma { shape: fields.setting("shape")?, rate: fields.setting("rate")? },
        }),
        "negative_binomial" => Emission::NegativeBinomial(NegativeBinomial {
            means: fields.table("means")?,
            shapes: fields.table("shapes")?,
            prior: CountPrior { total: fields.setting("total")?, rows: fields.setting("rows")? },
        }),
        "gaussian" => Emission::Gaussian(Gaussian {
            means: fields.table("means")?,
            covariances: fields.covariances()?,
            prior: fields.normal_prior()?,
            min_variance: fields.get("min_variance")?,
        }),
        "gaussian_mixture" => Emission::GaussianMixture(GaussianMixture {
            weights: fields.table("weights")?,
            means: fields.table("means")?,
            covariances: fields.covariances()?,
            weight_prior: fields.setting("weight_prior")?,
            prior: fields.normal_prior()?,
            min_variance: fields.get("min_variance")?,
        }),
        "log_likelihoods" => LogLikelihoods { states: fields.get("states")? }.into(),
        family => return Err(PyValueError::new_err(format!("unknown family {family}"))),
    })
}

pub(crate) fn write<'py>(py: Python<'py>, emission: &Emission) -> PyResult<Bound<'py, PyDict>> {
    let dictionary = PyDict::new(py);
    let fields = Fields(&dictionary);
    dictionary.set_item("family", emission.name())?;
    match emission {
        Emission::Categorical(family) => {
            dictionary.set_item("symbols", &family.symbols)?;
            fields.set_table("probabilities", &family.probabilities)?;
            fields.set_setting("prior", &family.prior)?;
        }
        Emission::Bernoulli(family) => {
            fields.set_table("probabilities", &family.probabilities)?;
            fields.set_setting("alpha", &family.prior.alpha)?;
            fields.set_setting("beta", &family.prior.beta)?;
        }
        Emission::Multinomial(family) => {
            fields.set_table("probabilities", &family.probabilities)?;
            dictionary.set_item("trials", family.trials)?;
            fields.set_setting("prior", &family.prior)?;
        }
        Emission::Poisson(family) => {
            fields.set_table("rates", &family.rates)?;
            fields.set_setting("shape", &family.prior.shape)?;
            fields.set_setting("rate", &family.prior.rate)?;
        }
        Emission::NegativeBinomial(family) => {
            fields.set_table("means", &family.means)?;
            fields.set_table("shapes", &family.shapes)?;
            fields.set_setting("total", &family.prior.total)?;
            fields.set_setting("rows", &family.prior.rows)?;
        }
        Emission::Gaussian(Gaussian { means, covariances, prior, min_variance }) => {
            fields.set_normal(means, covariances, prior, *min_variance)?;
        }
        Emission::GaussianMixture(family) => {
            let GaussianMixture { means, covariances, prior, min_variance, .. } = family;
            fields.set_normal(means, covariances, prior, *min_variance)?;
            fields.set_table("weights", &family.weights)?;
            fields.set_setting("weight_prior", &family.weight_prior)?;
        }
        Emission::LogLikelihoods(family) => dictionary.set_item("states", family.states)?,
        _ => return Err(PyValueError::new_err("Python has no class for this family")),
    }
    Ok(dictionary)
}
