//! Observations, borrowed from NumPy arrays where their type allows.

use std::collections::BTreeMap;

use baumwelch::emission::Multinomial;
use baumwelch::{Channel, Dataset, Engine, Integers, Narrow, Observations};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Numbers, Vector, rows};
use crate::call::{detached, raised};

/// Converting fewer values than this is not worth releasing the interpreter lock for.
const BRIEF: usize = 1 << 12;

type Array<'py> = Bound<'py, PyUntypedArray>;
/// Some columns, and whether to store them as integers.
type Block<'py> = (Array<'py>, bool);
/// The first of some rows, and the row after their last.
pub(crate) type Piece = (usize, usize);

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
            ($($type:ty),* => |$values:ident| $integers:expr) => {$(
                if let Some($values) = self.borrow::<$type>(array)? {
                    return $integers;
                }
            )*};
        }
        if array.dtype().kind() == b'b' {
            return self.integers(array.call_method1("view", ("uint8",))?.cast()?, threads);
        }
        try_types!(i64, i32, i16, i8, u64 => |values| narrowed(py, values, threads));
        // The library reads a type's largest value as missing, so an array with one is widened.
        try_types!(u8, u16, u32 => |values| match py.detach(|| values.contains(&!0)) {
            true => narrowed(py, values, threads),
            false => Ok(Some(values.into())),
        });
        narrowed(py, self.reals(array)?, threads)
    }

    fn observations(&mut self, block: &Block, threads: usize) -> PyResult<Observations<'static>> {
        let (array, discrete) = block;
        let width = array.shape().get(1).copied().unwrap_or(1);
        // What cannot be an integer goes on as it is, for the library to name the place.
        match if *discrete { self.integers(array, threads)? } else { None } {
            Some(values) => Observations::integers(values, width),
            None => Observations::reals(self.reals(array)?, width),
        }
        .map_err(raised)
    }
}

fn narrowed<T: Narrow>(
    py: Python<'_>,
    values: &[T],
    threads: usize,
) -> PyResult<Option<Integers<'static>>> {
    if values.len() < BRIEF {
        return Ok(Integers::narrowed(values, &Engine::new().with_threads(1)));
    }
    detached(py, threads, |engine, _| Ok(Integers::narrowed(values, engine)))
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

impl Lengths {
    fn expect_rows(&self, rows: usize) -> PyResult<()> {
        match self.0.iter().copied().fold(0, usize::saturating_add) {
            sum if sum == rows => Ok(()),
            sum => {
                Err(PyValueError::new_err(format!("lengths sum to {sum}, but X has {rows} rows")))
            }
        }
    }
}

/// Fails unless sequences of these lengths make up `rows` rows.
#[pyfunction]
pub(crate) fn check_lengths(lengths: Lengths, rows: usize) -> PyResult<()> {
    lengths.expect_rows(rows)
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

    /// The sequences that `work` copies out of these.
    pub(crate) fn derive(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Engine, &Dataset) -> baumwelch::Result<Dataset<'static>> + Send,
    ) -> PyResult<Self> {
        Ok(Self { dataset: self.run(py, work)?, _owners: Owners::default(), threads: self.threads })
    }
}

#[pymethods]
impl Data {
    /// There is a block for each emission, and one for each channel that the rows have.
    #[new]
    #[pyo3(signature = (blocks, threads, lengths=None, channels=None, weights=None))]
    fn new(
        blocks: Vec<Block<'_>>,
        threads: usize,
        lengths: Option<Lengths>,
        channels: Option<BTreeMap<String, Block<'_>>>,
        weights: Option<Numbers>,
    ) -> PyResult<Self> {
        let mut owners = Owners::default();
        let parts = blocks.iter().map(|block| owners.observations(block, threads));
        let mut dataset = Dataset::from_parts(parts.collect::<PyResult<_>>()?).map_err(raised)?;
        if let Some(lengths) = lengths {
            lengths.expect_rows(dataset.n_rows())?;
            dataset = dataset.with_lengths(&lengths.0).map_err(raised)?;
        }
        for channel in Channel::ALL {
            if let Some(block) = channels.as_ref().and_then(|blocks| blocks.get(channel.name())) {
                let rows = owners.observations(block, threads)?;
                dataset = dataset.with_channel(channel, rows).map_err(raised)?;
            }
        }
        if let Some(weights) = weights {
            dataset = dataset.with_weights(weights.0.into_values()).map_err(raised)?;
        }
        Ok(Self { dataset, _owners: owners, threads })
    }

    /// Pickles a copy of the rows.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let block = |block: &Observations| PyResult::Ok((rows(py, &block.to_matrix())?, true));
        let blocks: PyResult<Vec<_>> = self.dataset.parts().iter().map(block).collect();
        let channels = self.dataset.channels().iter();
        let channels: PyResult<BTreeMap<_, _>> =
            channels.map(|(channel, rows)| Ok((channel.name(), block(rows)?))).collect();
        let (lengths, weights, _) = self.outline(py);
        (blocks?, self.threads, lengths, channels?, weights).into_pyobject(py)
    }

    /// The same data, laid out for many passes.
    #[allow(unsafe_code, reason = "a Python class cannot have a lifetime")]
    fn laid_out(this: Bound<'_, Self>) -> Self {
        // SAFETY: a frozen Python object neither moves nor changes, and the result owns this one.
        let source = unsafe { &*std::ptr::from_ref(&this.get().dataset) };
        let (dataset, threads) = (this.py().detach(|| source.laid_out()), this.get().threads);
        Self { dataset, threads, _owners: Owners(vec![this.into_any().unbind()]) }
    }

    /// The number of rows, each counted by the weight of its sequence.
    #[getter]
    fn weighted_rows(&self) -> f64 {
        self.dataset.weighted_rows()
    }

    /// The usual total of a row of the first block.
    fn usual_trials(&self) -> Option<u32> {
        Multinomial::usual_trials(&self.dataset.parts()[0])
    }

    /// The lengths and the weights of the sequences, and their [`Dataset::hinted_runs`].
    fn outline<'py>(&self, py: Python<'py>) -> (Vector<'py, i64>, Vector<'py>, Vec<Piece>) {
        let data = &self.dataset;
        (
            PyArray1::from_iter(py, data.sequences().map(|rows| rows.len() as i64)),
            PyArray1::from_iter(py, (0..data.n_sequences()).map(|sequence| data.weight(sequence))),
            data.hinted_runs(0..data.n_rows()).map(|rows| (rows.start, rows.end)).collect(),
        )
    }

    /// Copies each list of pieces as one sequence.
    fn select(&self, py: Python<'_>, sequences: Vec<Vec<Piece>>) -> PyResult<Self> {
        let ranges = |pieces: &Vec<Piece>| pieces.iter().map(|&(start, end)| start..end).collect();
        let sequences: Vec<Vec<_>> = sequences.iter().map(ranges).collect();
        self.derive(py, |_, data| data.select_joined(&sequences))
    }

    /// The sequences of all the parts, one part after another.
    #[staticmethod]
    fn concat(parts: Vec<PyRef<'_, Self>>, threads: usize) -> PyResult<Self> {
        let parts: Vec<_> = parts.iter().map(|part| part.dataset.clone()).collect();
        let dataset = Dataset::concat(&parts).map_err(raised)?;
        Ok(Self { dataset, _owners: Owners::default(), threads })
    }
}
