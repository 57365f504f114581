//! A chain's probabilities against each of its covariates, with bands.

use std::ops::Range;

use serde::Serialize;

use super::estimation::Estimation;
use super::points::completed;
use super::table::Estimate;
use crate::data::Dataset;
use crate::dynamics::{Chain, Effects};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::matrix::Matrix;
use crate::model::Hmm;

const MOST_COVARIATES: usize = 8;
/// The points along a number.
const POINTS: usize = 41;
/// With more states than this, the moves out of each are too many to show.
const MOST_ORIGINS: usize = 6;
/// The most free parameters × rows × states² for which there are bands. It takes some seconds.
const MOST_WORK: f64 = 5e9;

/// What [`Estimation::curves`] gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Curves {
    /// For each covariate: the long-run shares and the moves, if it drives those, and the start, if it has
    /// an effect of its own on that. Of over six states, the moves are left out.
    pub sets: Vec<CurveSet>,
    /// Why there are no intervals, if there are none.
    pub without_bands: Option<String>,
}

/// Some probabilities against one covariate, with the others at their centres or first levels.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurveSet {
    /// The name of the covariate.
    pub covariate: String,
    /// Its levels, if it is text.
    pub levels: Vec<String>,
    /// Its values, which span nearly all those in the data, or else the indices of its levels.
    pub values: Vec<f64>,
    /// `long_run_shares`, `transitions` or `start`.
    pub parameter: &'static str,
    /// For transitions, the state that they leave.
    pub from: Option<usize>,
    /// One for each state that is possible, other than that.
    pub curves: Vec<Curve>,
}

/// The probability of one state at each value of a [`CurveSet`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The state.
    pub state: usize,
    /// Its probabilities.
    pub estimates: Vec<f64>,
    /// The ends of their intervals, which are NaN where there is none.
    pub intervals: Vec<[f64; 2]>,
}

impl Estimation {
    /// The curves of the first eight covariates that drive the chain of a `model`. They have intervals if
    /// it was fitted to `data`, unless those would take long. [`at`](Self::at) plays no part.
    pub fn curves(&self, engine: &Engine, model: &Hmm, data: &Dataset) -> Result<Curves> {
        model.validate()?;
        data.check(model, engine)?;
        let drivers = (0..model.covariates.len()).filter(|&at| drives(model, at).contains(&true));
        // Each set with the rows of its points.
        let (mut points, mut sets) = (Vec::new(), Vec::new());
        for at in drivers.take(MOST_COVARIATES) {
            let values = match model.covariates[at].levels.len() {
                0 => spanning(data, at),
                levels => (0..levels).map(|level| level as f64).collect(),
            };
            let rows = points.len()..points.len() + values.len();
            points.extend(values.iter().map(|&value| point(model, at, value)));
            sets.extend(sets_along(model, at, &values)?.into_iter().map(|set| (set, rows.clone())));
        }
        if sets.is_empty() {
            return Ok(Curves::default());
        }
        let estimation = Self { at: Matrix::from_rows(&points)?, ..self.clone() };
        let without_bands = estimation.add_bands(engine, model, data, &mut sets)?;
        Ok(Curves { sets: sets.into_iter().map(|it| it.0).collect(), without_bands })
    }

    /// Gives the curves at its points their intervals, or else returns why it cannot.
    fn add_bands(
        &self,
        engine: &Engine,
        model: &Hmm,
        data: &Dataset,
        sets: &mut [(CurveSet, Range<usize>)],
    ) -> Result<Option<String>> {
        let work_per_row = model.n_parameters(self.update) * model.n_states().pow(2);
        if work_per_row as f64 * data.n_rows() as f64 > MOST_WORK {
            return Ok(Some("they would take long for a model and data of this size".into()));
        }
        match self.estimates(engine, model, data) {
            Ok(estimates) => {
                estimates.rows.iter().for_each(|row| place_interval(row, sets));
                Ok(None)
            }
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(Error::NotFitted { .. }) => Ok(Some("the model is not a fit to these data".into())),
            Err(error) => Ok(Some(error.to_string())),
        }
    }
}

/// Whether the covariate `at` this place has an effect on the transitions, and on the start.
fn drives(model: &Hmm, at: usize) -> [bool; 2] {
    let has_it = |effects: &Effects| effects.covariates.contains(&model.covariates[at].name);
    model.chain.effects().map(|effects| effects.is_some_and(has_it))
}

/// A row of [`Estimation::at`] in which only the covariate `at` this place has a `value`.
fn point(model: &Hmm, at: usize, value: f64) -> Vec<f64> {
    (0..model.covariates.len()).map(|it| if it == at { value } else { f64::NAN }).collect()
}

/// The curves over these `values` of the covariate `at` this place, without intervals.
fn sets_along(model: &Hmm, at: usize, values: &[f64]) -> Result<Vec<CurveSet>> {
    let chain_at = |&value: &f64| model.chain_at(&completed(model, &point(model, at, value)));
    let chains = values.iter().map(chain_at).collect::<Result<Vec<_>>>()?;
    let (covariate, states) = (&model.covariates[at], model.n_states());
    // `rows` has the probability of each state at each value.
    let set = |parameter, from, rows: Vec<Vec<f64>>| {
        let curve = |state: usize| Curve {
            state,
            estimates: rows.iter().map(|row| row[state]).collect(),
            intervals: vec![[f64::NAN; 2]; rows.len()],
        };
        let curves = (0..states).filter(|&it| Some(it) != from).map(curve);
        let curves = curves.filter(|it| it.estimates.iter().any(|&it| it > 0.0)).collect();
        let (covariate, levels) = (covariate.name.clone(), covariate.levels.clone());
        CurveSet { covariate, levels, values: values.to_vec(), parameter, from, curves }
    };
    let ([drives_moves, drives_start], mut sets) = (drives(model, at), Vec::new());
    if drives_moves {
        let shares = chains.iter().map(Chain::stationary).collect::<Result<_>>()?;
        sets.push(set("long_run_shares", None, shares));
        for from in (0..states).filter(|_| states <= MOST_ORIGINS) {
            let moves = chains.iter().map(|it| it.transitions[from].to_vec()).collect();
            sets.push(set("transitions", Some(from), moves));
        }
    }
    if drives_start {
        sets.push(set("start", None, chains.iter().map(|it| it.start.clone()).collect()));
    }
    sets.retain(|set| !set.curves.is_empty());
    Ok(sets)
}

/// Gives its interval to any curve that shows this estimate.
fn place_interval(
    Estimate { quantity, lower, upper, .. }: &Estimate,
    sets: &mut [(CurveSet, Range<usize>)],
) {
    let Some(point) = quantity.point else { return };
    let (from, state) =
        if quantity.to.is_some() { (quantity.state, quantity.to) } else { (None, quantity.state) };
    for (set, points) in sets {
        if points.contains(&point) && (set.parameter, set.from) == (quantity.parameter, from) {
            let own = set.curves.iter_mut().filter(|curve| Some(curve.state) == state);
            own.for_each(|curve| curve.intervals[point - points.start] = [*lower, *upper]);
        }
    }
}

/// Even steps over the middle 99% of a covariate's values, so that an outlier does not stretch them.
fn spanning(data: &Dataset, covariate: usize) -> Vec<f64> {
    const MOST_SAMPLED: usize = 10_000;
    /// One value in this many is left out at each end.
    const VALUES_PER_OUTLIER: usize = 200;
    let rows = (0..data.n_rows()).step_by(data.n_rows().div_ceil(MOST_SAMPLED));
    let values = data.covariates().map(|it| rows.map(|row| it.cell(row, covariate)));
    let mut sample = Vec::from_iter(values.into_iter().flatten().filter(|it| it.is_finite()));
    sample.sort_unstable_by(f64::total_cmp);
    let ends =
        |left_out: usize| Some((*sample.get(left_out)?, sample[sample.len() - 1 - left_out]));
    let spans = [sample.len() / VALUES_PER_OUTLIER, 0]
        .into_iter()
        .filter_map(ends)
        .find(|(least, most)| least < most);
    let only = sample.first().copied().unwrap_or(0.0);
    let (least, most) = spans.unwrap_or((only - 1.0, only + 1.0));
    (0..POINTS).map(|point| least + (most - least) * point as f64 / (POINTS - 1) as f64).collect()
}
