//! From the positions of a track to its steps and turning angles.

use std::f64::consts::PI;

use geographiclib_rs::{Geodesic, InverseGeodesic};

use crate::error::{Error, Result, expect_size};
use crate::matrix::Matrix;

/// What the two columns of a track hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coordinates {
    /// x and y on a plane. Steps are in their unit.
    Planar,
    /// Longitude and latitude in degrees, on the WGS 84 ellipsoid. Steps are in kilometres.
    LongitudeLatitude,
}

impl Coordinates {
    /// What is expected in one of the two columns, unless it may hold this cell. NaN is missing.
    pub fn fault(self, column: usize, cell: f64) -> Option<&'static str> {
        let (most, expected) = match (self, column) {
            (Self::Planar, _) => (f64::MAX, "a finite number"),
            (Self::LongitudeLatitude, 0) => (360.0, "a longitude (from -360 to 360 degrees)"),
            (Self::LongitudeLatitude, _) => (90.0, "a latitude (from -90 to 90 degrees)"),
        };
        (cell.abs() > most).then_some(expected)
    }

    /// The length of a step, and its anticlockwise heading as it sets out and as it arrives.
    fn step(self, earth: &Geodesic, from: &[f64], to: &[f64]) -> [f64; 3] {
        let (east, north) = (to[0] - from[0], to[1] - from[1]);
        if self == Self::Planar || (east + north).is_nan() {
            return [east.hypot(north), north.atan2(east), north.atan2(east)];
        }
        let (metres, out, arriving, _): (f64, f64, f64, f64) =
            earth.inverse(from[1], from[0], to[1], to[0]);
        [metres / 1000.0, -out.to_radians(), -arriving.to_radians()]
    }
}

/// Rows × 2: the length of the step from each of the `positions` to the next, and the angle by which
/// the track turns there, in radians from -π to π with a left turn positive.
///
/// `positions` is rows × 2, with tracks of these `lengths` end to end. A track's last row has no
/// step. Its first and last rows have no angle, and nor has a row next to a step of length 0. What
/// depends on a missing position is missing too. All of those are NaN.
///
/// ```
/// use baumwelch::{Coordinates, Matrix, steps_and_angles};
///
/// let track = Matrix::from_rows(&[[0.0, 0.0], [3.0, 0.0], [3.0, 4.0]])?;
/// let moves = steps_and_angles(&track, &[3], Coordinates::Planar)?;
/// assert_eq!(moves[1], [4.0, std::f64::consts::FRAC_PI_2]);
/// # Ok::<(), baumwelch::Error>(())
/// ```
pub fn steps_and_angles(
    positions: &Matrix,
    lengths: &[usize],
    coordinates: Coordinates,
) -> Result<Matrix> {
    expect_size("columns of the positions", 2, positions.n_columns())?;
    let rows = lengths.iter().fold(0usize, |sum, &length| sum.saturating_add(length));
    expect_size("the sum of the lengths", positions.n_rows(), rows)?;
    let (earth, mut moves, mut first) = (Geodesic::wgs84(), Matrix::filled(rows, 2, f64::NAN), 0);
    for (sequence, &length) in lengths.iter().enumerate() {
        let mut heading = f64::NAN;
        for (position, row) in (first..first + length).enumerate() {
            for (column, &value) in positions[row].iter().enumerate() {
                if let Some(expected) = coordinates.fault(column, value).map(String::from) {
                    return Err(Error::InvalidObservation {
                        sequence,
                        position,
                        column,
                        value,
                        expected,
                    });
                }
            }
            if position > 0 {
                let [step, out, arriving] =
                    coordinates.step(&earth, &positions[row - 1], &positions[row]);
                let turn = if step > 0.0 { out - heading } else { f64::NAN };
                moves[row - 1].copy_from_slice(&[step, PI - (PI - turn).rem_euclid(2.0 * PI)]);
                heading = if step > 0.0 { arriving } else { f64::NAN };
            }
        }
        first += length;
    }
    Ok(moves)
}
