//! The `baumwelch` command as a library, so that the Python package can install it too.
//!
//! Each module uses only those before it in this list:
//!
//! - `options`, `store`, `output`, `session`: how to read, arrays that spill, how to write;
//! - `read` turns files into columns, and `saved` is what the command keeps in a model file;
//! - `bind` turns columns into what a model reads;
//! - `arguments`, `summary`, `report`: the command line, and a model as tables or as a page;
//! - `commands` call the `baumwelch` library.

mod arguments;
mod bind;
mod commands;
mod options;
mod output;
mod read;
mod report;
mod saved;
mod session;
mod store;
mod summary;

use std::ffi::OsString;
use std::io;

use clap::Parser;

use crate::arguments::Arguments;

/// Runs the command on `arguments`, which exclude the program's name, and returns its exit code:
/// 0 for success, 1 for a failure and 2 for a wrong command line.
///
/// Training that a signal stops saves its work, and then ends the process by that signal.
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
