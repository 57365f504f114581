//! Provisional states for some rows, and their shares in a start.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Exp1;

use crate::math::{Points, Rng, cluster_centres, nearest, normalise, total};
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm};

/// The share of each row that goes to states which would otherwise have none.
const LEAST_BLUR: f64 = 0.002;
/// The blocks for each state that k-means runs on.
const CLUSTERED: usize = 16;

/// Blocks of rows, with a state for each.
pub(super) struct Labelled {
    pub blocks: Vec<Range<usize>>,
    pub labels: Vec<usize>,
}

impl Labelled {
    /// Labels the blocks by k-means on their points.
    pub fn clustered(
        blocks: Vec<Range<usize>>,
        points: &Points,
        states: usize,
        tight: bool,
        rng: &mut Rng,
    ) -> Self {
        let stride = (blocks.len() / (CLUSTERED * states)).max(1);
        let some = points.coordinates.chunks_exact(points.width).step_by(stride);
        let some = Points { width: points.width, coordinates: some.flatten().copied().collect() };
        let centres = cluster_centres(&some, states, tight, rng);
        let labels = (0..blocks.len()).map(|index| nearest(&centres, points.at(index))).collect();
        Self { blocks, labels }
    }

    fn of_each_row(&self) -> impl Iterator<Item = usize> {
        self.blocks
            .iter()
            .zip(&self.labels)
            .flat_map(|(block, &label)| block.clone().map(move |_| label))
    }

    /// Rows × states: each row belongs to its label, but for a share `blur` that is spread at
    /// random. That keeps every state alive, and no two alike.
    pub fn shares(
        &self,
        states: usize,
        blur: f64,
        hints: Option<&Matrix>,
        rng: &mut Rng,
    ) -> Matrix {
        let mut is_used = vec![false; states];
        self.labels.iter().for_each(|&label| is_used[label] = true);
        let mut by_label = Matrix::filled(states, states, 0.0);
        for (label, shares) in by_label.rows_mut().enumerate().filter(|&(label, _)| is_used[label])
        {
            random_shares(shares, 0.1, rng);
            // Far rows would widen a state and mislead its mixture, so only empty states need them.
            let blur = |state: usize| {
                if blur == 0.0 && hints.is_none() && is_used[state] {
                    0.0
                } else {
                    blur.max(LEAST_BLUR)
                }
            };
            shares.iter_mut().enumerate().for_each(|(state, share)| *share *= blur(state));
            shares[label] += 1.0 - total(shares);
        }
        let mut shares = Matrix::filled(self.blocks.iter().map(Range::len).sum(), states, 0.0);
        for (row, (shares, label)) in shares.rows_mut().zip(self.of_each_row()).enumerate() {
            shares.copy_from_slice(&by_label[label]);
            if let Some(hints) = hints {
                shares.iter_mut().zip(&hints[row]).for_each(|(share, hint)| *share *= hint);
                normalise(shares);
            }
        }
        shares
    }

    /// Renames the clusters after the states that the hints favour in them.
    pub fn follow_hints(&mut self, hints: &Matrix) {
        let states = hints.n_columns();
        let mut agreement = Matrix::filled(states, states, 0.0);
        for (label, hint) in self.of_each_row().zip(hints.rows()) {
            agreement[label]
                .iter_mut()
                .zip(hint)
                .for_each(|(sum, hint)| *sum += hint - 1.0 / states as f64);
        }
        self.rename(&agreement);
    }

    /// Renames the clusters after the states whose supplied parameters are nearest to their own.
    pub fn follow_supplied(&mut self, clusters: &Hmm, model: &Hmm, blanks: &Freedom) {
        let states = model.n_states();
        let mut likeness = Matrix::filled(states, states, 0.0);
        for (table, (found, given)) in
            clusters.parameters().iter().zip(model.parameters()).enumerate()
        {
            let run = found.values.n_rows() / states;
            let range = |column: &[f64]| {
                column.iter().fold(f64::MIN_POSITIVE, |range, it| (it - column[0]).abs().max(range))
            };
            let ranges: Vec<f64> = found.values.transposed().rows().map(range).collect();
            for row in
                blanks.held_rows(table).into_iter().filter(|_| found.emission.is_some() && run > 0)
            {
                for cluster in 0..states {
                    let pairs = found.values[cluster * run + row % run]
                        .iter()
                        .zip(&given.values[row])
                        .zip(&ranges);
                    likeness[cluster][row / run] -= pairs
                        .map(|((found, given), range)| ((found - given) / range).powi(2).min(1e6))
                        .sum::<f64>();
                }
            }
        }
        // States with supplied parameters choose first.
        self.rename(&likeness.map(|likeness| if likeness == 0.0 { f64::MIN } else { likeness }));
    }

    /// Gives each cluster the name of a state, taking the pairs in order of `affinity[cluster][state]`.
    fn rename(&mut self, affinity: &Matrix) {
        let states = affinity.n_rows();
        let mut pairs: Vec<usize> = (0..states * states).collect();
        pairs.sort_by(|&a, &b| affinity.values()[b].total_cmp(&affinity.values()[a]));
        let (mut names, mut taken) = (vec![None; states], vec![false; states]);
        for (cluster, state) in pairs.into_iter().map(|pair| (pair / states, pair % states)) {
            if names[cluster].is_none() && !taken[state] {
                (names[cluster], taken[state]) = (Some(state), true);
            }
        }
        self.labels.iter_mut().for_each(|label| *label = names[*label].unwrap_or(*label));
    }
}

/// A random distribution. The larger `evenness` is, the less its shares differ.
pub(super) fn random_shares(shares: &mut [f64], evenness: f64, rng: &mut Rng) {
    shares.fill_with(|| evenness + rng.sample::<f64, _>(Exp1));
    normalise(shares);
}
