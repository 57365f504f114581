//! Observations, borrowed from NumPy arrays where their type allows.

use baumwelch::{Dataset, Engine, Integers, Observations};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Table, rows};
use crate::call::{detached, raised};

/// Converting fewer values than this is not worth releasing the interpreter lock for.
const BRIEF: usize = 1 << 12;

type Array<'py> = Bound<'py, PyUntypedArray>;

/// The Python objects whose memory a [`Data`] borrows.
#[derive(Default)]
struct Owners(Vec<Py<PyAny>>);

impl Owners {
    /// The values of `array`, row after row, if it holds `T`. Only scattered values are copied.
    ///
    /// The slice must be dropped before `self` is.
    #[allow(unsafe_code, reason = "a Python class cannot have a lifetime")]
    fn borrow<T: Element>(&mut self, array: &Array<'_>) -> PyResult<Option<&'static [T]>> {
        let Ok(array) = array.cast::<PyArrayDyn<T>>() else { return Ok(None) };
        let array = if array.is_c_contiguous() && array.is_aligned() {
            array.clone()
        } else {
            array.call_method0("copy")?.cast_into()?
        };
        // SAFETY: NumPy neither frees nor moves the values of an array that is referred to, and
        // `self` keeps a reference. As with any NumPy call that releases the interpreter lock,
        // the caller must not write to the array meanwhile.
        let values = unsafe { &*std::ptr::from_ref(array.as_slice()?) };
        self.0.push(array.into_any().unbind());
        Ok(Some(values))
    }

    fn reals(&mut self, array: &Array<'_>) -> PyResult<&'static [f64]> {
        if let Some(values) = self.borrow(array)? {
            return Ok(values);
        }
        let converted = array.call_method1("astype", ("float64", "C"))?;
        self.reals(converted.cast()?)
    }

    /// The values as integers with NaN as missing, or `None` if one is fractional or out of range.
    fn integers(&mut self, array: &Array, threads: usize) -> PyResult<Option<Integers<'static>>> {
        let py = array.py();
        macro_rules! try_types {
            ($($type:ty),* => |$values:ident, $engine:ident| $convert:expr) => {$(
                if let Some($values) = self.borrow::<$type>(array)? {
                    let convert = |$engine: &Engine| $convert;
                    if $values.len() < BRIEF {
                        return Ok(convert(&Engine::new().with_threads(1)));
                    }
                    return detached(py, threads, |engine, _| Ok(convert(engine)));
                }
            )*};
        }
        match array.dtype().kind() {
            b'i' => {
                try_types!(i64, i32, i16, i8 => |values, engine| Integers::narrowed(values, engine));
            }
            b'u' => {
                try_types!(u8, u16, u32 => |values, engine| borrowed_or_widened(values, engine));
                try_types!(u64 => |values, engine| Integers::narrowed(values, engine));
            }
            b'b' => return self.integers(array.call_method1("view", ("uint8",))?.cast()?, threads),
            _ => {}
        }
        let values = self.reals(array)?;
        Ok(py.detach(|| whole::<u8>(values).or_else(|| whole::<u16>(values))))
    }

    fn observations(
        &mut self,
        array: &Array<'_>,
        discrete: bool,
        threads: usize,
    ) -> PyResult<Observations<'static>> {
        let width = array.shape().get(1).copied().unwrap_or(1);
        // What cannot be an integer goes on as it is, for the library to name the place.
        match if discrete { self.integers(array, threads)? } else { None } {
            Some(values) => Observations::integers(values, width),
            None => Observations::reals(self.reals(array)?, width),
        }
        .map_err(raised)
    }
}

/// An element of [`Integers`].
trait Code: Copy + Default + Ord + Sync + Into<u32> + Into<f64> {
    const MISSING: Self;

    fn saturating(value: f64) -> Self;
}

macro_rules! codes {
    ($($type:ty),*) => {$(
        impl Code for $type {
            const MISSING: Self = Self::MAX;

            fn saturating(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
codes!(u8, u16, u32);

/// In NumPy a type's largest value is a number like any other; the library would read it as missing.
fn borrowed_or_widened<T: Code + baumwelch::Narrow>(
    values: &'static [T],
    engine: &Engine,
) -> Option<Integers<'static>>
where
    &'static [T]: Into<Integers<'static>>,
{
    if values.iter().copied().fold(T::default(), T::max) < T::MISSING {
        Some(values.into())
    } else {
        Integers::narrowed(values, engine)
    }
}

/// The values as `T` with NaN as missing, if each of the others is a whole number that fits.
fn whole<T: Code>(values: &[f64]) -> Option<Integers<'static>>
where
    Vec<T>: Into<Integers<'static>>,
{
    let mut codes = Vec::with_capacity(values.len());
    for block in values.chunks(4096) {
        let mut fits = true;
        codes.extend(block.iter().map(|&value| {
            let code = T::saturating(value);
            fits &= value.is_nan() | ((value == Into::<f64>::into(code)) & (code != T::MISSING));
            if value.is_nan() { T::MISSING } else { code }
        }));
        if !fits {
            return None;
        }
    }
    Some(codes.into())
}

/// The lengths of sequences, from an array of `int64`.
pub(crate) struct Lengths(pub Vec<usize>);

impl<'py> FromPyObject<'_, 'py> for Lengths {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArray1<i64>>()?;
        let lengths = match array.to_vec() {
            Ok(lengths) => lengths,
            Err(_) => return object.call_method0("copy")?.extract(),
        };
        let positive = |(sequence, length): (usize, i64)| match usize::try_from(length) {
            Ok(length @ 1..) => Ok(length),
            _ => Err(PyValueError::new_err(format!("sequence {sequence} has length {length}"))),
        };
        lengths.into_iter().enumerate().map(positive).collect::<PyResult<_>>().map(Self)
    }
}

/// Fails unless sequences of these lengths make up `rows` rows.
#[pyfunction]
pub(crate) fn check_lengths(lengths: Lengths, rows: usize) -> PyResult<()> {
    match lengths.0.into_iter().fold(0, usize::saturating_add) {
        sum if sum == rows => Ok(()),
        sum => Err(PyValueError::new_err(format!("lengths sum to {sum}, but X has {rows} rows"))),
    }
}

/// Sequences in the form that the library reads, and the number of threads for calls on them.
#[pyclass(frozen, module = "baumwelch._core")]
pub(crate) struct Data {
    /// Declared first, so that it is dropped before what it borrows.
    dataset: Dataset<'static>,
    _owners: Owners,
    pub threads: usize,
}

impl Data {
    /// Other rows, for calls on as many threads.
    pub(crate) fn with_rows(&self, dataset: Dataset<'static>) -> Self {
        Self { dataset, _owners: Owners::default(), threads: self.threads }
    }

    pub(crate) fn dataset(&self) -> &Dataset<'_> {
        &self.dataset
    }

    pub(crate) fn n_rows(&self) -> usize {
        self.dataset.n_rows()
    }

    /// Runs `work` on these sequences, without the interpreter lock.
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Engine, &Dataset) -> baumwelch::Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, self.threads, |engine, _| work(engine, &self.dataset))
    }
}

#[pymethods]
impl Data {
    /// `blocks` has, for each emission, its columns and whether they hold integers.
    #[new]
    #[pyo3(signature = (blocks, threads, lengths=None, known_states=None, state_priors=None, weights=None))]
    fn new(
        blocks: Vec<(Array<'_>, bool)>,
        threads: usize,
        lengths: Option<Lengths>,
        known_states: Option<Array<'_>>,
        state_priors: Option<Array<'_>>,
        weights: Option<Table>,
    ) -> PyResult<Self> {
        let mut owners = Owners::default();
        let parts =
            blocks.iter().map(|(array, discrete)| owners.observations(array, *discrete, threads));
        let mut dataset = Dataset::from_parts(parts.collect::<PyResult<_>>()?).map_err(raised)?;
        if let Some(lengths) = lengths {
            dataset = dataset.with_lengths(&lengths.0).map_err(raised)?;
        }
        if let Some(states) = known_states {
            let invalid = || PyValueError::new_err("known_states must be numbers of states");
            let states = owners.integers(&states, threads)?.ok_or_else(invalid)?;
            dataset = dataset.with_known_states(states).map_err(raised)?;
        }
        if let Some(priors) = state_priors {
            dataset = dataset.with_state_priors(owners.reals(&priors)?).map_err(raised)?;
        }
        if let Some(weights) = weights {
            dataset = dataset.with_weights(weights.into_values()).map_err(raised)?;
        }
        Ok(Self { dataset, _owners: owners, threads })
    }

    /// The same data, laid out for many passes.
    #[allow(unsafe_code, reason = "a Python class cannot have a lifetime")]
    fn laid_out(this: Bound<'_, Self>) -> Self {
        // SAFETY: a frozen Python object neither moves nor changes, and the result owns this one.
        let source = unsafe { &*std::ptr::from_ref(&this.get().dataset) };
        let dataset = this.py().detach(|| source.laid_out());
        Self {
            dataset,
            threads: this.get().threads,
            _owners: Owners(vec![this.into_any().unbind()]),
        }
    }

    /// The number of rows, each counted by the weight of its sequence.
    #[getter]
    fn weighted_rows(&self) -> f64 {
        self.dataset.weighted_rows()
    }

    /// Pickles a copy of the rows.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        let data = &self.dataset;
        let table = |block: &Observations| {
            let mut cells = baumwelch::Matrix::filled(block.n_rows(), block.width(), 0.0);
            cells.rows_mut().enumerate().for_each(|(row, cells)| block.read_row(row, cells));
            rows(py, &cells)
        };
        let blocks = data.parts().iter().map(|block| Ok((table(block)?, true)));
        let lengths = PyArray1::from_iter(py, data.sequences().map(|rows| rows.len() as i64));
        let weights = PyArray1::from_iter(py, (0..data.n_sequences()).map(|s| data.weight(s)));
        let [known, priors] = baumwelch::Channel::ALL
            .map(|channel| data.channels().get(&channel))
            .map(|it| it.map(table).transpose());
        (blocks.collect::<PyResult<Vec<_>>>()?, self.threads, lengths, known?, priors?, weights)
            .into_pyobject(py)
    }
}
