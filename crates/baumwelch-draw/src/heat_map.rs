//! Lays out a labelled heat map.

use crate::colour::Rgb;
use crate::scene::{Anchor, Rectangle, Scene, Text, text_width};
use crate::{raster, svg};

const MARGIN: u32 = 12;
const GAP: u32 = 6;
const TITLE_SIZE: u32 = 15;
const AXIS_SIZE: u32 = 13;
const LEGEND_WIDTH: u32 = 12;
const LEGEND_STEPS: u32 = 24;
/// Longer labels and titles are cut short, which bounds the picture's size.
const LONGEST_TEXT: usize = 80;
/// Larger maps go without tooltips, which would triple the file.
pub(crate) const MOST_TOOLTIPS: usize = 4096;
pub(crate) const GRID: Rgb = Rgb([0xe3, 0xe6, 0xea]);
pub(crate) const NO_VALUE: Rgb = Rgb([0xbb; 3]);

/// Which values get white and which the full colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// 0 and 1.
    Probability,
    /// The least and the greatest value of the map.
    Shared,
    /// The least and the greatest value of each column.
    PerColumn,
}

/// A table drawn as coloured cells. Values that are not finite are grey.
#[derive(Clone, Copy, Debug)]
pub struct HeatMap<'a> {
    title: &'a str,
    rows: &'a [String],
    columns: &'a [String],
    values: &'a [f64],
    row_axis: &'a str,
    column_axis: &'a str,
    scale: Scale,
    colour: Rgb,
}

impl<'a> HeatMap<'a> {
    /// A blue map on a [`Scale::Shared`] of `values`, which are given row by row.
    ///
    /// # Panics
    ///
    /// Unless there is one value for each row and column.
    pub fn new(
        title: &'a str,
        rows: &'a [String],
        columns: &'a [String],
        values: &'a [f64],
    ) -> Self {
        assert_eq!(values.len(), rows.len() * columns.len(), "one value per cell");
        let (scale, colour) = (Scale::Shared, Rgb([8, 69, 148]));
        Self { title, rows, columns, values, row_axis: "", column_axis: "", scale, colour }
    }

    /// Says what the rows and the columns are.
    pub fn axes(self, rows: &'a str, columns: &'a str) -> Self {
        Self { row_axis: rows, column_axis: columns, ..self }
    }

    /// Sets how values map to shades.
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }

    /// Sets the colour of the greatest value.
    pub fn colour(self, colour: Rgb) -> Self {
        Self { colour, ..self }
    }

    /// An `<svg>` element, valid both as a file and inside a page.
    pub fn to_svg(&self) -> String {
        svg::render(&self.scene())
    }

    /// The bytes of a PNG file.
    pub fn to_png(&self) -> Vec<u8> {
        raster::render(&self.scene())
    }

    /// The values drawn white and in full colour, for each column.
    fn ranges(&self) -> Vec<(f64, f64)> {
        let columns = self.columns.len();
        match self.scale {
            Scale::Probability => vec![(0.0, 1.0); columns],
            Scale::Shared => vec![extremes(self.values.iter()); columns],
            Scale::PerColumn => (0..columns)
                .map(|column| extremes(self.values.iter().skip(column).step_by(columns)))
                .collect(),
        }
    }

    fn scene(&self) -> Scene {
        let (rows, columns) = (self.rows.len() as u32, self.columns.len() as u32);
        let (cell, size) = if rows.max(columns) <= 50 { (24, 12) } else { (12, 9) };
        let widest = |labels: &[String]| {
            labels.iter().map(|label| text_width(&shorten(label), size)).max().unwrap_or(0)
        };
        let room = |text: &str, size: u32| if text.is_empty() { 0 } else { size + 2 * GAP };
        let upright = widest(self.columns) + 2 > cell;
        let left = MARGIN + room(self.row_axis, AXIS_SIZE) + widest(self.rows) + GAP;
        let top = MARGIN + room(self.title, TITLE_SIZE);
        let (right, bottom) = (left + columns * cell, top + rows * cell);
        let labels_end = bottom + GAP + if upright { widest(self.columns) } else { size };

        let mut scene = Scene { title: self.title.to_owned(), ..Scene::default() };
        let ranges = self.ranges();
        self.draw_cells(&mut scene, &ranges, (left, top), cell);
        let ends = match (self.scale, ranges.first()) {
            (Scale::PerColumn, _) | (_, None) => ["column min".into(), "column max".into()],
            (_, Some(&(least, greatest))) => [brief(least), brief(greatest)],
        };
        let legend_left = right + 2 * GAP;
        let legend_bottom = self.draw_legend(&mut scene, (legend_left, top), rows * cell);
        let ends_left = legend_left + LEGEND_WIDTH + GAP;

        let mut text = |content: &str, (x, y), size, anchor, upright| {
            if !content.is_empty() {
                scene.texts.push(Text { x, y, size, anchor, upright, content: shorten(content) });
            }
        };
        // Moves a baseline so that the text is centred on its cell.
        let centre = cell / 2 + size * 3 / 8;
        for (row, label) in (0..).zip(self.rows) {
            text(label, (left - GAP, top + row * cell + centre), size, Anchor::End, false);
        }
        for (column, label) in (0..).zip(self.columns) {
            let x = left + column * cell;
            if upright {
                text(label, (x + centre, bottom + GAP), size, Anchor::End, true);
            } else {
                text(label, (x + cell / 2, labels_end), size, Anchor::Middle, false);
            }
        }
        text(&ends[1], (ends_left, top + size), size, Anchor::Start, false);
        text(&ends[0], (ends_left, legend_bottom), size, Anchor::Start, false);
        text(self.title, (MARGIN, MARGIN + TITLE_SIZE), TITLE_SIZE, Anchor::Start, false);
        let half = |axis: &str| text_width(&shorten(axis), AXIS_SIZE) / 2 + MARGIN;
        let axis_y = ((top + bottom) / 2).max(top - MARGIN + half(self.row_axis));
        let axis_x = ((left + right) / 2).max(half(self.column_axis));
        let below = labels_end + GAP + AXIS_SIZE;
        text(self.row_axis, (MARGIN + AXIS_SIZE, axis_y), AXIS_SIZE, Anchor::Middle, true);
        text(self.column_axis, (axis_x, below), AXIS_SIZE, Anchor::Middle, false);

        scene.width = (ends_left + widest(&ends) + MARGIN)
            .max(text_width(&shorten(self.title), TITLE_SIZE) + 2 * MARGIN)
            .max(axis_x + half(self.column_axis));
        scene.height = (labels_end + room(self.column_axis, AXIS_SIZE) + MARGIN)
            .max(legend_bottom + MARGIN)
            .max(axis_y + half(self.row_axis));
        scene
    }

    fn draw_cells(&self, scene: &mut Scene, ranges: &[(f64, f64)], corner: (u32, u32), cell: u32) {
        let ((x, y), columns) = (corner, self.columns.len());
        // The cells leave a pixel of this rectangle between them, which draws the grid.
        let (width, height) = (columns as u32 * cell + 1, self.rows.len() as u32 * cell + 1);
        scene.rectangles.push(Rectangle { x, y, width, height, fill: GRID, tooltip: None });
        for (index, &value) in self.values.iter().enumerate() {
            let (row, column) = (index / columns, index % columns);
            let (least, greatest) = ranges[column];
            let share = if greatest > least { (value - least) / (greatest - least) } else { 0.5 };
            let shade = Rgb::WHITE.towards(self.colour, share.clamp(0.0, 1.0));
            scene.rectangles.push(Rectangle {
                x: x + column as u32 * cell + 1,
                y: y + row as u32 * cell + 1,
                width: cell - 1,
                height: cell - 1,
                fill: if value.is_finite() { shade } else { NO_VALUE },
                tooltip: (self.values.len() <= MOST_TOOLTIPS).then(|| {
                    format!("{}, {}: {}", self.rows[row], self.columns[column], brief(value))
                }),
            });
        }
    }

    /// Draws the bar of shades, about as tall as `room`, and returns its lower edge.
    fn draw_legend(&self, scene: &mut Scene, (x, top): (u32, u32), room: u32) -> u32 {
        let height = (room / LEGEND_STEPS).clamp(2, 5);
        scene.rectangles.extend((0..LEGEND_STEPS).map(|step| Rectangle {
            x,
            y: top + step * height,
            width: LEGEND_WIDTH,
            height,
            fill: self.colour.towards(Rgb::WHITE, f64::from(step) / f64::from(LEGEND_STEPS)),
            tooltip: None,
        }));
        top + LEGEND_STEPS * height
    }
}

/// The least and greatest finite value, or zeros if there is none.
fn extremes<'a>(values: impl Iterator<Item = &'a f64>) -> (f64, f64) {
    let points = values.filter(|value| value.is_finite()).map(|&value| (value, value));
    points.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}

/// A number to three significant digits.
pub(crate) fn brief(value: f64) -> String {
    let scientific = format!("{value:.2e}");
    match scientific.parse::<f64>() {
        Ok(rounded) if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) => {
            rounded.to_string()
        }
        _ => scientific,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scale_shades_the_cells_of_the_png() {
        let labels = ["a".to_owned(), "b".to_owned()];
        let map = HeatMap::new("", &labels, &labels, &[0.2, 0.6, 0.4, f64::NAN]);
        for (scale, reds) in [
            (Scale::Probability, [204, 102, 153, 0xbb]),
            (Scale::Shared, [255, 0, 127, 0xbb]),
            (Scale::PerColumn, [255, 128, 0, 0xbb]),
        ] {
            let map = map.scale(scale).colour(Rgb([0, 0, 255]));
            let decoder = png::Decoder::new(std::io::Cursor::new(map.to_png()));
            let mut reader = decoder.read_info().unwrap();
            let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
            let width = reader.next_frame(&mut pixels).unwrap().width;
            let cells = &map.scene().rectangles[1..5];
            let found = cells.iter().map(|cell| pixels[3 * (cell.y * width + cell.x) as usize]);
            assert_eq!(found.collect::<Vec<_>>(), reds, "{scale:?}");
        }
    }
}
