//! A sparse matrix, in the form that the kernels multiply by.

use std::collections::BTreeMap;

use super::direction::Direction;
use crate::math::*;
use crate::matrix::Matrix;

/// The possible moves between some states, grouped by the output that they feed.
pub(crate) struct Edges<W = f64> {
    ends: Vec<usize>,
    /// `(input, weight)`, inputs ascending within each output.
    edges: Vec<(usize, W)>,
}

impl<W: Copy> Edges<W> {
    /// Each move is `([from, to], weight)`. Going forward it feeds `to`, and going backward `from`.
    pub fn new(
        states: usize,
        direction: Direction,
        moves: impl Iterator<Item = ([usize; 2], W)>,
    ) -> Self {
        let mut feeding = vec![Vec::new(); states];
        for ([from, to], weight) in moves {
            let (input, output) =
                if direction == Direction::Forward { (from, to) } else { (to, from) };
            feeding[output].push((input, weight));
        }
        let mut ends = vec![0];
        feeding.iter().for_each(|edges| ends.push(ends[ends.len() - 1] + edges.len()));
        Self { ends, edges: feeding.concat() }
    }

    /// The non-zero entries of a matrix.
    pub fn of_matrix(matrix: &Matrix, direction: Direction, weight: impl Fn(f64) -> W) -> Self {
        let (states, entries) = (matrix.n_rows(), matrix.values().iter().enumerate());
        let moves = entries
            .filter(|(_, it)| **it > 0.0)
            .map(|(at, &it)| ([at / states, at % states], weight(it)));
        Self::new(states, direction, moves)
    }

    pub fn n_states(&self) -> usize {
        self.ends.len() - 1
    }

    /// Of these forward edges, those that a path from `origin` can take.
    pub fn after(&self, origin: usize) -> Self {
        let mut reached = vec![false; self.n_states()];
        reached[origin] = true;
        loop {
            let Some(([_, next], _)) =
                self.iter().find(|&([from, to], _)| reached[from] && !reached[to])
            else {
                let taken = self.iter().filter(|&([from, _], _)| reached[from]);
                return Self::new(reached.len(), Direction::Forward, taken);
            };
            reached[next] = true;
        }
    }

    /// Each as `([input, output], weight)`, by output.
    fn iter(&self) -> impl Iterator<Item = ([usize; 2], W)> {
        (0..self.n_states()).flat_map(|output| {
            self.feeding(output).iter().map(move |&(input, weight)| ([input, output], weight))
        })
    }

    #[inline(always)]
    pub fn feeding(&self, output: usize) -> &[(usize, W)] {
        &self.edges[self.ends[output]..self.ends[output + 1]]
    }

    /// Adds to each edge's sum, in order, a total over these steps and all lanes.
    /// `add(total, step, output, edge)` gives the total with one more step.
    #[inline(always)]
    pub fn add_up<S: Simd>(
        &self,
        simd: S,
        steps: usize,
        sums: &mut [f64],
        add: impl Fn(Vector<S>, usize, usize, &(usize, W)) -> Vector<S>,
    ) {
        let mut sums = sums.iter_mut();
        for output in 0..self.n_states() {
            for (edge, sum) in self.feeding(output).iter().zip(&mut sums) {
                let mut total = splat(simd, 0.0);
                for step in 0..steps {
                    total = add(total, step, output, edge);
                }
                *sum += total.reduce_sum();
            }
        }
    }

    /// `output[j] = initial ⊕ ⨁ input[i] ⊗ read(weight)`, in every lane.
    #[inline(always)]
    pub fn apply<S: Simd, P: Product>(
        &self,
        simd: S,
        initial: f64,
        input: &[Lanes],
        output: &mut [Lanes],
        read: impl Fn(W) -> Vector<S>,
    ) {
        for (ends, output) in self.ends.windows(2).zip(output) {
            let mut sum = splat(simd, initial);
            for &(from, weight) in &self.edges[ends[0]..ends[1]] {
                sum = P::step(sum, input[from].load(simd), read(weight));
            }
            output.store(sum);
        }
    }

    /// The same in extended arithmetic. It passes `visit` each output with its index.
    #[inline(always)]
    pub fn apply_extended<S: Simd>(
        &self,
        simd: S,
        input: &[Pair],
        mut visit: impl FnMut(usize, Extended<S>),
        read: impl Fn(W) -> Extended<S>,
    ) {
        for (output, ends) in self.ends[..input.len() + 1].windows(2).enumerate() {
            let sum = Extended::sum(
                simd,
                &self.edges[ends[0]..ends[1]],
                #[inline(always)]
                |&(from, weight)| Extended::load(simd, &input[from]).times(read(weight)),
            );
            visit(output, sum);
        }
    }
}

impl Edges<[f64; 2]> {
    /// The same edges for states that lie along the lanes: each output is a block of eight states, and
    /// each edge the part of a diagonal that feeds it. Its input is the first of eight consecutive
    /// states, counted from one block before state 0.
    pub fn by_diagonals(&self) -> Edges<Pair> {
        let mut diagonals = BTreeMap::new();
        for ([input, output], [mantissa, exponent]) in self.iter() {
            let (block, lane) = (output / LANES, output % LANES);
            let pair = diagonals.entry([LANES + input - lane, block]).or_insert(ZERO_PAIR);
            (pair[0].0[lane], pair[1].0[lane]) = (mantissa, exponent);
        }
        Edges::new(self.n_states().div_ceil(LANES), Direction::Forward, diagonals.into_iter())
    }
}
