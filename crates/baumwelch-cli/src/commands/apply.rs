//! What the commands that apply a model to data begin with.

use anyhow::Result;
use baumwelch::Hmm;

use crate::arguments::Apply;
use crate::bind::{self, Data};
use crate::output::check_target;
use crate::session::Session;

/// The model and the data that `options` name.
pub fn load(session: &Session, options: &Apply, keep_rows: bool) -> Result<(Hmm, Data)> {
    if let Some(path) = &options.output {
        check_target(path, options.reading.files.iter().chain([&options.model]))?;
    }
    let model = Hmm::load(&options.model)?;
    let data = bind::load::for_model(session, &model, &options.reading, keep_rows)?;
    Ok((model, data))
}
