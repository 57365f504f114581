//! Cutting sequences into pieces, and making the pieces agree.

pub(crate) mod cutting;
pub(crate) mod plan;
pub(crate) mod seams;
pub(crate) mod transfer;
