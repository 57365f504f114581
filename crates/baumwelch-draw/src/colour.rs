//! Colours and the palette of states.

use std::fmt;

/// An sRGB colour. It displays as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rgb(pub [u8; 3]);

impl Rgb {
    /// The colour of all text.
    pub const INK: Self = Self([0x22, 0x26, 0x2b]);
    /// The colour of ticks and of lines in the background.
    pub const GREY: Self = Self([0xb8, 0xbe, 0xc6]);
    pub(crate) const WHITE: Self = Self([255; 3]);

    /// The colour `share` (0 to 1) of the way from this one to `other`.
    pub(crate) fn towards(self, other: Self, share: f64) -> Self {
        Self(std::array::from_fn(|channel| {
            let (from, to) = (f64::from(self.0[channel]), f64::from(other.0[channel]));
            (from + (to - from) * share + 0.5) as u8
        }))
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(formatter, "#{red:02x}{green:02x}{blue:02x}")
    }
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const FIRST_STATES: [[u8; 3]; 7] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [213, 94, 0],
    [204, 121, 167],
    [86, 180, 233],
    [240, 228, 66],
];

/// The colour of a state, counted from 0. It does not depend on the number of states.
pub fn state_colour(state: usize) -> Rgb {
    if let Some(&colour) = FIRST_STATES.get(state) {
        return Rgb(colour);
    }
    // Steps of the golden angle keep successive hues far apart; lightness alternates.
    let hue = state as f64 * 2.399_963_229_728_653;
    let lightness = [95.0, 165.0, 130.0][state % 3];
    Rgb(std::array::from_fn(|channel| {
        let phase = channel as f64 * std::f64::consts::TAU / 3.0;
        (lightness + 80.0 * (hue - phase).cos()) as u8
    }))
}
