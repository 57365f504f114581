//! What `train` suggests as the next step, where a sound fit may still be of little use.

use anyhow::Result;
use baumwelch::{Comparison, Fault, Hmm};

use crate::bind::Data;
use crate::output::text::{label, quoted, quoted_list};
use crate::session::Session;

/// The advice rests on this many of the first rows, and is for models of up to this many columns.
/// That takes next to no time; the report checks more.
const MOST_ROWS: usize = 5000;
const MOST_COLUMNS: usize = 50;

pub fn advise(session: &Session, model: &Hmm, data: &Data, comparison: Option<&Comparison>) {
    if session.quiet {
        return;
    }
    // A family without residuals gets no advice on them.
    if let Ok(Some(advice)) = on_columns(session, model, data) {
        session.note(advice);
    } else if comparison.is_some_and(|it| it.best > 0 && it.best + 1 == it.candidates.len()) {
        session.note("The largest number of states scored best, so a wider range may do better.");
    }
}

/// What to do about a column that no number of these states would suit.
fn on_columns(session: &Session, model: &Hmm, data: &Data) -> Result<Option<String>> {
    if model.width() > MOST_COLUMNS || data.parts.iter().all(|part| part.family.reads_labels()) {
        return Ok(None);
    }
    let ranges = data.sequences.iter().map(|(_, steps)| steps.start..steps.end.min(MOST_ROWS));
    let first_rows =
        data.dataset()?.select(&Vec::from_iter(ranges.take_while(|it| !it.is_empty())))?;
    let diagnosis = session.engine.diagnose(model, &first_rows)?;
    let columns_with = |fault: Fault| {
        let columns = data.parts.iter().flat_map(|part| &part.columns).zip(&diagnosis.columns);
        let found = columns.filter(|(_, it)| it.findings.iter().any(|it| it.fault == fault));
        Vec::from_iter(found.map(|(name, _)| name))
    };
    if let Some(name) = columns_with(Fault::Zeros).first() {
        return Ok(Some(format!(
            "{} is often exactly 0 and otherwise positive, which suits no Gaussian. Try --family {}=gamma.",
            quoted(name),
            label(name)
        )));
    }
    let drifting = columns_with(Fault::Drift);
    let takes_lags = model.lags() == 0 && model.chain.time.is_none() && model.variational.is_none();
    Ok((!drifting.is_empty()).then(|| {
        format!(
            "The states only cut {} into levels, since the values drift. Model their changes, such as \
             returns in place of prices{}.",
            quoted_list(&drifting),
            if takes_lags { ", or add --lags 1" } else { "" }
        )
    }))
}
