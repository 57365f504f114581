//! Reading a Python dictionary of a model's fields.

use baumwelch::Matrix;
use baumwelch::emission::Hyperparameter;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat};

use crate::arrays::Numbers;

/// The entries of a dictionary. Searching so few is quicker than making a Python key for each.
pub(crate) struct Fields<'py>(Vec<(PyBackedStr, Bound<'py, PyAny>)>);

impl<'py> FromPyObject<'_, 'py> for Fields<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let dictionary = object.cast::<PyDict>()?;
        let mut entries = Vec::with_capacity(dictionary.len());
        for (name, value) in dictionary.iter() {
            entries.push((name.extract()?, value));
        }
        Ok(Self(entries))
    }
}

impl<'py> Fields<'py> {
    /// The value under `name`, unless it is absent or `None`.
    pub(crate) fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let entry = self.0.iter().find(|(key, value)| key == name && !value.is_none());
        entry.map(|(_, value)| value.extract().map_err(Into::into)).transpose()
    }

    pub(crate) fn read_table(&self, name: &str, table: &mut Matrix) -> PyResult<()> {
        if let Some(Numbers(values)) = self.get(name)? {
            *table = values;
        }
        Ok(())
    }

    pub(crate) fn read_prior(&self, name: &str, prior: &mut Hyperparameter) -> PyResult<()> {
        if let Some(value) = self.get::<Bound<PyAny>>(name)? {
            *prior = match value.cast::<PyFloat>() {
                Ok(number) => number.value().into(),
                Err(_) => value.extract::<Numbers>()?.0.into(),
            };
        }
        Ok(())
    }
}
