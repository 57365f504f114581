//! A sample of the data, laid out for ensembles.

use rustc_hash::FxHashMap;

use super::blocks::{Block, Cells, ROW_TILE};
use crate::data::Dataset;
use crate::exec::Engine;
use crate::model::{Hmm, Objective};
use crate::params::Params;

/// With more states, a few exact runs find as much for less.
pub(crate) const MOST_STATES: usize = 16;
/// The most entries in a table of the distinct rows' likelihoods, or of symbols' probabilities.
const MOST_TABULATED: usize = 8192;
/// Where a row costs more than this in each state, a few exact runs are cheaper than sixteen.
const MOST_ROW_COST: usize = 30;

/// The rows in single precision, with the emissions that read them.
pub(crate) struct EnsembleRows<'a> {
    pub data: &'a Dataset<'a>,
    pub blocks: Vec<Block>,
    values: Vec<f32>,
    width: usize,
    /// Where rows repeat: each one's code, and the number of codes. The cells are then those of
    /// the codes.
    pub coded: Option<(Vec<u32>, usize)>,
}

impl<'a> EnsembleRows<'a> {
    /// `None` unless an ensemble can train every parameter of `model`, and that pays.
    pub fn new(
        engine: &Engine,
        model: &Hmm,
        data: &'a Dataset<'a>,
        objective: &Objective,
    ) -> Option<Self> {
        let (states, chain, width) = (model.n_states(), &model.chain, model.width());
        let is_plain = chain.end.is_none()
            && chain.start_prior.is_one()
            && chain.transition_prior.is_one()
            && model.shared.is_empty()
            && !data.has_hints();
        if !is_plain
            || !(2..=MOST_STATES).contains(&states)
            || !Params::START.contains(objective.free.held_kinds())
        {
            return None;
        }
        let (mut blocks, mut first) = (Vec::new(), 0);
        let mut values = vec![0.0; (data.n_rows() + ROW_TILE) * width];
        for (index, (emission, rows)) in model.emissions.iter().zip(data.parts()).enumerate() {
            let block = Block::new(emission, rows, objective.units(index)?, first, engine)?;
            for (stored, cells) in values.chunks_exact_mut(width).zip(rows.to_matrix().rows()) {
                cells.iter().enumerate().for_each(|(column, &cell)| {
                    stored[first + column] = block.stored(column, cell)
                });
            }
            first += rows.width();
            blocks.push(block);
        }
        let mut rows = Self { data, blocks, values, width, coded: None };
        let most_codes = (data.n_rows() / 2).min(MOST_TABULATED / states);
        rows.encode(most_codes);
        if rows.coded.is_none() && width == 1 && rows.blocks[0].round(&mut rows.values) {
            rows.encode(most_codes);
        }
        let is_cheap = rows.coded.is_some() || rows.row_cost() <= MOST_ROW_COST;
        (is_cheap && rows.blocks.iter().all(|block| block.sizes(states).0 <= MOST_TABULATED))
            .then_some(rows)
    }

    /// Replaces the rows by the distinct ones, if there are at most this many.
    fn encode(&mut self, most: usize) {
        let (mut known, mut distinct) = (FxHashMap::default(), Vec::new());
        let mut codes = Vec::with_capacity(self.data.n_rows());
        let bits: &[u32] = bytemuck::cast_slice(&self.values);
        for row in bits.chunks_exact(self.width).take(self.data.n_rows()) {
            let next = known.len();
            let code = *known.entry(row).or_insert(next);
            if code == next {
                // Give up early where nearly every row is new.
                if code >= most.min(64 + codes.len() / 2) {
                    return;
                }
                distinct.extend_from_slice(bytemuck::cast_slice(row));
            }
            codes.push(code as u32);
        }
        let count = known.len();
        distinct.resize(distinct.len() + ROW_TILE * self.width, 0.0);
        (self.values, self.coded) = (distinct, Some((codes, count)));
    }

    /// These rows, or codes.
    pub fn cells(&self, rows: std::ops::Range<usize>) -> Cells<'_> {
        Cells {
            values: &self.values[rows.start * self.width..],
            width: self.width,
            rows: rows.len(),
        }
    }

    fn row_cost(&self) -> usize {
        self.blocks.iter().map(Block::cost).sum()
    }

    /// Roughly the vector operations in a row of a pass.
    pub fn cost(&self, states: usize) -> usize {
        /// Those of an `exp`, and of the recursions apart from their products.
        const EXP: usize = 14;
        const RECURSIONS: usize = 12;
        states
            * (3 * states
                + RECURSIONS
                + if self.coded.is_some() { 0 } else { EXP + self.row_cost() })
    }
}
