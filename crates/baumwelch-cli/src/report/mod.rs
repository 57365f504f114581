//! `baumwelch report`: one HTML page, whose size does not grow with the data.

mod axis;
mod chain;
mod emissions;
mod feature;
mod residuals;
mod timeline;

use anyhow::Result;
use baumwelch::{Engine, Estimation, Hmm};
use baumwelch_draw::{Chart, span, state_colour};
use serde_json::{Value, json};

use self::emissions::heat_map;
use self::feature::{Feature, MOST_FEATURES};
use crate::arguments::Apply;
use crate::bind::{Data, runs};
use crate::output::text::{brief, counted, label};
use crate::saved::{Notes, TrainingNotes, state_names};
use crate::store::Store;
use crate::summary::{chain_tables, emission_tables, mean_stays, unit_of_time};

pub fn page(engine: &Engine, model: &Hmm, data: &Data, options: &Apply) -> Result<String> {
    let dataset = data.dataset()?;
    let mut path = Store::<u16>::zeros(dataset.n_rows())?;
    engine.viterbi_into(model, &dataset, &mut path).map_err(|error| data.explain(error))?;
    let features = data.parts.iter().zip(dataset.parts()).flat_map(|(part, block)| {
        let (family, symbols) = (part.family, &part.symbols[..]);
        let feature = move |(name, column)| Feature { name, family, symbols, block, column };
        part.columns.iter().map(String::as_str).zip(0..).map(feature)
    });
    let features: Vec<_> = features.take(MOST_FEATURES).collect();
    let names = Vec::from_iter(data.parts.iter().flat_map(|part| &part.columns));
    let (timeline, (histograms, diagnosis)) = rayon::join(
        || timeline::draw(&features, &path, model.n_states(), data),
        || (engine.histograms(model, &dataset, MOST_FEATURES), engine.diagnose(model, &dataset)),
    );
    let histograms =
        Vec::from_iter(histograms?.iter().map(|it| emissions::histogram(names[it.column], it)));
    let curves = Estimation::default().curves(engine, model, &dataset)?;
    let stays = model
        .chain
        .durations
        .as_ref()
        .map(|_| engine.stay_histograms(model, &dataset))
        .transpose()?;
    let training = TrainingNotes::of(model);
    let transitions =
        heat_map(moves_title(model), model, &model.chain.transitions, &state_names(model), "to");
    let values = json!({
        "size": format!("{} for {}", counted(model.n_states(), "state"), data.size()),
        "log_likelihood": format!("{:.4}", engine.score(model, &dataset)?),
        "states": occupancy(model, data, &path)?,
        "time_unit": unit_of_time(model).map(|[_, plural]| plural),
        "timeline": timeline,
        "unshown_columns": model.width() - features.len(),
        "histograms": histograms,
        "has_regressions": model.emissions.iter().any(|it| it.regressors().is_some()),
        "residuals": residuals::section(&diagnosis?, &names, dataset.n_rows()),
        "emission_maps": emissions::heat_maps(model, &data.parts),
        "emission_tables": emission_tables(model)?,
        "transition_map": transitions,
        "chain_tables": chain_tables(model)?,
        "covariates": chain::covariates(model, &curves),
        "stays": stays.map(|it| chain::stays(model, &it)),
        "convergence": training.as_ref().and_then(|training| convergence(&training.history)),
        "ending": training.as_ref().map(TrainingNotes::ending),
    });
    Ok(baumwelch_draw::page(&title(options), include_str!("report.html"), &values)?)
}

fn moves_title(model: &Hmm) -> &'static str {
    match &model.chain {
        chain if chain.time.is_some() => "Over the usual gap",
        chain if chain.durations.is_some() => "When a stay ends",
        _ => "Transitions",
    }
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
    let stays = mean_stays(model)?;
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
            "expected_stay": stays[state],
        })
    };
    Ok(state_names(model).into_iter().zip(tallies).enumerate().map(row).collect())
}

/// The gain by iteration, unless that would be a flat line.
fn convergence(history: &[f64]) -> Option<String> {
    const MOST_POINTS: usize = 1000;
    const LEAST_GAIN: f64 = 0.01;
    let last = history.len().saturating_sub(1);
    let iterations = (0.0, last.max(1) as f64);
    // The log-likelihood changes only in its last digits, which an axis could not show.
    let gain = |iteration: usize| history[iteration] - history[0];
    let shown =
        (0..last).step_by(last.div_ceil(MOST_POINTS).max(1)).chain(history.last().map(|_| last));
    let points: Vec<_> = shown.map(|iteration| (iteration as f64, gain(iteration))).collect();
    if points.iter().all(|point| point.1.abs() < LEAST_GAIN) {
        return None;
    }
    let gains = span(points.iter().map(|point| point.1));
    let title = "Log-likelihood gained, by iteration";
    let mut chart = Chart::new(title, (552, 200), iterations, gains).x_axis(1.0).y_axis();
    chart.lines([points], state_colour(0), 2.0);
    Some(chart.to_svg())
}
