//! `baumwelch._core`: the library's calls on NumPy arrays. `python/baumwelch` holds the rest.

mod arrays;
mod call;
mod data;
mod emission;
mod filter;
mod model;
mod statistics;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    use crate::call::raised;
    #[pymodule_export]
    use crate::{
        data::{Data, check_lengths},
        filter::Filter,
        model::Model,
        statistics::Statistics,
        training::{Fit, Online, Training},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("DEFAULT_ITERATIONS", baumwelch::Training::default().max_iterations)
    }

    /// Fails unless a table of parameters of this shape, states first, is within the limits.
    #[pyfunction]
    fn check_size(shape: Vec<usize>) -> PyResult<()> {
        baumwelch::limits::check_states(shape.first().copied().unwrap_or(0)).map_err(raised)?;
        baumwelch::limits::check_parameters(&shape).map_err(raised)
    }

    /// The tolerance of a fit to this many rows that was given none.
    #[pyfunction]
    fn default_tolerance(rows: f64) -> f64 {
        baumwelch::Training::default_tolerance(rows)
    }

    /// Runs the `baumwelch` command and returns its exit code.
    #[cfg(feature = "cli")]
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| baumwelch_cli::run(arguments))
    }
}
