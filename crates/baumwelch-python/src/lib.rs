//! `baumwelch._core`: the library's calls on NumPy arrays. `python/baumwelch` holds the rest.

mod arrays;
mod call;
mod checking;
mod data;
mod dictionary;
mod durations;
mod estimates;
mod fields;
mod filter;
mod many;
mod model;
mod movement;
mod names;
mod online;
mod statistics;
mod ties;
mod time;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    use crate::call::raised;
    #[pymodule_export]
    use crate::{
        checking::{
            curves, diagnose, histograms, likeliest_paths, residuals, row_log_likelihoods,
            stay_histograms,
        },
        data::{Data, check_lengths},
        durations::duration_tables,
        estimates::{Estimates, quantities},
        filter::Filter,
        many::{fit_each, score_table},
        model::Model,
        movement::steps_and_angles,
        names::{describe, parse_selector},
        online::Online,
        statistics::Statistics,
        ties::sequential_viterbi,
        training::{Fit, Training},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("DEFAULT_ITERATIONS", baumwelch::Training::default().max_iterations)
    }

    /// The tolerance of a fit to this many rows that was given none.
    #[pyfunction]
    fn default_tolerance(rows: f64) -> f64 {
        baumwelch::Training::default_tolerance(rows)
    }

    /// AIC and BIC.
    #[pyfunction]
    fn criteria(log_likelihood: f64, parameters: usize, rows: f64) -> (f64, f64) {
        let merit = baumwelch::Merit { log_likelihood, parameters, rows };
        (merit.aic(), merit.bic())
    }

    /// The index of the best fit, given whether each has a collapsed state, and its loss.
    #[pyfunction]
    fn best_fit(fits: Vec<(bool, f64)>) -> PyResult<usize> {
        baumwelch::best_fit(fits).map_err(raised)
    }

    /// Runs the `baumwelch` command and returns its exit code.
    #[cfg(feature = "cli")]
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| baumwelch_cli::run(arguments))
    }
}
