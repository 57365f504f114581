//! The transition matrix, dense or sparse, in the form that the kernels multiply by.

use std::sync::OnceLock;

use super::arithmetic::{Arithmetic, LN_NEGLIGIBLE, LOWEST, expected_count};
use super::direction::Direction;
use crate::exec::{Isa, dispatch};
use crate::math::*;
use crate::matrix::Matrix;

/// An edge costs about this many times an entry of a dense product.
const EDGE_COST: usize = 4;

/// The non-zero entries of a matrix, grouped by the output that they feed.
pub(crate) struct Edges {
    ends: Vec<usize>,
    /// `(input, weight)`, inputs ascending within each output.
    edges: Vec<(usize, f64)>,
}

impl Edges {
    /// Each row of `matrix` feeds one output.
    fn by_rows(matrix: &Matrix, arithmetic: Arithmetic) -> Self {
        let (mut ends, mut edges) = (vec![0], Vec::new());
        for row in matrix.rows() {
            let present = row.iter().enumerate().filter(|&(_, &probability)| probability > 0.0);
            edges.extend(
                present.map(|(input, &probability)| (input, arithmetic.weight(probability))),
            );
            ends.push(edges.len());
        }
        Self { ends, edges }
    }

    fn reversed(&self) -> Self {
        let mut feeding = vec![Vec::new(); self.ends.len() - 1];
        for (output, edges) in self.outputs().enumerate() {
            edges.iter().for_each(|&(input, weight)| feeding[input].push((output, weight)));
        }
        let mut ends = vec![0];
        feeding.iter().for_each(|edges| ends.push(ends[ends.len() - 1] + edges.len()));
        Self { ends, edges: feeding.concat() }
    }

    #[inline(always)]
    pub fn feeding(&self, output: usize) -> &[(usize, f64)] {
        &self.edges[self.ends[output]..self.ends[output + 1]]
    }

    #[inline(always)]
    fn outputs(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.ends.windows(2).map(|ends| &self.edges[ends[0]..ends[1]])
    }

    /// `output[j] = initial ⊕ ⨁ input[i] ⊗ weight`, in every lane.
    #[inline(always)]
    pub fn apply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
    ) {
        for (edges, output) in self.outputs().zip(output) {
            output.store(fold::<S, P>(simd, initial, edges, input));
        }
    }

    /// The same in the log semiring.
    #[inline(always)]
    pub fn apply_in_logs<S: Simd>(&self, simd: S, input: &[Lanes], output: &mut [Lanes]) {
        for (edges, output) in self.outputs().zip(output) {
            let largest = fold::<S, MaxPlus>(simd, f64::NEG_INFINITY, edges, input);
            let (shift, mut sum) = (largest.max(LOWEST), splat(simd, 0.0));
            for &(from, weight) in edges {
                sum += exp(simd, (input[from].load(simd) + weight - shift).max(LN_NEGLIGIBLE));
            }
            output.store(largest + ln(simd, sum));
        }
    }
}

#[inline(always)]
fn fold<S: Simd, P: Product>(
    simd: S,
    initial: f64,
    edges: &[(usize, f64)],
    input: &[Lanes],
) -> Vector<S> {
    let mut sum = splat(simd, initial);
    for &(from, weight) in edges {
        sum = P::step(sum, input[from].load(simd), splat(simd, weight));
    }
    sum
}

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
}

impl<'a> Transitions<'a> {
    pub fn new(matrix: &'a Matrix, arithmetic: Arithmetic) -> Self {
        let edges = matrix.values().iter().filter(|&&probability| probability > 0.0).count();
        let sparse = matrix.n_rows() > LANES && edges * EDGE_COST < matrix.values().len();
        let edges = (sparse || arithmetic == Arithmetic::Log).then_some(edges);
        Self { matrix, arithmetic, edges, moves: Default::default(), rows: Default::default() }
    }

    pub fn is_sparse(&self) -> bool {
        self.edges.is_some()
    }

    /// Roughly the vector operations in one product.
    pub fn cost(&self) -> usize {
        match (self.arithmetic, self.edges) {
            (Arithmetic::Log, _) => 24 * self.n_sums() + 32 * self.matrix.n_rows(),
            (_, Some(edges)) => EDGE_COST * edges,
            (Arithmetic::Scaled, None) => self.n_sums(),
            (Arithmetic::MaxPlus, None) => 2 * self.n_sums(),
        }
    }

    pub fn moves(&self, direction: Direction) -> &Moves {
        self.moves[direction].get_or_init(|| {
            let states = self.matrix.n_rows();
            match (self.is_sparse(), direction) {
                (false, _) => {
                    Moves::Dense(Panels::from_fn(states, states, self.weights(direction)))
                }
                (true, Direction::Forward) => {
                    Moves::Sparse(Edges::by_rows(self.matrix, self.arithmetic).reversed())
                }
                (true, Direction::Backward) => {
                    Moves::Sparse(Edges::by_rows(self.matrix, self.arithmetic))
                }
            }
        })
    }

    /// The dense matrix, for vectors whose states lie along the lanes.
    pub fn rows(&self, direction: Direction) -> &RowMatrix {
        self.rows[direction]
            .get_or_init(|| RowMatrix::from_fn(self.matrix.n_rows(), self.weights(direction)))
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
        let Moves::Sparse(edges) = self.moves(Direction::Backward) else {
            return dispatch!(isa, simd => add_outer_products(simd, (behind, states), (ahead, states), sums));
        };
        let steps = behind.len().min(ahead.len()) / states;
        dispatch!(isa, simd => {
            let mut sums = sums.iter_mut();
            for (from, edges) in edges.outputs().enumerate() {
                for (&(to, weight), sum) in edges.iter().zip(&mut sums) {
                    let mut total = splat(simd, 0.0);
                    for step in 0..steps {
                        let (behind, ahead) = (behind[step * states + from].load(simd), ahead[step * states + to].load(simd));
                        total = match self.arithmetic {
                            Arithmetic::Scaled => behind.mul_add(ahead, total),
                            _ => total + exp_or_zero(simd, behind + ahead + weight),
                        };
                    }
                    *sum += total.reduce_sum();
                }
            }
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

/// eˣ for x of at most about 0, and zero where that is negligible.
#[inline(always)]
pub(crate) fn exp_or_zero<S: Simd>(simd: S, x: Vector<S>) -> Vector<S> {
    x.simd_gt(LN_NEGLIGIBLE).select(exp(simd, x.max(LN_NEGLIGIBLE)), splat(simd, 0.0))
}
