//! Blocks of likelihoods from a problem's emissions.

pub(crate) mod constants;
pub(crate) mod exponentiate;
pub(crate) mod likelihoods;
pub(crate) mod marks;
pub(crate) mod small_table;
pub(crate) mod table;
