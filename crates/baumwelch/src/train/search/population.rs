//! Several models in training at once, and how long to go on with them.

use crate::error::Result;
use crate::model::{Hmm, Objective};

/// The passes between two looks at the objectives.
pub(crate) const SLICE: usize = 4;

/// Models of one shape on one sample. Each back end of the search is one of these.
pub(crate) trait Population {
    /// Gives about this many passes to each model that is `active`, and perhaps to the others.
    fn advance(&mut self, active: &[bool], passes: usize) -> Result<()>;

    /// Each model's objective, up to a constant of the back end's; -∞ if it has failed.
    fn heights(&self) -> Vec<f64>;

    /// Each model, and its expected rows in each state.
    fn finish(self: Box<Self>) -> Vec<(Hmm, Vec<f64>)>;
}

/// A model after some training.
#[derive(Clone)]
pub(crate) struct Contender {
    /// Its place among those that it was trained with.
    pub index: usize,
    pub model: Hmm,
    /// Its expected rows in each state.
    pub visits: Vec<f64>,
    /// What contenders are ranked by: the objective, less what luck may have given.
    pub standing: f64,
    /// What more passes might add to that.
    pub hope: f64,
}

/// How one model's objective has risen.
#[derive(Clone)]
struct Course {
    height: f64,
    /// The gain in the latest slice, and what all later ones might gain.
    gain: f64,
    hope: f64,
}

impl Default for Course {
    fn default() -> Self {
        Self { height: f64::NEG_INFINITY, gain: f64::INFINITY, hope: f64::INFINITY }
    }
}

impl Course {
    /// Gains that shrink at a steady rate have a known sum, as in Aitken's method. Rates vary,
    /// so the hope is half as much again.
    fn reach(&mut self, height: f64, horizon: f64) {
        let gain = height - self.height;
        let slices = if gain < self.gain && self.gain.is_finite() {
            (1.5 * gain / (self.gain - gain)).max(1.0)
        } else {
            horizon
        };
        // A model that has failed, or has not moved, hopes for nothing.
        *self = Self { height, gain, hope: (slices.min(horizon) * gain).max(0.0) };
    }
}

/// When a race ends.
#[derive(Clone, Copy)]
pub(crate) struct Finish {
    pub most_passes: usize,
    /// A model goes on while its hope would take it past the leader, or past `bar`, by the
    /// `tolerance`. It may hope for this many more slices at its present pace.
    pub horizon: f64,
    pub tolerance: f64,
    pub bar: f64,
}

impl Finish {
    /// After this many passes, whatever the models gain.
    pub fn after(most_passes: usize) -> Self {
        Self { most_passes, horizon: 6.0, tolerance: f64::NEG_INFINITY, bar: f64::NEG_INFINITY }
    }

    /// The gain in a pass that could not add up to the tolerance.
    pub fn least_gain(&self) -> f64 {
        (self.tolerance / (self.horizon * SLICE as f64 * self.horizon.max(1.0))).max(1e-7)
    }
}

/// Trains a population until none of its models can gain anything that matters. Returns them, best
/// first, and how many were active in each slice.
pub(crate) fn race(
    mut population: Box<dyn Population + '_>,
    finish: Finish,
    objective: &Objective,
) -> Result<(Vec<Contender>, Vec<usize>)> {
    let mut courses = vec![Course::default(); population.heights().len()];
    let (mut active, mut slices) = (vec![true; courses.len()], Vec::new());
    while slices.len() * SLICE < finish.most_passes.max(1) && active.contains(&true) {
        slices.push(active.iter().filter(|&&active| active).count());
        population.advance(&active, SLICE)?;
        for (course, height) in courses.iter_mut().zip(population.heights()) {
            course.reach(height, finish.horizon);
        }
        let best = courses.iter().map(|course| course.height).fold(finish.bar, f64::max);
        active = courses
            .iter()
            .map(|course| course.height + course.hope > best + finish.tolerance)
            .collect();
    }
    let contender = |(index, ((model, visits), course)): (usize, ((Hmm, Vec<f64>), Course))| {
        let luck = if course.height.is_finite() { objective.luck(&model, &visits) } else { 0.0 };
        Contender { index, model, visits, standing: course.height - luck, hope: course.hope }
    };
    let mut contenders: Vec<_> =
        population.finish().into_iter().zip(courses).enumerate().map(contender).collect();
    rank(&mut contenders);
    Ok((contenders, slices))
}

/// Puts the best first. Those that differ only by what convergence leaves undone keep their order.
pub(crate) fn rank(contenders: &mut [Contender]) {
    contenders.sort_by_key(|contender| (-100.0 * contender.standing).round() as i64);
}
