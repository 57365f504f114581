//! Following a sequence as it arrives.

use super::belief::Belief;
use super::past::Past;
use super::timed::{checked_gap, exact_row};
use crate::data::{Batch, Covariate, Dataset};
use crate::dynamics::Driven;
use crate::emission::Evaluator;
use crate::error::{Error, Result, expect_size};
use crate::exec::{Engine, Isa};
use crate::math::Lanes;
use crate::model::{Hmm, evaluator};

type Evaluators<'a> = Vec<Box<dyn Evaluator + 'a>>;

self_cell::self_cell!(
    /// A model with its kernels, derived once.
    struct Prepared {
        owner: Hmm,
        #[covariant]
        dependent: Evaluators,
    }
);

/// The probability of each state given the rows so far, fed one row at a time.
///
/// It is exact however unlikely a state becomes. End probabilities play no part: it takes the
/// sequence to go on.
pub struct Filter {
    model: Prepared,
    pub(super) driven: Driven,
    pub(super) past: Past,
    isa: Isa,
    /// The belief is over the model's histories, and the probabilities are those of its states.
    pub(super) belief: Belief,
    probabilities: Vec<f64>,
    pub(super) rows: usize,
    log_likelihood: f64,
    row_log_likelihood: f64,
    evidence: Vec<f64>,
    /// One emission's cells, and then any regressors.
    cells: Vec<f64>,
    lanes: [Vec<Lanes>; 3],
}

impl Filter {
    /// A filter at the beginning of a sequence.
    pub fn new(model: Hmm) -> Result<Self> {
        Self::with_isa(model, Isa::default())
    }

    fn with_isa(model: Hmm, isa: Isa) -> Result<Self> {
        model.validate()?;
        let histories = model.histories();
        Ok(Self {
            belief: Belief::at_start(&model, isa),
            probabilities: model.chain.usual_start().into_owned(),
            driven: model.driven()?,
            past: Past::new(&model)?,
            cells: Vec::new(),
            evidence: vec![0.0; histories.count()],
            model: Prepared::new(model, |model| {
                model.emissions.iter().map(|it| evaluator(it.family(), histories, isa)).collect()
            }),
            isa,
            rows: 0,
            log_likelihood: 0.0,
            row_log_likelihood: 0.0,
            lanes: Default::default(),
        })
    }

    /// A filter that has seen the last sequence of `data`, at the engine's speed.
    pub fn after(engine: &Engine, model: Hmm, data: &Dataset) -> Result<Self> {
        let last = data.n_sequences() - 1;
        let logs = engine.last_saved_logs(&model, data)?;

        let mut filter = Self::with_isa(model, engine.isa())?;
        filter.restore(&logs[last], data.rows(last).len(), 0.0)?;
        filter.recall(data, last)?;
        Ok(filter)
    }

    /// The latest rows, as many as the model has lags, end to end, or in continuous time the time of
    /// the latest. NaN is unknown.
    pub fn latest_rows(&self) -> &[f64] {
        self.past.rows()
    }

    /// Takes up the [`latest_rows`](Self::latest_rows) of another filter of this model.
    pub fn restore_latest_rows(&mut self, cells: &[f64]) -> Result<()> {
        self.past.restore(cells)
    }

    /// Takes the end of one sequence of `data` for its latest rows.
    pub fn recall(&mut self, data: &Dataset, sequence: usize) -> Result<()> {
        if sequence >= data.n_sequences() {
            return Err(Error::invalid("sequence", format!("the data have no number {sequence}")));
        }
        let (rows, model) = (data.rows(sequence), self.model.borrow_owner());
        expect_size(
            "columns of the observations",
            model.width(),
            data.parts().iter().map(|it| it.width()).sum(),
        )?;
        self.past.forget();
        for row in rows.start.max(rows.end.saturating_sub(model.lags()))..rows.end {
            self.cells.resize(model.width(), 0.0);
            data.read_row(row, &mut self.cells);
            self.past.push(&self.cells);
        }
        if let Some((_, place)) = self.driven.clock {
            let covariates = data.covariates().filter(|it| it.width() == model.covariates.len());
            let lacking = || Error::invalid("covariates", "the data lack those of the model");
            self.past.time = Some(covariates.ok_or_else(lacking)?.cell(rows.end - 1, place));
        }
        Ok(())
    }

    /// Its [`log_probabilities`](Self::log_probabilities) and, with durations, the logarithms that say
    /// how long each state may have lasted.
    pub fn saved_logs(&self) -> Vec<f64> {
        [self.belief.logs(), &self.belief.ages.as_ref().map_or(Vec::new(), |it| it.saved())]
            .concat()
    }

    /// Takes up where another filter of this model was, given its
    /// [`saved_logs`](Self::saved_logs), rows and log-likelihood.
    pub fn restore(&mut self, logs: &[f64], rows: usize, log_likelihood: f64) -> Result<()> {
        let (states, mut belief) = (self.evidence.len(), self.belief.clone());
        let (own, ages) =
            logs.split_at(if belief.ages.is_some() { states.min(logs.len()) } else { logs.len() });
        expect_size("log-probabilities", states, own.len())?;
        if !logs.iter().all(|&log| log < f64::INFINITY)
            || !belief.restore(own)
            || belief.ages.as_mut().is_some_and(|it| !it.restore(ages))
        {
            let reason = "they are not those of a distribution";
            return Err(Error::invalid("log-probabilities", reason));
        }
        // Rows that are only conditioned on leave the chain at its start, and begin no stay.
        let is_unstarted = (1..=self.model().first_hidden_row()).contains(&rows);
        self.belief = if is_unstarted { Belief::at_start(self.model(), self.isa) } else { belief };
        self.fold_belief();
        (self.rows, self.log_likelihood, self.row_log_likelihood) = (rows, log_likelihood, 0.0);
        Ok(())
    }

    fn fold_belief(&mut self) {
        let histories = self.model().histories();
        self.probabilities.copy_from_slice(&histories.fold(self.belief.shares()));
    }

    /// Goes back to the beginning of a sequence.
    pub fn reset(&mut self) {
        self.belief = Belief::at_start(self.model(), self.isa);
        self.fold_belief();
        (self.rows, self.log_likelihood, self.row_log_likelihood) = (0, 0.0, 0.0);
        self.past.forget();
    }

    /// Takes in the next row, NaN where a cell is missing, and returns the new
    /// [`probabilities`](Self::probabilities). An invalid or impossible row changes nothing.
    ///
    /// Any covariates of the model follow the observations in the row. With lags, the first rows are
    /// only remembered.
    pub fn update(&mut self, row: &[f64]) -> Result<&[f64]> {
        let model = self.model.borrow_owner();
        let columns = model.width() + model.covariates.len();
        expect_size("columns of the observation", columns, row.len())?;
        let (cells, covariates) = row.split_at(model.width());
        let is_modelled = self.rows >= model.first_hidden_row();
        if is_modelled {
            Covariate::check_row(&model.covariates, covariates, 0, self.rows)?;
        }
        let mut constant = self.evaluate(row)?;
        let exact = exact_row(self.model(), row, self.rows == 0);
        if let Some((known, row)) = &exact {
            constant = self.evaluate(row)?;
            let others = self.evidence.iter_mut().enumerate().filter(|(state, _)| state != known);
            others.for_each(|(_, log)| *log = f64::NEG_INFINITY);
        }
        if is_modelled {
            self.row_log_likelihood = self.move_into(covariates, exact.map(|it| it.0))? + constant;
            self.log_likelihood += self.row_log_likelihood;
        }
        self.past.push(cells);
        self.rows += 1;
        self.fold_belief();
        Ok(self.probabilities())
    }

    /// Moves the belief into the next row, which has these `covariates` and perhaps a `known`
    /// state, and weighs it by the `evidence`. Returns the logarithm of the total weight. A failure
    /// changes nothing.
    fn move_into(&mut self, covariates: &[f64], known: Option<usize>) -> Result<f64> {
        let Some((clock, place)) = &self.driven.clock else {
            let chain = (self.model.borrow_owner(), &self.driven);
            return advance(&mut self.belief, chain, self.rows, covariates, &self.evidence);
        };
        let now = covariates[*place];
        let gap =
            self.latest_time().map(|it| checked_gap(clock, now - it, self.rows)).transpose()?;
        let is_death = known.is_some_and(|state| clock.time.is_death(state));
        let moves = gap.map(|gap| clock.weights(gap, is_death));
        let gain = self.belief.advance(moves.as_ref(), &self.evidence);
        let gain = gain.ok_or(Error::Impossible { sequence: 0, position: self.rows })?;
        self.past.time = Some(now);
        Ok(gain)
    }

    /// In continuous time, the time of the latest row, if there has been one.
    pub(super) fn latest_time(&self) -> Option<f64> {
        self.past.time.filter(|_| self.rows > 0)
    }

    /// Sets `evidence` to the row's log-likelihoods, less the constant that it returns.
    fn evaluate(&mut self, row: &[f64]) -> Result<f64> {
        let model = self.model.borrow_owner();
        let [values, out, scratch] = &mut self.lanes;
        out.resize(self.evidence.len(), Lanes::ZERO);
        self.evidence.fill(0.0);
        let (covariates, is_only_a_lag) = (&row[model.width()..], self.rows < model.lags());
        let (mut first, mut constant) = (0, 0.0);
        for (index, (emission, evaluator)) in
            model.emissions.iter().zip(self.model.borrow_dependent()).enumerate()
        {
            let (support, width) = (emission.support(), emission.width());
            let cells = &row[first..first + width];
            if let Some(column) = cells.iter().position(|&cell| !support.contains(cell)) {
                return Err(Error::InvalidObservation {
                    sequence: 0,
                    position: self.rows,
                    column: first + column,
                    value: cells[column],
                    expected: support.description(),
                });
            }
            self.cells.clear();
            self.cells.extend_from_slice(cells);
            self.past.complete(index, &mut self.cells, covariates);
            if is_only_a_lag {
                self.cells.fill(f64::NAN);
            }
            let cells = &self.cells;
            values.clear();
            values.extend(cells.iter().map(|&cell| Lanes::splat(cell)));
            let any_missing = cells.iter().any(|cell| cell.is_nan());
            let batch = Batch { values, width: cells.len(), any_missing };
            evaluator.log_likelihoods(self.isa, batch, out, scratch);
            self.evidence.iter_mut().zip(&*out).for_each(|(sum, log)| *sum += log.0[0]);
            constant += evaluator.log_constant().map_or(0.0, |constant| constant(cells));
            first += width;
        }
        Ok(constant)
    }

    /// The model.
    pub fn model(&self) -> &Hmm {
        self.model.borrow_owner()
    }

    /// The probability of each state at the latest row; before any, the start probabilities
    /// with any covariates at their centres.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// Their natural logarithms, which do not underflow. Where lags are deviations, there is one for
    /// each *history*: a number whose digits are the latest state, as the highest, and those of its lags.
    pub fn log_probabilities(&self) -> &[f64] {
        self.belief.logs()
    }

    /// The number of rows seen.
    pub fn n_rows(&self) -> usize {
        self.rows
    }

    /// The log-likelihood of the rows given to [`update`](Self::update), given any before them.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The log-likelihood of the row of the latest [`update`](Self::update), given those before it.
    /// A low one marks an anomaly. It is 0 until this filter has taken in a modelled row.
    pub fn row_log_likelihood(&self) -> f64 {
        self.row_log_likelihood
    }
}

/// Moves `belief` into the row at this `position`, and returns its log-likelihood given those before.
/// A failure changes nothing.
pub(super) fn advance(
    belief: &mut Belief,
    (model, driven): (&Hmm, &Driven),
    position: usize,
    covariates: &[f64],
    evidence: &[f64],
) -> Result<f64> {
    let (chain, is_first) = (&model.chain, position == model.first_hidden_row());
    let gain = if is_first && chain.has_effects() {
        let mut first = Belief::new(model.histories(), &driven.start(chain, covariates));
        first.advance(None, evidence).inspect(|_| *belief = first)
    } else {
        let moves = (!is_first).then(|| driven.transitions(chain, covariates));
        belief.advance(moves.as_deref(), evidence)
    };
    gain.ok_or(Error::Impossible { sequence: 0, position })
}
