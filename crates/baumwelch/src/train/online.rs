//! Stepwise online EM: an M-step after every batch.

use serde::{Deserialize, Serialize};

use super::report::Fit;
use super::stretches::{last_state, with_start};
use crate::data::Dataset;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::add;
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm, MStep, Smoothing};
use crate::params::Params;

/// Where the model is meant to converge, a smaller batch counts as its share of one this large.
/// Otherwise single rows would make the model forget all but the last few dozen.
const LEAST_BATCH: f64 = 1000.0;

/// Sequences that are this many times shorter than those of the fit count as pieces of one.
const PIECES: f64 = 20.0;

/// A running average of the statistics of a stream of batches (Cappé and Moulines, 2009).
///
/// A batch with a share `p` of all rows so far gets the weight `p` to the power of the decay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Online {
    decay: f64,
    /// All rows so far, and the share of the weight that the model before the first step holds.
    rows: f64,
    held: f64,
    /// The average per row of the batches' statistics, and the model before the first step.
    past: Option<(Statistics, Hmm)>,
    smoothing: Option<Smoothing>,
    /// The mean length of the sequences that the first model was fitted to.
    sequence_rows: f64,
    /// The probability of each state at the last row so far, if it is known.
    last_state: Option<Vec<f64>>,
}

impl Default for Online {
    /// A decay of 0.6.
    fn default() -> Self {
        Self {
            decay: 0.6,
            rows: 0.0,
            held: 1.0,
            past: None,
            smoothing: None,
            sequence_rows: 0.0,
            last_state: None,
        }
    }
}

impl Online {
    /// A decay of 1 weighs all rows alike and 0 keeps only the last batch. Above 0.5 the model
    /// converges; at or below, it goes on tracking a stream that drifts.
    pub fn new(decay: f64) -> Result<Self> {
        Self::default().with_decay(decay)
    }

    /// The same average, with another decay from now on.
    pub fn with_decay(self, decay: f64) -> Result<Self> {
        if !(0.0..=1.0).contains(&decay) {
            return Err(Error::invalid("decay", format!("{decay} is not from 0 to 1")));
        }
        Ok(Self { decay, ..self })
    }

    /// Starts afresh from a model that was fitted to this many rows. Its parameters weigh as much
    /// as a batch of that size, and fade as one would.
    pub fn after(self, rows: f64) -> Self {
        let rows = if rows.is_finite() { rows.max(0.0) } else { 0.0 };
        Self { rows, held: 1.0, past: None, ..self }
    }

    /// [`after`](Self::after) a model that was fitted to this many rows in this many sequences.
    pub fn after_sequences(self, rows: f64, sequences: f64) -> Self {
        Self { sequence_rows: (rows / sequences.max(1.0)).clamp(0.0, f64::MAX), ..self.after(rows) }
    }

    /// [`after`](Self::after) a fit, with its smoothing and from its last row.
    pub fn after_fit(self, fit: &Fit) -> Self {
        let (smoothing, last_state) = (fit.smoothing.clone(), fit.last_state.clone());
        Self { smoothing, last_state, ..self.after_sequences(fit.rows.max(1.0), fit.sequences) }
    }

    /// The smoothing of its M-steps, if any.
    pub fn smoothing(&self) -> Option<&Smoothing> {
        self.smoothing.as_ref()
    }

    /// The E-step on `batch`, and a [`step`](Self::step). If the batch `continues`, its first
    /// sequence goes on from the last row so far or, where that is unknown, from the long run.
    ///
    /// Sequences far shorter than those of the fit are taken for pieces from the middle of a
    /// series. They too begin from the long run, unless the chain has a fixed start, an end or
    /// covariates.
    pub fn update(
        &mut self,
        engine: &Engine,
        model: &mut Hmm,
        batch: &Dataset,
        continues: bool,
        update: Params,
    ) -> Result<MStep> {
        let sequences: Vec<_> = batch.sequences().collect();
        let are_pieces =
            sequences.iter().all(|rows| PIECES * (rows.len() as f64) < self.sequence_rows);
        let (statistics, last_state) = if continues {
            let (mut statistics, next) = continued(
                engine,
                model,
                self.last_state.as_deref(),
                &batch.select(&sequences[..1])?,
            )?;
            if sequences.len() > 1 {
                statistics.add(&engine.e_step(model, &batch.select(&sequences[1..])?)?)?;
            }
            (statistics, last_state(engine, if sequences.len() > 1 { model } else { &next }, batch))
        } else if are_pieces
            && !model.chain.has_effects()
            && model.chain.time.is_none()
            && model.chain.durations.is_none()
            && model.chain.end.is_none()
            && !model.chain.start.contains(&0.0)
        {
            let (statistics, next) = continued(engine, model, None, batch)?;
            (statistics, last_state(engine, &next, batch))
        } else {
            (engine.e_step(model, batch)?, last_state(engine, model, batch))
        };
        let repairs = self.step(model, &statistics, update)?;
        self.last_state = last_state;
        Ok(repairs)
    }

    /// Adds the statistics of a batch under `model`, then updates its parameters in `update`.
    ///
    /// The model before the first step keeps the weight of one row, so that a symbol or move
    /// which the early batches lack stays possible. A failure changes nothing.
    pub fn step(&mut self, model: &mut Hmm, batch: &Statistics, update: Params) -> Result<MStep> {
        if model.variational.is_some() {
            return Err(Error::invalid("variational Bayes", "it has no online form"));
        }
        let size = batch.n_rows();
        let mut average = batch.clone();
        average.recentre(model)?;
        if size == 0.0 {
            return Err(Error::EmptyData);
        }
        let rows = self.rows + size;
        let whole = if self.decay > 0.5 { size.max(LEAST_BATCH.min(rows)) } else { size };
        let weight = size / whole * (whole / rows).powf(self.decay);
        let held = self.held * (1.0 - weight);
        let among_batches = weight / (1.0 - held).max(weight);
        average.scale(among_batches / size);
        if let Some((past, _)) = &self.past {
            let mut past = past.clone();
            past.recentre(model)?;
            past.scale(1.0 - among_batches);
            average.add(&past)?;
        }
        let first = self.past.as_ref().map_or(&*model, |(_, first)| first).clone();

        // Priors weigh against all the rows, not against one.
        let mut totals = average.clone();
        totals.scale(rows);
        let mut repairs = model.smoothed_m_step(&totals, update, self.smoothing())?;

        // The first model counts as an equal number of rows in each state, so a state that the
        // batches hardly visit hardly moves.
        let (visits, states) = (average.visits(), model.n_states() as f64);
        let share = |state: Option<usize>| {
            let seen = state.map_or(1.0, |state| states * visits[state]);
            if held > 0.0 { held / (held + (1.0 - held) * seen) } else { 0.0 }
        };
        model.blend(
            &first,
            |spec, state| if update.contains(spec.kind) { share(state) } else { 0.0 },
        );
        let one_row = 1.0 / (rows + 1.0);
        model.blend(&first, |spec, _| {
            if update.contains(spec.kind) && spec.domain.can_vanish() { one_row } else { 0.0 }
        });
        // States that share a parameter may have moved by different shares.
        Freedom::new(model, update, &[])?.tie(model);
        if held > 0.0 {
            repairs = MStep::default();
        }
        (self.rows, self.held, self.past, self.last_state) =
            (rows, held, Some((average, first)), None);
        Ok(repairs)
    }
}

/// The statistics of sequences that go on from a `last` row or from the long run, and the model whose start
/// is the move from that row.
fn continued(
    engine: &Engine,
    model: &Hmm,
    last: Option<&[f64]>,
    sequence: &Dataset,
) -> Result<(Statistics, Hmm)> {
    if model.chain.end.is_some() {
        return Err(Error::invalid("continues", "a sequence with an end probability has ended"));
    }
    if model.chain.time.is_some() {
        return Err(Error::invalid(
            "continues",
            "in continuous time, a batch holds whole sequences",
        ));
    }
    model.chain.refuse_durations("a batch that continues a sequence")?;
    let (states, long_run) = (model.n_states(), model.chain.stationary()?);
    let last = last.filter(|last| last.len() == states).unwrap_or(&long_run);
    sequence.check(model, engine)?;
    let mut covariates = vec![0.0; model.covariates.len()];
    sequence.read_covariates(0, &mut covariates);
    let transitions = model.chain_at(&covariates)?.transitions;
    let mut moves = Matrix::from_fn(states, states, |from, to| last[from] * transitions[from][to]);
    let next = with_start(model, moves.transposed().rows().map(|it| it.iter().sum()).collect());
    let mut statistics = engine.e_step(&next, sequence)?;
    // What was counted as a start is a move from the last row.
    for moves in moves.rows_mut() {
        for (to, count) in moves.iter_mut().enumerate().filter(|(_, count)| **count > 0.0) {
            *count = statistics.start[to] * *count / next.chain.start[to];
        }
    }
    add(statistics.transitions.values_mut(), moves.values());
    let mut sums = model.driven()?.sums_of_moves(&moves, &covariates);
    add(&mut sums, &statistics.chain);
    statistics.chain = sums;
    statistics.start.fill(0.0);
    statistics.end.fill(0.0);
    Ok((statistics, next))
}
