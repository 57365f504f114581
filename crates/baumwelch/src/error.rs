//! Every way in which a call can fail. Places count from 0.

use std::path::PathBuf;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error("there are no observations")]
    EmptyData,
    #[error("sequence {sequence} is empty")]
    EmptySequence { sequence: usize },
    #[error("a model needs at least one state")]
    ZeroStates,
    #[error("{size} {what} is more than the limit of {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("this model needs {:.1} GB of memory, which is not available; try fewer states", *bytes as f64 / 1e9)]
    OutOfMemory { bytes: usize },
    #[error("{what}: expected {expected}, found {found}")]
    Shape { what: String, expected: usize, found: usize },
    #[error("{name}, row {row}, column {column}: {value} is not {expected}")]
    InvalidParameter {
        name: &'static str,
        row: usize,
        column: usize,
        value: f64,
        expected: &'static str,
    },
    #[error("{name}, row {row}: the probabilities sum to {sum}, not 1")]
    NotNormalised { name: &'static str, row: usize, sum: f64 },
    #[error("sequence {sequence}, position {position}, column {column}: {value} is not {expected}")]
    InvalidObservation {
        sequence: usize,
        position: usize,
        column: usize,
        value: f64,
        expected: String,
    },
    #[error("sequence {sequence}, position {position}: the covariate {name:?} {reason}")]
    InvalidCovariate { sequence: usize, position: usize, name: String, reason: String },
    #[error("sequence {sequence} is impossible under the model from position {position} on")]
    Impossible { sequence: usize, position: usize },
    #[error("{name}: {reason}")]
    Invalid { name: &'static str, reason: String },
    #[error(
        "iteration {iteration} lowered the objective from {before} to {after}, so an M-step is at fault"
    )]
    ObjectiveFell { iteration: usize, before: f64, after: f64 },
    #[error(
        "the model is not a fit to these data: one more iteration would gain {gain:.2} in \
         log-likelihood. Give the data that it was trained on, or train it until it converges"
    )]
    NotFitted { gain: f64 },
    #[error("interrupted")]
    Interrupted,
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("{}: {source}", path.display())]
    ModelFile { path: PathBuf, source: Box<Error> },
    /// The failure of a caller's own source of batches or statistics.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn invalid(name: &'static str, reason: impl Into<String>) -> Self {
        Self::Invalid { name, reason: reason.into() }
    }
}

/// Fails unless a size is the expected one.
pub(crate) fn expect_size(what: impl ToString, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(Error::Shape { what: what.to_string(), expected, found })
}
