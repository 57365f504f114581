//! The M-step of a regression.
//!
//! The intercepts and slopes take a Newton step. For an additive shift that is weighted least squares.
//! Otherwise it is shortened to the top of a bound that holds for every row, so the objective cannot
//! fall, and near the optimum it is the whole step. The base's own M-step then follows.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::newton::{Block, Derivatives, System};
use super::parts::{Link, Regression};
use super::predictor::Predictor;
use super::response::{Response, as_gaussian};
use super::restate::{base_sums, restate};
use super::sums::{Layout, bend, longest_shift};
use crate::emission::family::HasFamily;
use crate::math::add;
use crate::matrix::Matrix;
use crate::params::{Groups, SMOOTHING_ROWS, Update, is_free_alone};

/// Under smoothing, a slope of b for each scale of its regressor costs ½ b² times this: the curvature
/// that smoothing's rows would give a probability of ½. It keeps separated data from an endless slope.
const RIDGE: f64 = SMOOTHING_ROWS / 4.0;
/// A probability with larger odds has too few digits left for the step of its logit.
const LARGEST_LOGIT: f64 = 20.0;
/// No intercept moves further from 0 than this, on the scale of a logarithm or a logit.
const MOST_LOG: f64 = 250.0;

#[allow(private_bounds, reason = "only an `Emission` can be a base")]
impl<E: HasFamily> Regression<E> {
    pub(crate) fn predictor(&self) -> Predictor {
        Predictor::new(&self.regressors, self.intercepts().n_rows(), self.intercepts().n_columns())
    }

    pub(super) fn layout(&self, predictor: &Predictor) -> Layout {
        Layout::new(predictor, self.base().n_sums(), Response::all(self.base())[0])
    }

    /// The update of the base's own tables.
    pub(super) fn of_base<'a>(&self, update: Update<'a>) -> Update<'a> {
        Update { free: &update.free[..self.base().parameters().len()], ..update }
    }

    fn ridge(&self, update: Update) -> f64 {
        if update.smoothing.is_some() && self.link() != Link::Identity { RIDGE } else { 0.0 }
    }

    /// What smoothing takes off the objective for the slopes.
    pub(super) fn penalty(&self, update: Update) -> f64 {
        if self.ridge(update) == 0.0 || update.free.iter().all(Vec::is_empty) {
            return 0.0;
        }
        let Predictor { slopes, scales, .. } = self.predictor();
        let sizes = slopes.values().iter().zip(scales.iter().cycle());
        0.5 * RIDGE * sizes.map(|(slope, scale)| (slope * scale).powi(2)).sum::<f64>()
    }

    /// Those of each entry, with the prior's and smoothing's.
    fn derivatives(&self, predictor: &Predictor, sums: &[f64], update: Update) -> Vec<Derivatives> {
        let (base, layout, width) = (self.base(), self.layout(predictor), predictor.width);
        let (imagined, ridge) = (base.imagined(self.of_base(update)), self.ridge(update));
        let of_entry = |(entry, response): (usize, Response)| {
            let (state, column) = (entry / width, entry % width);
            let cell = |row, at| sums[layout.cell(state, column, row, at)];
            let mut slope =
                DVector::from_fn(layout.order, |row, _| cell(row, layout.output(column)));
            let mut curvature = DMatrix::from_fn(layout.order, layout.order, cell);
            let (first, second) = match as_gaussian(base) {
                Some(gaussian) => gaussian.imagined_residuals(state, column),
                None => response.imagined_derivatives(imagined.rows().nth(entry).unwrap_or(&[])),
            };
            (slope[0], curvature[(0, 0)]) = (slope[0] + first, curvature[(0, 0)] + second);
            for (at, (value, scale)) in
                (1..).zip(predictor.slopes[entry].iter().zip(&predictor.scales))
            {
                let weight =
                    if ridge > 0.0 { ridge * scale * scale / response.precision() } else { 0.0 };
                (slope[at], curvature[(at, at)]) =
                    (slope[at] - weight * value, curvature[(at, at)] + weight);
            }
            Derivatives { slope, curvature }
        };
        Response::all(base).into_iter().enumerate().map(of_entry).collect()
    }

    /// For each entry, each slope and its standard error if the states were known, both for one scale of
    /// its regressor. There are none for an additive shift, whose slopes have units and cannot run away.
    pub(crate) fn standardised_slopes(&self, sums: &[f64]) -> Vec<Vec<(f64, Option<f64>)>> {
        if self.link() == Link::Identity {
            return Vec::new();
        }
        let (predictor, free) =
            (self.predictor(), vec![Vec::new(); self.base().parameters().len()]);
        let derivatives = self.derivatives(&predictor, sums, Update::exact(&free));
        let entries = derivatives.into_iter().zip(Response::all(self.base()));
        let of_entry = |((own, response), slopes): ((Derivatives, Response), &[f64])| {
            let variances =
                (own.curvature * response.precision()).cholesky().map(|it| it.inverse());
            let error = |at: usize| variances.as_ref().map(|it| it[(at, at)].sqrt());
            let pairs = (1..).zip(slopes.iter().zip(&predictor.scales));
            pairs
                .map(|(at, (slope, scale))| (slope * scale, error(at).map(|it| it * scale)))
                .collect()
        };
        entries.zip(predictor.slopes.rows()).map(of_entry).collect()
    }

    /// The groups of states whose intercepts take part in the Newton step.
    fn moving_intercepts(&self, update: Update) -> Groups {
        // Any table that moves with the mean must be free to do so.
        let followers = &update.free[1..self.n_moving_tables()];
        let may_move = |&state: &usize| followers.iter().all(|free| is_free_alone(free, state));
        update.free[0].iter().filter(|group| group.iter().all(may_move)).cloned().collect()
    }

    /// The blocks of coefficients: these free `intercepts`, and then each table of slopes.
    fn blocks<'a>(
        &self,
        predictor: &Predictor,
        intercepts: &'a Groups,
        update: Update<'a>,
    ) -> Vec<Block<'a>> {
        let first_lag = 1 + predictor.terms;
        let slopes = [1..first_lag, first_lag..1 + predictor.size()];
        let free = &update.free[self.base().parameters().len()..];
        let slopes = slopes.into_iter().filter(|it| !it.is_empty()).zip(free);
        let all = [(0..1, intercepts)].into_iter().chain(slopes);
        all.map(|(coefficients, free)| Block { coefficients, free }).collect()
    }

    /// The sets of entries that must be solved for together. Each is alone unless states `share` a
    /// coefficient, and only then do correlations between the columns matter.
    fn systems(&self, predictor: &Predictor, share: bool) -> Vec<System> {
        let is_correlated =
            as_gaussian(self.base()).is_some_and(|it| it.covariances.kind.is_matrix());
        let split = |count: usize, is_whole: bool| {
            let size = if is_whole { count } else { 1 };
            (0..count).step_by(size).map(move |first| first..first + size)
        };
        let of_states = |states: Range<usize>| {
            split(predictor.width, share && is_correlated)
                .map(move |columns| System { states: states.clone(), columns })
        };
        split(predictor.n_states(), share).flat_map(of_states).collect()
    }

    /// Whether an entry's intercept keeps its digits after this `step` on a logarithm or a logit.
    fn is_storable(&self, entry: usize, step: f64) -> bool {
        let now = self.link().apply(self.intercepts().values()[entry]);
        let most = if self.link() == Link::Logit { LARGEST_LOGIT } else { MOST_LOG };
        step == 0.0 || (-MOST_LOG..most).contains(&(now + step)) || (now + step).abs() < now.abs()
    }

    /// Entries × (1 + regressors) of steps, and for each column a lower bound on what they gain.
    fn steps(&self, predictor: &Predictor, sums: &[f64], update: Update) -> (Matrix, Vec<f64>) {
        let (layout, width) = (self.layout(predictor), predictor.width);
        let (intercepts, none) = (self.moving_intercepts(update), Vec::new());
        let mut blocks = self.blocks(predictor, &intercepts, update);
        let share = blocks.iter().flat_map(|block| block.free).any(|group| group.len() > 1);
        let responses = Response::all(self.base());
        let precisions = (share && as_gaussian(self.base()).is_some()).then(|| self.precisions());
        let precision = |state: usize, i: usize, j: usize| match &precisions {
            Some(precisions) => precisions[state][(i, j)],
            None => responses[state * width + i].precision(),
        };

        let derivatives = self.derivatives(predictor, sums, update);
        let mut steps = Matrix::filled(derivatives.len(), layout.order, 0.0);
        let mut gains = vec![0.0; width];
        for system in self.systems(predictor, share) {
            let entries = || system.entries(width);
            // If an intercept would go too far, the slopes move without the intercepts.
            for free in [&intercepts, &none] {
                blocks[0].free = free;
                entries().for_each(|entry| steps[entry].fill(0.0));
                let write = |entry: usize, at: usize, step| steps[entry][at] = step;
                let rise = system.solve((&derivatives, width), &blocks, precision, write);
                if self.link() == Link::Identity {
                    break;
                }
                let gain = shorten(&mut steps, entries(), rise, &sums[layout.reaches()], predictor);
                if entries().all(|entry| self.is_storable(entry, steps[entry][0])) {
                    gains[system.columns.start] += gain;
                    break;
                }
            }
        }
        (steps, gains)
    }

    /// Shifts each entry's mean by the first of its `steps`, which becomes what rounding left of it.
    fn move_intercepts(&mut self, steps: &mut Matrix) {
        let (link, moving) = (self.link(), self.n_moving_tables());
        let mut tables = self.base.family_mut().parameters_mut();
        for (entry, step) in steps.rows_mut().enumerate().filter(|(_, step)| step[0] != 0.0) {
            let old = tables[0].1.values()[entry];
            let new = tables[0].0.domain.accept(old, link.shifted(old, step[0]));
            tables[0].1.values_mut()[entry] = new;
            for (_, follower) in &mut tables[1..moving] {
                follower.values_mut()[entry] *= new / old;
            }
            step[0] = if new == old { 0.0 } else { link.apply(new) - link.apply(old) };
        }
    }

    /// The M-step. Returns the collapsed states.
    pub(super) fn climb(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let mut predictor = self.predictor();
        let (layout, width) = (self.layout(&predictor), predictor.width);
        let (mut steps, gains) = self.steps(&predictor, sums, update);
        let has_shapes = Response::all(self.base())[0].is_negative_binomial();
        for column in (0..width).filter(|_| has_shapes) {
            if self.move_shapes(column, gains[column], (layout, sums), update) {
                steps.rows_mut().skip(column).step_by(width).for_each(|step| step.fill(0.0));
            }
        }
        self.move_intercepts(&mut steps);
        for (slopes, step) in predictor.slopes.rows_mut().zip(steps.rows()) {
            add(slopes, &step[1..]);
        }
        predictor.store(&mut self.regressors);
        if layout.base == 0 || has_shapes {
            return Vec::new();
        }
        let mut sums = sums.to_vec();
        // Smoothing adds squares of its own, so a floor under the others could raise a variance.
        let floored = update.smoothing.is_none();
        let exact = restate(self.base(), &predictor, &steps, &mut sums, floored);
        let (sums, update) = (base_sums(self.base(), layout, &sums), self.of_base(update));
        [exact, self.base.family_mut().maximise(&sums, update)].concat()
    }
}

/// Shortens the Newton `steps` of some entries to the top of the bound, and returns the least that they
/// then gain. `rise` is their product with the gradient.
fn shorten(
    steps: &mut Matrix,
    entries: impl Iterator<Item = usize> + Clone,
    rise: f64,
    reaches: &[f64],
    predictor: &Predictor,
) -> f64 {
    let shifts =
        entries.clone().map(|entry| longest_shift(&steps[entry], reaches, &predictor.scales));
    let longest = shifts.fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);
    let share = longest.ln_1p() / longest;
    entries.for_each(|entry| steps[entry].iter_mut().for_each(|it| *it *= share));
    rise * share * (1.0 - share * bend(share * longest))
}
