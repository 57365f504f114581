//! What the residuals of each column say of a model: their plots, and any findings.

use std::f64::consts::TAU;

use serde::Serialize;

use super::findings::{EXTREME, Finding, Tests};
use super::residuals::{Given, Jumps};
use super::series::{LEAST_COUNT, Series};
use crate::data::Dataset;
use crate::emission::Emission;
use crate::error::Result;
use crate::exec::Engine;
use crate::math::Tails;
use crate::model::Hmm;

/// The most rows that are read, and about the most cells and moves in them.
const MOST_ROWS: usize = 200_000;
const MOST_CELLS: usize = 1 << 22;
const MOST_MOVES: usize = 1 << 31;
/// This many rows are read however large the model.
const LEAST_ROWS: usize = 1000;
/// Correlations go up to this lag, and up to one lag for this many residuals.
const MOST_LAGS: usize = 30;
const RESIDUALS_PER_LAG: usize = 10;
/// Half the width of a 95% band, in standard errors.
const BAND: f64 = 1.959_963_984_540_054;

/// What the residuals of some data say of a model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The rows that were read. Of long data those are the first 200,000, or fewer with over 20 columns
    /// or 100 states.
    pub rows: usize,
    /// One for each column of the model.
    pub columns: Vec<ResidualCheck>,
}

/// The residuals of one column, given the past. Those of discrete values are randomised.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ResidualCheck {
    /// The number of finite residuals.
    pub count: usize,
    /// Whether they are enough to test.
    pub is_tested: bool,
    /// The points of a quantile plot. They thin out towards the middle, and include both ends.
    pub quantiles: Vec<Quantile>,
    /// The correlation within sequences at each lag from 1.
    pub autocorrelations: Vec<f64>,
    /// For each of those, the size that it exceeds one time in twenty under the model.
    pub margins: Vec<f64>,
    /// The ways in which they reject the model.
    pub findings: Vec<Finding>,
}

/// One residual of a given rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quantile {
    /// The standard normal quantile of the rank.
    pub expected: f64,
    /// The residual.
    pub observed: f64,
    /// About the distance between the two that is exceeded one time in twenty under the model.
    pub margin: f64,
}

impl Engine {
    /// Tests each column's residuals, and gives what their quantile and autocorrelation plots show.
    pub fn diagnose(&self, model: &Hmm, data: &Dataset) -> Result<Diagnosis> {
        model.validate()?;
        data.check(model, self)?;
        let affordable = (MOST_CELLS / model.width()).min(MOST_MOVES / model.n_states().pow(2));
        let (mut room, mut ranges) = (affordable.clamp(LEAST_ROWS, MOST_ROWS), Vec::new());
        for rows in data.sequences() {
            let length = rows.len().min(room);
            ranges.extend((length > 0).then_some(rows.start..rows.start + length));
            room -= length;
        }
        let data = &data.select(&ranges)?;
        let residuals = self.residuals_with(model, data, Given::Past, Jumps::Randomised)?;
        let weighed = data.sequences().enumerate().filter(|(it, _)| data.weight(*it) > 0.0);
        let sequences = &Vec::from_iter(weighed.map(|(_, rows)| rows));
        let columns = model.emissions.iter().zip(data.parts()).flat_map(|(emission, block)| {
            (0..emission.width()).map(move |within| (emission, block, within))
        });
        let columns = self.map(columns.enumerate(), |(column, (emission, block, within))| {
            let own =
                Series { values: residuals.rows().map(|row| row[column]).collect(), sequences };
            let cells = Series {
                values: (0..data.n_rows()).map(|row| block.cell(row, within)).collect(),
                sequences,
            };
            check(&own, &cells, emission, model.width())
        });
        Ok(Diagnosis { rows: data.n_rows(), columns })
    }
}

/// The check of one column of an `emission`, among this many `columns` in the model.
fn check(residuals: &Series, cells: &Series, emission: &Emission, columns: usize) -> ResidualCheck {
    let mut sorted = Vec::from_iter(residuals.present());
    sorted.sort_unstable_by(f64::total_cmp);
    let (count, quantiles) = (sorted.len(), quantiles(&sorted));
    if count < LEAST_COUNT {
        return ResidualCheck { count, quantiles, ..ResidualCheck::default() };
    }
    let lags = (count / RESIDUALS_PER_LAG).min(MOST_LAGS);
    let correlations = residuals.map(|it| it.clamp(-EXTREME, EXTREME)).correlations(lags);
    let of_sizes = || residuals.map(|it| it.abs().min(EXTREME)).correlations(lags);
    let tests = Tests::new(emission, columns);
    let findings = tests.findings(&sorted, &correlations, of_sizes, cells);
    let margins = correlations.iter().map(|it| BAND / it.pairs.sqrt()).collect();
    let autocorrelations = correlations.iter().map(|it| it.value).collect();
    ResidualCheck { count, is_tested: true, quantiles, autocorrelations, margins, findings }
}

fn quantiles(sorted: &[f64]) -> Vec<Quantile> {
    /// The least distance between the expected values of two points.
    const SPACING: f64 = 0.04;
    let (count, mut points) = (sorted.len() as f64, Vec::new());
    let mut rank = 0;
    while let Some(&observed) = sorted.get(rank) {
        let share = (rank as f64 + 0.5) / count;
        let expected = Tails::new(share, 1.0 - share).normal_score();
        let density = (-0.5 * expected * expected).exp() / TAU.sqrt();
        let margin = BAND * (share * (1.0 - share) / count).sqrt() / density;
        points.push(Quantile { expected, observed, margin });
        rank += ((SPACING * density * count) as usize).max(1);
    }
    points
}
