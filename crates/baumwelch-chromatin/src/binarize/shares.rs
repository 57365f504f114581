//! The share of a cell's bins in which each mark is called, which shows a failed experiment.

use crate::Console;
use crate::files::bins::MISSING;

/// The calls of one mark.
#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    measured: u64,
    present: u64,
}

impl Share {
    #[inline]
    pub fn count(&mut self, call: u8) {
        self.measured += u64::from(call != MISSING);
        self.present += u64::from(call == 1);
    }

    pub fn add(&mut self, other: Self) {
        self.measured += other.measured;
        self.present += other.present;
    }
}

/// Prints a line for each of `marks`, given its share in each of `chromosomes`. A mark that is
/// called nowhere also draws a warning, which ends with `advice`.
pub(super) fn report(
    cell: &str,
    marks: &[String],
    chromosomes: &[Vec<Share>],
    advice: &str,
    console: &dyn Console,
) {
    if chromosomes.is_empty() {
        return;
    }
    console.progress(&format!("Bins called in {cell}:"));
    let width = marks.iter().map(|mark| mark.chars().count()).max().unwrap_or(0).min(60);
    for (column, mark) in marks.iter().enumerate() {
        let mut total = Share::default();
        chromosomes.iter().for_each(|shares| total.add(shares[column]));
        let Share { measured, present } = total;
        if measured == 0 {
            console.progress(&format!("  {mark:<width$}  not measured"));
            continue;
        }
        let percent = 100.0 * present as f64 / measured as f64;
        console.progress(&format!("  {mark:<width$}  {percent:6.2}%  ({present} of {measured})"));
        if present == 0 {
            console.warning(&format!("{cell} has {mark} in no bin{advice}"));
        }
    }
}
