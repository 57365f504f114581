//! The summary page.

use baumwelch_draw::{Chart, Rgb, span};
use serde::Serialize;

use super::annotations::Section;
use super::census::Census;
use super::names;
use super::states::{self, Row};
use crate::decode::Settings;
use crate::error::{Error, Result};
use crate::files::output::{Figure, inside};
use crate::flags::Arguments;
use crate::model::Model;
use crate::model::tables::Tables;

#[derive(Serialize)]
struct Page<'a> {
    command: String,
    stem: &'a str,
    marks: usize,
    log_likelihood: String,
    iterations: u64,
    last_change: Option<String>,
    summary: Figure,
    states: Vec<Row<'a>>,
    has_overlaps: bool,
    has_neighborhoods: bool,
    curves: Vec<String>,
    emissions: &'a Figure,
    transitions: &'a Figure,
    sections: &'a [Section],
}

/// Writes `webpage_STEM.html`, and its main figure as `summary_STEM.svg` and `.png`.
/// `history` has the log-likelihood of each iteration.
pub(crate) fn write_page(
    arguments: &Arguments,
    settings: &Settings,
    model: &Model,
    history: &[f64],
    stem: &str,
    mut tables: Tables,
    sections: Vec<Section>,
) -> Result<()> {
    let (outputs, directory) = (settings.outputs, settings.directory);
    tables.presences.columns = names::of_marks(&tables.presences.columns);
    let census = Census::pooled(sections.iter().map(|section| &section.census));
    let census = census.as_ref();
    let (mut summary, mut curves) = (Figure::default(), Vec::new());
    if let Some(colour) = outputs.colour() {
        let figure = states::figure(&tables.presences, census, colour);
        let prefix = inside(directory, &format!("summary_{stem}"))?;
        summary = outputs.images(&prefix, figure.to_svg(), &figure.into_png())?;
        curves = training_curves(history, colour);
    }
    let page = Page {
        command: arguments.to_string(),
        stem,
        marks: model.marks.len(),
        log_likelihood: format!("{:.3}", model.log_likelihood),
        iterations: model.iteration,
        last_change: history.last_chunk().map(|[before, last]| format!("{:.3}", last - before)),
        summary,
        states: states::table(&tables.presences, census),
        has_overlaps: census.is_some_and(|census| census.overlaps.is_some()),
        has_neighborhoods: census.is_some_and(|census| !census.neighborhoods.is_empty()),
        curves,
        emissions: &tables.emissions,
        transitions: &tables.transitions,
        sections: &sections,
    };
    let path = inside(directory, &format!("webpage_{stem}.html"))?;
    let html = baumwelch_draw::page("Chromatin states", include_str!("page.html"), &page);
    outputs.save(&path, html.map_err(|error| Error::in_file(&path, error))?)
}

/// The log-likelihood by iteration, and its gains, which show whether it has settled.
fn training_curves(history: &[f64], colour: Rgb) -> Vec<String> {
    let scores: Vec<_> = (1..).map(f64::from).zip(history.iter().copied()).collect();
    let gain = |two: &[(f64, f64)]| (two[1].0, (two[1].1 - two[0].1).log10());
    let gains: Vec<_> = scores.windows(2).map(gain).filter(|it| it.1.is_finite()).collect();
    let chart = |(title, points): (&str, Vec<(f64, f64)>)| {
        let (x, y) = ((1.0, history.len() as f64), span(points.iter().map(|point| point.1)));
        let mut chart = Chart::new(title, (520, 240), x, y).x_axis(1.0).y_axis();
        chart.lines([points], colour, 2.0);
        chart.to_svg()
    };
    let curves = [("Log-likelihood by iteration", scores), ("Gain by iteration, log₁₀", gains)];
    curves.into_iter().filter(|(_, points)| points.len() > 1).map(chart).collect()
}
