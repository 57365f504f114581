//! How Python names parameters: kinds by letters, and single tables and states by selectors.

use baumwelch::{Emission, Params, Selector};
use pyo3::prelude::*;

use crate::call::raised;

const LETTERS: [(char, Params); 6] = [
    ('s', Params::START),
    ('t', Params::TRANSITIONS.union(Params::DURATIONS)),
    ('e', Params::PROBABILITIES),
    ('m', Params::MEANS),
    ('c', Params::COVARIANCES),
    ('w', Params::WEIGHTS),
];

fn letters(kinds: Params) -> String {
    let has = |kind: Params| kinds.intersects(kind - Params::DURATIONS);
    LETTERS.iter().filter(|(_, kind)| has(*kind)).map(|(letter, _)| letter).collect()
}

/// Kinds of parameter, written as letters.
pub(crate) struct Letters(pub Params);

impl<'py> FromPyObject<'_, 'py> for Letters {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let text = object.extract::<&str>()?;
        let named = LETTERS.into_iter().filter(|(letter, _)| text.contains(*letter));
        let kinds: Params = named.map(|(_, kind)| kind).collect();
        // Slopes go by the letter of the means.
        Ok(Self(if kinds.contains(Params::MEANS) { kinds | Params::SLOPES } else { kinds }))
    }
}

/// Selectors, written as a list of strings.
#[derive(Default)]
pub(crate) struct Selectors(pub Vec<Selector>);

impl<'py> FromPyObject<'_, 'py> for Selectors {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let selectors = object.extract::<Vec<String>>()?.into_iter().map(Selector::try_from);
        selectors.collect::<Result<_, _>>().map(Self).map_err(raised)
    }
}

/// A selector's emission, its name, and the letters of any kinds that the name stands for.
#[pyfunction]
pub(crate) fn parse_selector(text: &str) -> PyResult<(Option<String>, String, String)> {
    let selector: Selector = text.parse().map_err(raised)?;
    let kinds = letters(selector.kinds());
    let table = selector.table().into();
    Ok((selector.emission, table, kinds))
}

type Named<T> = Vec<(&'static str, T)>;

/// A family's tables with their letters, the settings of its prior with their flat values, and
/// whether it reads whole numbers.
#[pyfunction]
pub(crate) fn describe(family: &str) -> PyResult<(Named<String>, Named<f64>, bool)> {
    let emission = Emission::empty(family).map_err(raised)?;
    let (tables, priors) = (emission.tables().parameters(), emission.tables().priors());
    Ok((
        tables.iter().map(|(spec, _)| (spec.name, letters(spec.kind))).collect(),
        priors.iter().map(|(setting, _)| (setting.name, setting.flat)).collect(),
        emission.support().is_discrete(),
    ))
}
