//! The summary page.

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
    summary: Figure,
    states: Vec<Row<'a>>,
    has_overlaps: bool,
    has_neighborhoods: bool,
    emissions: &'a Figure,
    transitions: &'a Figure,
    sections: &'a [Section],
}

/// Writes `webpage_STEM.html`, and its main figure as `summary_STEM.svg` and `.png`.
pub(crate) fn write_page(
    arguments: &Arguments,
    settings: &Settings,
    model: &Model,
    stem: &str,
    mut tables: Tables,
    sections: Vec<Section>,
) -> Result<()> {
    let (outputs, directory) = (settings.outputs, settings.directory);
    tables.presences.columns = names::of_marks(&tables.presences.columns);
    let census = Census::pooled(sections.iter().map(|section| &section.census));
    let census = census.as_ref();
    let mut summary = Figure::default();
    if let Some(colour) = outputs.colour() {
        let figure = states::figure(&tables.presences, census, colour);
        let prefix = inside(directory, &format!("summary_{stem}"))?;
        summary = outputs.images(&prefix, figure.to_svg(), &figure.into_png())?;
    }
    let page = Page {
        command: arguments.to_string(),
        stem,
        marks: model.marks.len(),
        log_likelihood: format!("{:.3}", model.log_likelihood),
        iterations: model.iteration,
        summary,
        states: states::table(&tables.presences, census),
        has_overlaps: census.is_some_and(|census| census.overlaps.is_some()),
        has_neighborhoods: census.is_some_and(|census| !census.neighborhoods.is_empty()),
        emissions: &tables.emissions,
        transitions: &tables.transitions,
        sections: &sections,
    };
    let path = inside(directory, &format!("webpage_{stem}.html"))?;
    let html = baumwelch_draw::page("Chromatin states", include_str!("page.html"), &page);
    outputs.save(&path, html.map_err(|error| Error::in_file(&path, error))?)
}
