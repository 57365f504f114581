//! Start and transition weights that differ from row to row, as the engine asks for them.

use std::ops::Range;

use crate::data::LaneRows;
use crate::exec::Isa;
use crate::math::Lanes;

/// Plain weights are held up at e to this power, 2⁻⁶³⁵, as the engine's scaled likelihoods are.
pub(super) const LN_LEAST_WEIGHT: f64 = -635.0 * std::f64::consts::LN_2;

/// Buffers that a thread reuses.
pub(crate) type RowScratch = [Vec<Lanes>; 4];

/// The rows that the lanes read at some steps.
#[derive(Clone)]
pub(crate) struct RowsAt<'a> {
    pub isa: Isa,
    pub rows: &'a LaneRows,
    pub steps: Range<usize>,
}

/// The weights with which each row is entered. Blocks of moves are `[step][from][to]`, and blocks of
/// starts `[step][state]`.
pub(crate) trait WeightsByRow: Sync {
    /// Roughly the vector operations that `fill` spends on a step.
    fn cost(&self) -> usize;

    /// Writes a block of weights from 0 to 1, or of their logarithms.
    fn fill(&self, at: RowsAt, in_logs: bool, out: &mut [Lanes], scratch: &mut RowScratch);

    /// Adds to the chain's `sums`, given a block of plain weights and one of their expected `counts`.
    fn accumulate(
        &self,
        at: RowsAt,
        weights: &[Lanes],
        counts: &[Lanes],
        sums: &mut [f64],
        scratch: &mut RowScratch,
    );
}

/// What takes the place of a problem's constant start and transitions.
#[derive(Default)]
pub(crate) struct ByRow<'a> {
    /// A sequence starts by the weights of its first row.
    pub start: Option<Box<dyn WeightsByRow + 'a>>,
    /// A row has the weights of the move into it.
    pub moves: Option<Box<dyn WeightsByRow + 'a>>,
    /// The length of the sums that both add to.
    pub n_sums: usize,
}

impl ByRow<'_> {
    pub fn is_constant(&self) -> bool {
        self.start.is_none() && self.moves.is_none()
    }
}
