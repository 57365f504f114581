//! What higher layers derive from a data set alone, and so keep with it between passes.

use std::any::Any;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

/// At most one value of each type. A clone begins empty.
#[derive(Debug, Default)]
pub(crate) struct Memo(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Memo {
    /// The kept value of this type if it `is_current`, or else what `derive` gives.
    ///
    /// No lock is held meanwhile: `derive` may wait on other threads, and they may come here too.
    pub fn get<T: Any + Send + Sync>(
        &self,
        is_current: impl Fn(&T) -> bool,
        derive: impl FnOnce() -> T,
    ) -> Arc<T> {
        let Ok(value) = self.try_get(is_current, || Ok::<_, Infallible>(derive()));
        value
    }

    /// [`get`](Self::get), where `derive` may fail.
    pub fn try_get<T: Any + Send + Sync, E>(
        &self,
        is_current: impl Fn(&T) -> bool,
        derive: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let values = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = values().iter().find_map(|value| value.clone().downcast::<T>().ok());
        if let Some(kept) = kept.filter(|kept| is_current(kept)) {
            return Ok(kept);
        }
        let (fresh, mut values) = (Arc::new(derive()?), values());
        values.retain(|value| !value.is::<T>());
        values.push(fresh.clone());
        Ok(fresh)
    }
}
