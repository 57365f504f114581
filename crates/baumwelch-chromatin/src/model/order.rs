//! Orders states and marks so that similar ones are neighbours.

use super::Model;
use crate::error::Result;
use crate::files::states::Ordering;
use crate::flags::{Arguments, Flag};
use crate::parallel;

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

    /// Its highest correlation with any of `others`.
    pub fn best_correlation(&self, others: &[Self]) -> f64 {
        others.iter().map(|other| self.correlation(other)).fold(-1.0, f64::max)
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
    let distances: Vec<Vec<f64>> = parallel::map(0..count, row);
    let neighbours = Neighbours::new(count, |one, other| distances[one][other]);
    let walk = |first| neighbours.path(first);
    let length = |first| walk(first).windows(2).map(|step| distances[step[0]][step[1]]).sum();
    let lengths: Vec<f64> = parallel::map(0..count, length);
    let least = lengths.iter().copied().fold(f64::INFINITY, f64::min);
    walk(lengths.iter().position(|&length| length <= least + TIE).unwrap_or(0))
}

/// For each item, all of them from the nearest to the furthest; of equals, the lowest first.
pub(crate) struct Neighbours(Vec<Vec<u16>>);

impl Neighbours {
    /// `count` is at most the limit on marks.
    pub fn new(count: usize, distance: impl Fn(usize, usize) -> f64 + Sync) -> Self {
        let sorted = |one| {
            let mut others: Vec<_> =
                (0..count).map(|other| (distance(one, other), other as u16)).collect();
            others.sort_by(|a, b| a.0.total_cmp(&b.0));
            others.iter().map(|&(_, other)| other).collect()
        };
        Self(parallel::map(0..count, sorted))
    }

    /// Visits all the items from `first`, always moving to the nearest new one.
    pub fn path(&self, first: usize) -> Vec<usize> {
        let mut visited = vec![false; self.0.len()];
        let next = |&here: &usize| {
            visited[here] = true;
            self.0[here].iter().find(|&&item| !visited[usize::from(item)]).map(|&item| item.into())
        };
        std::iter::successors(Some(first), next).collect()
    }
}
