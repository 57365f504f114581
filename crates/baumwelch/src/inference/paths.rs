//! Drawing paths from the posterior: filter forwards, then sample backwards.

use std::borrow::Cow;
use std::ops::Range;

use rand::SeedableRng;

use super::belief::Belief;
use super::draw::{draw, running_totals};
use crate::data::Dataset;
use crate::dynamics::{Chain, Driven, Histories};
use crate::engine::Pass;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::model::{Hmm, Valid};

/// The engine's filter may round shares under about 10⁻¹⁵⁰ to zero. Where no move is less likely
/// than this, no later evidence can make such a share count.
const LEAST_MOVE: f64 = 1e-60;
/// The rows from one check for an interruption to the next.
const ROWS_PER_CHECK: usize = 1024;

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
        let rows = data.n_rows();
        let mut paths = Vec::new();
        paths.try_reserve_exact(count.saturating_mul(rows)).map_err(|_| {
            Error::invalid("count", format!("{count} paths of {rows} rows do not fit in memory"))
        })?;
        paths.resize(count * rows, 0);
        let Some(modelled) = model.modelled(self, data)? else {
            return self.draw_paths(model, data, seed, &mut paths).map(|()| paths);
        };
        // The paths through the modelled rows are drawn at the front, and moved apart from the last.
        let short = modelled.data.n_rows();
        model.on_modelled(self, data, |data| {
            self.draw_paths(model, data, seed, &mut paths[..count * short])
        })?;
        for index in (0..count).rev() {
            paths.copy_within(index * short..(index + 1) * short, index * rows);
            modelled.spread(data, &mut paths[index * rows..][..rows], 1, None);
        }
        Ok(paths)
    }

    /// Fills `paths`, which are paths × the modelled rows of `data`.
    fn draw_paths(&self, model: &Hmm, data: &Dataset, seed: u64, paths: &mut [u16]) -> Result<()> {
        if model.chain.durations.is_some() {
            return Pass::new(&Valid::new(model)?.lower(self, data)?).draw_stays(seed, paths);
        }
        let walk = self.walk(model, data)?;
        let drawn = self.map(paths.chunks_mut(data.n_rows()).enumerate(), |(index, path)| {
            let mut rng = Rng::seed_from_u64(seed);
            rng.set_stream(index as u64);
            let mut totals = vec![0.0; walk.histories.count()];
            data.sequences().enumerate().try_for_each(|(sequence, rows)| {
                self.check_interrupt()?;
                let position = rows.len() - 1;
                (walk.backwards(rows, path, &mut totals, &mut rng))
                    .ok_or(Error::Impossible { sequence, position })
            })
        });
        drawn.into_iter().collect()
    }

    /// Filters the modelled rows of `data` forwards.
    fn walk<'a>(&self, model: &'a Hmm, data: &'a Dataset<'a>) -> Result<Walk<'a>> {
        let (chain, histories) = (&model.chain, model.histories());
        let in_logs = chain.has_effects()
            || chain.moves_by_row()
            || histories.memory > 0
            || chain.moves().values().iter().any(|&weight| weight < LEAST_MOVE);
        let filter = if in_logs {
            self.log_filter(model, data)?
        } else {
            let mut filter = Matrix::filled(data.n_rows(), model.n_states(), 0.0);
            self.filter_into(model, data, filter.values_mut())?;
            filter
        };
        let scaled = |weight: f64| if in_logs { weight.ln() } else { weight };
        let ends =
            chain.end.as_ref().map_or(vec![1.0; histories.count()], |it| histories.spread(it));
        Ok(Walk {
            filter,
            arrivals: chain.transitions.transposed().map(scaled),
            ends: ends.into_iter().map(scaled).collect(),
            even: vec![scaled(1.0); histories.states],
            in_logs,
            histories,
            chain,
            driven: model.driven()?,
            data,
        })
    }

    /// Rows × histories: the logarithm of the filter.
    fn log_filter(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        let (mut table, histories) =
            (Valid::new(model)?.lower(self, data)?.log_likelihoods(), model.histories());
        let (chain, driven, mut cells) =
            (&model.chain, model.driven()?, vec![0.0; model.covariates.len()]);
        for (sequence, rows) in data.sequences().enumerate() {
            data.read_covariates(rows.start, &mut cells);
            let mut belief = Belief::new(histories, &driven.start(chain, &cells));
            for (position, row) in rows.enumerate() {
                if position % ROWS_PER_CHECK == 0 {
                    self.check_interrupt()?;
                }
                let transitions =
                    (position > 0).then(|| driven.moves_into(chain, (data, row), &mut cells));
                (belief.advance(transitions.as_deref(), &table[row]))
                    .ok_or(Error::Impossible { sequence, position })?;
                table[row].copy_from_slice(belief.logs());
            }
        }
        Ok(table)
    }
}

/// What drawing a path backwards needs.
struct Walk<'a> {
    /// Rows × histories.
    filter: Matrix,
    /// Row `j`: the weight of moving to state `j` from each state.
    arrivals: Matrix,
    /// The weight of ending after each history.
    ends: Vec<f64>,
    /// A weight of 1 for each state.
    even: Vec<f64>,
    /// Whether all of those hold logarithms.
    in_logs: bool,
    histories: Histories,
    chain: &'a Chain,
    driven: Driven,
    data: &'a Dataset<'a>,
}

impl Walk<'_> {
    /// In proportion, the weight of the move from each origin of the history `next`, which is that of
    /// `row`. `cells` has room for a row of the covariates.
    fn moves_into(&self, row: usize, next: usize, cells: &mut [f64]) -> Cow<'_, [f64]> {
        if self.histories.memory > 0 {
            // The origins differ only in their oldest state, so all of them make the same move.
            Cow::from(&self.even)
        } else if self.chain.moves_by_row() {
            let moves = self.driven.moves_into(self.chain, (self.data, row), cells);
            moves.rows().map(|from| from[next].ln()).collect()
        } else {
            Cow::from(&self.arrivals[next])
        }
    }

    /// Draws the states of one sequence, last first. `None` if it cannot end where it does.
    fn backwards(
        &self,
        rows: Range<usize>,
        path: &mut [u16],
        totals: &mut [f64],
        rng: &mut Rng,
    ) -> Option<()> {
        let mut cells = vec![0.0; self.data.covariates().map_or(0, |it| it.width())];
        let (mut next, run) = (None, self.histories.run());
        for row in rows.rev() {
            let (origins, arrivals) = match next {
                None => (0..self.ends.len(), Cow::from(&self.ends)),
                Some(next) => {
                    (self.histories.origins(next), self.moves_into(row + 1, next, &mut cells))
                }
            };
            let (first, totals) = (origins.start, &mut totals[..origins.len()]);
            let terms = totals.iter_mut().zip(&self.filter[row][origins]).zip(&*arrivals);
            if self.in_logs {
                terms.for_each(|((total, share), arrival)| *total = share + arrival);
                let top = totals.iter().copied().fold(f64::MIN, f64::max);
                totals.iter_mut().for_each(|total| *total = (*total - top).exp());
            } else {
                terms.for_each(|((total, share), arrival)| *total = share * arrival);
            }
            running_totals(totals);
            let drawn = first + (totals[totals.len() - 1] > 0.0).then(|| draw(totals, rng))?;
            (next, path[row]) = (Some(drawn), (drawn / run) as u16);
        }
        Some(())
    }
}
