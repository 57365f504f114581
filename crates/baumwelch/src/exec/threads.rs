//! Spreading tasks over the calling thread and a pool of helpers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

/// How long the caller waits for the helpers before it sleeps. Waking costs a tenth of this.
const SPIN: Duration = Duration::from_micros(500);
/// How long a helper looks for more work before it sleeps. A short pass often follows another,
/// and could be over before a sleeping helper woke.
const LINGER: Duration = Duration::from_micros(200);

struct Helpers {
    process: u32,
    pool: Rc<ThreadPool>,
}

thread_local! {
    /// Each calling thread owns its pool, so there is no lock for `fork` to copy while held.
    static HELPERS: RefCell<Option<Helpers>> = const { RefCell::new(None) };
    /// Whether this thread is a helper inside [`linger`].
    static LINGERING: Cell<bool> = const { Cell::new(false) };
}

/// This thread's pool, with at least `count` threads, unless the system refuses them.
fn helpers(count: usize) -> Option<Rc<ThreadPool>> {
    HELPERS.with_borrow_mut(|helpers| {
        let process = std::process::id();
        // A forked child has its parent's pool but none of its threads, so it must not touch it.
        std::mem::forget(helpers.take_if(|helpers| helpers.process != process));
        if helpers.as_ref().is_none_or(|helpers| helpers.pool.current_num_threads() < count) {
            let builder = ThreadPoolBuilder::new()
                .num_threads(count)
                .thread_name(|index| format!("baumwelch-{index}"));
            *helpers = Some(Helpers { process, pool: builder.build().ok()?.into() });
        }
        helpers.as_ref().map(|helpers| helpers.pool.clone())
    })
}

/// Takes up any jobs of this helper's pool, until none has come for a while.
fn linger() {
    if LINGERING.replace(true) {
        return;
    }
    let mut latest = Instant::now();
    while latest.elapsed() < LINGER {
        match rayon::yield_now() {
            Some(Yield::Executed) => latest = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    LINGERING.set(false);
}

/// Runs `work` once on each of up to `threads` threads, the calling one among them.
fn broadcast(threads: usize, work: &(dyn Fn() + Sync)) {
    let Some(pool) = (threads > 1).then(|| helpers(threads - 1)).flatten() else { return work() };
    let busy = AtomicUsize::new(threads - 1);
    pool.in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|_| {
                work();
                if !LINGERING.get() {
                    rayon::spawn(linger);
                }
                busy.fetch_sub(1, Ordering::Relaxed);
            });
        }
        work();
        let began = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && began.elapsed() < SPIN {
            std::thread::yield_now();
        }
    });
}

/// The result of `task` on each item, in order, whichever thread computed it.
pub(crate) fn map_on_threads<T: Send, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if threads == 1 || items.size_hint().1.is_some_and(|most| most <= 1) {
        return items.map(task).collect();
    }
    let items: Vec<T> = items.collect();
    let threads = threads.min(items.len());
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    broadcast(threads, &|| {
        while let Some((item, result)) = next() {
            *result = Some(task(item));
        }
    });
    drop(queue);
    results.into_iter().flatten().collect()
}
