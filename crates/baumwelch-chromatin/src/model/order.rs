//! Orders states and marks so that similar ones are neighbours.

use rayon::prelude::*;

use super::Model;
use crate::error::Result;
use crate::files::states::Ordering;
use crate::flags::{Arguments, Flag};

pub(crate) const FLAGS: &[Flag] = &[
    ("-stateordering rule", "number the states by `emission` or `transition` similarity"),
    ("-holdcolumnorder", "keep the marks of the emissions table in their input order"),
];

/// The rule that `-stateordering` names.
pub(crate) fn requested(arguments: &Arguments) -> Result<Option<Ordering>> {
    match arguments.text("-stateordering") {
        None => Ok(None),
        Some("emission") => Ok(Some(Ordering::Emission)),
        Some("transition") => Ok(Some(Ordering::Transition)),
        Some(other) => {
            let cause = format!("-stateordering must be emission or transition, not {other}");
            Err(arguments.refuse(cause))
        }
    }
}

/// The states of `model` in the order that `rule` gives them.
pub(crate) fn states(model: &Model, rule: Ordering) -> Vec<usize> {
    let count = model.state_count();
    match rule {
        Ordering::Emission => {
            let presence = |state| (0..model.marks.len()).map(move |m| model.emission(state, m)[1]);
            by_correlation((0..count).map(|state| Profile::new(presence(state))).collect())
        }
        Ordering::Transition => shortest_path(count, |one, other| {
            2.0 - (model.transition(one, other) + model.transition(other, one))
        }),
        Ordering::User | Ordering::Fixed => (0..count).collect(),
    }
}

/// The marks of `model` by correlation or, with `hold`, as they are.
pub(crate) fn marks(model: &Model, hold: bool) -> Vec<usize> {
    let marks = 0..model.marks.len();
    if hold {
        return marks.collect();
    }
    let presence = |mark| (0..model.state_count()).map(move |state| model.emission(state, mark)[1]);
    by_correlation(marks.map(|mark| Profile::new(presence(mark))).collect())
}

/// A vector centred and scaled to length 1, or all zeros if it is constant.
pub(crate) struct Profile(Vec<f64>);

impl Profile {
    pub fn new(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        // Measuring from the first value leaves a constant vector exactly 0.
        let first = values[0];
        let mean = values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64;
        values.iter_mut().for_each(|value| *value = *value - first - mean);
        let length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
        if length > 0.0 {
            values.iter_mut().for_each(|value| *value /= length);
        }
        Self(values)
    }

    /// Pearson's.
    pub fn correlation(&self, other: &Self) -> f64 {
        self.0.iter().zip(&other.0).map(|(a, b)| a * b).sum()
    }
}

fn by_correlation(profiles: Vec<Profile>) -> Vec<usize> {
    shortest_path(profiles.len(), |one, other| {
        (1.0 - profiles[one].correlation(&profiles[other])).max(0.0).sqrt()
    })
}

/// The shortest of the nearest-neighbour paths from each item.
fn shortest_path(count: usize, distance: impl Fn(usize, usize) -> f64 + Sync) -> Vec<usize> {
    /// A path and its reverse differ by rounding alone, which must not choose between them.
    const TIE: f64 = 1e-9;
    let row = |one| (0..count).map(|other| distance(one, other)).collect();
    let distances: Vec<Vec<f64>> = (0..count).into_par_iter().map(row).collect();
    let walk = |first| nearest_neighbour_path(count, first, |one, other| distances[one][other]);
    let length = |first| walk(first).windows(2).map(|step| distances[step[0]][step[1]]).sum();
    let lengths: Vec<f64> = (0..count).into_par_iter().map(length).collect();
    let least = lengths.iter().copied().fold(f64::INFINITY, f64::min);
    walk(lengths.iter().position(|&length| length <= least + TIE).unwrap_or(0))
}

/// Visits `count` items from `first`, always moving to the nearest new one; ties go to the lowest.
pub(crate) fn nearest_neighbour_path(
    count: usize,
    first: usize,
    distance: impl Fn(usize, usize) -> f64,
) -> Vec<usize> {
    let mut left: Vec<usize> = (0..count).filter(|&item| item != first).collect();
    let (mut path, mut here) = (vec![first], first);
    while !left.is_empty() {
        let mut nearest = (0, f64::INFINITY);
        for (place, &item) in left.iter().enumerate() {
            let distance = distance(here, item);
            if distance < nearest.1 {
                nearest = (place, distance);
            }
        }
        here = left.remove(nearest.0);
        path.push(here);
    }
    path
}
