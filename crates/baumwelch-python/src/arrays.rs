//! Tables of numbers, to and from NumPy.

use baumwelch::{Matrix, limits};
use numpy::ndarray::{Dimension, IntoDimension};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray1, PyArray2, PyArrayDyn};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::call::raised;

pub(crate) type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub(crate) type Rows<'py, T = f64> = Bound<'py, PyArray2<T>>;

/// A copy of any array-like of numbers, with its last axis as the columns.
pub(crate) struct Numbers(pub Matrix);

impl<'py> FromPyObject<'_, 'py> for Numbers {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = match object.cast::<PyArrayDyn<f64>>() {
            Ok(array) if array.is_c_contiguous() && array.is_aligned() => array.to_owned(),
            _ => {
                let numpy = object.py().import("numpy")?;
                numpy.call_method1("require", (object, "float64", "CAE"))?.cast_into()?
            }
        };
        let (&columns, leading) = array.shape().split_last().unwrap_or((&1, &[]));
        limits::check_table_memory(array.len()).map_err(raised)?;
        Matrix::new(leading.iter().product(), columns, array.to_vec()?).map(Self).map_err(raised)
    }
}

pub(crate) fn vector<'py>(py: Python<'py>, values: &[f64]) -> Vector<'py> {
    PyArray1::from_slice(py, values)
}

pub(crate) fn rows<'py>(py: Python<'py>, table: &Matrix) -> PyResult<Rows<'py>> {
    copied(py, [table.n_rows(), table.n_columns()], table.values())
}

/// A new array of this shape with these values, each widened to `T`.
pub(crate) fn copied<'py, S: Copy + Into<T>, T: Element, D: Dimension>(
    py: Python<'py>,
    shape: impl IntoDimension<Dim = D>,
    values: &[S],
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    let copy = |out: &mut [T]| {
        out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
        Ok(())
    };
    Ok(filled(py, shape, copy)?.1)
}

/// What `fill` returns, and the new array that it has written.
///
/// NumPy allocates the array, since it asks for huge pages and so spares most page faults.
pub(crate) fn filled<'py, T: Element, D: Dimension, R>(
    py: Python<'py>,
    shape: impl IntoDimension<Dim = D>,
    fill: impl FnOnce(&mut [T]) -> PyResult<R>,
) -> PyResult<(R, Bound<'py, PyArray<T, D>>)> {
    /// A larger array comes through a Python call, which can raise `MemoryError`.
    const SMALL: usize = 1 << 14;
    let shape = shape.into_dimension();
    let size = shape.size_checked().ok_or_else(|| PyMemoryError::new_err("too large a result"))?;
    let array: Bound<'py, PyArray<T, D>> = if size <= SMALL {
        PyArray::zeros(py, shape, false)
    } else {
        let arguments = (shape.slice().to_vec(), T::get_dtype(py));
        py.import("numpy")?.call_method1("empty", arguments)?.cast_into()?
    };
    let answer = fill(array.readwrite().as_slice_mut()?)?;
    Ok((answer, array))
}
