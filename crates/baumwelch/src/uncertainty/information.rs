//! The observed information, and the errors that it gives to any function of the parameters.
//!
//! The information is minus the Hessian of the log-likelihood, by central differences of the exact
//! gradient. Its eigenvectors split the coordinates into directions that the data hold, and flat ones.

use nalgebra::{DMatrix, DVector};

use super::coordinates::{Axis, Coordinates};
use super::listing::Listing;
use super::table::Status;
use crate::data::Dataset;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::matrix::Matrix;

/// The step of a difference: at most this long, and at most this share of a standard error.
const LONGEST_STEP: f64 = 1e-4;
const STEP_IN_ERRORS: f64 = 0.1;
/// A row seldom adds more than this to a curvature. Where the step proves too long, the difference is
/// taken again with this share of the longest one.
const CURVATURE_PER_ROW: f64 = 10.0;
const SECOND_STEP: f64 = 0.1;
/// With less curvature than this, a parameter near its bound is on it. For a probability, that is
/// the expected count of its outcome.
const LEAST_CURVATURE: f64 = 0.05;
/// A smaller derivative is rounding.
const LEAST_SLOPE: f64 = 1e-6;
/// So is a smaller eigenvalue of the information, once its diagonal is scaled to at most 1.
const LEAST_EIGENVALUE: f64 = 1e-9;
/// A direction whose standard error is longer than this is tried out. Over that distance the
/// log-likelihood should fall by ½, and the direction counts as flat unless it falls by this much.
const LONG_ERROR: f64 = 2.0;
const PLAUSIBLE_FALLS: std::ops::Range<f64> = 0.05..5.0;
/// A quantity gets no error if a move of 1 away from a bound, or in a flat direction, changes it by
/// more than this share of the error that it would get.
const MOST_DEPENDENCE: f64 = 0.25;

/// What some data say about the parameters of a model.
pub(super) struct Information {
    /// Moves of one standard error. The sum of their outer products is the covariance.
    errors: Vec<DVector<f64>>,
    /// Moves of length 1 that the data do not hold back, and those away from a bound.
    flat: Vec<DVector<f64>>,
    inward: Vec<DVector<f64>>,
    /// How far a Newton step would go, in standard errors.
    pub distance: f64,
}

impl Information {
    /// `statistics` are those of `data` under the model at the origin of the coordinates.
    pub fn new(
        engine: &Engine,
        coordinates: &Coordinates,
        data: &Dataset,
        statistics: &Statistics,
    ) -> Result<Self> {
        let (model, size) = (coordinates.model, coordinates.axes.len());
        let slopes =
            coordinates.gradient(&DVector::zeros(size), model, &model.gradient(statistics)?);
        let matrix = observed(engine, coordinates, data, statistics.n_rows())?;
        let (bounded, inner): (Vec<usize>, Vec<usize>) = (0..size)
            .partition(|&at| is_on_boundary(coordinates.axes[at], slopes[at], matrix[(at, at)]));
        let inward = |at: usize| coordinates.along(at, coordinates.axes[at].to_middle.signum());
        let inward = bounded.into_iter().map(inward).collect();

        let falls_as_it_should = |direction: &DVector<f64>| {
            [1.0, -1.0].into_iter().all(|sign| {
                let moved = coordinates.model_at(&(sign * direction));
                let score = moved.and_then(|moved| engine.score(&moved, data));
                score.is_ok_and(|it| PLAUSIBLE_FALLS.contains(&(statistics.log_likelihood - it)))
            })
        };
        let (mut errors, mut flat) = (Vec::new(), Vec::new());
        for (eigenvalue, direction) in directions(&matrix, &inner)? {
            let error = &direction / eigenvalue.sqrt();
            if eigenvalue > LEAST_EIGENVALUE
                && (error.norm() < LONG_ERROR || falls_as_it_should(&error))
            {
                errors.push(error);
            } else {
                flat.push(direction.normalize());
            }
        }
        engine.check_interrupt()?;
        let distance = errors.iter().map(|it| it.dot(&slopes).powi(2)).sum::<f64>().sqrt();
        Ok(Self { errors, flat, inward, distance })
    }

    /// The status of each quantity, and by the delta method its standard error on the scale on which
    /// it has no bounds.
    pub fn errors_of(
        &self,
        engine: &Engine,
        coordinates: &Coordinates,
        listing: &Listing,
        points: &Matrix,
    ) -> Result<Vec<(Status, f64)>> {
        /// The step of a difference, as a share of a move or else of a length of 1.
        const STEP: f64 = 0.01;
        /// The share by which rounding may change a constant.
        const ROUNDING: f64 = 1e-12;
        // With `back` at 0 the differences are one-sided, since a bound may be in the way.
        let root_sum_of_squares = |moves: &[DVector<f64>], back: f64| -> Result<Vec<f64>> {
            let mut lengths = vec![0.0_f64; listing.values.len()];
            for direction in moves {
                engine.check_interrupt()?;
                let step = STEP / direction.norm().max(1.0);
                let values = |step: f64| {
                    Listing::values(&coordinates.model_at(&(step * direction))?, points)
                };
                let (up, down) = (values(step)?, values(-back * step)?);
                for (at, length) in lengths.iter_mut().enumerate() {
                    *length = length.hypot(
                        listing.ranges[at].distance(down[at], up[at]) / ((1.0 + back) * step),
                    );
                }
            }
            Ok(lengths)
        };
        let errors = root_sum_of_squares(&self.errors, 1.0)?;
        let (flat, inward) =
            (root_sum_of_squares(&self.flat, 0.0)?, root_sum_of_squares(&self.inward, 0.0)?);
        let elsewhere = Listing::values(&coordinates.elsewhere()?, points)?;
        let judge = |at: usize| {
            let (value, other, error) = (listing.values[at], elsewhere[at], errors[at]);
            let status = if value == other || (value / other - 1.0).abs() < ROUNDING {
                Status::Fixed
            } else if error.is_finite() && flat[at].max(inward[at]) < MOST_DEPENDENCE * error {
                Status::Estimated
            } else if flat[at] > inward[at] && error.is_finite() {
                Status::NotIdentified
            } else {
                Status::Boundary
            };
            (status, error)
        };
        Ok((0..errors.len()).map(judge).collect())
    }
}

/// The observed information of about this many `rows`.
fn observed(
    engine: &Engine,
    coordinates: &Coordinates,
    data: &Dataset,
    rows: f64,
) -> Result<DMatrix<f64>> {
    let (size, alone) = (coordinates.axes.len(), engine.sequential());
    let worker = if size < 2 * engine.threads() { engine } else { &alone };
    let difference = |axis: usize, step: f64| -> Result<DVector<f64>> {
        // A real number far from 0 moves by a whole number of its last digit.
        let grain = coordinates.axes[axis].grain;
        let step = if grain > f64::EPSILON * step { (step / grain).ceil() * grain } else { step };
        let slopes = |distance: f64| -> Result<DVector<f64>> {
            let point = coordinates.along(axis, distance);
            let model = coordinates.model_at(&point)?;
            Ok(coordinates.gradient(&point, &model, &worker.gradient(&model, data)?.1))
        };
        Ok((slopes(-step)? - slopes(step)?) / (2.0 * step))
    };
    let column = |axis: usize| {
        let step = LONGEST_STEP.min(STEP_IN_ERRORS / (CURVATURE_PER_ROW * rows).sqrt());
        let is_valid = |step: f64| coordinates.model_at(&coordinates.along(axis, step)).is_ok();
        if coordinates.axes[axis].is_near_bound && !(is_valid(step) && is_valid(-step)) {
            return Ok(DVector::zeros(size));
        }
        let column = difference(axis, step)?;
        let longest = STEP_IN_ERRORS / column[axis].abs().sqrt();
        if step > longest { difference(axis, SECOND_STEP * longest) } else { Ok(column) }
    };
    let columns = if worker.threads() > 1 {
        (0..size).map(column).collect()
    } else {
        engine.map(0..size, column)
    };
    let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(DMatrix::from_fn(size, size, |i, j| 0.5 * (columns[i][j] + columns[j][i])))
}

/// Whether the likelihood is highest at an end of a parameter's range, given its `slope` and its
/// `curvature` in that one's coordinate.
///
/// On the way to a bound the log-likelihood flattens like an exponential, so that a Newton step stays
/// about 1 long. At a maximum it is 0.
fn is_on_boundary(axis: Axis, slope: f64, curvature: f64) -> bool {
    (axis.is_near_bound && curvature < LEAST_CURVATURE)
        || (axis.is_bounded && slope.abs() > LEAST_SLOPE.max(0.5 * curvature))
}

/// Directions among the `inner` coordinates in which the information is diagonal, each with its curvature.
fn directions(information: &DMatrix<f64>, inner: &[usize]) -> Result<Vec<(f64, DVector<f64>)>> {
    if inner.is_empty() {
        return Ok(Vec::new());
    }
    let scales =
        Vec::from_iter(inner.iter().map(|&at| information[(at, at)].max(1.0).sqrt().recip()));
    let scaled = DMatrix::from_fn(inner.len(), inner.len(), |i, j| {
        information[(inner[i], inner[j])] * scales[i] * scales[j]
    });
    let eigen = Some(scaled)
        .filter(|it| it.iter().all(|entry| entry.is_finite()))
        .and_then(|it| it.try_symmetric_eigen(f64::EPSILON, 100 * inner.len()))
        .ok_or(Error::invalid(
            "estimates",
            "the likelihood has no finite curvature at this model",
        ))?;
    let direction = |which: usize| {
        let mut direction = DVector::zeros(information.nrows());
        for (row, &at) in inner.iter().enumerate() {
            direction[at] = scales[row] * eigen.eigenvectors[(row, which)];
        }
        (eigen.eigenvalues[which], direction)
    };
    Ok((0..inner.len()).map(direction).collect())
}
