//! The transition matrix, dense or sparse, in the form that the kernels multiply by.

use std::sync::OnceLock;

use super::arithmetic::{Arithmetic, NEGLIGIBLE, expected_count};
use super::direction::Direction;
use super::edges::Edges;
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// An edge costs about this many times an entry of a dense product.
const EDGE_COST: usize = 4;

/// One direction of the transitions.
pub(crate) enum Moves {
    Dense(Panels),
    Sparse(Edges),
}

pub(crate) struct Transitions<'a> {
    matrix: &'a Matrix,
    arithmetic: Arithmetic,
    /// The number of edges, if the kernels go by edges.
    edges: Option<usize>,
    /// By direction, built on first use.
    moves: [OnceLock<Moves>; 2],
    rows: [OnceLock<RowMatrix>; 2],
    extended: [OnceLock<Edges<[f64; 2]>>; 2],
    diagonals: [OnceLock<Edges<Pair>>; 2],
    /// By origin.
    after: OnceLock<Vec<Edges<[f64; 2]>>>,
}

impl<'a> Transitions<'a> {
    pub fn new(matrix: &'a Matrix, arithmetic: Arithmetic) -> Self {
        let edges = matrix.values().iter().filter(|&&probability| probability > 0.0).count();
        let sparse = matrix.n_rows() > LANES && edges * EDGE_COST < matrix.values().len();
        let edges = (sparse || arithmetic == Arithmetic::Extended).then_some(edges);
        let (moves, rows, extended, diagonals, after) = Default::default();
        Self { matrix, arithmetic, edges, moves, rows, extended, diagonals, after }
    }

    pub fn is_sparse(&self) -> bool {
        self.edges.is_some()
    }

    /// Roughly the vector operations in one product.
    pub fn cost(&self) -> usize {
        match (self.arithmetic, self.edges) {
            (Arithmetic::Extended, _) => 14 * self.n_sums(),
            (_, Some(edges)) => EDGE_COST * edges,
            (Arithmetic::Scaled, None) => self.n_sums(),
            (Arithmetic::MaxPlus, None) => 2 * self.n_sums(),
        }
    }

    pub fn moves(&self, direction: Direction) -> &Moves {
        self.moves[direction].get_or_init(|| {
            let states = self.matrix.n_rows();
            if self.is_sparse() {
                Moves::Sparse(Edges::of_matrix(self.matrix, direction, |it| {
                    self.arithmetic.weight(it)
                }))
            } else {
                Moves::Dense(Panels::from_fn(states, states, self.weights(direction)))
            }
        })
    }

    /// What extended arithmetic has in place of [`moves`](Self::moves).
    pub fn extended(&self, direction: Direction) -> &Edges<[f64; 2]> {
        self.extended[direction].get_or_init(|| Edges::of_matrix(self.matrix, direction, split))
    }

    /// The forward edges that a path from `origin` can take.
    pub fn extended_after(&self, origin: usize) -> &Edges<[f64; 2]> {
        let (edges, origins) = (self.extended(Direction::Forward), 0..self.matrix.n_rows());
        &self.after.get_or_init(|| origins.map(|origin| edges.after(origin)).collect())[origin]
    }

    /// The dense matrix, for vectors whose states lie along the lanes.
    pub fn rows(&self, direction: Direction) -> &RowMatrix {
        self.rows[direction]
            .get_or_init(|| RowMatrix::from_fn(self.matrix.n_rows(), self.weights(direction)))
    }

    /// What extended arithmetic has in place of [`rows`](Self::rows).
    pub fn diagonals(&self, direction: Direction) -> &Edges<Pair> {
        self.diagonals[direction].get_or_init(|| self.extended(direction).by_diagonals())
    }

    /// The weight by which an input feeds an output.
    fn weights(&self, direction: Direction) -> impl Fn(usize, usize) -> f64 {
        let states = self.matrix.n_rows();
        let (across, down) =
            if direction == Direction::Forward { (states, 1) } else { (1, states) };
        move |input, output| {
            self.arithmetic.weight(self.matrix.values()[input * across + output * down])
        }
    }

    /// The length of the sums that [`accumulate`](Self::accumulate) adds to.
    pub fn n_sums(&self) -> usize {
        self.edges.unwrap_or(self.matrix.values().len())
    }

    /// Adds up `behind[step][i] ⊗ ahead[step][j]`, where `behind` is α over the overlap and
    /// `ahead` the next step's β times its likelihood.
    pub fn accumulate(&self, isa: Isa, behind: &[Lanes], ahead: &[Lanes], sums: &mut [f64]) {
        let states = self.matrix.n_rows();
        let steps = behind.len().min(ahead.len()) / (states * self.arithmetic.width());
        if self.arithmetic == Arithmetic::Extended {
            let (edges, behind, ahead) =
                (self.extended(Direction::Backward), pairs(behind), pairs(ahead));
            return dispatch!(isa, simd => edges.add_up(simd, steps, sums, #[inline(always)] |total, step, from, &(to, weight)| {
                let ends = [&behind[step * states + from], &ahead[step * states + to]];
                total + extended_count(simd, ends, Extended::splat(simd, weight))
            }));
        }
        dispatch!(isa, simd => match self.moves(Direction::Backward) {
            Moves::Dense(_) => add_outer_products(simd, (behind, states), (ahead, states), sums),
            Moves::Sparse(edges) => edges.add_up(simd, steps, sums, #[inline(always)] |total, step, from, &(to, _)| {
                behind[step * states + from].load(simd).mul_add(ahead[step * states + to].load(simd), total)
            }),
        });
    }

    /// Adds the expected transitions that `sums` stand for. Scaled sums lack the factor A, so
    /// that it is applied once and not at each step.
    pub fn add_counts(&self, sums: &[f64], counts: &mut Matrix) {
        let entries = counts.values_mut().iter_mut().zip(self.matrix.values());
        let summed = entries.filter(|&(_, &probability)| probability > 0.0 || !self.is_sparse());
        for ((count, &probability), &sum) in summed.zip(sums) {
            *count +=
                if self.arithmetic.is_scaled() { expected_count(sum, probability) } else { sum };
        }
    }
}

/// The expected count of a move with this `weight`, from the entries of `behind` and `ahead` at its ends.
#[inline(always)]
pub(crate) fn extended_count<S: Simd>(
    simd: S,
    [behind, ahead]: [&Pair; 2],
    weight: Extended<S>,
) -> Vector<S> {
    Extended::load(simd, behind)
        .times(Extended::load(simd, ahead))
        .times(weight)
        .plain(simd, NEGLIGIBLE)
}
