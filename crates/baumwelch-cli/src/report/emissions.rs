//! Pictures of what each state emits.

use baumwelch::emission::Support;
use baumwelch::{Histogram, Hmm, Matrix};
use baumwelch_draw::{Chart, HeatMap, Rgb, Scale, span, state_colour};
use serde_json::{Value, json};

use super::feature::MOST_FEATURES;
use crate::bind::Part;
use crate::output::text::{counted, label};
use crate::saved::state_names;

const MOST_SYMBOLS: usize = 40;
const MOST_MAPPED_STATES: usize = 64;

/// A column's histogram under the fitted density of each state, and their sum.
pub fn histogram(name: &str, histogram: &Histogram) -> Value {
    let Histogram { edges, counts, points, expected, outside, zeros, is_discrete, .. } = histogram;
    let total = Vec::from_iter((0..points.len()).map(|at| expected.rows().map(|it| it[at]).sum()));
    // A narrow state could dwarf the bars.
    let tallest = span(counts.iter().copied().chain([0.0])).1;
    let top = total.iter().copied().fold(tallest, f64::max).min(1.5 * tallest);
    let title = format!("{}: steps in each bin", label(name));
    let values = (edges[0], edges[edges.len() - 1]);
    let mut chart =
        Chart::new(&title, (552, 220), values, (0.0, top)).x_axis(f64::from(*is_discrete)).y_axis();
    let bars = edges.windows(2).zip(counts).map(|(it, &count)| ((it[0], it[1]), (0.0, count)));
    chart.boxes(&Vec::from_iter(bars), Rgb::GREY, 0.55);
    let mut draw = |heights: &[f64], colour, width| {
        let curve = Vec::from_iter(points.iter().zip(heights).map(|(&x, y)| (x, y.min(top))));
        // The stretches that lie on the axis would only hide those of other states.
        let rises = |one: &(f64, f64), other: &(f64, f64)| one.1.max(other.1) > top / 500.0;
        let runs = curve.chunk_by(rises).filter(|run| run.len() > 1 || curve.len() == 1);
        chart.lines(runs.map(|run| run.iter().copied()), colour, width);
    };
    draw(&total, Rgb::INK, 1.0);
    for (state, heights) in expected.rows().enumerate().take(MOST_MAPPED_STATES) {
        draw(heights, state_colour(state), if expected.n_rows() > 8 { 1.3 } else { 2.0 });
    }
    let left_out = [("Exactly 0, and not shown", *zeros), ("Too far out to show", *outside)];
    let notes = left_out.iter().filter(|it| it.1 > 0);
    let notes = notes.map(|(why, count)| format!("{why}: {}.", counted(*count, "step")));
    let caption = notes.reduce(|first, second| format!("{first} {second}"));
    json!({"chart": chart.to_svg(), "caption": caption})
}

/// A heat map of each emission of marks or symbols.
pub fn heat_maps(model: &Hmm, parts: &[Part]) -> Vec<String> {
    let means = |index: usize| {
        let mut means = model.emissions[index].means();
        let silent = (0..model.n_states()).filter(|&state| model.is_silent(state, index));
        silent.for_each(|state| means[state].fill(0.0));
        means
    };
    let map = |(index, part): (usize, &Part)| match part.family.support {
        Support::Marks => {
            Some(heat_map("Probability of 1", model, &means(index), &part.columns, ""))
        }
        Support::Symbols(_) => Some(symbol_map(model, &means(index), part)),
        _ => None,
    };
    parts.iter().enumerate().filter_map(map).take(MOST_FEATURES).collect()
}

/// Of many symbols it shows the likeliest.
fn symbol_map(model: &Hmm, probabilities: &Matrix, part: &Part) -> String {
    let peak = |symbol: &usize| probabilities.rows().map(|row| row[*symbol].to_bits()).max();
    let mut shown: Vec<_> = (0..part.symbols.len()).collect();
    shown.sort_by_cached_key(|symbol| std::cmp::Reverse(peak(symbol)));
    shown.truncate(MOST_SYMBOLS);
    shown.sort_unstable();
    let names: Vec<_> = shown.iter().map(|&symbol| part.symbols[symbol].clone()).collect();
    let table = Matrix::from_fn(model.n_states(), shown.len(), |i, j| probabilities[i][shown[j]]);
    let axis = if shown.len() < part.symbols.len() { "the likeliest symbols" } else { "" };
    heat_map(&label(&part.columns[0]), model, &table, &names, axis)
}

/// The top left corner of a table of probabilities that has a row for each state.
pub fn heat_map(
    title: &str,
    model: &Hmm,
    table: &Matrix,
    columns: &[String],
    axis: &str,
) -> String {
    let corner = |names: &[String]| -> Vec<_> {
        names.iter().take(MOST_MAPPED_STATES).map(|name| label(name)).collect()
    };
    let (rows, shown) = (corner(&state_names(model)), corner(columns));
    let values = Matrix::from_fn(rows.len(), shown.len(), |row, column| table[row][column]);
    let whole = values.values().len() == table.values().len();
    let title = if whole { title.into() } else { format!("{title} (in part)") };
    let scale = if shown.len() > 8 { Scale::Shared } else { Scale::Probability };
    HeatMap::new(&title, &rows, &shown, values.values()).axes("state", axis).scale(scale).to_svg()
}
