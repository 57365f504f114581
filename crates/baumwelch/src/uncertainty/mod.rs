//! How sure a fit is: standard errors and intervals, by the observed information or a bootstrap.

mod bootstrap;
mod coordinates;
mod curves;
mod estimation;
mod fitted;
mod information;
mod listing;
mod of_chain;
mod of_emission;
mod points;
mod quantities;
mod range;
mod readable;
mod replicate;
mod table;

pub use curves::{Curve, CurveSet, Curves};
pub use estimation::Estimation;
pub use listing::Quantity;
pub use readable::Summary;
pub use table::{Cells, Estimate, Estimates, Status};
