//! `baumwelch chromhmm`, whose commands read their own flags.

use std::io::{self, Write};

use baumwelch_chromatin::{Console, Error};

use crate::output::tell;
use crate::output::text::plain_lines;

/// Standard output and error. A closed pipe does not stop the work.
struct Terminal;

impl Console for Terminal {
    fn progress(&self, line: &str) {
        let _ = writeln!(io::stdout(), "{}", plain_lines(line));
    }

    fn warning(&self, line: &str) {
        tell(format_args!("warning: {line}"));
    }
}

/// Runs `COMMAND [flags] arguments` and returns its exit code.
pub fn run(arguments: &[String]) -> u8 {
    let Err(error) = baumwelch_chromatin::execute(arguments, &Terminal) else { return 0 };
    tell(format_args!("error: {error}"));
    match error {
        Error::Data(_) => 1,
        Error::Usage(_) => 2,
    }
}
