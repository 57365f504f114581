//! What all commands share: the engine, and the way to talk to the user.

use std::fmt::Display;
use std::time::Duration;

use baumwelch::Engine;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::tell;

pub struct Session {
    pub engine: Engine,
    pub quiet: bool,
}

impl Session {
    /// Says something that is no result, unless the user asked for quiet.
    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            tell(message);
        }
    }

    /// Shows `message` and the time taken, on a terminal only, until it is dropped.
    pub fn spinner(&self, message: &'static str) -> ProgressBar {
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new(1) };
        let bar = bar.with_style(style("{spinner} {elapsed} {wide_msg}")).with_message(message);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        bar.with_finish(ProgressFinish::AndClear)
    }
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}
