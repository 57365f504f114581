//! The states at a glance: one figure with all that is known of each, and a table.

use baumwelch_draw::{Panel, Panels, Rgb, Style};
use serde::Serialize;

use super::census::{Census, Enrichment};
use super::names;
use crate::browser::default_colours;
use crate::files::output::LabelledMatrix;

/// More would make the figure too wide for a page.
const MOST_NEIGHBORHOODS: usize = 3;
/// The table names a state's marks until they take this many characters.
const ROOM_FOR_MARKS: usize = 40;
/// It names none that is present less often.
const LEAST_PRESENCE: f64 = 0.1;
/// The table names no weaker enrichment.
const LEAST_FOLD: f64 = 2.0;

/// The figure, whose `emissions` are tinted with `colour`.
pub(super) fn figure(emissions: &LabelledMatrix, census: Option<&Census>, colour: Rgb) -> Panels {
    let states = emissions.rows.len();
    let mut panels = vec![Panel {
        title: "Emission probability".to_owned(),
        style: Style::Probabilities(colour),
        columns: emissions.columns.clone(),
        values: emissions.values.clone(),
    }];
    if let Some(census) = census {
        let title = "Genome %".to_owned();
        let (columns, values) = (vec![title.clone()], census.coverage());
        panels.push(Panel { title, style: Style::Percentages, columns, values });
        let panel = |enrichment: &Enrichment, style| Panel {
            title: enrichment.title.clone(),
            style,
            columns: enrichment.columns.clone(),
            values: (0..states).flat_map(|state| enrichment.folds(state)).collect(),
        };
        panels.extend(census.overlaps.iter().map(|overlaps| panel(overlaps, Style::Ratios)));
        let neighborhoods = census.neighborhoods.iter().take(MOST_NEIGHBORHOODS);
        panels.extend(neighborhoods.map(|neighborhood| panel(neighborhood, Style::Profile)));
    }
    let colours = default_colours(states).into_iter().map(Rgb);
    let rows: Vec<_> = emissions.rows.iter().cloned().zip(colours).collect();
    Panels::new("State", &rows, &panels)
}

/// A row of the table.
#[derive(Serialize)]
pub(super) struct Row<'a> {
    name: &'a str,
    /// That of its segments in the tracks.
    colour: String,
    /// Its commonest marks, with the percentage of its bins that have each.
    marks: Vec<(&'a str, u8)>,
    other_marks: usize,
    extent: Option<Extent>,
    /// The set of intervals for which it is most enriched, and the fold.
    enriched: Option<(&'a str, String)>,
}

#[derive(Serialize)]
struct Extent {
    coverage: String,
    segments: u64,
    mean_length: Option<String>,
}

pub(super) fn table<'a>(emissions: &'a LabelledMatrix, census: Option<&'a Census>) -> Vec<Row<'a>> {
    let (width, colours) = (emissions.columns.len(), default_colours(emissions.rows.len()));
    let coverage = census.map(Census::coverage).unwrap_or_default();
    let row = |(state, name): (usize, &'a String)| {
        let presences = emissions.values[state * width..][..width].iter().copied();
        let marks = strongest(&emissions.columns, presences, LEAST_PRESENCE);
        let lengths = marks.iter().map(|(mark, _)| mark.chars().count().max(6));
        let room = |used: &mut usize, length| (*used < ROOM_FOR_MARKS).then(|| *used += length);
        let named = lengths.scan(0, room).count();
        let percent = |&(mark, presence): &(_, f64)| (mark, (100.0 * presence).round() as u8);
        let extent = |census: &Census| {
            let (bases, segments) = (census.bases[state], census.segments[state]);
            let mean_length = (segments > 0).then(|| names::of_length(bases / segments as f64));
            Extent { coverage: format!("{:.2}", coverage[state]), segments, mean_length }
        };
        let enriched = census.and_then(|census| census.overlaps.as_ref()).and_then(|overlaps| {
            let sets = strongest(&overlaps.columns, overlaps.folds(state), LEAST_FOLD);
            sets.first().map(|&(set, fold)| (set, format!("{fold:.1}")))
        });
        Row {
            name,
            colour: Rgb(colours[state]).to_string(),
            marks: marks[..named].iter().map(percent).collect(),
            other_marks: marks.len() - named,
            extent: census.map(extent),
            enriched,
        }
    };
    emissions.rows.iter().enumerate().map(row).collect()
}

/// Those of `names` whose `values` reach `least`, from the greatest down.
fn strongest(names: &[String], values: impl Iterator<Item = f64>, least: f64) -> Vec<(&str, f64)> {
    let named = names.iter().map(String::as_str).zip(values);
    let mut named: Vec<_> = named.filter(|&(_, value)| value >= least).collect();
    named.sort_by(|one, other| other.1.total_cmp(&one.1));
    named
}
