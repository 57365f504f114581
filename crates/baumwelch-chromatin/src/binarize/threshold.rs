//! The Poisson test that turns a bin's count into a call.

use std::ops::Range;

use foldhash::HashMap;

use crate::error::Result;
use crate::flags::{Arguments, Flag};
use crate::tail::{self, Tail};

pub(super) const FLAGS: &[Flag] = &[
    ("-p probability", "Poisson tail probability that makes a call (0.0001)"),
    ("-strictthresh", "the tail at the threshold is below -p, rather than at least -p"),
    ("-f fold", "least ratio of a called count to its expectation (0)"),
    ("-g count", "least called count (0)"),
    ("-u pseudocount", "added to each bin of a control (1)"),
    ("-w bins", "a control is summed over this many bins on each side (5)"),
];

pub(super) struct Rule {
    probability: f64,
    strict: bool,
    fold: f64,
    least_count: f64,
    pseudocount: u64,
    flank: usize,
}

impl Rule {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            probability: arguments.number("-p", tail::SMALLEST..=1.0)?.unwrap_or(1e-4),
            strict: arguments.has("-strictthresh"),
            fold: arguments.number("-f", 0.0..=1e9)?.unwrap_or(0.0),
            least_count: arguments.number("-g", 0.0..=1e9)?.unwrap_or(0.0),
            pseudocount: arguments.number("-u", 0..=1_000_000)?.unwrap_or(1),
            flank: arguments.number("-w", 0..=100_000)?.unwrap_or(5),
        })
    }

    /// The least count that is called where `mean` is expected.
    fn threshold(&self, mean: f64) -> f64 {
        let floor = self.least_count.ceil().max(1.0);
        if mean <= 0.0 {
            return floor;
        }
        let quantile = match self.probability {
            1.0 => 0,
            probability => Tail::poisson(mean, probability).last_reaching(probability),
        };
        floor.max((quantile + u64::from(self.strict)) as f64).max((self.fold * mean).ceil())
    }

    /// The weight of each bin of `range`: the sum of `control` and the pseudocount over its window.
    /// The chromosome has `bins` bins.
    pub fn weights(
        &self,
        control: impl Fn(usize) -> u64,
        bins: usize,
        range: Range<usize>,
    ) -> impl Iterator<Item = u64> {
        let (flank, pseudocount) = (self.flank, self.pseudocount);
        let value = move |bin: usize| if bin < bins { control(bin) + pseudocount } else { 0 };
        // Between steps the sum lacks the right end of the next window.
        let window = range.start.saturating_sub(flank)..bins.min(range.start + flank);
        let mut sum: u64 = window.map(&value).sum();
        range.map(move |bin| {
            let weight = sum + value(bin + flank);
            sum = weight - bin.checked_sub(flank).map_or(0, &value);
            weight
        })
    }
}

/// The sums over a cell's bins that set one mark's expectation. Without a control a bin weighs 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub count: f64,
    pub weight: f64,
}

/// Makes the calls of one mark.
pub(super) struct Caller<'a> {
    rule: &'a Rule,
    totals: Totals,
    /// Thresholds by weight. Nearly all weights are small, and found by index.
    small: Vec<f64>,
    large: HashMap<u64, f64>,
}

impl<'a> Caller<'a> {
    const SMALL_WEIGHTS: u64 = 1 << 10;

    pub fn new(rule: &'a Rule, totals: Totals) -> Self {
        Self { rule, totals, small: Vec::new(), large: HashMap::default() }
    }

    /// 1 if `count` is significant in a bin of this `weight`, else 0.
    #[inline]
    pub fn call(&mut self, count: f64, weight: u64) -> u8 {
        let known = self.small.get(weight as usize).copied();
        u8::from(count >= known.unwrap_or_else(|| self.look_up(weight)))
    }

    fn look_up(&mut self, weight: u64) -> f64 {
        let (rule, totals) = (self.rule, self.totals);
        // No bin weighs more than all of them, which bounds the mean.
        let share = |weight: u64| (weight as f64).min(totals.weight);
        let threshold = |weight| match share(weight) {
            0.0 => rule.threshold(0.0),
            weight => rule.threshold(weight * totals.count / totals.weight),
        };
        if weight >= Self::SMALL_WEIGHTS {
            return *self.large.entry(weight).or_insert_with(|| threshold(weight));
        }
        let known = self.small.len() as u64;
        self.small.extend((known..=weight).map(threshold));
        self.small[weight as usize]
    }
}
