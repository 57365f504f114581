//! Checks `-b` against the chromosomes' lengths, since binary files do not record their bin size.

use std::ops::RangeInclusive;

use super::Settings;
use super::chromosomes::Cell;
use crate::error::{Error, Result, quote};
use crate::files::bins::BinFile;

/// No more chromosomes are counted.
const MOST_WITNESSES: usize = 3;
/// Chromosomes of about this many bins are counted first: they are quick, and tell sizes apart.
const HANDY_BINS: f64 = 10_000.0;

/// A chromosome with its length in bases and in the bins of its files.
struct Witness<'a> {
    name: &'a str,
    file: &'a BinFile,
    bases: i64,
    bins: i64,
}

impl Witness<'_> {
    /// The bin sizes that give its bins, with the partial last bin dropped or kept.
    fn bin_sizes(&self) -> RangeInclusive<i64> {
        let most = if self.bins > 1 { (self.bases - 1) / (self.bins - 1) } else { i64::MAX };
        self.bases / (self.bins + 1) + 1..=most
    }
}

/// Fails if the files plainly have bins of another size. Files that merely cover part of their
/// chromosomes, as extracts do, draw a warning.
pub(super) fn check(cells: &[Cell], files: &[BinFile], settings: &Settings) -> Result<()> {
    let Some(sizes) = settings.sizes.as_ref().filter(|_| settings.segments) else { return Ok(()) };
    let given = settings.bin_size;
    let all = cells.iter().flat_map(|cell| &cell.chromosomes);
    let mut listed: Vec<_> = all.filter_map(|it| Some((*sizes.get(it.name)?, it))).collect();
    let oddness = |bases: i64| (bases as f64 / given as f64 / HANDY_BINS).ln().abs();
    listed.sort_by(|one, other| oddness(one.0).total_cmp(&oddness(other.0)));
    listed.dedup_by_key(|(bases, _)| *bases);

    let mut witnesses = Vec::new();
    for (bases, chromosome) in listed.into_iter().take(MOST_WITNESSES) {
        let pieces = chromosome.files.iter().map(|&file| files[file].count_bins());
        let bins = pieces.sum::<Result<usize>>()? as i64;
        let file = &files[chromosome.files[0]];
        let witness = Witness { name: chromosome.name, file, bases, bins };
        if bins == 0 || witness.bin_sizes().contains(&given) {
            return Ok(());
        }
        witnesses.push(witness);
    }
    let Some(&Witness { name, file, bases, bins }) = witnesses.first() else { return Ok(()) };
    let (name, covered) = (quote(name), bins.saturating_mul(given));
    let facts = format!("its {bins} bins of {given} make {covered} bases, but {name} has {bases}");
    if let Some(size) = evident_size(&witnesses) {
        return Err(Error::in_file(&file.path, format!("{facts}; give -b {size}")));
    }
    // Versions of an assembly differ by less.
    if covered.abs_diff(bases) > bases.unsigned_abs() / 10 {
        let warning = Error::in_file(&file.path, format!("{facts}; check -b and the assembly"));
        settings.outputs.console.warning(&warning.to_string());
    }
    Ok(())
}

/// The bin size that all of `witnesses` fit, unless that could well be chance.
fn evident_size(witnesses: &[Witness]) -> Option<i64> {
    let least = witnesses.iter().map(|witness| *witness.bin_sizes().start()).max()?;
    let most = witnesses.iter().map(|witness| *witness.bin_sizes().end()).min()?;
    let customary = [10, 15, 20, 25, 30, 40, 50, 60, 75, 80];
    let mut customary = [1, 10, 100, 1000].into_iter().flat_map(|unit| customary.map(|n| n * unit));
    // One long chromosome fits so narrow a range that few of them hold a whole number.
    let narrow = |it: &Witness| (it.bins as f64).powi(2) > 200.0 * it.bases as f64;
    let unlikely = witnesses.len() > 1 || witnesses.iter().any(narrow);
    let odd = (least <= most && unlikely).then_some(least);
    customary.find(|size| (least..=most).contains(size)).or(odd)
}
