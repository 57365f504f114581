//! The folder that stands in for the one that holds ChromHMM's jar.

use std::path::{Path, PathBuf};

/// Names a folder with `CHROMSIZES`, `COORDS` and `ANCHORFILES`, for `-l`, `-u` and `-v`.
const HOME: &str = "CHROMHMM_HOME";

/// `name` in that folder, if one is set.
pub(crate) fn in_home(name: &str) -> Option<PathBuf> {
    std::env::var_os(HOME).map(|home| Path::new(&home).join(name))
}

/// The two ways to supply `name`.
pub(crate) fn advice(flag: &str, name: &str) -> String {
    format!("give {flag}, or set {HOME} to a folder with {name}")
}
