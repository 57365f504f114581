//! A chain together with the covariates that drive it.

use std::borrow::Cow;

use super::by_row::{ByRow, WeightsByRow};
use super::chain::Chain;
use super::gaps::Clock;
use super::kernels::{LogitKernel, StationaryKernel};
use super::logits::Logits;
use super::stationary::{has_one_long_run, stationary_start};
use super::time::Death;
use crate::data::{Covariate, Dataset};
use crate::error::{Error, Result};
use crate::limits::{MAX_LOGIT_STATES, MAX_LOGIT_SUMS};
use crate::matrix::Matrix;

/// The logits of a valid chain. Its sums are those of the transitions, and then those of the start.
pub(crate) struct Driven {
    pub(super) moves: Option<Logits>,
    pub(super) start: Option<Logits>,
    /// In continuous time, the moves over any gap, and the place of the time among the covariates.
    pub clock: Option<(Clock, usize)>,
}

impl Driven {
    /// `all` are the covariates of the chain's model.
    pub fn new(chain: &Chain, all: &[Covariate]) -> Result<Self> {
        let logits = |effects, probabilities| {
            Logits::new(all, Some(effects), probabilities, chain.start.len())
        };
        Ok(Self {
            moves: chain
                .transition_effects
                .as_ref()
                .map(|it| logits(it, chain.transitions.values()))
                .transpose()?,
            start: chain.start_effects.as_ref().map(|it| logits(it, &chain.start)).transpose()?,
            clock: chain.time.as_ref().map(|time| (Clock::new(time), time.place(all))),
        })
    }

    /// How many of the sums are those of the transitions.
    pub fn n_move_sums(&self) -> usize {
        self.moves.as_ref().map_or(0, Logits::n_sums)
    }

    pub fn n_sums(&self) -> usize {
        let of_time = self.clock.as_ref().map_or(0, |(clock, _)| clock.time.n_states().pow(2));
        self.n_move_sums() + self.start.as_ref().map_or(0, Logits::n_sums) + of_time
    }

    /// The probability of each first state, where the first row has these covariates.
    pub fn start<'a>(&self, chain: &'a Chain, cells: &[f64]) -> Cow<'a, [f64]> {
        match &self.start {
            Some(logits) => {
                logits.probabilities(&logits.features(Some(cells))).into_values().into()
            }
            None if chain.stationary_start => {
                stationary_start(&self.transitions(chain, cells)).into()
            }
            None => Cow::Borrowed(&chain.start),
        }
    }

    /// The probability of each move into a row with these covariates.
    pub fn transitions<'a>(&self, chain: &'a Chain, cells: &[f64]) -> Cow<'a, Matrix> {
        let at_row =
            |logits: &Logits| Cow::Owned(logits.probabilities(&logits.features(Some(cells))));
        self.moves.as_ref().map_or(Cow::Borrowed(&chain.transitions), at_row)
    }

    /// The weight of each move into a row of checked data that is not the first of its sequence.
    /// `cells` has room for a row of the covariates.
    pub fn moves_into<'a>(
        &self,
        chain: &'a Chain,
        (data, row): (&Dataset, usize),
        cells: &mut [f64],
    ) -> Cow<'a, Matrix> {
        data.read_covariates(row, cells);
        let Some((clock, place)) = &self.clock else { return self.transitions(chain, cells) };
        let (now, is_death) = (cells[*place], Death::at(&clock.time.deaths, data, row).is_some());
        data.read_covariates(row - 1, cells);
        Cow::Owned(clock.weights(now - cells[*place], is_death))
    }

    /// Puts the sums of an E-step in the form in which statistics keep them.
    pub fn restate(&self, sums: &mut [f64]) {
        let (of_moves, of_start) = sums.split_at_mut(self.n_move_sums());
        self.moves.iter().for_each(|logits| logits.shift_origin(of_moves, 1.0));
        self.start.iter().for_each(|logits| logits.shift_origin(of_start, 1.0));
    }

    /// The sums, as statistics keep them, of these expected moves into a row with these covariates.
    pub fn sums_of_moves(&self, counts: &Matrix, cells: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.n_sums()];
        if let Some(logits) = &self.moves {
            let features = logits.features(Some(cells));
            let probabilities = logits.probabilities(&features);
            for ((logit, counts), probabilities) in
                logits.each.iter().zip(counts.rows()).zip(probabilities.rows())
            {
                logits.add_counts(logit, &features, counts, probabilities, &mut sums);
            }
        }
        self.restate(&mut sums);
        sums
    }
}

impl Chain {
    /// Fails unless the slopes and any stationary start of a valid chain suit it and `all` its model's covariates.
    pub(crate) fn validate_effects(&self, all: &[Covariate]) -> Result<()> {
        if self.is_plain() {
            return Ok(());
        }
        let (states, stationary) = (self.start.len(), self.stationary_start);
        if states > MAX_LOGIT_STATES {
            let what = "states, with covariates or a stationary start,";
            return Err(Error::TooLarge { what, size: states, limit: MAX_LOGIT_STATES });
        }
        let ends = self.end.is_some();
        let faults = [
            (
                ends && self.transition_effects.is_some(),
                "end probabilities have no meaning with transition covariates, since no row follows the end to drive it",
            ),
            (
                ends && stationary,
                "a stationary start has no meaning with end probabilities, since a chain that ends has no long run",
            ),
            (
                stationary && self.start_effects.is_some(),
                "a stationary start follows from the transitions, so it can have no covariates of its own",
            ),
            (
                stationary && !self.start_prior.is_one(),
                "a stationary start follows from the transitions, so it can have no prior of its own",
            ),
            (
                stationary && !has_one_long_run(&self.transitions),
                "a stationary start has no meaning here, since the long run of these transitions depends on the first state",
            ),
        ];
        if let Some((_, reason)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(Error::invalid("chain", reason));
        }
        let probabilities = [self.transitions.values(), &self.start];
        for ((effects, spec), probabilities) in
            self.effects().into_iter().zip(Self::SLOPE_SPECS).zip(probabilities)
        {
            effects.map_or(Ok(()), |it| it.validate(spec.name, all, probabilities, states))?;
        }
        match Driven::new(self, all)?.n_sums() {
            size if size > MAX_LOGIT_SUMS => {
                let what = "pairs of the chain's coefficients (use fewer states or covariates)";
                Err(Error::TooLarge { what, size, limit: MAX_LOGIT_SUMS })
            }
            _ => Ok(()),
        }
    }

    /// The start of a valid chain, with every covariate at its centre.
    pub(crate) fn usual_start(&self) -> Cow<'_, [f64]> {
        if self.stationary_start {
            stationary_start(&self.transitions).into()
        } else {
            Cow::Borrowed(&self.start)
        }
    }

    /// Whether the weights of its moves differ from row to row.
    pub(crate) fn moves_by_row(&self) -> bool {
        self.transition_effects.is_some() || self.time.is_some()
    }

    /// The weights of a valid chain that differ between the rows of `data`, which have been checked.
    pub(crate) fn by_row<'a>(&self, all: &[Covariate], data: &'a Dataset<'a>) -> Result<ByRow<'a>> {
        if let Some(time) = &self.time {
            return time.by_row(all, data);
        }
        let Some(covariates) = data.covariates().filter(|_| self.has_effects()) else {
            return Ok(ByRow::default());
        };
        let (driven, ranges) = (Driven::new(self, all)?, data.covariate_ranges());
        let (first_sum, n_sums) = (driven.n_move_sums(), driven.n_sums());
        let kernel = |logits, first_sum| -> Box<dyn WeightsByRow> {
            Box::new(LogitKernel::new(logits, covariates, &ranges, first_sum))
        };
        let mut start = driven.start.map(|logits| kernel(logits, first_sum));
        if self.stationary_start
            && let Some(logits) = &driven.moves
        {
            start = Some(Box::new(StationaryKernel { logits: logits.clone(), covariates }));
        }
        Ok(ByRow { start, moves: driven.moves.map(|logits| kernel(logits, 0)), n_sums })
    }
}
