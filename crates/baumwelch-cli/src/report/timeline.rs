//! The data in time order, coloured by state.

use baumwelch_draw::{Chart, Rgb, Span, span, state_colour};
use serde_json::{Value, json};

use super::axis;
use super::feature::Feature;
use crate::bind::{Data, runs};
use crate::output::text::{counted, label, quoted_list};
use crate::read::rows::Sequences;

const WIDTH: u32 = 1152;
/// Up to this many steps are drawn one by one. More are summed up in columns, with a close-up.
const MOST_DOTS: usize = 1500;
const CLOSE_UP: usize = 600;
/// The most columns in a chart, and the most columns × states.
const MOST_COLUMNS: usize = 530;
const MOST_BOXES: usize = 6000;
/// More ends of sequences than this would hide the states.
const MOST_JOINS: usize = 100;
/// With more than this, each label would be the time in another sequence.
const MOST_TIMED_JOINS: usize = 8;
/// More sequences than this are not listed.
const MOST_NAMED: usize = 20;

/// The whole of the data and, where it is long, its start.
pub fn draw(features: &[Feature], path: &[u16], states: usize, data: &Data) -> Vec<Value> {
    let sequences = &data.sequences;
    let (symbolic, numeric): (Vec<_>, Vec<_>) =
        features.iter().partition(|feature| feature.family.reads_labels());
    let view = |path: &[u16], caption: String, with_symbols: bool| {
        let chart = |feature: &&Feature| match path.len() {
            ..=MOST_DOTS => dots(feature, path, states, sequences),
            _ => bands(feature, path, states),
        };
        let charts: Vec<_> =
            numeric.iter().map(chart).chain([ribbon(path, states, data)]).collect();
        let shown = symbolic.iter().filter(|_| with_symbols);
        let texts: Vec<_> = shown.map(|feature| coloured_symbols(feature, path)).collect();
        json!({"caption": caption, "charts": charts, "texts": texts})
    };
    // Without a sequence column the names are those of files, whose folders are not for the report.
    let names = match (&data.sequence_column, sequences.names.len()) {
        (Some(_), 2..=MOST_NAMED) => {
            format!(" The sequences are {}.", quoted_list(&sequences.names))
        }
        _ => String::new(),
    };
    if path.len() <= MOST_DOTS {
        let caption =
            format!("Each step, in the colour of its state on the likeliest path.{names}");
        return vec![view(path, caption, true)];
    }
    let legend =
        if numeric.is_empty() { "" } else { " A band is the mean ± one standard deviation." };
    let steps = counted(column_width(path, states), "step");
    let whole =
        format!("All the data on the likeliest path, in columns of {steps}.{legend}{names}");
    let start = format!("The first {CLOSE_UP} steps.");
    vec![view(path, whole, false), view(&path[..CLOSE_UP], start, true)]
}

/// Steps count from 1.
fn time_span(path: &[u16]) -> Span {
    (0.5, path.len() as f64 + 0.5)
}

fn column_width(path: &[u16], states: usize) -> usize {
    match path.len() {
        ..=MOST_DOTS => 1,
        steps => steps.div_ceil((MOST_BOXES / states).clamp(1, MOST_COLUMNS)),
    }
}

/// The stretch of time that a column covers.
fn column_span(column: usize, width: usize, path: &[u16]) -> Span {
    ((column * width) as f64 + 0.5, path.len().min((column + 1) * width) as f64 + 0.5)
}

fn dots(feature: &Feature, path: &[u16], states: usize, sequences: &Sequences) -> String {
    let points: Vec<_> = (1_u32..).map(f64::from).zip(feature.values().take(path.len())).collect();
    let values = span(points.iter().map(|point| point.1));
    let mut chart =
        Chart::new(&label(feature.name), (WIDTH, 170), time_span(path), values).y_axis();
    let shown =
        sequences.iter().map(|(_, steps)| steps).take_while(|steps| steps.start < path.len());
    let stretches = shown.flat_map(|steps| {
        points[steps.start..steps.end.min(path.len())].split(|point| point.1.is_nan())
    });
    chart.lines(stretches.map(|stretch| stretch.iter().copied()), Rgb::GREY, 0.8);
    for state in 0..states {
        let steps = points.iter().zip(path).filter(|(point, _)| !point.1.is_nan());
        let own = steps.filter(|&(_, &own)| usize::from(own) == state);
        let size = if path.len() > 300 { 4.0 } else { 7.0 };
        chart.lines(own.map(|(&point, _)| [point]), state_colour(state), size);
    }
    chart.to_svg()
}

/// The mean of each state in each column, and a standard deviation to either side.
fn bands(feature: &Feature, path: &[u16], states: usize) -> String {
    let (width, mut values) = (column_width(path, states), feature.values());
    let centre = feature.values().find(|value| !value.is_nan()).unwrap_or(0.0);
    let mut boxes = vec![Vec::new(); states];
    for (column, steps) in path.chunks(width).enumerate() {
        let mut moments = vec![[0.0; 3]; states];
        for (&state, value) in steps.iter().zip(&mut values).filter(|(_, value)| !value.is_nan()) {
            let ([count, sum, squares], offset) =
                (&mut moments[usize::from(state)], value - centre);
            (*count, *sum, *squares) = (*count + 1.0, *sum + offset, *squares + offset * offset);
        }
        for (boxes, [count, sum, squares]) in boxes.iter_mut().zip(moments) {
            let (mean, variance) = (centre + sum / count, squares / count - (sum / count).powi(2));
            let deviation = variance.max(0.0).sqrt();
            let band = (column_span(column, width, path), (mean - deviation, mean + deviation));
            boxes.extend((count > 0.0).then_some(band));
        }
    }
    let values = span(boxes.iter().flatten().flat_map(|&(_, (least, most))| [least, most]));
    let mut chart =
        Chart::new(&label(feature.name), (WIDTH, 170), time_span(path), values).y_axis();
    // Even a single value gets some height.
    let margin = (values.1 - values.0) / 250.0;
    for (state, boxes) in boxes.iter_mut().enumerate() {
        for (_, (least, most)) in &mut *boxes {
            (*least, *most) = (*least - margin, *most + margin);
        }
        chart.boxes(boxes, state_colour(state), 0.7);
    }
    chart.to_svg()
}

/// The share of each state in each column, stacked.
fn ribbon(path: &[u16], states: usize, Data { sequences, times, .. }: &Data) -> String {
    let width = column_width(path, states);
    let mut boxes: Vec<Vec<(Span, Span)>> = vec![Vec::new(); states];
    for (column, steps) in path.chunks(width).enumerate() {
        let mut counts = vec![0_usize; states];
        steps.iter().for_each(|&state| counts[usize::from(state)] += 1);
        let (time, mut below) = (column_span(column, width, path), 0);
        for (boxes, count) in boxes.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
            let share =
                (below as f64 / steps.len() as f64, (below + count) as f64 / steps.len() as f64);
            below += count;
            match boxes.last_mut() {
                Some((before, same)) if *same == share && before.1 == time.0 => before.1 = time.1,
                _ => boxes.push((time, share)),
            }
        }
    }
    let joins = sequences.iter().skip(1).map(|(_, steps)| steps.start);
    let joins: Vec<_> =
        joins.take_while(|&start| start < path.len()).take(MOST_JOINS + 1).collect();
    let marked = (1..=MOST_JOINS).contains(&joins.len());
    let times = times.as_ref().filter(|_| joins.len() <= MOST_TIMED_JOINS);
    let by = times.map_or("step".into(), |times| label(&times.name));
    let title =
        format!("state by {by}{}", if marked { ", with a line between sequences" } else { "" });
    let height = if width == 1 { 72 } else { 110 };
    let chart = Chart::new(&title, (WIDTH, height), time_span(path), (0.0, 1.0));
    let mut chart = axis::draw(chart, times, path.len(), WIDTH);
    for (state, boxes) in boxes.iter().enumerate() {
        chart.boxes(boxes, state_colour(state), 1.0);
    }
    if marked {
        let times = joins.iter().map(|&start| start as f64 + 0.5);
        chart.lines(times.map(|time| [(time, -0.1), (time, 1.1)]), Rgb::INK, 1.5);
    }
    chart.to_svg()
}

/// The first symbols as text, in runs of one colour.
fn coloured_symbols(feature: &Feature, path: &[u16]) -> Value {
    let letters = feature.symbols.iter().all(|symbol| symbol.chars().count() == 1);
    let path = &path[..path.len().min(if letters { CLOSE_UP } else { CLOSE_UP / 4 })];
    let symbol = |code: f64| {
        if code.is_nan() { "·".into() } else { label(&feature.symbols[code as usize]) }
    };
    let (mut symbols, gap) = (feature.values().map(symbol), if letters { "" } else { " " });
    let run = |(state, steps): (usize, std::ops::Range<usize>)| {
        let text: String = symbols.by_ref().take(steps.len()).map(|symbol| symbol + gap).collect();
        json!({"colour": state_colour(state).to_string(), "text": text})
    };
    let runs: Vec<_> = runs(path).map(run).collect();
    json!({"name": label(feature.name), "steps": counted(path.len(), "step"), "runs": runs})
}
