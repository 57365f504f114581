//! Drawing sequences from a model.

use std::slice::ChunksExact;

use rand::{RngExt, SeedableRng};

use super::draw::{draw, running_totals};
use super::past::Past;
use super::timed::{checked_gap, death_time, mark_exact_cells};
use crate::data::{Covariate, Dataset, Observations};
use crate::dynamics::{Chain, Driven, StayTable};
use crate::emission::Sampler;
use crate::error::{Error, Result};
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::model::Hmm;

/// A sequence drawn from a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The hidden state at each row.
    pub states: Vec<u16>,
    /// Rows × columns: what the states emitted.
    pub rows: Matrix,
    /// In continuous time, the [time](Simulation::time) of each row. Otherwise there are none.
    pub times: Vec<f64>,
}

impl Sample {
    /// The observations, as one sequence for the emissions of `model`.
    pub fn to_dataset(&self, model: &Hmm) -> Result<Dataset<'static>> {
        self.rows.expect_shape("the sample", self.states.len(), model.width())?;
        let parts = model.column_ranges().map(|columns| {
            let cells = self.rows.rows().flat_map(|row| &row[columns.clone()]);
            Observations::narrowest(cells.copied().collect(), columns.len())
        });
        Dataset::from_parts(parts.collect::<Result<_>>()?)
    }
}

/// Draws sequences a row at a time, in constant memory.
pub struct Simulation<'a> {
    /// Running totals of the start probabilities, and of each state's moves with any end last.
    start: Vec<f64>,
    moves: Matrix,
    emitters: Vec<(Sampler<'a>, usize)>,
    rng: Rng,
    /// The state of the next row; the number of states once the sequence has ended.
    next: usize,
    /// With durations: each state's law, and the rows that the stay in `next` has had so far.
    stays: Vec<StayTable>,
    age: usize,
    row: Vec<f64>,
    /// The covariates of the rows that are still to come, if the model has any.
    given: Option<ChunksExact<'a, f64>>,
    model: &'a Hmm,
    chain: &'a Chain,
    driven: Driven,
    /// The latest rows, and those that a sequence begins after.
    past: Past,
    first_past: Past,
    /// One emission's cells, and then any regressors.
    cells: Vec<f64>,
}

impl<'a> Simulation<'a> {
    /// A simulation at the beginning of a sequence.
    pub fn new(model: &'a Hmm, seed: u64) -> Result<Self> {
        if let Some(Covariate { name, .. }) = model.covariates.first() {
            let reason = format!("a sample needs the values of {name:?}");
            return Err(Error::invalid("covariates", reason));
        }
        Self::begin(model, None, seed)
    }

    /// A simulation of a model with covariates, given rows × covariates. It draws one row for each
    /// of those, and a [`restart`](Self::restart) goes on with the next.
    pub fn given(model: &'a Hmm, covariates: &'a Matrix, seed: u64) -> Result<Self> {
        Covariate::check_rows(&model.covariates, covariates, 0)?;
        Self::begin(model, Some(covariates.rows()), seed)
    }

    fn begin(model: &'a Hmm, given: Option<ChunksExact<'a, f64>>, seed: u64) -> Result<Self> {
        model.validate()?;
        let (mut start, mut moves) =
            (model.chain.usual_start().into_owned(), model.chain.moves().into_owned());
        running_totals(&mut start);
        moves.rows_mut().for_each(running_totals);
        let emitters = model.emissions.iter().map(|e| Ok((e.family().sampler()?, e.width())));
        let mut simulation = Self {
            next: 0,
            stays: model.chain.stay_tables(),
            age: 0,
            start,
            moves,
            emitters: emitters.collect::<Result<_>>()?,
            rng: Rng::seed_from_u64(seed),
            row: vec![0.0; model.width()],
            given,
            model,
            chain: &model.chain,
            driven: model.driven()?,
            past: Past::new(model)?,
            first_past: Past::at_centres(model)?,
            cells: Vec::new(),
        };
        simulation.restart(None).map(|()| simulation)
    }

    /// The covariates of the next row, if they drive the chain.
    fn driving(&self) -> Option<&'a [f64]> {
        self.given.clone().filter(|_| self.chain.has_effects())?.next()
    }

    /// Begins another sequence, in the given state or in one drawn from the start probabilities.
    pub fn restart(&mut self, first_state: Option<usize>) -> Result<()> {
        let states = self.start.len();
        self.past.restore(self.first_past.rows())?;
        if let Some(covariates) = self.driving() {
            self.start = self.driven.start(self.chain, covariates).into_owned();
            running_totals(&mut self.start);
        }
        self.age = 0;
        self.next = match first_state {
            Some(state) if state >= states => {
                let reason = format!("{state} is not from 0 to {}", states - 1);
                return Err(Error::invalid("first state", reason));
            }
            Some(state) => state,
            None => draw(&self.start, &mut self.rng),
        };
        Ok(())
    }

    /// Lets the sequence that has just begun follow these `rows`, one for each of the model's lags.
    /// A missing cell stays at its centre.
    pub(crate) fn continue_after(&mut self, rows: &Matrix) -> Result<()> {
        let mut past = self.first_past.rows().to_vec();
        let cells = past.iter_mut().zip(rows.values()).filter(|(_, cell)| !cell.is_nan());
        cells.for_each(|(place, cell)| *place = *cell);
        self.past.restore(&past)
    }

    /// The next state and what it emits, or `None` once end probabilities have ended the sequence
    /// or the covariates have run out.
    pub fn next_row(&mut self) -> Option<(usize, &[f64])> {
        let state = self.next;
        if state == self.start.len() {
            return None;
        }
        let covariates = self.given.as_mut().map_or(Some(&[][..]), Iterator::next)?;
        let is_first = self.time().is_none();
        let state = self.move_in_time(state, covariates)?;
        self.emit(state, covariates);
        if let Some(time) = &self.chain.time {
            mark_exact_cells(self.model, state, is_first, &mut self.row);
            self.next = if time.is_death(state) { self.start.len() } else { state };
            return Some((state, &self.row));
        }
        self.step_from(state);
        Some((state, &self.row))
    }

    /// Draws the row of a state, and remembers it for any lags.
    fn emit(&mut self, state: usize, covariates: &[f64]) {
        let mut first = 0;
        for (index, (emit, width)) in self.emitters.iter().enumerate() {
            let out = &mut self.row[first..first + width];
            if self.past.complete(index, &mut self.cells, covariates) {
                emit(state, &mut self.rng, &mut self.cells);
                out.copy_from_slice(&self.cells[..*width]);
            } else {
                emit(state, &mut self.rng, out);
            }
            first += width;
        }
        self.past.push(&self.row);
        self.past.deviate(self.model, state);
    }

    /// Draws the state of the next row, for a chain that moves in steps.
    fn step_from(&mut self, state: usize) {
        if let Some(covariates) = self.driving().filter(|_| self.chain.transition_effects.is_some())
        {
            self.moves[state]
                .copy_from_slice(&self.driven.transitions(self.chain, covariates)[state]);
            running_totals(&mut self.moves[state]);
        }
        self.age += 1;
        if self.stays.get_mut(state).is_none_or(|it| self.rng.random::<f64>() < it.hazard(self.age))
        {
            (self.next, self.age) = (draw(&self.moves[state], &mut self.rng), 0);
        }
    }

    /// In continuous time, draws the state at the time in these `covariates`, given that of the row
    /// before. It is `None` if that time is earlier.
    fn move_in_time(&mut self, from: usize, covariates: &[f64]) -> Option<usize> {
        let Some((clock, place)) = &self.driven.clock else { return Some(from) };
        let (before, now) = (self.time(), covariates[*place]);
        self.past.time = Some(now);
        let Some(before) = before else { return Some(from) };
        let gap = checked_gap(clock, now - before, 0).ok()?;
        let totals = &mut self.moves[from];
        totals.copy_from_slice(&clock.probabilities(gap)[from]);
        running_totals(totals);
        let to = draw(totals, &mut self.rng);
        if clock.time.is_death(to) {
            self.past.time = Some(before + death_time(clock, [from, to], gap, &mut self.rng));
        }
        Some(to)
    }

    /// In continuous time, the time of the latest row of this sequence. That of an exact death lies
    /// between the row before and the time that was given for it, and the sequence ends there.
    pub fn time(&self) -> Option<f64> {
        self.past.time.filter(|time| !time.is_nan())
    }

    /// Fails if the times of the next `length` rows, which are to be one sequence, go back.
    pub fn check_times(&self, length: usize) -> Result<()> {
        let Some((clock, place)) = &self.driven.clock else { return Ok(()) };
        let (mut before, rows) =
            (self.time(), self.given.clone().into_iter().flatten().take(length));
        rows.enumerate().try_for_each(|(position, row)| {
            let gap = before.replace(row[*place]).map_or(0.0, |before| row[*place] - before);
            checked_gap(clock, gap, position).map(drop)
        })
    }

    /// Passes over the covariates of this many rows, such as those that a death leaves unused.
    pub fn skip(&mut self, rows: usize) {
        self.given.iter_mut().flatten().take(rows).for_each(drop);
    }

    /// The next `length` rows, or fewer if the sequence ends first.
    pub fn take(&mut self, length: usize) -> Result<Sample> {
        self.check_times(length)?;
        let (mut states, mut cells, width) = (Vec::new(), Vec::new(), self.row.len());
        if self.moves.n_columns() == self.start.len() {
            cells.try_reserve_exact(length.saturating_mul(width)).map_err(|_| {
                Error::invalid("length", format!("{length} rows do not fit in memory"))
            })?;
        }
        let mut times = Vec::new();
        while states.len() < length
            && let Some((state, row)) = self.next_row()
        {
            states.push(state as u16);
            cells.extend(row.iter().copied());
            times.extend(self.time());
        }
        Ok(Sample { rows: Matrix::new(states.len(), width, cells)?, states, times })
    }
}

impl Hmm {
    /// Draws a sequence of `length` rows, or fewer if end probabilities end it first.
    pub fn sample(&self, length: usize, seed: u64) -> Result<Sample> {
        Simulation::new(self, seed)?.take(length)
    }
}
