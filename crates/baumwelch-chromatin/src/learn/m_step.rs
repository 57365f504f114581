//! ChromHMM's M-step.

use super::counts::Counts;
use crate::error::Result;
use crate::flags::{Arguments, Flag};
use crate::model::{Model, normalise};

pub(super) const FLAGS: &[Flag] = &[
    ("-z power", "a transition below 10^-power becomes 0 for good (8)"),
    ("-pseudo", "add 1 to every expected count"),
    ("-nopseudolast", "but not to those of the starts and the last mark"),
];

pub(super) struct MStep {
    least_transition: f64,
    pseudocount: f64,
    /// That of the starts and the last mark.
    last_pseudocount: f64,
}

impl MStep {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        arguments.only_with("-pseudo", &["-nopseudolast"]);
        let power: f64 = arguments.number("-z", 0.0..=1e9)?.unwrap_or(8.0);
        let pseudocount = f64::from(arguments.has("-pseudo"));
        let last_pseudocount = if arguments.has("-nopseudolast") { 0.0 } else { pseudocount };
        Ok(Self { least_transition: 10f64.powf(-power), pseudocount, last_pseudocount })
    }

    pub fn apply(&self, model: &mut Model, counts: &Counts) {
        let (states, marks) = (model.state_count(), model.marks.len());
        let (start, transitions, emissions) = counts.tables(states);
        model.start = start.iter().map(|count| count + self.last_pseudocount).collect();
        normalise(&mut model.start);

        let rows = model.transitions.chunks_mut(states).zip(transitions.chunks(states));
        for (from, (row, counts)) in rows.enumerate() {
            self.update_transitions(from, row, counts);
        }

        for ((pair, counts), mark) in
            model.emissions.iter_mut().zip(emissions).zip((0..marks).cycle())
        {
            let extra = if mark == marks - 1 { self.last_pseudocount } else { self.pseudocount };
            *pair = counts.map(|count| count + extra);
            normalise(pair);
        }
    }

    /// A state that is never left, or whose transitions would all be cut, keeps its `row`.
    fn update_transitions(&self, from: usize, row: &mut [f64], counts: &[f64]) {
        let surviving = |to: usize| to == from || row[to] > 0.0;
        let count = |to: usize| if surviving(to) { counts[to] + self.pseudocount } else { 0.0 };
        let mut updated: Vec<f64> = (0..row.len()).map(count).collect();
        normalise(&mut updated);
        for (to, probability) in updated.iter_mut().enumerate() {
            if to != from && *probability < self.least_transition {
                *probability = 0.0;
            }
        }
        if normalise(&mut updated) {
            row.copy_from_slice(&updated);
        }
    }
}
