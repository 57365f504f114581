//! Running the library without the interpreter lock, so that Ctrl-C and callbacks still work.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Instant;

use baumwelch::{Engine, Error};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

/// Taking the lock can cost a 5 ms switch interval, so signals are checked only this often.
const SIGNAL_INTERVAL_MS: u64 = 100;

/// The Python exception for an error of the library.
pub(crate) fn raised(error: Error) -> PyErr {
    match error {
        Error::Io { path, source } => match source.raw_os_error() {
            Some(code) if cfg!(unix) => {
                PyOSError::new_err((code, source.kind().to_string(), path.into_os_string()))
            }
            _ => std::io::Error::new(source.kind(), format!("{}: {source}", path.display())).into(),
        },
        error @ Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        error => PyValueError::new_err(error.to_string()),
    }
}

/// One call from Python, shared by the threads that work on it.
pub(crate) struct Call {
    caller: ThreadId,
    began: Instant,
    checked_ms: AtomicU64,
    /// The exception that stopped the call.
    exception: OnceLock<PyErr>,
}

impl Call {
    /// Runs Python code in the middle of the call. An exception stops the call and is raised by it.
    pub(crate) fn python<T>(
        &self,
        callback: impl FnOnce(Python<'_>) -> PyResult<T>,
    ) -> baumwelch::Result<T> {
        Python::attach(callback).map_err(|exception| {
            self.exception.get_or_init(|| exception);
            Error::Interrupted
        })
    }

    /// Whether to stop. On the calling thread, this looks for signals now and then.
    pub(crate) fn interrupted(&self) -> bool {
        if self.exception.get().is_some() {
            return true;
        }
        if thread::current().id() != self.caller {
            return false;
        }
        let now_ms = self.began.elapsed().as_millis() as u64;
        if now_ms < self.checked_ms.load(Ordering::Relaxed) + SIGNAL_INTERVAL_MS {
            return false;
        }
        self.checked_ms.store(now_ms, Ordering::Relaxed);
        self.python(|py| py.check_signals()).is_err()
    }
}

/// Runs `work` on `threads` threads (0: all cores) while other Python threads carry on.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(&Engine, &Call) -> baumwelch::Result<T> + Send,
) -> PyResult<T> {
    let call = Arc::new(Call {
        caller: thread::current().id(),
        began: Instant::now(),
        checked_ms: AtomicU64::new(0),
        exception: OnceLock::new(),
    });
    let watched = call.clone();
    let engine = Engine::new().with_threads(threads).with_interrupt(move || watched.interrupted());
    let result = py.detach(|| work(&engine, &call));
    match call.exception.get() {
        Some(exception) => Err(exception.clone_ref(py)),
        None => result.map_err(raised),
    }
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(|error| PyValueError::new_err(error.to_string()))
}
