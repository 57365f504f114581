//! Every emission family, against textbook densities, path enumeration and published fits.

mod cases;
mod conformance;
mod degenerate;
mod oracle;
mod published;
mod random_fits;
mod refusals;
mod updates;
