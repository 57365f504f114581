//! k-means, seeded by greedy k-means++ (Arthur and Vassilvitskii, 2007).

use rand::RngExt;

use super::scalars::Rng;

/// Points that a centre is chosen from, and the most passes that then move the centres.
const TRIALS: usize = 4;
const PASSES: usize = 8;

/// Equally long lists of coordinates.
#[derive(Clone, Default)]
pub(crate) struct Points {
    pub width: usize,
    pub coordinates: Vec<f32>,
}

impl Points {
    pub fn zeros(count: usize, width: usize) -> Self {
        Self { width, coordinates: vec![0.0; count * width] }
    }

    pub fn len(&self) -> usize {
        self.coordinates.len() / self.width
    }

    pub fn at(&self, index: usize) -> &[f32] {
        &self.coordinates[index * self.width..][..self.width]
    }

    pub fn at_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.coordinates[index * self.width..][..self.width]
    }

    /// Replaces each coordinate by its rank among the points. Ties get their middle rank.
    pub fn rank(&mut self) {
        for axis in 0..self.width {
            let mut sorted =
                Vec::from_iter((0..self.len()).map(|index| (self.at(index)[axis], index)));
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut below = 0;
            for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
                let rank = below as f32 + 0.5 * ties.len() as f32;
                ties.iter().for_each(|&(_, index)| self.at_mut(index)[axis] = rank);
                below += ties.len();
            }
        }
    }
}

pub(crate) fn add_scaled(sum: &mut [f32], point: &[f32], factor: f32) {
    sum.iter_mut().zip(point).for_each(|(sum, coordinate)| *sum += factor * coordinate);
}

/// The squared distance, summed in eight parts so that it vectorises.
fn distance(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(a, b)| (a - b) * (a - b)).sum();
    if a.is_empty() {
        return rest;
    }
    let parts = a.iter().zip(b).fold([0.0; 8], |parts: [f32; 8], (a, b)| {
        std::array::from_fn(|i| parts[i] + (a[i] - b[i]) * (a[i] - b[i]))
    });
    rest + parts.iter().sum::<f32>()
}

/// The index of the centre nearest to `point`.
pub(crate) fn nearest(centres: &Points, point: &[f32]) -> usize {
    let mut best = (0, f32::INFINITY);
    for (index, centre) in centres.coordinates.chunks_exact(centres.width).enumerate() {
        let distance = distance(centre, point);
        best = if distance < best.1 { (index, distance) } else { best };
    }
    best.0
}

/// `count` centres, or fewer where there are fewer distinct points. `tight` ones minimise the
/// distances; others are merely spread out, and so differ more from one call to the next.
pub(crate) fn cluster_centres(points: &Points, count: usize, tight: bool, rng: &mut Rng) -> Points {
    let mut centres = seeds(points, count, if tight { TRIALS } else { 1 }, rng);
    for _ in 0..if tight { PASSES } else { 0 } {
        let mut moved = Points::zeros(centres.len(), centres.width);
        let mut sizes = vec![0.0; centres.len()];
        for point in points.coordinates.chunks_exact(points.width) {
            let cluster = nearest(&centres, point);
            add_scaled(moved.at_mut(cluster), point, 1.0);
            sizes[cluster] += 1.0;
        }
        for (cluster, size) in sizes.into_iter().enumerate() {
            for (sum, old) in moved.at_mut(cluster).iter_mut().zip(centres.at(cluster)) {
                *sum = if size > 0.0 { *sum / size } else { *old };
            }
        }
        if moved.coordinates == centres.coordinates {
            break;
        }
        centres = moved;
    }
    centres
}

/// Each seed is the best of `trials` points, drawn by their squared distance from those before.
fn seeds(points: &Points, count: usize, trials: usize, rng: &mut Rng) -> Points {
    let gaps_with = |gaps: &[f32], seed: usize| -> Vec<f32> {
        let all = gaps.iter().zip(points.coordinates.chunks_exact(points.width));
        all.map(|(gap, point)| gap.min(distance(point, points.at(seed)))).collect()
    };
    let total = |gaps: &[f32]| gaps.iter().map(|&gap| f64::from(gap)).sum::<f64>();
    let first = rng.random_range(0..points.len());
    let mut seeds = Points { width: points.width, coordinates: points.at(first).to_vec() };
    let mut gaps = gaps_with(&vec![f32::INFINITY; points.len()], first);
    while seeds.len() < count {
        let before = total(&gaps);
        let draws = (0..trials).filter_map(|_| {
            let mut left = rng.random::<f64>() * before;
            let seed = gaps.iter().position(|&gap| {
                left -= f64::from(gap);
                left < 0.0
            })?;
            let gaps = gaps_with(&gaps, seed);
            Some((total(&gaps), seed, gaps))
        });
        let Some((_, seed, after)) = draws.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        seeds.coordinates.extend_from_slice(points.at(seed));
        gaps = after;
    }
    seeds
}
