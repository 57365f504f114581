//! The M-step of a regression.
//!
//! The intercepts and slopes take a Newton step. For an additive shift that is weighted least squares.
//! Otherwise it is shortened to the top of a bound that holds for every row, so the objective cannot
//! fall, and near the optimum it is the whole step. The base's own M-step then follows.

use nalgebra::{DMatrix, DVector};

use super::newton::{Block, Derivatives, System};
use super::parts::{Link, Regression};
use super::predictor::Predictor;
use super::response::{Response, as_gaussian};
use super::restate::{base_sums, restate};
use super::sums::{Layout, bend, longest_shift};
use crate::emission::family::HasFamily;
use crate::emission::scalar::law::{Law, Remainder};
use crate::emission::scalar::negative_binomial::NegativeBinomial;
use crate::math::{RisingFactorial, add, climb};
use crate::matrix::Matrix;
use crate::params::{Groups, SMOOTHING_ROWS, Update};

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
            let cell = |row, at| sums[layout.table(state, column)][row * layout.row() + at];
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
        let (predictor, free) =
            (self.predictor(), vec![Vec::new(); self.base().parameters().len()]);
        let entries = self
            .derivatives(&predictor, sums, Update::exact(&free))
            .into_iter()
            .zip(Response::all(self.base()));
        let of_entry = |((own, response), slopes): ((Derivatives, Response), &[f64])| {
            let variances =
                (own.curvature * response.precision()).cholesky().map(|it| it.inverse());
            let pairs = (1..).zip(slopes.iter().zip(&predictor.scales));
            pairs
                .map(|(at, (slope, scale))| {
                    (slope * scale, variances.as_ref().map(|it| it[(at, at)].sqrt() * scale))
                })
                .collect()
        };
        entries
            .zip(predictor.slopes.rows())
            .filter(|_| self.link() != Link::Identity)
            .map(of_entry)
            .collect()
    }

    /// The groups of states whose intercepts take part in the Newton step.
    fn moving_intercepts(&self, update: Update) -> Groups {
        let may_move = |&state: &usize| match self.base().family() {
            // The deviation moves with the mean, which keeps the shape.
            "gamma" => update.free[1].iter().any(|group| group[..] == [state]),
            _ => true,
        };
        update.free[0].iter().filter(|group| group.iter().all(may_move)).cloned().collect()
    }

    /// Entries × (1 + regressors) of steps, and for each column a lower bound on what they gain.
    fn steps(&self, predictor: &Predictor, sums: &[f64], update: Update) -> (Matrix, Vec<f64>) {
        let (layout, width, link) = (self.layout(predictor), predictor.width, self.link());
        let (intercepts, none) = (self.moving_intercepts(update), Vec::new());
        let ranges = [1..1 + predictor.terms, 1 + predictor.terms..layout.order];
        let tables = ranges
            .into_iter()
            .filter(|it| !it.is_empty())
            .zip(&update.free[self.base().parameters().len()..]);
        let tables = [(0..1, &intercepts)].into_iter().chain(tables);
        let mut blocks: Vec<Block> =
            Vec::from_iter(tables.map(|(coefficients, free)| Block { coefficients, free }));

        // Correlations between columns matter only where states of different ones share a slope.
        let shares = blocks.iter().flat_map(|block| block.free).any(|group| group.len() > 1);
        let (gaussian, responses) = (as_gaussian(self.base()), Response::all(self.base()));
        let together = (
            if shares { layout.states } else { 1 },
            if shares && gaussian.is_some_and(|it| it.covariances.kind.is_matrix()) {
                width
            } else {
                1
            },
        );
        let precisions = gaussian
            .filter(|_| shares)
            .map(|it| Vec::from_iter((0..layout.states).map(|state| it.precision(state))));
        let precision = |state: usize, i: usize, j: usize| {
            precisions
                .as_ref()
                .map_or(responses[state * width + i].precision(), |it| it[state][(i, j)])
        };

        let derivatives = self.derivatives(predictor, sums, update);
        let (mut steps, mut gains) =
            (Matrix::filled(derivatives.len(), layout.order, 0.0), vec![0.0; width]);
        for (state, column) in (0..layout.states)
            .step_by(together.0)
            .flat_map(|it| (0..width).step_by(together.1).map(move |j| (it, j)))
        {
            let system =
                System { states: state..state + together.0, columns: column..column + together.1 };
            for free in [&intercepts, &none] {
                blocks[0].free = free;
                system.entries(width).for_each(|entry| steps[entry].fill(0.0));
                let rise =
                    system.solve((&derivatives, width), &blocks, precision, |entry, at, step| {
                        steps[entry][at] = step
                    });
                if link == Link::Identity {
                    break;
                }
                let longest = |entry: usize| {
                    longest_shift(&steps[entry], &sums[layout.reaches()], &predictor.scales)
                };
                let longest = system
                    .entries(width)
                    .map(longest)
                    .fold(f64::MIN_POSITIVE, f64::max)
                    .min(f64::MAX);
                let share = longest.ln_1p() / longest;
                system
                    .entries(width)
                    .for_each(|entry| steps[entry].iter_mut().for_each(|it| *it *= share));
                let is_storable = |entry: usize| {
                    let mean = self.intercepts().values()[entry];
                    let moved = link.apply(mean) + steps[entry][0];
                    let most = if link == Link::Logit { LARGEST_LOGIT } else { MOST_LOG };
                    steps[entry][0] == 0.0
                        || (-MOST_LOG..most).contains(&moved)
                        || moved.abs() < link.apply(mean).abs()
                };
                if system.entries(width).all(is_storable) {
                    gains[column] += rise * share * (1.0 - share * bend(share * longest));
                    break;
                }
            }
        }
        (steps, gains)
    }

    /// Moves the negative binomial shapes of a column, if that gains more than `to_beat`. Their bound
    /// holds only while the means stay, so each M-step does whichever gains more.
    fn move_shapes(
        &mut self,
        column: usize,
        to_beat: f64,
        (layout, sums): (Layout, &[f64]),
        update: Update,
    ) -> bool {
        let (base, width) = (self.base(), self.base().width());
        let (tables, imagined) = (base.parameters(), base.imagined(self.of_base(update)));
        let gain = |state: usize, new: f64| {
            let [mean, old] = [0, 1].map(|table| tables[table].1[state][column]);
            let own = |sum: usize| sums[layout.base_of(state)][sum * width + column];
            let &[logs, shares, squares, counted, counted_squares] =
                &sums[layout.shape_sums(state, column)]
            else {
                return 0.0;
            };
            // The odds of every row's share q are multiplied by 1 + t. That bounds ln(1 + t q) above.
            let t = old / new - 1.0;
            let curve = if t > 0.0 { t - t.ln_1p() } else { 0.5 * t * t };
            let growth = t * (counted + new * shares) - curve * (counted_squares + new * squares);
            let [before, after] = [old, new].map(|shape| {
                let terms = NegativeBinomial::coefficients([mean, shape])
                    .into_iter()
                    .zip(&imagined[state * width + column]);
                terms
                    .filter(|(it, _)| it.is_finite())
                    .map(|(coefficient, sum)| coefficient * sum)
                    .sum::<f64>()
            });
            RisingFactorial::gain(&[mean, old], &[mean, new], &[own(2), own(3)])
                + own(0) * t.ln_1p()
                - (new - old) * logs
                - growth
                + after
                - before
        };
        let (low, high) = NegativeBinomial::bounds(1);
        let best = |group: &Vec<usize>| {
            let old = tables[1].1[group[0]][column];
            let height = |distance: f64| {
                group.iter().map(|&state| gain(state, old * distance.exp())).sum::<f64>()
            };
            let distance = climb(
                height,
                (low / old).ln().clamp(-1.0, 0.0)..=(high / old).ln().clamp(0.0, 1.0),
            );
            (old * distance.exp(), height(distance))
        };
        let moves = Vec::from_iter(update.free[1].iter().map(best));
        let is_better = moves.iter().map(|(_, gain)| gain).sum::<f64>() > to_beat;
        let shapes = self.base.family_mut().parameters_mut().swap_remove(1).1;
        for (group, (shape, _)) in update.free[1].iter().zip(moves).filter(|_| is_better) {
            group.iter().for_each(|&state| shapes[state][column] = shape);
        }
        is_better
    }

    /// Shifts each entry's mean by the first of its `steps`, which becomes what rounding left of it.
    fn move_intercepts(&mut self, steps: &mut Matrix) {
        let (link, is_gamma) = (self.link(), self.base().family() == "gamma");
        let mut tables = self.base.family_mut().parameters_mut();
        for (entry, step) in steps.rows_mut().enumerate().filter(|(_, step)| step[0] != 0.0) {
            let old = tables[0].1.values()[entry];
            let new = tables[0].0.domain.accept(old, link.shifted(old, step[0]));
            tables[0].1.values_mut()[entry] = new;
            if is_gamma {
                tables[1].1.values_mut()[entry] *= new / old;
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
        let exact = restate(self.base(), &predictor, &steps, &mut sums);
        let (sums, update) = (base_sums(self.base(), layout, &sums), self.of_base(update));
        [exact, self.base.family_mut().maximise(&sums, update)].concat()
    }
}
