//! A picture as rectangles, paths and text, for the SVG and PNG writers.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, PxScaleFont, ScaleFont};

use crate::colour::Rgb;

static FONT: LazyLock<FontRef<'static>> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
});

/// The built-in font with an em of `size` pixels, as SVG's `font-size` means it.
pub(crate) fn font(size: u32) -> PxScaleFont<&'static FontRef<'static>> {
    FONT.as_scaled(size as f32 * FONT.height_unscaled() / FONT.units_per_em().unwrap_or(1.0))
}

/// The width of `text` in pixels. Few sans-serif fonts are wider, so an SVG's labels fit too.
pub(crate) fn text_width(text: &str, size: u32) -> u32 {
    let font = font(size);
    text.chars().map(|letter| font.h_advance(font.glyph_id(letter))).sum::<f32>().ceil() as u32
}

/// Pixel coordinates run right and down from the top left corner.
#[derive(Default)]
pub(crate) struct Scene {
    pub title: String,
    pub width: u32,
    pub height: u32,
    pub rectangles: Vec<Rectangle>,
    /// Only charts have paths, and only the SVG writer draws them.
    pub paths: Vec<Path>,
    pub texts: Vec<Text>,
}

/// Lines through runs of points, or the areas that they enclose.
pub(crate) struct Path {
    pub runs: Vec<Vec<(f64, f64)>>,
    pub colour: Rgb,
    pub paint: Paint,
}

#[derive(Clone, Copy)]
pub(crate) enum Paint {
    Stroke { width: f64 },
    Fill { opacity: f64 },
}

pub(crate) struct Rectangle {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
    pub fill: Rgb,
    /// Shown by a browser under the pointer.
    pub tooltip: Option<String>,
}

/// One line of text; `(x, y)` is on its baseline.
pub(crate) struct Text {
    pub x: u32,
    pub y: u32,
    pub size: u32,
    pub anchor: Anchor,
    /// Turned a quarter, to read from bottom to top.
    pub upright: bool,
    pub content: String,
}

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}
