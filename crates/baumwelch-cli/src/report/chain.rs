//! Pictures of how the states move: against covariates, and by the length of a stay.

use baumwelch::{CurveSet, Curves, Hmm, StayHistogram};
use baumwelch_draw::{Chart, Rgb, span, state_colour};
use serde_json::{Value, json};

use crate::output::text::label;
use crate::saved::state_names;

const SIZE: (u32, u32) = (552, 220);
/// More bands than this in one chart would hide each other.
const MOST_BANDS: usize = 8;
const MOST_STAY_CHARTS: usize = 30;

pub fn covariates(model: &Hmm, curves: &Curves) -> Value {
    let states = state_names(model);
    let too_many = (states.len() > MOST_BANDS)
        .then(|| "those of so many states would hide each other".to_owned());
    let without_bands = curves.without_bands.clone().or(too_many);
    let charts = curves.sets.iter().map(|it| chart(it, &states, without_bands.is_none()));
    json!({"charts": Vec::from_iter(charts), "without_bands": without_bands})
}

fn chart(set: &CurveSet, states: &[String], has_bands: bool) -> String {
    let CurveSet { covariate, levels, values, curves, .. } = set;
    let short = |name: &str| match label(name) {
        name if name.chars().count() > 24 => name.chars().take(23).chain(['…']).collect(),
        name => name,
    };
    let what = match (set.from, set.parameter) {
        (Some(from), _) => format!("chance of a move from state {}", short(&states[from])),
        (None, "start") => "chance of each first state".into(),
        _ => "long-run share of each state".into(),
    };
    let uppers = curves.iter().flat_map(|it| &it.intervals).filter(|_| has_bands).map(|it| it[1]);
    let heights =
        span(curves.iter().flat_map(|it| it.estimates.clone()).chain(uppers).chain([0.0]));
    let is_text = !levels.is_empty();
    let across =
        if is_text { (-0.5, levels.len() as f64 - 0.5) } else { span(values.iter().copied()) };
    let chart =
        Chart::new(&format!("{}: {what}", label(covariate)), SIZE, across, heights).y_axis();
    let mut chart = match is_text {
        true => chart.x_labels(values.iter().copied().zip(levels.iter().map(|it| short(it)))),
        false => chart.x_axis(0.0),
    };
    for (index, curve) in curves.iter().enumerate() {
        // The levels of a text get dots and bars, side by side.
        let offset = f64::from(is_text) * 0.5 * ((index as f64 + 0.5) / curves.len() as f64 - 0.5);
        let (places, colour) = (values.iter().map(|it| it + offset), state_colour(curve.state));
        let spans = Vec::from_iter(places.clone().zip(curve.intervals.iter().map(|&it| it.into())));
        let known = spans.split(|(_, (lower, _)): &(f64, (f64, f64))| lower.is_nan() || !has_bands);
        let points = places.zip(curve.estimates.iter().copied());
        if is_text {
            chart.lines(
                known.flatten().map(|&(x, (lower, upper))| [(x, lower), (x, upper)]),
                colour,
                2.0,
            );
            chart.lines(points.map(|point| [point]), colour, 8.0);
        } else {
            known.filter(|it| it.len() > 1).for_each(|it| chart.band(it, colour, 0.2));
            chart.lines([points], colour, 2.0);
        }
    }
    chart.to_svg()
}

/// Each state's law over its decoded stays.
pub fn stays(model: &Hmm, histograms: &[StayHistogram]) -> Vec<String> {
    let chart = |(state, (name, histogram)): (usize, (String, &StayHistogram))| {
        let StayHistogram { edges, counts, expected, .. } = histogram;
        let title = format!("State {}: {} law", label(&name), model.chain.duration_law(state));
        let top = counts.iter().chain(expected).copied().fold(1.0, f64::max);
        let mut chart =
            Chart::new(&title, (364, 200), (edges[0], edges[edges.len() - 1]), (0.0, top))
                .x_axis(1.0)
                .y_axis();
        let bins = edges.windows(2).map(|it| (it[0], it[1]));
        chart.boxes(
            &Vec::from_iter(bins.clone().zip(counts.iter().map(|&it| (0.0, it)))),
            Rgb::GREY,
            0.55,
        );
        chart.lines(
            [bins.map(|it| it.0.midpoint(it.1)).zip(expected.iter().copied())],
            state_colour(state),
            2.0,
        );
        chart.to_svg()
    };
    state_names(model)
        .into_iter()
        .zip(histograms)
        .enumerate()
        .take(MOST_STAY_CHARTS)
        .map(chart)
        .collect()
}
