//! What LearnModel makes of a segmentation: tracks, enrichments and the summary page.

mod annotations;
mod census;
mod names;
mod page;
mod states;

pub(super) use self::annotations::{Annotations, FLAGS, sizes};
pub(super) use self::page::write_page;
