//! The names of the columns that commands add to their output.

use baumwelch::Hmm;

use crate::read::table::same_name;
use crate::saved::state_names;

/// The names of the columns that hold the probability of each state.
pub fn probability_columns(model: &Hmm) -> Vec<String> {
    state_names(model).iter().map(|name| format!("p_{name}")).collect()
}

/// Appends `added` to `header`, with underscores after a name that it has already.
pub fn extend_header(header: &mut Vec<String>, added: impl IntoIterator<Item = String>) {
    let earlier = header.len();
    for mut name in added {
        while header[..earlier].iter().any(|taken| same_name(taken, &name)) {
            name.push('_');
        }
        header.push(name);
    }
}
