//! Pictures of what each state emits.

use baumwelch::emission::Support;
use baumwelch::{Emission, Hmm, Matrix};
use baumwelch_draw::{Chart, HeatMap, Scale, span, state_colour};

use super::feature::{Feature, MOST_FEATURES};
use crate::bind::Part;
use crate::output::text::label;
use crate::saved::state_names;

const BINS: f64 = 48.0;
const MOST_SYMBOLS: usize = 40;
const MOST_MAPPED_STATES: usize = 64;

/// For each column of numbers, a histogram of the steps in each state.
pub fn histograms(features: &[Feature], path: &[u16], states: usize) -> Vec<String> {
    let is_mapped = |support| matches!(support, Support::Symbols(_) | Support::Marks);
    let numeric = features.iter().filter(|feature| !is_mapped(feature.family.support));
    numeric.map(|feature| histogram(feature, path, states)).collect()
}

fn histogram(feature: &Feature, path: &[u16], states: usize) -> String {
    let (least, most) = span(feature.values());
    // Bins of counts hold equally many whole numbers.
    let (start, width, least_step) = match feature.family.support.is_discrete() {
        true => (least - 0.5, ((most - least + 1.0) / BINS).ceil(), 1.0),
        false => (least, (most - least) / (BINS - 0.5), 0.0),
    };
    let bins = (((most - start) / width) as usize + 1).min(BINS as usize);
    let mut counts = Matrix::filled(states, bins, 0.0);
    for (value, &state) in feature.values().zip(path).filter(|(value, _)| !value.is_nan()) {
        counts[usize::from(state)][(((value - start) / width) as usize).min(bins - 1)] += 1.0;
    }
    let edge = |bin: usize| start + bin as f64 * width;
    let tallest = counts.values().iter().copied().fold(1.0, f64::max);
    let title = format!("{}: steps in each state", label(feature.name));
    let mut chart = Chart::new(&title, (552, 200), (edge(0), edge(bins)), (0.0, tallest))
        .x_axis(least_step)
        .y_axis();
    for (state, counts) in counts.rows().enumerate() {
        let filled = counts.iter().enumerate().filter(|&(_, &count)| count > 0.0);
        let bars: Vec<_> =
            filled.map(|(bin, &count)| ((edge(bin), edge(bin + 1)), (0.0, count))).collect();
        chart.boxes(&bars, state_colour(state), 0.65);
    }
    chart.to_svg()
}

/// A heat map of each emission of marks or symbols.
pub fn heat_maps(model: &Hmm, parts: &[Part]) -> Vec<String> {
    let map = |(emission, part): (&Emission, &Part)| match part.family.support {
        Support::Marks => {
            Some(heat_map("Probability of 1", model, &emission.means(), &part.columns, ""))
        }
        Support::Symbols(_) => Some(symbol_map(model, &emission.means(), part)),
        _ => None,
    };
    model.emissions.iter().zip(parts).filter_map(map).take(MOST_FEATURES).collect()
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
