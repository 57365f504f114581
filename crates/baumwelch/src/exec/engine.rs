//! The resources of a call: threads, an instruction set, and a way to be interrupted.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use super::isa::Isa;
use super::threads::map_on_threads;
use crate::error::{Error, Result};

/// Runs models over data, on vectors and on all cores. It is cheap to make and to clone.
///
/// Answers equal those of [`plain`](crate::plain) to rounding, and have the same bits on any
/// number of threads.
#[derive(Clone)]
pub struct Engine {
    threads: usize,
    isa: Isa,
    interrupt: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Engine({} threads, {})", self.threads, self.isa.name())
    }
}

impl Engine {
    /// An engine on all cores and the default instruction set.
    pub fn new() -> Self {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
        Self { threads: *CORES, isa: Isa::default(), interrupt: None }
    }

    /// Uses at most this many threads, the caller's among them; 0 means all cores.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: if threads == 0 { Self::new().threads } else { threads }, ..self }
    }

    /// Uses this instruction set.
    pub fn with_isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// Stops a call with [`Error::Interrupted`] once `interrupted` returns true. Every working
    /// thread, the caller's too, asks it as often as every few microseconds, so keep it cheap.
    pub fn with_interrupt(self, interrupted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { interrupt: Some(Arc::new(interrupted)), ..self }
    }

    /// The most threads that it uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The instruction set that it uses.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The same engine on one thread, for use inside [`map`](Self::map).
    pub(crate) fn sequential(&self) -> Self {
        self.clone().with_threads(1)
    }

    /// The result of `task` on each item, in order, computed on this engine's threads.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        map_on_threads(self.threads, items.into_iter(), task)
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        let interrupted = self.interrupt.as_ref().is_some_and(|interrupted| interrupted());
        if interrupted { Err(Error::Interrupted) } else { Ok(()) }
    }
}
