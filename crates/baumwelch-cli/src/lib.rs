//! The `baumwelch` command as a library, so that the Python package can install it too.
//!
//! Data flow one way: `read` turns files into columns, `bind` turns those into what a model
//! reads, each of the `commands` calls the `baumwelch` library, and `output` or `report` writes
//! the result.

mod arguments;
mod bind;
mod commands;
mod output;
mod read;
mod report;
mod saved;
mod session;
mod store;

use std::ffi::OsString;
use std::io;

use clap::Parser;

use crate::arguments::Arguments;
use crate::session::Session;

/// Runs the command on `arguments`, which exclude the program's name, and returns its exit code:
/// 0 for success, 1 for a failure, 2 for a wrong command line and 130 after Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            // A closed pipe is no reason to change the exit code.
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match commands::run(arguments) {
        Ok(code) => code,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => 0,
        Err(error) => {
            let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
            // Some errors quote their own cause.
            causes.dedup_by(|cause, error| error.ends_with(&cause[..]));
            output::tell(format_args!("error: {}", causes.join(": ")));
            1
        }
    }
}
