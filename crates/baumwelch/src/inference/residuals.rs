//! How surprising each row is: its normal pseudo-residuals, and its log-likelihood given other rows.

use std::ops::Range;

use rand::{RngExt, SeedableRng};

use crate::data::{Dataset, Observations, Support};
use crate::dynamics::Histories;
use crate::emission::{Cumulative, Emission};
use crate::engine::{Pass, Predictions, SharedOutput};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::limits;
use crate::math::{Chance, Rng, Tails};
use crate::matrix::Matrix;
use crate::model::{Hmm, Valid};

/// The rows from which a row is predicted. They are all of its own sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Given {
    /// The earlier ones. Under the model, the residuals of a column are then independent.
    #[default]
    Past,
    /// All the others, which singles out a row that does not suit its neighbours.
    Others,
}

/// Where a residual lies within the probability of a value that has one of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Jumps {
    /// Halfway for a discrete value, and at the top of a mass at zero.
    Fixed,
    /// At random, which makes the residual exactly normal (Dunn and Smyth, 1996).
    Randomised,
}

impl Engine {
    /// Rows × columns: the normal quantile of the probability of at most each cell, `given` other rows.
    ///
    /// A discrete cell counts half of its own probability, and angles run from -π. A cell that is
    /// missing, or only conditioned on, has NaN.
    ///
    /// ```
    /// use baumwelch::emission::{CovarianceType, Gaussian};
    /// use baumwelch::{Chain, Dataset, Engine, Given, Hmm, Observations};
    ///
    /// let standard = Gaussian::blank(2, 1, CovarianceType::Diagonal)?;
    /// let model = Hmm::new(Chain::uniform(2)?, standard)?;
    /// let data = Dataset::new(Observations::reals(vec![0.5, -300.0], 1)?)?;
    /// let residuals = Engine::new().residuals(&model, &data, Given::Past)?;
    /// assert!((residuals[1][0] + 300.0).abs() < 1e-9);
    /// # Ok::<(), baumwelch::Error>(())
    /// ```
    pub fn residuals(&self, model: &Hmm, data: &Dataset, given: Given) -> Result<Matrix> {
        self.residuals_with(model, data, given, Jumps::Fixed)
    }

    /// Writes the [`residuals`](Self::residuals) into `out`.
    pub fn residuals_into(
        &self,
        model: &Hmm,
        data: &Dataset,
        given: Given,
        out: &mut [f64],
    ) -> Result<()> {
        self.write_residuals(model, data, (given, Jumps::Fixed), out)
    }

    /// The log-likelihood of each row `given` other rows; 0 for one that is only conditioned on.
    ///
    /// Those given the past add up to the score, without any sequence weights or end probabilities.
    pub fn row_log_likelihoods(
        &self,
        model: &Hmm,
        data: &Dataset,
        given: Given,
    ) -> Result<Vec<f64>> {
        let mut out = vec![0.0; data.n_rows()];
        self.row_log_likelihoods_into(model, data, given, &mut out).map(|()| out)
    }

    /// Writes the [`row_log_likelihoods`](Self::row_log_likelihoods) into `out`.
    pub fn row_log_likelihoods_into(
        &self,
        model: &Hmm,
        data: &Dataset,
        given: Given,
        out: &mut [f64],
    ) -> Result<()> {
        model.for_each_row(self, data, (out, 1), |data, out| {
            let out = SharedOutput::new(out, data.n_rows(), 1)?;
            self.predict(model, data, given, |it, ()| {
                out.write_values(it.rows.start, &it.log_likelihoods)
            })
        })?;
        fill_conditioned(model, data, out, 0.0);
        Ok(())
    }

    pub(super) fn residuals_with(
        &self,
        model: &Hmm,
        data: &Dataset,
        given: Given,
        jumps: Jumps,
    ) -> Result<Matrix> {
        model.validate()?;
        limits::check_table_memory(data.n_rows().saturating_mul(model.width()))?;
        let mut out = Matrix::filled(data.n_rows(), model.width(), 0.0);
        self.write_residuals(model, data, (given, jumps), out.values_mut()).map(|()| out)
    }

    fn write_residuals(
        &self,
        model: &Hmm,
        data: &Dataset,
        (given, jumps): (Given, Jumps),
        out: &mut [f64],
    ) -> Result<()> {
        model.validate()?;
        let (width, states) = (model.width(), model.histories().count());
        model.for_each_row(self, data, (out, width), |data, out| {
            data.check(model, self)?;
            let block = |(emission, rows)| Block::new(self, emission, rows, model.histories());
            let blocks: Vec<_> =
                model.emissions.iter().zip(data.parts()).map(block).collect::<Result<_>>()?;
            let out = SharedOutput::new(out, data.n_rows(), width)?;
            self.predict(model, data, given, |predictions, [cells, values]: &mut [Vec<f64>; 2]| {
                let Predictions { rows, weights, .. } = predictions;
                let mut rng = (jumps == Jumps::Randomised).then(|| draws_for(rows, width));
                values.clear();
                for (row, weights) in rows.clone().zip(weights.chunks_exact(states)) {
                    for block in &blocks {
                        cells.resize(block.rows.width(), 0.0);
                        block.rows.read_row(row, cells);
                        values.extend((0..block.width).map(|column| {
                            block.residual(weights, column, cells, rng.as_mut().map(RngExt::random))
                        }));
                    }
                }
                out.write_values(rows.start, values);
            })
        })?;
        fill_conditioned(model, data, out, f64::NAN);
        Ok(())
    }

    /// Passes `visit` the predictions of all the modelled rows.
    fn predict<S: Default>(
        &self,
        model: &Hmm,
        data: &Dataset,
        given: Given,
        visit: impl Fn(&Predictions, &mut S) + Sync,
    ) -> Result<()> {
        let problem = Valid::new(model)?.lower(self, data)?;
        match given {
            Given::Past => Pass::new(&problem.ignoring_end()).predict(false, visit),
            Given::Others => Pass::new(&problem).predict(true, visit),
        }
    }
}

/// Gives `filler` to the rows of `out` that the model only conditions on.
fn fill_conditioned(model: &Hmm, data: &Dataset, out: &mut [f64], filler: f64) {
    let (width, lags) = (out.len() / data.n_rows(), model.lags());
    for rows in data.sequences() {
        out[rows.start * width..][..lags.min(rows.len()) * width].fill(filler);
    }
}

/// A draw for each cell of these rows, whichever thread asks. No sample of a model uses this stream.
fn draws_for(rows: &Range<usize>, width: usize) -> Rng {
    let mut rng = Rng::seed_from_u64(0);
    rng.set_stream(u64::MAX);
    rng.set_word_pos(2 * (rows.start * width) as u128);
    rng
}

/// One emission's distribution function in each of its model's histories, and its modelled rows.
pub(super) struct Block<'a> {
    pub rows: &'a Observations<'a>,
    pub width: usize,
    pub support: Support,
    /// Whether the distribution differs from row to row.
    pub differs_by_row: bool,
    cumulative: Cumulative<'a>,
    states: usize,
    /// `[value][column][state]`: the tails at the first whole numbers.
    table: Vec<Tails>,
}

impl<'a> Block<'a> {
    pub fn new(
        engine: &Engine,
        emission: &'a Emission,
        rows: &'a Observations<'a>,
        histories: Histories,
    ) -> Result<Self> {
        const MOST_IN_TABLE: usize = 1 << 20;
        let cumulative = emission.family().cumulative().ok_or_else(|| {
            let reason = format!("the {} family has no distribution function", emission.name());
            Error::invalid("residuals", reason)
        })?;
        let (states, alike) = (histories.count(), histories.alike(emission.family().memory()));
        let cumulative: Cumulative = match alike {
            1 => cumulative,
            _ => Box::new(move |state, column, value, row| {
                cumulative(state / alike, column, value, row)
            }),
        };
        let (width, support) = (emission.width(), emission.support());
        let differs_by_row = matches!(emission, Emission::Regression(_) | Emission::Multinomial(_));
        let largest = rows.largest(engine).filter(|_| support.is_discrete() && !differs_by_row);
        let values = largest
            .map_or(0, |it| (it + 1.0) as usize)
            .min(rows.n_rows())
            .min(MOST_IN_TABLE / (width * states));
        let entry = |at: usize| {
            cumulative(at % states, at / states % width, (at / states / width) as f64, &[])
        };
        let table = (0..values * width * states).map(entry).collect();
        Ok(Self { rows, width, support, differs_by_row, cumulative, states, table })
    }

    /// The tails of a column at a `value`, in one state and in the row with these `cells`.
    #[inline]
    pub fn tails(&self, state: usize, column: usize, value: f64, cells: &[f64]) -> Tails {
        if value < 0.0 && self.support.is_discrete() {
            return Tails::BOTTOM;
        }
        match value * ((self.width * self.states) as f64) < self.table.len() as f64
            && !self.table.is_empty()
        {
            true => self.table[(value as usize * self.width + column) * self.states + state],
            false => (self.cumulative)(state, column, value, cells),
        }
    }

    /// The residual of one of the `cells`, where the states have these `weights`. A `draw` randomises it.
    #[inline]
    fn residual(&self, weights: &[Chance], column: usize, cells: &[f64], draw: Option<f64>) -> f64 {
        let cell = cells[column];
        if cell.is_nan() {
            return cell;
        }
        let at = |value| {
            let possible =
                weights.iter().enumerate().filter(|(_, weight)| **weight != Chance::ZERO);
            Tails::mixed(
                possible.map(|(state, &weight)| (weight, self.tails(state, column, value, cells))),
            )
        };
        let tails = match draw {
            _ if self.support.is_discrete() => {
                at(cell).towards(at(cell - 1.0), draw.unwrap_or(0.5))
            }
            Some(draw) if cell == 0.0 && self.support == Support::NonNegative => {
                at(cell).towards(Tails::BOTTOM, draw)
            }
            _ => at(cell),
        };
        tails.normal_score()
    }
}
