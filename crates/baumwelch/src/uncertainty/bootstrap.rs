//! The parametric bootstrap: fits to data sets that are drawn from the fitted model.

use rand::{RngExt, SeedableRng};

use super::coordinates::Coordinates;
use super::listing::Listing;
use super::range::Range;
use super::replicate::Template;
use super::table::{Estimates, Status};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::limits;
use crate::math::{Rng, add, wrapped};
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm};
use crate::params::Params;
use crate::train::Training;

/// Each fit starts with no probability under this, since Baum-Welch is slow to leave a bound.
const LEAST_START: f64 = 1e-3;
/// The rows of all the data sets that are held at once, unless one alone has more.
const ROWS_AT_ONCE: usize = 1 << 20;
/// The share of a normal distribution that is within two standard deviations of its mean.
const WITHIN_TWO_ERRORS: f64 = 0.9545;

pub(super) struct Bootstrap<'a> {
    template: Template<'a>,
    count: usize,
}

impl<'a> Bootstrap<'a> {
    pub fn new(model: &'a Hmm, data: &'a Dataset<'a>, count: usize) -> Result<Self> {
        Ok(Self { template: Template::new(model, data)?, count })
    }

    /// The quantities of each fit that neither fails nor collapses.
    pub fn draws(
        &self,
        engine: &Engine,
        coordinates: &Coordinates,
        update: Params,
        points: &Matrix,
        seed: u64,
    ) -> Result<Vec<Vec<f64>>> {
        let (model, start) = (coordinates.model, coordinates.off_bounds(LEAST_START)?);
        limits::check_table_memory(self.count * Listing::values(model, points)?.len())?;
        let training = Training {
            initialise: Params::empty(),
            update,
            accelerate: true,
            ..Training::default()
        };
        let (free, mut rng) = (Freedom::new(model, update, &[])?, Rng::seed_from_u64(seed));
        let seeds = Vec::from_iter((0..self.count).map(|_| rng.random::<u64>()));
        let (mut draws, mut fault, alone) = (Vec::new(), None, engine.sequential());
        for seeds in seeds.chunks((ROWS_AT_ONCE / self.template.n_rows().max(1)).max(1)) {
            let drawn = engine.map(seeds, |&seed| self.template.draw(seed));
            let (sets, paths): (Vec<_>, Vec<_>) = drawn.into_iter().collect::<Result<_>>()?;
            let fits = training.fit_each(engine, &start, &sets);
            let outcomes =
                engine.map(fits.into_iter().zip(sets.iter().zip(&paths)), |(fit, (data, path))| {
                    let fit = fit?;
                    if !fit.collapsed.is_empty() {
                        return Err(Error::invalid("training", "a state collapsed onto one value"));
                    }
                    let order = matching(&alone.posteriors(&fit.model, data)?, path);
                    Listing::values(&renumbered(fit.model, order, &free), points)
                });
            engine.check_interrupt()?;
            for outcome in outcomes {
                match outcome {
                    Ok(values) => draws.push(values),
                    Err(error) => fault = Some(error),
                }
            }
        }
        match fault.filter(|_| 2 * draws.len() < self.count) {
            Some(error) => {
                Err(Error::invalid("bootstrap", format!("most of its fits fail ({error})")))
            }
            None => Ok(draws),
        }
    }

    /// Gives each row its error and its interval from the percentiles of its `draws`. One fit whose
    /// slope or mean stay runs away would swamp a standard deviation.
    ///
    /// A row that is not identified gets none: there the fits would only stay where they start.
    pub fn replace_errors(&self, estimates: &mut Estimates, ranges: &[Range], draws: &[Vec<f64>]) {
        estimates.replicates = Some([draws.len(), self.count - draws.len()]);
        for (at, row) in estimates.rows.iter_mut().enumerate() {
            if matches!(row.status, Status::Fixed | Status::NotIdentified) {
                continue;
            }
            let near = |value: f64| match ranges[at] {
                Range::Angle => row.estimate + wrapped(value - row.estimate),
                _ => value,
            };
            let mut values = Vec::from_iter(draws.iter().map(|draw| near(draw[at])));
            values.sort_by(f64::total_cmp);
            let [below, above] = central(&values, WITHIN_TWO_ERRORS);
            row.standard_error = 0.25 * (above - below);
            [row.lower, row.upper] = central(&values, estimates.level);
            if row.status == Status::Boundary {
                (row.lower, row.upper) = (row.lower.min(row.estimate), row.upper.max(row.estimate));
            }
        }
    }
}

/// The ends of the central `share` of the distribution behind these `sorted` draws.
fn central(sorted: &[f64], share: f64) -> [f64; 2] {
    // Of n draws, the k-th has on average k / (n + 1) of the distribution below it.
    let outside = (0.5 * (1.0 - share) * (sorted.len() + 1) as f64).round().max(1.0) as usize - 1;
    [sorted[outside], sorted[sorted.len() - 1 - outside]]
}

/// For each true state on a `path`, the state of a fit whose `posteriors` go with it most closely.
fn matching(posteriors: &Matrix, path: &[u16]) -> Vec<usize> {
    let states = posteriors.n_columns();
    let (mut together, mut totals) = (Matrix::filled(states, states, 0.0), vec![0.0; states]);
    for (row, &state) in posteriors.rows().zip(path) {
        add(&mut together[state.into()], row);
        add(&mut totals, row);
    }
    // Covariances, so that two states do not match merely because both are common.
    for row in together.rows_mut() {
        let share = row.iter().sum::<f64>() / path.len() as f64;
        row.iter_mut().zip(&totals).for_each(|(it, total)| *it -= share * total);
    }
    /// A swap must gain this much, so that rounding cannot swap a pair back and forth.
    const LEAST_GAIN: f64 = 1e-6;
    let mut order = Vec::from_iter(0..states);
    let pairs = (0..states).flat_map(|one| (0..one).map(move |other| (one, other)));
    let gains = |order: &[usize], (i, j): (usize, usize)| {
        together[i][order[j]] + together[j][order[i]]
            > together[i][order[i]] + together[j][order[j]] + LEAST_GAIN
    };
    while let Some((one, other)) = pairs.clone().find(|&pair| gains(&order, pair)) {
        order.swap(one, other);
    }
    order
}

/// `model` with its states in this `order`, unless its zeros or constraints tell them apart.
fn renumbered(model: Hmm, order: Vec<usize>, free: &Freedom) -> Hmm {
    let zeros = |model: &Hmm| {
        let tables = model.parameters();
        let of_tables = tables.iter().map(|it| (it.spec.domain, it.values.values()));
        Vec::from_iter(
            of_tables.flat_map(|(domain, all)| all.iter().map(move |&it| domain.is_structural(it))),
        )
    };
    let mut matched = model.clone();
    matched.reorder_states(order, free);
    if zeros(&matched) == zeros(&model) { matched } else { model }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_are_matched_through_a_cycle_and_whatever_their_shares() {
        let path = [[0; 30], [0; 30], [1; 30], [2; 30]].concat();
        // The fit's state 0 is the likeliest everywhere, but most so in the true state 2.
        let posteriors = Matrix::from_fn(120, 3, |row, state| {
            [0.7, 0.0, 0.0][state]
                + if state == usize::from(path[row] + 1) % 3 { 0.2 } else { 0.05 }
        });
        assert_eq!(matching(&posteriors, &path), [1, 2, 0]);
    }
}
