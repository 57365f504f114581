//! Lets Ctrl-C or SIGTERM stop training in good order.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use baumwelch::Engine;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// The number of the signal that came, or 0.
pub struct Caught(Arc<AtomicUsize>);

/// An engine that stops at the first signal. A second Ctrl-C ends the process at once.
pub fn catch(engine: &Engine) -> io::Result<(Engine, Caught)> {
    let (asked, caught) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    flag::register_conditional_default(SIGINT, asked.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, caught.clone(), signal as usize)?;
        flag::register(signal, asked.clone())?;
    }
    Ok((engine.clone().with_interrupt(move || asked.load(Ordering::Relaxed)), Caught(caught)))
}

impl Caught {
    /// Dies by the signal, if one came. A shell stops a loop for that, but not for an exit code.
    pub fn deliver(self) -> io::Result<()> {
        match self.0.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => low_level::emulate_default_handler(signal as i32),
        }
    }
}
