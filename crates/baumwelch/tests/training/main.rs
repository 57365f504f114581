//! Training, the model file and prediction, against enumeration and published figures.

mod common;
mod control;
mod defaults;
mod em;
mod file;
mod many;
mod models;
mod predict;
mod real_data;
mod sources;
mod variational;
