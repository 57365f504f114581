//! `baumwelch report`: one HTML page, whose size does not grow with the data.

mod chart;
mod emissions;
mod timeline;

use anyhow::Result;
use baumwelch::{Engine, Hmm, Matrix, Observations};
use baumwelch_draw::{HeatMap, Scale, state_colour};
use serde_json::{Value, json};

use self::chart::{Chart, span};
use crate::arguments::Apply;
use crate::bind::{Data, Family};
use crate::commands::runs;
use crate::output::summary::{chain_tables, emission_tables};
use crate::output::text::{brief, counted, label};
use crate::saved::{Notes, TrainingNotes, state_names};
use crate::store::Store;

/// The most columns that get charts, and the most states in a heat map.
const MOST_FEATURES: usize = 8;
const MOST_MAPPED_STATES: usize = 64;

/// One column of the data.
struct Feature<'a> {
    name: &'a str,
    family: Family,
    symbols: &'a [String],
    block: &'a Observations<'a>,
    column: usize,
}

impl Feature<'_> {
    /// The values from the first step on. NaN is missing.
    fn values(&self) -> impl Iterator<Item = f64> {
        let mut row = vec![0.0; self.block.width()];
        (0..self.block.n_rows()).map(move |step| {
            self.block.read_row(step, &mut row);
            row[self.column]
        })
    }
}

pub fn page(engine: &Engine, model: &Hmm, data: &Data, options: &Apply) -> Result<String> {
    let dataset = data.dataset()?;
    let mut path = Store::<u16>::zeros(dataset.n_rows())?;
    engine.viterbi_into(model, &dataset, &mut path).map_err(|error| data.explain(error))?;
    let features = data.parts.iter().zip(dataset.parts()).flat_map(|(part, block)| {
        let (family, symbols) = (part.family, &part.symbols[..]);
        part.columns.iter().enumerate().map(move |(column, name)| Feature {
            name,
            family,
            symbols,
            block,
            column,
        })
    });
    let features: Vec<_> = features.take(MOST_FEATURES).collect();
    let (timeline, histograms) = rayon::join(
        || timeline::draw(&features, &path, model.n_states(), &data.sequences),
        || emissions::histograms(&features, &path, model.n_states()),
    );
    let training = TrainingNotes::of(model);
    let transitions =
        heat_map("Transitions", model, &model.chain.transitions, &state_names(model), "to");
    let values = json!({
        "size": format!("{} for {}", counted(model.n_states(), "state"), data.size()),
        "log_likelihood": format!("{:.4}", engine.score(model, &dataset)?),
        "states": occupancy(model, data, &path)?,
        "timeline": timeline,
        "unshown_columns": model.width() - features.len(),
        "histograms": histograms,
        "emission_maps": emissions::heat_maps(model, &data.parts),
        "emission_tables": emission_tables(model)?,
        "transition_map": transitions,
        "chain_tables": chain_tables(model)?,
        "convergence": training.as_ref().map(|training| convergence(&training.history)),
        "ending": training.as_ref().map(TrainingNotes::ending),
    });
    Ok(baumwelch_draw::page(&title(options), include_str!("report.html"), &values)?)
}

/// Names the files without their folders, since a report gets passed on.
fn title(options: &Apply) -> String {
    let name =
        |path: &std::path::Path| label(&path.file_name().unwrap_or_default().to_string_lossy());
    let (model, files) = (name(&options.model), &options.reading.files);
    match &files[..] {
        [only] => format!("{model} on {}", name(only)),
        _ => format!("{model} on {}", counted(files.len(), "file")),
    }
}

/// The time spent and the mean stay in each state, along the likeliest path.
fn occupancy(model: &Hmm, data: &Data, path: &[u16]) -> Result<Vec<Value>> {
    let stays = model.chain.mean_stays()?;
    let mut tallies = vec![(0_usize, 0_usize); model.n_states()];
    for (state, run) in data.sequences.iter().flat_map(|(_, steps)| runs(&path[steps])) {
        tallies[state].0 += run.len();
        tallies[state].1 += 1;
    }
    let row = |(state, (name, (steps, visits))): (usize, (String, (usize, usize)))| {
        json!({
            "name": label(&name),
            "colour": state_colour(state).to_string(),
            "percent": format!("{:.1}", 100.0 * steps as f64 / path.len() as f64),
            "steps": indicatif::HumanCount(steps as u64).to_string(),
            "visits": indicatif::HumanCount(visits as u64).to_string(),
            "stay": if visits > 0 { brief(steps as f64 / visits as f64) } else { "–".into() },
            "expected_stay": brief(stays[state]),
        })
    };
    Ok(state_names(model).into_iter().zip(tallies).enumerate().map(row).collect())
}

/// The top left corner of a table of probabilities that has a row for each state.
fn heat_map(title: &str, model: &Hmm, table: &Matrix, columns: &[String], axis: &str) -> String {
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

fn convergence(history: &[f64]) -> String {
    const MOST_POINTS: usize = 1000;
    let last = history.len().saturating_sub(1);
    let iterations = (0.0, last.max(1) as f64);
    // Gains are drawn, since their digits are too far down in the log-likelihood itself to label.
    let gain = |iteration: usize| history[iteration] - history[0];
    let shown =
        (0..last).step_by(last.div_ceil(MOST_POINTS).max(1)).chain(history.last().map(|_| last));
    let points: Vec<_> = shown.map(|iteration| (iteration as f64, gain(iteration))).collect();
    let gains = span(points.iter().map(|point| point.1));
    let title = "Log-likelihood gained, by iteration";
    let mut chart = Chart::new(title, (552, 200), iterations, gains).x_axis(1.0).y_axis();
    chart.lines([points], state_colour(0), 2.0);
    chart.finish()
}
