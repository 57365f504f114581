//! A sparse matrix, in the form that the kernels multiply by.

use super::direction::Direction;
use crate::math::*;
use crate::matrix::Matrix;

/// The non-zero entries of a matrix, grouped by the output that they feed.
pub(crate) struct Edges<W = f64> {
    ends: Vec<usize>,
    /// `(input, weight)`, inputs ascending within each output.
    edges: Vec<(usize, W)>,
}

impl<W> Edges<W> {
    /// Going forward each column of `matrix` feeds one output, and going backward each row.
    pub fn new(matrix: &Matrix, direction: Direction, weight: impl Fn(f64) -> W) -> Self {
        let mut feeding = Vec::from_iter((0..matrix.n_rows()).map(|_| Vec::new()));
        for (from, row) in matrix.rows().enumerate() {
            for (to, &probability) in row.iter().enumerate().filter(|(_, it)| **it > 0.0) {
                let (input, output) =
                    if direction == Direction::Forward { (from, to) } else { (to, from) };
                feeding[output].push((input, weight(probability)));
            }
        }
        Self::of_outputs(feeding)
    }

    fn of_outputs(feeding: Vec<Vec<(usize, W)>>) -> Self {
        let mut ends = vec![0];
        feeding.iter().for_each(|edges| ends.push(ends[ends.len() - 1] + edges.len()));
        Self { ends, edges: feeding.into_iter().flatten().collect() }
    }

    #[inline(always)]
    pub fn feeding(&self, output: usize) -> &[(usize, W)] {
        &self.edges[self.ends[output]..self.ends[output + 1]]
    }

    #[inline(always)]
    fn outputs(&self) -> impl Iterator<Item = &[(usize, W)]> {
        self.ends.windows(2).map(|ends| &self.edges[ends[0]..ends[1]])
    }

    /// Adds to each edge's sum, in order, the total of `term(step, output, input, weight)` over
    /// these steps and all lanes. `term` is also given the total so far, and returns the new one.
    #[inline(always)]
    pub fn add_up<S: Simd>(
        &self,
        simd: S,
        steps: usize,
        sums: &mut [f64],
        term: impl Fn(Vector<S>, usize, usize, &(usize, W)) -> Vector<S>,
    ) {
        let mut sums = sums.iter_mut();
        for (output, edges) in self.outputs().enumerate() {
            for (edge, sum) in edges.iter().zip(&mut sums) {
                let mut total = splat(simd, 0.0);
                for step in 0..steps {
                    total = term(total, step, output, edge);
                }
                *sum += total.reduce_sum();
            }
        }
    }
}

impl Edges {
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
            let mut sum = splat(simd, initial);
            for &(from, weight) in edges {
                sum = P::step(sum, input[from].load(simd), splat(simd, weight));
            }
            output.store(sum);
        }
    }
}

impl Edges<[f64; 2]> {
    /// Those that a path from `origin` can take.
    pub fn after(&self, origin: usize) -> Self {
        let mut reached = vec![false; self.ends.len() - 1];
        reached[origin] = true;
        while let Some((next, _)) = self.outputs().enumerate().find(|(output, edges)| {
            !reached[*output] && edges.iter().any(|&(input, _)| reached[input])
        }) {
            reached[next] = true;
        }
        let taken = |edges: &[_]| {
            edges.iter().copied().filter(|&(input, _): &(usize, _)| reached[input]).collect()
        };
        Self::of_outputs(self.outputs().map(taken).collect())
    }

    /// Passes `visit` each output of the product in extended arithmetic, with its index.
    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        input: &[Pair],
        mut visit: impl FnMut(usize, Extended<S>),
    ) {
        for (output, ends) in self.ends[..input.len() + 1].windows(2).enumerate() {
            let Some(((from, weight), others)) = self.edges[ends[0]..ends[1]].split_first() else {
                visit(output, Extended::zero(simd));
                continue;
            };
            let mut sum = Extended::load(simd, &input[*from]).times(Extended::splat(simd, *weight));
            for &(from, weight) in others {
                let term = Extended::load(simd, &input[from]).times(Extended::splat(simd, weight));
                sum = sum.plus(simd, term);
            }
            visit(output, sum);
        }
    }
}
