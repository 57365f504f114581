//! One step of the forward recursion, exact however small a state's share becomes.

use crate::dynamics::{Ages, Histories, Paths};
use crate::exec::Isa;
use crate::math::ln_sum;
use crate::matrix::Matrix;
use crate::model::Hmm;

/// A sum of products at least this large lost nothing that matters to underflow.
const TRUSTED: f64 = 1e-280;

/// A distribution over histories, which are usually just states, kept both as it is and in logarithms.
#[derive(Clone, Debug)]
pub(crate) struct Belief {
    histories: Histories,
    shares: Vec<f64>,
    logs: Vec<f64>,
    next: Vec<f64>,
    /// For a chain with durations: how long each state may have lasted. It then does the moving.
    pub ages: Option<Box<Ages>>,
}

impl Belief {
    /// That of a first row, whose states have these `start` probabilities.
    pub fn new(histories: Histories, start: &[f64]) -> Self {
        let shares = histories.start(start.into()).into_owned();
        let logs = shares.iter().map(|share| share.ln()).collect();
        Self { histories, next: shares.clone(), shares, logs, ages: None }
    }

    /// That of a valid chain before its first row.
    pub fn at_start(model: &Hmm, isa: Isa) -> Self {
        let chain = &model.chain;
        let ages = |_| {
            Ages::new(isa, Paths::All, &chain.start, &chain.transitions, chain.stay_tables()).into()
        };
        Self {
            ages: chain.durations.as_ref().map(ages),
            ..Self::new(model.histories(), &chain.usual_start())
        }
    }

    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    pub fn logs(&self) -> &[f64] {
        &self.logs
    }

    /// Adopts these log weights, unless all are -∞.
    pub fn restore(&mut self, logs: &[f64]) -> bool {
        self.next.copy_from_slice(logs);
        self.normalise().is_some()
    }

    /// Moves by the `transitions` between states, if any, and weighs by the log-likelihoods in
    /// `evidence`. Returns the logarithm of the total weight, or changes nothing if that is zero.
    pub fn advance(&mut self, transitions: Option<&Matrix>, evidence: &[f64]) -> Option<f64> {
        if let Some(ages) = &mut self.ages {
            let gain = ages.advance(evidence)?;
            self.next.copy_from_slice(&ages.filtered);
            return self.normalise().and(Some(gain));
        }
        match transitions {
            Some(transitions) => self.predict(transitions),
            None => self.next.copy_from_slice(&self.logs),
        }
        self.next.iter_mut().zip(evidence).for_each(|(log, evidence)| *log += evidence);
        self.normalise()
    }

    /// Sets `next` to the logarithm of the weight that arrives in each history.
    fn predict(&mut self, transitions: &Matrix) {
        let (histories, run) = (self.histories, self.histories.run());
        let arrivals = |to: usize| {
            histories.origins(to).map(move |from| (from, transitions[from / run][to / run]))
        };
        if run == 1 {
            // The same sums a row at a time, which vectorises.
            self.next.fill(0.0);
            for (share, row) in self.shares.iter().zip(transitions.rows()) {
                self.next.iter_mut().zip(row).for_each(|(sum, weight)| *sum += share * weight);
            }
        } else {
            for (to, sum) in self.next.iter_mut().enumerate() {
                *sum = arrivals(to).map(|(from, weight)| self.shares[from] * weight).sum();
            }
        }
        for (to, sum) in self.next.iter_mut().enumerate() {
            *sum = if *sum >= TRUSTED {
                sum.ln()
            } else {
                let possible = arrivals(to).filter(|&(_, weight)| weight > 0.0);
                let logs = possible.map(|(from, weight)| self.logs[from] + weight.ln());
                logs.fold(f64::NEG_INFINITY, ln_sum)
            };
        }
    }

    fn normalise(&mut self) -> Option<f64> {
        let top = self.next.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if top == f64::NEG_INFINITY {
            return None;
        }
        self.shares.iter_mut().zip(&self.next).for_each(|(share, log)| *share = (log - top).exp());
        let total: f64 = self.shares.iter().sum();
        let log_total = total.ln();
        self.shares.iter_mut().for_each(|share| *share /= total);
        self.logs.iter_mut().zip(&self.next).for_each(|(log, next)| *log = next - top - log_total);
        Some(top + log_total)
    }
}
