//! One step of the forward recursion, exact however small a state's share becomes.

use crate::dynamics::{Ages, Paths};
use crate::exec::Isa;
use crate::matrix::Matrix;
use crate::model::Hmm;
use crate::plain::{Log, Semiring};

/// A sum of products at least this large lost nothing that matters to underflow.
const TRUSTED: f64 = 1e-280;

/// A distribution over states, kept both as it is and in logarithms.
#[derive(Clone, Debug)]
pub(crate) struct Belief {
    shares: Vec<f64>,
    logs: Vec<f64>,
    next: Vec<f64>,
    /// For a chain with durations: how long each state may have lasted. It then does the moving.
    pub ages: Option<Box<Ages>>,
}

impl Belief {
    pub fn new(shares: &[f64]) -> Self {
        let logs = shares.iter().map(|share| share.ln()).collect();
        Self { shares: shares.to_vec(), logs, next: shares.to_vec(), ages: None }
    }

    /// That of a valid chain before its first row.
    pub fn at_start(model: &Hmm, isa: Isa) -> Self {
        let (chain, start) = (&model.chain, model.histories().start(model.chain.usual_start()));
        let ages = |_| {
            Ages::new(isa, Paths::All, &chain.start, &chain.transitions, chain.stay_tables()).into()
        };
        Self { ages: chain.durations.as_ref().map(ages), ..Self::new(&start) }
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

    /// Moves by `transitions`, if any, and weighs by the log-likelihoods in `evidence`. Returns
    /// the logarithm of the total weight, or changes nothing if that is zero.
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

    /// Sets `next` to the logarithm of the weight that arrives in each state.
    fn predict(&mut self, transitions: &Matrix) {
        self.next.fill(0.0);
        for (share, row) in self.shares.iter().zip(transitions.rows()) {
            self.next.iter_mut().zip(row).for_each(|(sum, transition)| *sum += share * transition);
        }
        for (to, sum) in self.next.iter_mut().enumerate() {
            let arrivals =
                self.logs.iter().zip(transitions.rows()).filter(|(_, row)| row[to] > 0.0);
            let arrivals = arrivals.map(|(log, row)| log + row[to].ln());
            *sum = if *sum >= TRUSTED { sum.ln() } else { log_sum(arrivals) };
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

fn log_sum(logs: impl Iterator<Item = f64>) -> f64 {
    logs.fold(Log::zero(), |sum, log| sum.plus(&Log(log))).0
}
