//! The `baumwelch` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(baumwelch_cli::run(std::env::args_os().skip(1)))
}
