//! What `train` suggests as the next step, where a sound fit may still be of little use.

use anyhow::Result;
use baumwelch::{Comparison, Dataset, Fault, Hmm, Observations};

use crate::bind::Data;
use crate::output::text::{label, quoted, quoted_list};
use crate::session::Session;

/// The advice rests on this many of the first rows, and is for models of up to this many columns.
/// That takes next to no time; the report checks more.
const MOST_ROWS: usize = 5000;
const MOST_COLUMNS: usize = 50;
/// A Gaussian state tends to settle on the zeros of a column if they are more than this share of it.
const MANY_ZEROS: f64 = 0.1;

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
    if let Some(name) = gaussian_with_zeros(data, &first_rows) {
        return Ok(Some(format!(
            "{} is often exactly 0 and otherwise positive, which suits no Gaussian. Try --family {}=gamma.",
            quoted(name),
            label(name)
        )));
    }
    let diagnosis = session.engine.diagnose(model, &first_rows)?;
    let columns = data.parts.iter().flat_map(|part| &part.columns).zip(diagnosis.columns);
    let drifts = columns.filter(|(_, it)| it.findings.iter().any(|it| it.fault == Fault::Drift));
    let drifting = Vec::from_iter(drifts.map(|(name, _)| name));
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

/// The first Gaussian column that looks like rainfall in these `rows`: many zeros, and sizes.
fn gaussian_with_zeros<'a>(data: &'a Data, rows: &Dataset) -> Option<&'a String> {
    let looks_so = |block: &Observations, column: usize| {
        let (mut row, mut zeros, mut sizes) = (vec![0.0; block.width()], 0.0, 0.0);
        for step in 0..block.n_rows() {
            block.read_row(step, &mut row);
            if row[column] < 0.0 {
                return false;
            }
            zeros += f64::from(row[column] == 0.0);
            sizes += f64::from(row[column] > 0.0);
        }
        sizes > 0.0 && zeros > MANY_ZEROS * (zeros + sizes)
    };
    let gaussian = data.parts.iter().zip(rows.parts()).filter(|it| it.0.family.name == "gaussian");
    let mut found = gaussian.filter_map(|(part, block)| {
        (0..block.width()).find(|&column| looks_so(block, column)).map(|at| &part.columns[at])
    });
    found.next()
}
