//! A chart's frame: axes with round ticks, and marks placed by value.

use crate::colour::Rgb;
use crate::scene::{Anchor, Paint, Path, Scene, Text, text_width};
use crate::svg;

const LEFT: f64 = 64.0;
const RIGHT: f64 = 24.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = 24.0;
const GRID: Rgb = Rgb([0xec, 0xee, 0xf1]);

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

/// Lines and boxes over two axes.
pub struct Chart {
    scene: Scene,
    x: Span,
    y: Span,
}

impl Chart {
    /// An empty chart of `width` by `height` pixels.
    pub fn new(title: &str, (width, height): (u32, u32), x: Span, y: Span) -> Self {
        let scene = Scene { title: title.into(), width, height, ..Scene::default() };
        // The ends of a narrow span of huge values can round to one number.
        let [x, y] = [x, y].map(|it| if it.0 == it.1 { span([it.0]) } else { it });
        let mut chart = Self { scene, x, y };
        chart.write(
            fitted(title, width.saturating_sub(LEFT as u32)),
            (LEFT, 14.0),
            14,
            Anchor::Start,
        );
        chart
    }

    /// Labels the horizontal axis, at multiples of at least `least_step`.
    pub fn x_axis(self, least_step: f64) -> Self {
        let labels = ticks(self.x, f64::from(self.scene.width) / 70.0, least_step);
        self.x_labels(labels)
    }

    /// Labels the horizontal axis with these texts, in ascending order of their values.
    /// One that would run into the label before it is left out.
    pub fn x_labels(mut self, labels: impl IntoIterator<Item = (f64, String)>) -> Self {
        let (mut marks, mut taken) = (Vec::new(), f64::NEG_INFINITY);
        for (value, text) in labels {
            let ((x, y), half) =
                (self.pixel((value, self.y.0)), f64::from(text_width(&text, 12)) / 2.0);
            if x - half >= (taken + 4.0).max(0.0) && x + half <= f64::from(self.scene.width) {
                marks.push(vec![(x, y), (x, y + 5.0)]);
                self.write(text, (x, y + 18.0), 12, Anchor::Middle);
                taken = x + half;
            }
        }
        let paint = Paint::Stroke { width: 1.0 };
        self.scene.paths.push(Path { runs: marks, colour: Rgb::GREY, paint });
        self
    }

    /// Labels the vertical axis and draws its grid.
    pub fn y_axis(mut self) -> Self {
        for (value, text) in ticks(self.y, f64::from(self.scene.height) / 32.0, 0.0) {
            self.lines([[(self.x.0, value), (self.x.1, value)]], GRID, 1.0);
            let (left, y) = self.pixel((self.x.0, value));
            self.write(text, (left - 6.0, y + 4.0), 12, Anchor::End);
        }
        self
    }

    /// Draws each run of points as a line. A run of one point is a dot as wide as the line.
    pub fn lines(
        &mut self,
        runs: impl IntoIterator<Item: IntoIterator<Item = (f64, f64)>>,
        colour: Rgb,
        width: f64,
    ) {
        self.draw(runs, colour, Paint::Stroke { width });
    }

    /// Fills rectangles, each given by its horizontal and its vertical span.
    pub fn boxes(&mut self, boxes: &[(Span, Span)], colour: Rgb, opacity: f64) {
        let corners = |&(x, y): &(Span, Span)| [(x.0, y.0), (x.1, y.0), (x.1, y.1), (x.0, y.1)];
        self.draw(boxes.iter().map(corners), colour, Paint::Fill { opacity });
    }

    /// Fills the area between two lines, given the vertical span at each horizontal value.
    pub fn band(&mut self, spans: &[(f64, Span)], colour: Rgb, opacity: f64) {
        let lower = spans.iter().map(|&(x, (least, _))| (x, least));
        let upper = spans.iter().rev().map(|&(x, (_, most))| (x, most));
        self.draw([lower.chain(upper)], colour, Paint::Fill { opacity });
    }

    /// The chart as an `<svg>` element.
    pub fn to_svg(&self) -> String {
        svg::render(&self.scene)
    }

    fn draw(
        &mut self,
        runs: impl IntoIterator<Item: IntoIterator<Item = (f64, f64)>>,
        colour: Rgb,
        paint: Paint,
    ) {
        let runs = runs.into_iter().map(|run| run.into_iter().map(|it| self.pixel(it)).collect());
        let runs = runs.collect();
        self.scene.paths.push(Path { runs, colour, paint });
    }

    fn write(&mut self, content: String, (x, y): (f64, f64), size: u32, anchor: Anchor) {
        let (x, y) = (x.round() as u32, y.round() as u32);
        self.scene.texts.push(Text { x, y, size, anchor, upright: false, content });
    }

    fn pixel(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let (width, height) = (f64::from(self.scene.width), f64::from(self.scene.height));
        let share = |value: f64, (least, most): Span| (value - least) / (most - least);
        (
            LEFT + share(x, self.x) * (width - LEFT - RIGHT),
            height - BOTTOM - share(y, self.y) * (height - TOP - BOTTOM),
        )
    }
}

/// A title that is at most `room` pixels wide. It loses the end of what comes before its last colon,
/// which is where a user's name stands, or else its own end.
fn fitted(title: &str, room: u32) -> String {
    let (name, rest) = title.split_at(title.rfind(": ").unwrap_or(title.len()));
    let shorter = name.char_indices().rev().map(|(end, _)| format!("{}…{rest}", &name[..end]));
    let mut forms = [title.to_owned()].into_iter().chain(shorter);
    forms.find(|form| text_width(form, 14) <= room).unwrap_or_else(|| title.into())
}

/// Up to about `count` round values in a span, with their labels.
fn ticks((least, most): Span, count: f64, least_step: f64) -> Vec<(f64, String)> {
    let rough = ((most - least) / count).max(least_step);
    let power = 10_f64.powf(rough.log10().floor());
    let step = power * [1.0, 2.0, 5.0].into_iter().find(|m| m * power >= rough).unwrap_or(10.0);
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
    fn a_long_name_gives_way_to_the_rest_of_the_title() {
        let title = fitted(&format!("{}: residuals", "W".repeat(60)), 300);
        assert!(title.ends_with("W…: residuals") && text_width(&title, 14) <= 300);
        assert_eq!(fitted("x: residuals", 300), "x: residuals");
    }

    #[test]
    fn a_span_of_no_width_has_its_value_in_the_middle() {
        let chart = Chart::new("", (288, 148), (1e20 - 0.5, 1e20 + 0.5), (3.0, 3.0));
        assert_eq!(chart.pixel((1e20, 3.0)), (LEFT + 100.0, TOP + 50.0));
    }

    #[test]
    fn ticks_are_round_and_inside_the_span() {
        let labels =
            |span| ticks(span, 5.0, 0.0).into_iter().map(|tick| tick.1).collect::<Vec<_>>();
        assert_eq!(labels((-0.13, 0.31)), ["-0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels((1.0, 1e7)), ["2M", "4M", "6M", "8M", "10M"]);
    }
}
