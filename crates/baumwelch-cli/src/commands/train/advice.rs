//! What `train` suggests as the next step, where a sound fit may still be of little use.

use anyhow::Result;
use baumwelch::{Comparison, Fault, Hmm};

use crate::bind::Data;
use crate::output::text::quoted_list;
use crate::session::Session;

/// Drift is looked for in this many rows of the first sequence, and in models of up to this many columns.
/// That takes next to no time; the report checks more.
const MOST_ROWS: usize = 5000;
const MOST_COLUMNS: usize = 50;

pub fn advise(session: &Session, model: &Hmm, data: &Data, comparison: Option<&Comparison>) {
    if session.quiet {
        return;
    }
    // A family without residuals gets no advice on them.
    let drifting = drifting(session, model, data).unwrap_or_default();
    if !drifting.is_empty() {
        session.note(format_args!(
            "The states only cut {} into levels, since the values drift. Model their changes, such as \
             returns in place of prices, or add --lags 1.",
            quoted_list(&drifting)
        ));
    } else if comparison.is_some_and(|it| it.best > 0 && it.best + 1 == it.candidates.len()) {
        session.note("The largest number of states scored best, so a wider range may do better.");
    }
}

/// The columns that wander like a random walk, which the model does not explain.
fn drifting<'a>(session: &Session, model: &Hmm, data: &'a Data) -> Result<Vec<&'a String>> {
    if model.width() > MOST_COLUMNS || data.parts.iter().all(|part| part.family.reads_labels()) {
        return Ok(Vec::new());
    }
    let dataset = data.dataset()?;
    let first_rows = 0..data.sequences.lengths[0].min(MOST_ROWS);
    let diagnosis = session.engine.diagnose(model, &dataset.select(&[first_rows])?)?;
    let columns = data.parts.iter().flat_map(|part| &part.columns).zip(diagnosis.columns);
    let drifts = columns.filter(|(_, it)| it.findings.iter().any(|it| it.fault == Fault::Drift));
    Ok(drifts.map(|(name, _)| name).collect())
}
