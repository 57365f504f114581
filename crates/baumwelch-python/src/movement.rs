//! Steps and turning angles.

use baumwelch::Coordinates;
use pyo3::prelude::*;

use crate::arrays::{Numbers, Rows, rows};
use crate::call::raised;

/// Rows × 2: the steps and the angles of tracks of these lengths.
#[pyfunction]
pub(crate) fn steps_and_angles(
    py: Python<'_>,
    positions: Numbers,
    lengths: Vec<usize>,
    lonlat: bool,
) -> PyResult<Rows<'_>> {
    let coordinates = if lonlat { Coordinates::LongitudeLatitude } else { Coordinates::Planar };
    let moves = py.detach(|| baumwelch::steps_and_angles(&positions.0, &lengths, coordinates));
    rows(py, &moves.map_err(raised)?)
}
