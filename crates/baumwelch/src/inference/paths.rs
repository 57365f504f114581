//! Drawing paths from the posterior: filter forwards, then sample backwards.

use std::borrow::Cow;
use std::ops::Range;

use rand::SeedableRng;

use super::belief::Belief;
use super::draw::{draw, running_totals};
use crate::data::Dataset;
use crate::dynamics::{Chain, Driven, Histories};
use crate::engine::{Pass, Problem};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::model::{Hmm, Valid};

/// The engine's filter may round shares under about 10⁻¹⁵⁰ to zero. Where no move is less likely
/// than this, no later evidence can make such a share count.
const LEAST_MOVE: f64 = 1e-60;

impl Engine {
    /// Draws `count` paths, each through all the sequences, in proportion to their posterior
    /// probability. They lie end to end: paths × rows.
    pub fn sample_paths(
        &self,
        model: &Hmm,
        data: &Dataset,
        count: usize,
        seed: u64,
    ) -> Result<Vec<u16>> {
        model.validate()?;
        let (chain, rows) = (&model.chain, data.n_rows());
        let mut paths = Vec::new();
        paths.try_reserve_exact(count.saturating_mul(rows)).map_err(|_| {
            Error::invalid("count", format!("{count} paths of {rows} rows do not fit in memory"))
        })?;
        paths.resize(count * rows, 0);
        if let Some(modelled) = model.modelled(self, data)? {
            let drawn = model
                .on_modelled(self, data, |data| self.sample_paths(model, data, count, seed))?;
            for (path, drawn) in paths.chunks_mut(rows).zip(drawn.chunks(modelled.data.n_rows())) {
                path[..drawn.len()].copy_from_slice(drawn);
                modelled.spread(data, path, 1, None);
            }
            return Ok(paths);
        }

        if chain.durations.is_some() {
            Pass::new(&Valid::new(model)?.lower(self, data)?).draw_stays(seed, &mut paths)?;
            return Ok(paths);
        }

        // Row `j`: the weight of moving to `j` from each state. The last row is that of ending.
        let Problem { histories, transitions, end, .. } = Valid::new(model)?.lower(self, data)?;
        let states = histories.count();
        let mut arrivals = Matrix::from_fn(states + 1, states, |to, from| match &end {
            _ if to < states => transitions[from][to],
            end => end.as_ref().map_or(1.0, |end| end[from]),
        });
        let in_logs = chain.has_effects()
            || chain.moves_by_row()
            || arrivals.values().iter().any(|&weight| weight < LEAST_MOVE);
        let filter = if in_logs {
            arrivals = arrivals.map(f64::ln);
            self.log_filter(model, data)?
        } else {
            let mut filter = Matrix::filled(rows, states, 0.0);
            self.filter_into(model, data, filter.values_mut())?;
            filter
        };
        let walk =
            Walk { filter, arrivals, in_logs, histories, chain, driven: model.driven()?, data };
        let drawn = self.map(paths.chunks_mut(rows).enumerate(), |(index, path)| {
            let mut rng = Rng::seed_from_u64(seed);
            rng.set_stream(index as u64);
            let mut totals = vec![0.0; states];
            data.sequences().enumerate().try_for_each(|(sequence, rows)| {
                self.check_interrupt()?;
                let position = rows.len() - 1;
                (walk.backwards(rows, path, &mut totals, &mut rng))
                    .ok_or(Error::Impossible { sequence, position })
            })
        });
        drawn.into_iter().collect::<Result<()>>()?;
        Ok(paths)
    }

    /// Rows × states: the logarithm of the filter.
    fn log_filter(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let (mut table, histories) =
            (Valid::new(model)?.lower(self, data)?.log_likelihoods(), model.histories());
        let (chain, driven, mut cells) =
            (&model.chain, model.driven()?, vec![0.0; model.covariates.len()]);
        for (sequence, rows) in data.sequences().enumerate() {
            data.read_covariates(rows.start, &mut cells);
            let mut belief = Belief::new(&histories.start(driven.start(chain, &cells)));
            for (position, row) in rows.enumerate() {
                if position % 1024 == 0 {
                    self.check_interrupt()?;
                }
                let transitions = (position > 0).then(|| {
                    histories.transitions(driven.moves_into(chain, (data, row), &mut cells))
                });
                (belief.advance(transitions.as_deref(), &table[row]))
                    .ok_or(Error::Impossible { sequence, position })?;
                table[row].copy_from_slice(belief.logs());
            }
        }
        Ok(table)
    }
}

struct Walk<'a> {
    filter: Matrix,
    arrivals: Matrix,
    /// Whether both tables hold logarithms.
    in_logs: bool,
    /// The tables' states are these.
    histories: Histories,
    chain: &'a Chain,
    driven: Driven,
    data: &'a Dataset<'a>,
}

impl Walk<'_> {
    /// Draws the states of one sequence, last first. `None` if it cannot end where it does.
    fn backwards(
        &self,
        rows: Range<usize>,
        path: &mut [u16],
        totals: &mut [f64],
        rng: &mut Rng,
    ) -> Option<()> {
        let (mut next, mut cells) =
            (totals.len(), vec![0.0; self.data.covariates().map_or(0, |it| it.width())]);
        for row in rows.rev() {
            let mut arrivals = Cow::from(&self.arrivals[next]);
            if self.chain.moves_by_row() && next < totals.len() {
                let moves = self.driven.moves_into(self.chain, (self.data, row + 1), &mut cells);
                arrivals =
                    self.histories.transitions(moves).rows().map(|it| it[next].ln()).collect();
            }
            let terms = totals.iter_mut().zip(&self.filter[row]).zip(&*arrivals);
            if self.in_logs {
                terms.for_each(|((total, share), arrival)| *total = share + arrival);
                let top = totals.iter().copied().fold(f64::MIN, f64::max);
                totals.iter_mut().for_each(|total| *total = (*total - top).exp());
            } else {
                terms.for_each(|((total, share), arrival)| *total = share * arrival);
            }
            running_totals(totals);
            next = (totals[totals.len() - 1] > 0.0).then(|| draw(totals, rng))?;
            path[row] = (next / self.histories.run()) as u16;
        }
        Some(())
    }
}
