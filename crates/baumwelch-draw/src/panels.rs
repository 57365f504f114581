//! Lays out one figure of several panels that share their rows.

use crate::colour::Rgb;
use crate::heat_map::{GRID, MOST_TOOLTIPS, NO_VALUE, brief};
use crate::scene::{Anchor, Rectangle, Scene, Text, text_width};
use crate::{raster, svg};

const MARGIN: u32 = 12;
const GAP: u32 = 6;
const BETWEEN_PANELS: u32 = 22;
const TITLE_SIZE: u32 = 13;
const NOTE_SIZE: u32 = 10;
/// The baseline of the panels' titles, the top of their legends and the top of their rows.
const TITLE_Y: u32 = MARGIN + TITLE_SIZE;
const LEGEND_Y: u32 = TITLE_Y + 8;
const TOP: u32 = LEGEND_Y + 18;
const LEGEND_STEPS: u32 = 24;
const LONGEST_BAR: u32 = 56;
/// The columns of a panel grow narrower to stay within this many pixels.
const WIDEST_PANEL: u32 = 720;
/// Longer labels lose their middle.
const LONGEST_LABEL: usize = 36;
/// Both are light enough for numbers to be read on them.
const ENRICHED: Rgb = Rgb([0xf0, 0x7f, 0x3c]);
const DEPLETED: Rgb = Rgb([0x8d, 0xb8, 0xdc]);
const PEAK: Rgb = Rgb([0xa6, 0x36, 0x03]);
const BAR: Rgb = Rgb([0x6b, 0x74, 0x80]);
/// A picture of up to this many pixels is rendered at twice its size, for print.
const MOST_DOUBLED: u64 = 2_000_000;

/// How a panel shows its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Cells from white at 0 to this colour at 1.
    Probabilities(Rgb),
    /// One column of percentages, as bars with their numbers.
    Percentages,
    /// Numbered cells on a logarithmic scale: white at 1, orange above and blue below.
    Ratios,
    /// Narrow cells from white at 0 to brown at the greatest, with the ends and the middle labelled.
    Profile,
}

/// One table of a figure.
#[derive(Clone, Debug)]
pub struct Panel {
    /// Written above it.
    pub title: String,
    /// How its values are shown.
    pub style: Style,
    /// The labels of its columns.
    pub columns: Vec<String>,
    /// Row by row. Those that are not finite are grey.
    pub values: Vec<f64>,
}

/// Panels side by side, after one column of coloured row labels.
pub struct Panels(Scene);

impl Panels {
    /// Lays out `panels`, for `rows` given as labels and colours under the heading `row_title`.
    ///
    /// # Panics
    ///
    /// Unless each panel has a column, and one value for each row and column.
    pub fn new(row_title: &str, rows: &[(String, Rgb)], panels: &[Panel]) -> Self {
        let titles: Vec<_> = panels.iter().map(|panel| panel.title.as_str()).collect();
        let scene = Scene { title: titles.join("; "), ..Scene::default() };
        let (height, size) = if rows.len() <= 30 { (22, 12) } else { (13, 9) };
        let mut sheet = Sheet { scene, rows, height, size };
        sheet.draw_rows(row_title);
        for panel in panels {
            assert!(!panel.columns.is_empty(), "a panel has a column");
            assert_eq!(panel.values.len(), rows.len() * panel.columns.len(), "one value per cell");
            let first = std::ptr::eq(panel, &panels[0]);
            let left = sheet.scene.width + if first { GAP } else { BETWEEN_PANELS };
            sheet.write(shorten(&panel.title), (left, TITLE_Y), TITLE_SIZE, Anchor::Start);
            match panel.style {
                Style::Percentages => sheet.draw_bars(panel, left),
                _ => sheet.draw_cells(panel, left),
            }
        }
        let mut scene = sheet.scene;
        (scene.width, scene.height) = (scene.width + MARGIN, scene.height + MARGIN);
        Self(scene)
    }

    /// An `<svg>` element, valid both as a file and inside a page.
    pub fn to_svg(&self) -> String {
        svg::render(&self.0)
    }

    /// The bytes of a PNG file.
    pub fn into_png(self) -> Vec<u8> {
        let mut scene = self.0;
        if u64::from(scene.width) * u64::from(scene.height) <= MOST_DOUBLED {
            let boxes = scene.rectangles.iter_mut();
            let boxes = boxes.flat_map(|it| [&mut it.x, &mut it.y, &mut it.width, &mut it.height]);
            let texts = scene.texts.iter_mut().flat_map(|it| [&mut it.x, &mut it.y, &mut it.size]);
            let lengths = boxes.chain(texts).chain([&mut scene.width, &mut scene.height]);
            lengths.for_each(|length| *length *= 2);
        }
        raster::render(&scene)
    }
}

/// A scene that grows to hold whatever is drawn on it.
struct Sheet<'a> {
    scene: Scene,
    rows: &'a [(String, Rgb)],
    /// That of a row.
    height: u32,
    /// That of the labels.
    size: u32,
}

impl Sheet<'_> {
    fn draw_rows(&mut self, title: &str) {
        let labels: Vec<_> = self.rows.iter().map(|(label, _)| shorten(label)).collect();
        let widest = labels.iter().map(|label| text_width(label, self.size)).max().unwrap_or(0);
        let swatch = self.height / 2;
        let end = MARGIN + widest.max(text_width(title, TITLE_SIZE).saturating_sub(swatch));
        self.write(title.to_owned(), (MARGIN, TITLE_Y), TITLE_SIZE, Anchor::Start);
        for ((row, label), &(_, colour)) in (0..).zip(labels).zip(self.rows) {
            self.write(label, (end, self.baseline(row, self.size)), self.size, Anchor::End);
            self.fill((end + GAP, self.top(row) + 1), (swatch, self.height - 1), colour, None);
        }
    }

    fn draw_bars(&mut self, panel: &Panel, left: u32) {
        let (greatest, size) = (greatest(&panel.values), self.size - 1);
        for (row, &value) in (0..).zip(&panel.values) {
            let length = (f64::from(LONGEST_BAR) * value / greatest).ceil() as u32;
            let length = length.min(LONGEST_BAR);
            self.fill((left, self.top(row) + 3), (length, self.height - 5), BAR, None);
            let text = if value >= 1.0 { format!("{value:.1}") } else { format!("{value:.2}") };
            self.write(text, (left + length + 4, self.baseline(row, size)), size, Anchor::Start);
        }
    }

    fn draw_cells(&mut self, panel: &Panel, left: u32) {
        let (columns, size) = (panel.columns.len(), self.size - 2);
        let numbered_width = text_width("0.00", size) + 8;
        let usual = match panel.style {
            Style::Ratios => numbered_width,
            Style::Profile => 6,
            _ => self.height,
        };
        let width = (WIDEST_PANEL / columns as u32).clamp(1, usual);
        let shades = Shades { style: panel.style, greatest: greatest(&panel.values) };
        self.draw_legend(&shades, left);

        // The cells leave a pixel of this rectangle above them and, if there is room, to their left.
        let gap = u32::from(width > 6);
        let whole = (columns as u32 * width + 2 - gap, self.top(self.rows.len() as u32) - TOP + 1);
        self.fill((left, TOP), whole, GRID, None);
        for (index, &value) in panel.values.iter().enumerate() {
            let (row, column) = (index / columns, index % columns);
            let tooltip = (panel.values.len() <= MOST_TOOLTIPS).then(|| {
                format!("{}, {}: {}", self.rows[row].0, panel.columns[column], brief(value))
            });
            let (row, x) = (row as u32, left + column as u32 * width + 1);
            let cell = (width - gap, self.height - 1);
            self.fill((x, self.top(row) + 1), cell, shades.of(value), tooltip);
            if panel.style == Style::Ratios && width == numbered_width && value.is_finite() {
                let place = (x + width / 2, self.baseline(row, size));
                self.write(ratio(value), place, size, Anchor::Middle);
            }
        }
        self.label_columns(panel, left, width);
    }

    fn label_columns(&mut self, panel: &Panel, left: u32, width: u32) {
        let (columns, y) = (&panel.columns, self.top(self.rows.len() as u32) + GAP);
        let across = columns.len() as u32 * width;
        let (middle, below) = (left + across / 2 + 1, y + NOTE_SIZE);
        if panel.style == Style::Profile {
            for (column, x, anchor) in [
                (0, left, Anchor::Start),
                (columns.len() / 2, middle, Anchor::Middle),
                (columns.len() - 1, left + across + 2, Anchor::End),
            ] {
                self.write(shorten(&columns[column]), (x, below), NOTE_SIZE, anchor);
            }
        } else if width < 9 {
            let note = format!("{} columns, too narrow to label", columns.len());
            self.write(note, (middle, below), NOTE_SIZE, Anchor::Middle);
        } else {
            let size = self.size.min(width - 1);
            for (column, content) in (0..).zip(columns.iter().map(|label| shorten(label))) {
                let x = left + column * width + width / 2 + size * 3 / 8 + 1;
                self.reach((x, y + text_width(&content, size)));
                let anchor = Anchor::End;
                self.scene.texts.push(Text { x, y, size, anchor, upright: true, content });
            }
        }
    }

    fn draw_legend(&mut self, shades: &Shades, left: u32) {
        let [least, most] = [0.0, 1.0].map(|share| shades.value_at(share));
        let spell = if shades.style == Style::Ratios { ratio } else { brief };
        let (baseline, start) = (LEGEND_Y + 8, left + text_width(&spell(least), NOTE_SIZE) + 4);
        self.write(spell(least), (left, baseline), NOTE_SIZE, Anchor::Start);
        self.fill((start - 1, LEGEND_Y - 1), (2 * LEGEND_STEPS + 2, 10), GRID, None);
        for step in 0..LEGEND_STEPS {
            let value = shades.value_at(f64::from(step) / f64::from(LEGEND_STEPS - 1));
            self.fill((start + 2 * step, LEGEND_Y), (2, 8), shades.of(value), None);
        }
        self.write(spell(most), (start + 2 * LEGEND_STEPS + 4, baseline), NOTE_SIZE, Anchor::Start);
    }

    fn top(&self, row: u32) -> u32 {
        TOP + row * self.height
    }

    /// The baseline that centres text of `size` on `row`.
    fn baseline(&self, row: u32, size: u32) -> u32 {
        self.top(row) + self.height.div_ceil(2) + size * 3 / 8
    }

    fn fill(&mut self, (x, y): (u32, u32), size: (u32, u32), fill: Rgb, tooltip: Option<String>) {
        let (width, height) = size;
        self.reach((x + width, y + height));
        self.scene.rectangles.push(Rectangle { x, y, width, height, fill, tooltip });
    }

    fn write(&mut self, content: String, (x, y): (u32, u32), size: u32, anchor: Anchor) {
        let beyond = match anchor {
            Anchor::Start => text_width(&content, size),
            Anchor::Middle => text_width(&content, size) / 2,
            Anchor::End => 0,
        };
        self.reach((x + beyond, y));
        self.scene.texts.push(Text { x, y, size, anchor, upright: false, content });
    }

    fn reach(&mut self, (x, y): (u32, u32)) {
        (self.scene.width, self.scene.height) = (self.scene.width.max(x), self.scene.height.max(y));
    }
}

/// The colours of a panel's cells.
struct Shades {
    style: Style,
    greatest: f64,
}

impl Shades {
    /// The value that lies `share` (0 to 1) of the way along the scale.
    fn value_at(&self, share: f64) -> f64 {
        match self.style {
            Style::Probabilities(_) => share,
            Style::Ratios => self.greatest.max(2.0).powf(2.0 * share - 1.0),
            _ => self.greatest * share,
        }
    }

    fn of(&self, value: f64) -> Rgb {
        let (colour, share) = match self.style {
            _ if !value.is_finite() => return NO_VALUE,
            Style::Probabilities(colour) => (colour, value),
            Style::Ratios => {
                let share = value.log(self.value_at(1.0));
                (if share > 0.0 { ENRICHED } else { DEPLETED }, share.abs())
            }
            _ => (PEAK, value / self.greatest),
        };
        Rgb::WHITE.towards(colour, share.clamp(0.0, 1.0))
    }
}

/// The greatest finite value, or 1 if none is positive.
fn greatest(values: &[f64]) -> f64 {
    let positive = values.iter().copied().filter(|value| value.is_finite() && *value > 0.0);
    positive.reduce(f64::max).unwrap_or(1.0)
}

/// A ratio in about four characters.
fn ratio(value: f64) -> String {
    match value {
        ..0.995 => format!("{value:.2}"),
        ..9.95 => format!("{value:.1}"),
        ..9999.5 => format!("{value:.0}"),
        _ => format!("{value:.0e}"),
    }
}

/// Keeps both ends of a long label, since names often differ only in one of them.
fn shorten(label: &str) -> String {
    let letters: Vec<_> = label.chars().collect();
    if letters.len() <= LONGEST_LABEL {
        return label.to_owned();
    }
    let (head, tail) =
        (&letters[..LONGEST_LABEL / 2], &letters[letters.len() - LONGEST_LABEL / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cells_of_a_row_are_level_and_inside_the_picture() {
        let rows = [("one".to_owned(), Rgb::INK), ("two".repeat(50), Rgb::GREY)];
        let panel = |style, columns: usize, values: [f64; 2]| Panel {
            title: "title".to_owned(),
            style,
            columns: vec!["column".to_owned(); columns],
            values: values.iter().flat_map(|&value| vec![value; columns]).collect(),
        };
        let figure = Panels::new(
            "State",
            &rows,
            &[
                panel(Style::Probabilities(PEAK), 2000, [1.0, f64::NAN]),
                panel(Style::Percentages, 1, [100.0, 0.0]),
                panel(Style::Ratios, 2, [8.0, 0.125]),
                panel(Style::Profile, 21, [3.0, f64::INFINITY]),
            ],
        );
        let in_row = |row: u32, fill: Rgb| {
            let cells = figure.0.rectangles.iter().filter(|cell| cell.y == TOP + 22 * row + 1);
            cells.filter(|cell| cell.fill == fill).count()
        };
        assert_eq!([in_row(0, PEAK), in_row(1, NO_VALUE)], [2021; 2]);
        assert_eq!([in_row(0, ENRICHED), in_row(1, DEPLETED)], [2; 2]);
        // The rasteriser panics at a rectangle that sticks out.
        assert!(figure.into_png().starts_with(b"\x89PNG"));
    }
}
