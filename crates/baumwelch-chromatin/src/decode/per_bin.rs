//! The rows of the outputs that have a line for each bin.

use std::sync::LazyLock;

use baumwelch::Matrix;

use crate::error::Result;
use crate::files::bins::end_row;
use crate::files::output::Sink;

/// The state with the highest posterior; of equals, the lowest.
pub(super) fn likeliest(posteriors: &[f64]) -> u16 {
    let higher =
        |best: usize, state: usize| if posteriors[state] > posteriors[best] { state } else { best };
    (1..posteriors.len()).fold(0, higher) as u16
}

/// Writes probabilities to four decimals, without trailing zeros.
pub(super) fn write_posteriors(sink: &mut Sink, posteriors: &Matrix) -> Result<()> {
    const STEPS: usize = 10_000;
    static CELLS: LazyLock<Vec<String>> = LazyLock::new(|| {
        (0..=STEPS).map(|step| format!("{}\t", step as f64 / STEPS as f64)).collect()
    });
    let (cells, mut text) = (&*CELLS, Vec::new());
    for row in posteriors.rows() {
        text.clear();
        for &probability in row {
            match probability * STEPS as f64 {
                ..=0.5 => text.extend_from_slice(b"0\t"),
                steps => {
                    text.extend(cells[(steps.round_ties_even() as usize).min(STEPS)].as_bytes())
                }
            }
        }
        end_row(&mut text);
        sink.put(&text)?;
    }
    Ok(())
}

/// Writes 0-based `states` as numbers from 1.
pub(super) fn write_states(sink: &mut Sink, states: &[u16]) -> Result<()> {
    states
        .chunk_by(u16::eq)
        .try_for_each(|run| sink.put(format!("{}\n", run[0] + 1).repeat(run.len()).as_bytes()))
}
