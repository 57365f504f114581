//! Coarse tasks, such as one for each file, on rayon's current pool.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// The result of `task` on each item, in order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let Ok(results) = try_map(items, |item| Ok::<_, std::convert::Infallible>(task(item)));
    results
}

/// The results of `task` in order, or the error of the first item that fails, whichever thread
/// met an error first. Items after one that has failed are not begun.
pub(crate) fn try_map<T: Send, R: Send, E: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    until_failure(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        *result = item.take().map(&task);
        matches!(result, Some(Ok(_)))
    });
    slots.into_iter().map_while(|slot| slot.into_inner().ok()?.1).collect()
}

/// Not generic, so that rayon's scheduler is compiled once for all callers.
fn until_failure(count: usize, succeeds: &(dyn Fn(usize) -> bool + Sync)) {
    let failed = AtomicUsize::new(count);
    (0..count).into_par_iter().with_max_len(1).for_each(|index| {
        if index < failed.load(Ordering::Relaxed) && !succeeds(index) {
            failed.fetch_min(index, Ordering::Relaxed);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order() {
        assert_eq!(map(0..500, |item| 2 * item), (0..1000).step_by(2).collect::<Vec<_>>());
    }

    #[test]
    fn the_error_is_the_first_in_order_even_if_it_comes_last() {
        let both_have_begun = std::sync::Barrier::new(2);
        let task = |item| {
            both_have_begun.wait();
            if item == 0 {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            Err::<(), _>(item)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        assert_eq!(pool.install(|| try_map(0..2, task)), Err(0));
    }
}
