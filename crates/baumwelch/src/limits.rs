//! The largest sizes that the library accepts. Check them before allocating a model.

use crate::error::{Error, Result};

/// The most hidden states.
pub const MAX_STATES: usize = 10_000;
/// The most symbols of one categorical column.
pub const MAX_SYMBOLS: usize = 10_000_000;
/// The most columns of one emission.
pub const MAX_FEATURES: usize = 100_000;
/// The most entries in one table of parameters, such as states × symbols.
pub const MAX_PARAMETERS: usize = 200_000_000;
/// The most free parameters of a model that gets standard errors.
pub const MAX_ESTIMATED: usize = 1000;
/// The most entries, free or not, in the tables of such a model and at its chosen covariates.
pub const MAX_ESTIMATE_ROWS: usize = 200_000;
/// The numbers of data sets that a bootstrap may draw.
pub const REPLICATES: std::ops::RangeInclusive<usize> = 20..=100_000;
/// The most numbers and indicators that the covariates of one model may make.
pub const MAX_TERMS: usize = 100;
/// The most states of a chain with covariates or a stationary start.
pub const MAX_LOGIT_STATES: usize = 100;
/// The most sums that such a chain keeps: about one for each pair of coefficients out of one state.
pub const MAX_LOGIT_SUMS: usize = 2_000_000;
/// The most of the likeliest paths that one call finds for each sequence.
pub const MAX_PATHS: usize = 100_000;
/// The most states in all those paths together: paths × rows.
pub const MAX_PATH_STATES: usize = 1_000_000_000;
/// The most states of a chain in continuous time.
pub const MAX_TIMED_STATES: usize = 50;

fn at_most(what: &'static str, size: usize, limit: usize) -> Result<()> {
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

/// Fails for zero states or more than [`MAX_STATES`].
pub fn check_states(states: usize) -> Result<()> {
    if states == 0 { Err(Error::ZeroStates) } else { at_most("states", states, MAX_STATES) }
}

/// Fails for more than [`MAX_SYMBOLS`].
pub fn check_symbols(symbols: usize) -> Result<()> {
    at_most("symbols", symbols, MAX_SYMBOLS)
}

/// Fails for more than [`MAX_FEATURES`].
pub fn check_features(features: usize) -> Result<()> {
    at_most("features", features, MAX_FEATURES)
}

/// Fails for no paths, or for more than [`MAX_PATHS`] or [`MAX_PATH_STATES`] allow.
pub fn check_paths(paths: usize, rows: usize) -> Result<()> {
    if paths == 0 {
        return Err(Error::invalid("paths", "ask for at least one"));
    }
    at_most("paths", paths, MAX_PATHS)?;
    at_most("states in all the paths together", paths.saturating_mul(rows), MAX_PATH_STATES)
}

/// Fails if the system would refuse this many more bytes, which would otherwise end the process.
pub fn check_memory(bytes: usize) -> Result<()> {
    /// Asking about less than this would cost small calls more than it is worth.
    const LEAST_CHECKED: usize = 64 << 20;
    let mut probe = Vec::<u8>::new();
    if bytes >= LEAST_CHECKED && probe.try_reserve_exact(bytes).is_err() {
        return Err(Error::OutOfMemory { bytes });
    }
    // Otherwise the compiler may leave out an allocation that nothing uses.
    std::hint::black_box(&probe);
    Ok(())
}

/// Fails if the system would refuse the memory for a table of this many numbers.
pub fn check_table_memory(numbers: usize) -> Result<()> {
    check_memory(numbers.saturating_mul(size_of::<f64>()))
}

/// Fails where a table with these dimensions would exceed [`MAX_PARAMETERS`].
pub fn check_parameters(dimensions: &[usize]) -> Result<()> {
    let size = dimensions.iter().fold(1, |size: usize, &next| size.saturating_mul(next));
    at_most("parameters", size, MAX_PARAMETERS)
}
