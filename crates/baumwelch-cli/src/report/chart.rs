//! A chart's frame: axes with round ticks, and marks placed by value.

use std::fmt::{Display, Write};

use baumwelch_draw::escape;

use crate::output::text::label;

const LEFT: f64 = 64.0;
const RIGHT: f64 = 24.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = 24.0;
pub const GREY: &str = "#b8bec6";

/// The least and the greatest value on an axis.
pub type Span = (f64, f64);

/// The span of the values that are not NaN, never of zero width.
pub fn span(values: impl IntoIterator<Item = f64>) -> Span {
    let widen = |(least, most): Span, value: f64| (least.min(value), most.max(value));
    match values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen) {
        (least, most) if least < most => (least, most),
        (only, most) if only == most => (only - only.abs().max(1.0), only + only.abs().max(1.0)),
        _ => (0.0, 1.0),
    }
}

pub struct Chart {
    svg: String,
    width: f64,
    height: f64,
    x: Span,
    y: Span,
}

impl Chart {
    /// An empty chart of `width` by `height` pixels. It shrinks to fit the page.
    pub fn new(title: &str, (width, height): (u32, u32), x: Span, y: Span) -> Self {
        let title = escape(&label(title));
        let svg = format!(
            "<svg viewBox=\"0 0 {width} {height}\" width=\"{width}\" role=\"img\" \
             aria-label=\"{title}\" font-size=\"12\" fill=\"#59616b\" style=\"max-width:100%\">\
             <text x=\"{LEFT}\" y=\"14\" font-size=\"14\" fill=\"#22262b\">{title}</text>"
        );
        Self { svg, width: width.into(), height: height.into(), x, y }
    }

    /// Labels the horizontal axis, at multiples of at least `least_step`.
    pub fn x_axis(mut self, least_step: f64) -> Self {
        for (value, text) in ticks(self.x, self.width / 70.0, least_step) {
            let (x, y) = self.pixel(value, self.y.0);
            let _ = write!(
                self.svg,
                "<path d=\"M{x:.1} {y}v5\" stroke=\"{GREY}\"/>\
                 <text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{text}</text>",
                y + 18.0
            );
        }
        self
    }

    /// Labels the vertical axis and draws its grid.
    pub fn y_axis(mut self) -> Self {
        for (value, text) in ticks(self.y, self.height / 32.0, 0.0) {
            let ((left, y), right) = (self.pixel(self.x.0, value), self.width - RIGHT);
            let _ = write!(
                self.svg,
                "<path d=\"M{left} {y:.1}H{right}\" stroke=\"#eceef1\"/>\
                 <text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{text}</text>",
                left - 6.0,
                y + 4.0
            );
        }
        self
    }

    /// Draws each run of points as a line. A run of one point is a dot as wide as the line.
    pub fn lines<Run: IntoIterator<Item = (f64, f64)>>(
        &mut self,
        runs: impl IntoIterator<Item = Run>,
        colour: impl Display,
        width: f64,
    ) {
        let mut path = String::new();
        for run in runs {
            for (index, (x, y)) in run.into_iter().enumerate() {
                let (x, y) = self.pixel(x, y);
                let _ = match index {
                    0 => write!(path, "M{x:.1} {y:.1}h0"),
                    _ => write!(path, "L{x:.1} {y:.1}"),
                };
            }
        }
        let _ = write!(
            self.svg,
            "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\" \
             stroke-linecap=\"round\" stroke-linejoin=\"round\"/>"
        );
    }

    /// Fills rectangles, each given by its horizontal and its vertical span.
    pub fn boxes(&mut self, boxes: &[(Span, Span)], colour: impl Display, opacity: f64) {
        let mut path = String::new();
        for &(x, y) in boxes {
            let ((left, bottom), (right, top)) = (self.pixel(x.0, y.0), self.pixel(x.1, y.1));
            let _ = write!(path, "M{left:.1} {bottom:.1}H{right:.1}V{top:.1}H{left:.1}z");
        }
        let _ = write!(self.svg, "<path d=\"{path}\" fill=\"{colour}\" opacity=\"{opacity}\"/>");
    }

    pub fn finish(self) -> String {
        self.svg + "</svg>"
    }

    fn pixel(&self, x: f64, y: f64) -> (f64, f64) {
        let share = |value: f64, (least, most): Span| (value - least) / (most - least);
        (
            LEFT + share(x, self.x) * (self.width - LEFT - RIGHT),
            self.height - BOTTOM - share(y, self.y) * (self.height - TOP - BOTTOM),
        )
    }
}

/// Up to about `count` round values in a span, with their labels.
fn ticks((least, most): Span, count: f64, least_step: f64) -> Vec<(f64, String)> {
    let rough = ((most - least) / count).max(least_step);
    let power = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .iter()
        .map(|m| m * power)
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * power);
    let places = |unit: f64| (-(step / unit).log10().floor()).clamp(0.0, 15.0) as usize;
    let size = least.abs().max(most.abs());
    let text = |value: f64| match size {
        _ if value == 0.0 => "0".into(),
        1e-3..1e6 => format!("{value:.*}", places(1.0)),
        1e6..1e10 => format!("{:.*}M", places(1e6), value / 1e6),
        _ => format!("{value:.*e}", places(10_f64.powf(size.log10().floor()))),
    };
    let values = (0..=count as u32).map(|index| ((least / step).ceil() + f64::from(index)) * step);
    values.filter(|&value| value <= most).map(|value| (value, text(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_inside_the_span() {
        let labels =
            |span| ticks(span, 5.0, 0.0).into_iter().map(|tick| tick.1).collect::<Vec<_>>();
        assert_eq!(labels((-0.13, 0.31)), ["-0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels((1.0, 1e7)), ["2M", "4M", "6M", "8M", "10M"]);
    }
}
