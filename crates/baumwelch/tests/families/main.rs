//! Every emission family, against textbook densities, path enumeration and published fits.

mod cases;
mod conformance;
mod constraints;
mod continuous;
mod degenerate;
mod deviations;
mod durations;
mod estimates;
mod gradient;
mod oracle;
mod own_law;
mod published;
mod random_fits;
mod refusals;
mod regression;
mod regression_cases;
mod time;
mod updates;
