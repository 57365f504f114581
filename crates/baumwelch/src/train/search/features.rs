//! Rows as points without units, for clustering.

use std::ops::Range;

use rand::RngExt;

use crate::data::{Dataset, Observations, Support};
use crate::emission::Emission;
use crate::math::{Points, Rng, add_scaled};
use crate::matrix::Matrix;
use crate::model::Hmm;
use crate::params::Domain;
use crate::train::alphabet::renumbered;

/// The most coordinates of a row. Further columns and symbols share them, with random signs.
const MOST_COORDINATES: usize = 48;

/// What of a block of rows becomes its point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    /// Their average.
    Level,
    /// Their average, and their average distance from the middle.
    Spread,
    /// Their average, and the rows on either side.
    Neighbours,
    /// The rows that surround their symbols anywhere in the data.
    Usage,
}

/// A point for each row: a coordinate for each numeric column and each symbol; 0 where missing.
pub(crate) struct Features {
    rows: Points,
    /// The symbol of each row in the first categorical column, numbered by first appearance, and
    /// for each symbol the average of the rows before it and of those after it.
    usage: Option<(Vec<u32>, Points)>,
}

impl Features {
    pub fn new(model: &Hmm, data: &Dataset, rng: &mut Rng) -> Self {
        let emissions = model.emissions.iter().zip(data.parts());
        let clues = Vec::from_iter(emissions.map(|(emission, part)| emission.family().clues(part)));
        let span = |(emission, clues): (&Emission, &Option<Matrix>)| match emission.support() {
            Support::Symbols(symbols) => symbols,
            Support::Logarithms => 0,
            Support::Angles => 2 * emission.width(),
            _ => clues.as_ref().map_or(emission.width(), Matrix::n_columns),
        };
        let width =
            model.emissions.iter().zip(&clues).map(span).sum::<usize>().clamp(1, MOST_COORDINATES);
        let mut rows = Points::zeros(data.n_rows(), width);
        let mut places = (0..).map(|index| match index < width {
            true => (index, 1.0),
            false => (rng.random_range(0..width), if rng.random() { 1.0 } else { -1.0 }),
        });
        let mut first_symbols = None;
        for ((emission, part), clues) in model.emissions.iter().zip(data.parts()).zip(&clues) {
            if let Support::Symbols(_) = emission.support() {
                let (symbols, distinct) = renumbered(part);
                let count = distinct.len();
                let places: Vec<(usize, f32)> = places.by_ref().take(count).collect();
                for (row, &symbol) in symbols.iter().enumerate() {
                    if let Some(&(place, sign)) = places.get(symbol as usize) {
                        rows.at_mut(row)[place] += 2.0 * sign;
                    }
                }
                first_symbols.get_or_insert((symbols, count));
            } else if span((emission, clues)) > 0 {
                let as_shares = emission.tables().parameters()[0].0.domain == Domain::Distribution;
                let (columns, support) = match clues {
                    Some(clues) => {
                        (clues.transposed().rows().map(Vec::from).collect(), Support::Reals)
                    }
                    None => (columns(part, as_shares), emission.support()),
                };
                let columns = columns.into_iter().flat_map(|column| coordinates(column, support));
                for (column, (place, sign)) in columns.zip(&mut places) {
                    for (row, value) in column.into_iter().enumerate() {
                        rows.at_mut(row)[place] += sign * value as f32;
                    }
                }
            }
        }
        let usage = first_symbols.map(|(symbols, count)| {
            let usage = usage(&rows, &symbols, count);
            (symbols, usage)
        });
        Self { rows, usage }
    }

    pub fn has_symbols(&self) -> bool {
        self.usage.is_some()
    }

    /// The length of the points that [`describe`](Self::describe) writes.
    pub fn width(&self, view: View) -> usize {
        self.rows.width
            * match view {
                View::Level => 1,
                View::Spread | View::Usage => 2,
                View::Neighbours => 3,
            }
    }

    /// Writes the point of a block of rows.
    pub fn describe(&self, block: &Range<usize>, view: View, point: &mut [f32]) {
        point.fill(0.0);
        let (width, share) = (self.rows.width, 1.0 / block.len() as f32);
        if let (View::Usage, Some((symbols, usage))) = (view, &self.usage) {
            for &symbol in &symbols[block.clone()] {
                add_scaled(point, usage.at(usage.len().min(symbol as usize + 1) - 1), share);
            }
            return;
        }
        let (level, rest) = point.split_at_mut(width);
        for row in block.clone().map(|row| self.rows.at(row)) {
            add_scaled(level, row, share);
            if view == View::Spread {
                rest.iter_mut().zip(row).for_each(|(sum, value)| *sum += 2.0 * share * value.abs());
            }
        }
        if view == View::Neighbours {
            let beside = [block.start.saturating_sub(1), block.end.min(self.rows.len() - 1)];
            for (out, row) in rest.chunks_mut(width).zip(beside) {
                add_scaled(out, self.rows.at(row), 0.7);
            }
        }
    }
}

/// For each symbol, and last for a missing one, the average row before it and after it. Those
/// of rare symbols are drawn towards the overall average.
fn usage(rows: &Points, symbols: &[u32], count: usize) -> Points {
    const DRAW: f32 = 10.0;
    let (mut sums, mut seen) = (Points::zeros(count + 1, 2 * rows.width), vec![DRAW; count + 1]);
    let mut average = vec![0.0; rows.width];
    (0..rows.len()).for_each(|row| add_scaled(&mut average, rows.at(row), 1.0 / rows.len() as f32));
    for half in sums.coordinates.chunks_mut(rows.width) {
        add_scaled(half, &average, DRAW);
    }
    for (row, &symbol) in symbols.iter().enumerate().take(symbols.len() - 1).skip(1) {
        let symbol = count.min(symbol as usize);
        let (before, after) = sums.at_mut(symbol).split_at_mut(rows.width);
        add_scaled(before, rows.at(row - 1), 1.0);
        add_scaled(after, rows.at(row + 1), 1.0);
        seen[symbol] += 1.0;
    }
    for (sums, seen) in sums.coordinates.chunks_mut(2 * rows.width).zip(seen) {
        sums.iter_mut().for_each(|sum| *sum /= seen);
    }
    sums
}

/// Each column's values, or their shares of the row's total.
fn columns(part: &Observations, as_shares: bool) -> Vec<Vec<f64>> {
    let mut columns = vec![vec![0.0; part.n_rows()]; part.width()];
    let mut cells = vec![0.0; part.width()];
    for row in 0..part.n_rows() {
        part.read_row(row, &mut cells);
        let total = if as_shares { cells.iter().filter(|cell| !cell.is_nan()).sum() } else { 1.0 };
        columns.iter_mut().zip(&cells).for_each(|(column, cell)| column[row] = cell / total);
    }
    columns
}

/// The coordinates of a column's rows. Sizes go by their logarithms, and angles by their points on
/// a circle.
fn coordinates(mut column: Vec<f64>, support: Support) -> Vec<Vec<f64>> {
    if support == Support::Angles {
        let along = |axis: fn(f64) -> f64| {
            Vec::from_iter(column.iter().map(|&it| if it.is_nan() { 0.0 } else { axis(it) }))
        };
        return vec![along(f64::cos), along(f64::sin)];
    }
    if matches!(support, Support::Positive | Support::NonNegative) {
        let least = column.iter().copied().filter(|&it| it > 0.0).fold(f64::MAX, f64::min);
        column.iter_mut().for_each(|it| *it = if *it == 0.0 { least.ln() - 1.0 } else { it.ln() });
    }
    standardise(&mut column);
    vec![column]
}

/// Gives a column mean 0 and variance 1, after pulling in values far from its bulk so that they
/// do not flatten the rest. Missing values become 0.
fn standardise(column: &mut [f64]) {
    let stride = column.len().div_ceil(1024);
    let mut some: Vec<f64> =
        column.iter().copied().filter(|x| !x.is_nan()).step_by(stride).collect();
    some.sort_unstable_by(f64::total_cmp);
    let quantile =
        |twentieths: usize| some.get(some.len() * twentieths / 20).copied().unwrap_or(0.0);
    let middle = quantile(10);
    let mut reach = quantile(19) - quantile(1);
    if reach == 0.0 {
        reach = column.iter().fold(f64::MIN_POSITIVE, |reach, x| reach.max((x - middle).abs()));
    }
    let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for value in column.iter_mut().filter(|value| !value.is_nan()) {
        let offset = ((*value - middle) / reach).clamp(-1e9, 1e9);
        *value =
            if offset.abs() > 1.0 { (1.0 + offset.abs().ln()).copysign(offset) } else { offset };
        (count, sum, squares) = (count + 1.0, sum + *value, squares + *value * *value);
    }
    let mean = sum / count;
    let deviation = (squares / count - mean * mean).sqrt();
    for value in column {
        *value = Some((*value - mean) / deviation).filter(|z| z.is_finite()).unwrap_or(0.0);
    }
}
