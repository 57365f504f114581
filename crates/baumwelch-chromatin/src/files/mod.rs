//! Reading and writing the text files that several commands share.

pub(crate) mod bins;
pub(crate) mod calls;
mod gzip;
pub(crate) mod home;
pub(crate) mod input;
pub(crate) mod output;
pub(crate) mod segments;
pub(crate) mod sequence;
pub(crate) mod sizes;
pub(crate) mod states;
