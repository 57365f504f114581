//! A column's histogram, and what each state is expected to add to it.

use std::f64::consts::PI;

use serde::Serialize;

use super::residuals::Block;
use crate::data::{Dataset, Support};
use crate::dynamics::Histories;
use crate::error::Result;
use crate::exec::Engine;
use crate::math::wrapped;
use crate::matrix::Matrix;
use crate::model::Hmm;

const LEAST_BINS: usize = 8;
const MOST_BINS: usize = 48;
/// The points of a smooth curve in each bin.
const POINTS_PER_BIN: usize = 4;
/// The bulk of a column leaves out one cell in this many at each end.
const CELLS_PER_TAIL_CELL: usize = 100;
/// The bins reach at most this many widths of the bulk past it.
const REACH: f64 = 2.0;
/// With no more cells than this, the bins hold them all.
const FEW_CELLS: usize = 20;
/// The most cells from which the range is chosen.
const MOST_SAMPLED: usize = 10_000;
/// A bin that spans more steps of a column's rounding than this need not hold a whole number of them.
const MANY_STEPS: f64 = 20.0;
/// Where a state's distribution differs by row, it is averaged over at most this many of its rows.
const MOST_AVERAGED: usize = 200;

/// The cells of one column in equal bins, beside the fitted distribution of each state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Histogram {
    /// Its place among all the model's columns.
    pub column: usize,
    /// Whether the cells are whole numbers. Each bin then has one of the `points`.
    pub is_discrete: bool,
    /// The edges of the bins.
    pub edges: Vec<f64>,
    /// The cells in each bin, each counted by the weight of its sequence.
    pub counts: Vec<f64>,
    /// The number of cells so far from the rest that no bin holds them.
    pub outside: usize,
    /// The number of cells that are 0, if the family has a mass there. The bins and the densities leave
    /// them out.
    pub zeros: usize,
    /// The values at which `expected` is given.
    pub points: Vec<f64>,
    /// States × points: the state's density, scaled to the cells that it is expected to put in a bin.
    /// With covariates or lags, it is averaged over the rows that are decoded as that state.
    pub expected: Matrix,
}

impl Engine {
    /// The histograms of the first `most` columns that hold neither symbols nor marks.
    pub fn histograms(&self, model: &Hmm, data: &Dataset, most: usize) -> Result<Vec<Histogram>> {
        model.validate()?;
        let columns = model.emissions.iter().enumerate().flat_map(|(index, emission)| {
            (0..emission.width()).map(move |within| (index, within, emission.support()))
        });
        let numeric = columns
            .enumerate()
            .filter(|(_, it)| !matches!(it.2, Support::Symbols(_) | Support::Marks));
        let wanted = Vec::from_iter(numeric.take(most));
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        model.on_modelled(self, data, |data| {
            let (path, visits) = (self.viterbi(model, data)?.0, self.e_step(model, data)?.visits());
            let draw = |(column, (emission, within, _)): (usize, (usize, usize, _))| {
                let block = Block::new(
                    self,
                    &model.emissions[emission],
                    &data.parts()[emission],
                    model.histories(),
                )?;
                Ok(Column { block, within, data, histories: model.histories() }
                    .histogram(column, &path, &visits))
            };
            self.map(wanted, draw).into_iter().collect()
        })
    }
}

/// One column of the modelled rows.
struct Column<'a> {
    block: Block<'a>,
    within: usize,
    data: &'a Dataset<'a>,
    histories: Histories,
}

impl Column<'_> {
    /// Each cell that is present, with its row and the weight of its sequence.
    fn cells(&self) -> impl Iterator<Item = (f64, usize, f64)> {
        let sequences = self.data.sequences().enumerate();
        let rows =
            sequences.flat_map(move |(it, rows)| rows.map(move |row| (row, self.data.weight(it))));
        rows.filter_map(move |(row, weight)| {
            let cell = self.block.rows.cell(row, self.within);
            let cell = if self.block.support == Support::Angles { wrapped(cell) } else { cell };
            (weight > 0.0 && !cell.is_nan()).then_some((cell, row, weight))
        })
    }

    /// Whether a cell lies on the mass at zero of a family of sizes.
    fn is_on_mass(&self, cell: f64) -> bool {
        cell == 0.0 && self.block.support == Support::NonNegative
    }

    /// The first edge, the width of a bin and the number of bins. A few far outliers do not stretch them.
    fn bins(&self) -> (f64, f64, usize) {
        let (mut sample, mut range) = (Vec::new(), [f64::INFINITY, f64::NEG_INFINITY]);
        let stride = self.data.n_rows().div_ceil(MOST_SAMPLED);
        for (index, (cell, ..)) in self.cells().filter(|it| !self.is_on_mass(it.0)).enumerate() {
            range = [range[0].min(cell), range[1].max(cell)];
            sample.extend(index.is_multiple_of(stride).then_some(cell));
        }
        sample.sort_unstable_by(f64::total_cmp);
        let Some(last) = sample.len().checked_sub(1) else { return (0.0, 1.0, 1) };
        let tail = last.div_ceil(CELLS_PER_TAIL_CELL);
        let (low, high) = (sample[tail], sample[last - tail]);
        let reach =
            if high > low && last >= FEW_CELLS { REACH * (high - low) } else { f64::INFINITY };
        let (least, most) = (range[0].max(low - reach), range[1].min(high + reach));
        let count = (2 * (last + 1).isqrt()).clamp(LEAST_BINS, MOST_BINS);
        let width = match self.block.support {
            Support::Angles => return (-PI, 2.0 * PI / count as f64, count),
            support if support.is_discrete() => {
                let width = ((most - least + 1.0) / MOST_BINS as f64).ceil();
                return (least - 0.5, width, ((most - least + 1.0) / width).ceil() as usize);
            }
            _ if most > least => most / count as f64 - least / count as f64,
            Support::Proportions => (1.0 - least) / count as f64,
            _ => least.abs().max(1.0) / count as f64,
        };
        // Bins with unequal numbers of the values that a rounded column can take would look like a comb.
        let aligned = rounding_step(&sample).filter(|step| step * MANY_STEPS > width).map(|step| {
            let start = low - step * (((low - least) / step).round() + 0.5);
            let width = step * (width / step).ceil();
            (start, width, ((most - start) / width).ceil() as usize)
        });
        aligned.filter(|it| it.2 >= LEAST_BINS).unwrap_or((least, width, count))
    }

    /// `visits` are the expected rows in each state.
    fn histogram(&self, column: usize, path: &[u16], visits: &[f64]) -> Histogram {
        let ((start, width, bins), is_discrete) = (self.bins(), self.block.support.is_discrete());
        let (mut counts, mut outside, mut zeros) = (vec![0.0; bins], 0, 0);
        let mut decoded = vec![Decoded::default(); visits.len()];
        for (sequence, rows) in self.data.sequences().enumerate() {
            path[rows]
                .iter()
                .for_each(|&state| decoded[usize::from(state)].rows += self.data.weight(sequence));
        }
        for (cell, row, weight) in self.cells() {
            let place = (cell - start) / width;
            // The largest cell lies on the last edge, give or take rounding.
            match (0.0..bins as f64 + 1e-9).contains(&place) {
                _ if self.is_on_mass(cell) => zeros += 1,
                true => counts[(place as usize).min(bins - 1)] += weight,
                false => outside += 1,
            }
            decoded[usize::from(path[row])].add(row, weight);
        }
        let per_bin = if is_discrete { 1 } else { POINTS_PER_BIN };
        let grid = Vec::from_iter(
            (0..=bins * per_bin).map(|it| start + width * it as f64 / per_bin as f64),
        );
        let mut expected = Matrix::filled(visits.len(), grid.len() - 1, 0.0);
        let any_row = Vec::from_iter(self.cells().take(1).map(|it| it.1));
        for (state, (out, decoded)) in expected.rows_mut().zip(&decoded).enumerate() {
            let rows = if self.block.differs_by_row && !decoded.sample.is_empty() {
                &decoded.sample
            } else {
                &any_row
            };
            let present = if decoded.rows > 0.0 { decoded.cells / decoded.rows } else { 1.0 };
            let scale = visits[state] * present * per_bin as f64 / rows.len() as f64;
            for &row in rows {
                // A row that is present comes after its lags.
                let (run, decoded) = (self.histories.run(), self.histories.ending(&path[..=row]));
                self.add_shares(state * run + decoded % run, row, &grid, scale, out);
            }
        }
        let points = grid.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
        let edges = grid.into_iter().step_by(per_bin).collect();
        Histogram { column, is_discrete, edges, counts, outside, zeros, points, expected }
    }

    /// Adds `scale` times the probability between each two neighbours of `grid`, in one state and row.
    fn add_shares(&self, state: usize, row: usize, grid: &[f64], scale: f64, out: &mut [f64]) {
        let mut cells = vec![0.0; self.block.rows.width()];
        self.block.rows.read_row(row, &mut cells);
        let at_most = |&value: &f64| {
            let value = match self.block.support {
                Support::Angles => value.clamp(-PI, PI),
                Support::NonNegative | Support::Positive => value.max(0.0),
                Support::Proportions => value.clamp(0.0, 1.0),
                support if support.is_discrete() => value.floor(),
                _ => value,
            };
            self.block.tails(state, self.within, value, &cells).lower.plain()
        };
        let totals = Vec::from_iter(grid.iter().map(at_most));
        out.iter_mut()
            .zip(totals.windows(2))
            .for_each(|(out, it)| *out += scale * (it[1] - it[0]).max(0.0));
    }
}

/// The usual distance between neighbouring values, if most of these `sorted` cells repeat another.
fn rounding_step(sorted: &[f64]) -> Option<f64> {
    /// Cells closer than this share of their size differ only by floating-point error.
    const ERROR: f64 = 1e-12;
    let apart = sorted.windows(2).filter(|it| it[1] - it[0] > ERROR * it[0].abs());
    let mut gaps = Vec::from_iter(apart.map(|it| it[1] - it[0]));
    gaps.sort_unstable_by(f64::total_cmp);
    let median = *gaps.get(gaps.len() / 2).filter(|_| 2 * gaps.len() < sorted.len())?;
    // Values that were converted to other units and rounded again are not quite evenly spaced.
    gaps.retain(|gap| (gap / median - 1.0).abs() < 0.5);
    Some(gaps.iter().sum::<f64>() / gaps.len() as f64).filter(|step| step.is_normal())
}

/// The rows that are decoded as one state.
#[derive(Clone, Default)]
struct Decoded {
    /// Their weight, and that of those whose cell is present.
    rows: f64,
    cells: f64,
    /// Evenly spaced ones of the latter: one in 2 to the power of `halvings`, out of those `seen`.
    sample: Vec<usize>,
    halvings: u32,
    seen: usize,
}

impl Decoded {
    fn add(&mut self, row: usize, weight: f64) {
        self.cells += weight;
        self.sample.extend(self.seen.is_multiple_of(1 << self.halvings).then_some(row));
        self.seen += 1;
        if self.sample.len() > MOST_AVERAGED {
            self.sample = self.sample.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }
}
