//! The `baumwelch` command as a library, so that the Python package can install it too.

use std::ffi::OsString;

/// Runs the command on `arguments`, which exclude the program's name, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = clap::Command::new("baumwelch").version(env!("CARGO_PKG_VERSION"));
    match command.no_binary_name(true).try_get_matches_from(arguments) {
        Ok(_) => 0,
        Err(error) => {
            let _ = error.print();
            error.exit_code() as u8
        }
    }
}
