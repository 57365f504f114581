//! Runs the `baumwelch` command as a user would.

mod checking;
mod columns;
mod covariates;
mod damaged;
mod estimates;
mod formats;
mod order;
mod outputs;
mod parquet;
mod published;
mod report;
mod sequences;
mod smoothing;
mod streams;
mod support;
#[cfg(unix)]
mod survival;
mod tables;
mod times;
mod training;
mod variational;
