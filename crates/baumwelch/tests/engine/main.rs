//! The plain recursions against enumeration, and the fast engine against the plain recursions.

mod bits;
mod cases;
mod conformance;
mod covariate_cases;
mod covariate_training;
mod covariates;
mod failures;
mod hard_chains;
mod oracle;
mod plain;
mod resources;
