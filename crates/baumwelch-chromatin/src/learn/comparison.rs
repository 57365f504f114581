//! Several numbers of states in one run, and the table that helps to choose among them.

use std::collections::BTreeSet;

use baumwelch::{Dataset, Engine, Merit};

use super::inputs::Inputs;
use super::start::smooth;
use crate::decode::Settings;
use crate::error::Result;
use crate::files::output::{LabelledMatrix, five_decimals, inside};
use crate::files::states::MOST_STATES;
use crate::flags::Arguments;
use crate::model::order::Profile;
use crate::model::{Model, normalise};

/// How far probabilities move towards uniform before they meet new bins, which may need any.
const SMOOTHING: f64 = 1e-6;

/// The numbers of states in `text`, such as `15`, `8..12` or `10,15,20`, in rising order.
pub(super) fn state_counts(text: &str, arguments: &Arguments) -> Result<Vec<usize>> {
    let mut counts = BTreeSet::new();
    for item in text.split(',') {
        let ends = ["..=", "..", "-"].iter().find_map(|mark| item.split_once(mark));
        let (least, most) = ends.unwrap_or((item, item));
        let number = |text| arguments.bounded("states", text, &(1..=MOST_STATES));
        let range = number(least)?..=number(most)?;
        if range.is_empty() {
            return Err(arguments.refuse(format!("the range of states {item} is empty")));
        }
        counts.extend(range);
    }
    Ok(counts.into_iter().collect())
}

/// A model, and how well it does.
pub(super) struct Candidate {
    model: Model,
    merit: Merit,
    /// The log-likelihood of the held-out bins.
    pub held_out: Option<f64>,
}

impl Candidate {
    pub fn new(model: Model, inputs: &Inputs) -> Result<Self> {
        Ok(Self { merit: merit(&model, inputs)?, model, held_out: None })
    }
}

fn merit(model: &Model, inputs: &Inputs) -> Result<Merit> {
    let (states, hmm) = (model.state_count(), model.for_engine(true)?);
    let parameters = (states + 1) * (states - 1) + model.emissions.len();
    let mut merit = Merit { log_likelihood: 0.0, parameters, rows: 0.0 };
    let score = |engine: &Engine, bins: &Dataset| Ok((engine.score(&hmm, bins)?, bins.n_rows()));
    inputs.for_each(
        &Vec::from_iter(0..inputs.len()),
        size_of::<Merit>(),
        score,
        |(score, bins)| {
            merit.log_likelihood += score;
            merit.rows += bins as f64;
            Ok(())
        },
    )?;
    Ok(merit)
}

/// The log-likelihood of bins that `model` was not trained on, each file starting in any state.
pub(super) fn held_out_score(mut model: Model, held_out: &Inputs) -> Result<f64> {
    let states = model.state_count();
    smooth(&mut model.start, states, 1.0);
    smooth(&mut model.transitions, states, SMOOTHING);
    for pair in &mut model.emissions {
        smooth(pair, 2, SMOOTHING);
        normalise(pair);
    }
    Ok(merit(&model, held_out)?.log_likelihood)
}

/// For each state of the last of `candidates`, its best correlation with a state of each of them.
fn agreement(candidates: &[Candidate]) -> LabelledMatrix {
    let profiles = |Candidate { model, .. }: &Candidate| -> Vec<_> {
        let states = model.emissions.chunks(model.marks.len());
        states.map(|state| Profile::new(state.iter().map(|pair| pair[1]))).collect()
    };
    let models: Vec<_> = candidates.iter().map(profiles).collect();
    let mut values = Vec::new();
    for state in &models[models.len() - 1] {
        values.extend(models.iter().map(|others| state.best_correlation(others)));
    }
    LabelledMatrix {
        corner: "State".into(),
        rows: candidates[candidates.len() - 1].model.states().names,
        columns: models.iter().map(|states| states.len().to_string()).collect(),
        values,
    }
}

/// Prints the table of `candidates`, and writes it and the agreement of their states.
pub(super) fn write(
    candidates: &[Candidate],
    tag: Option<&str>,
    settings: &Settings,
) -> Result<()> {
    let (outputs, agreement) = (settings.outputs, agreement(candidates));
    let path = |name: &str, extension: &str| {
        let tag = tag.map(|tag| format!("_{tag}")).unwrap_or_default();
        inside(settings.directory, &format!("{name}{tag}{extension}"))
    };
    let map = agreement.heat_map("Best correlation with the largest model's states", "States");
    outputs.figure(&path("agreement", "")?, &agreement.to_text(five_decimals), map)?;

    let header = [
        "States",
        "Parameters",
        "Log-likelihood",
        "BIC",
        "Held-out log-likelihood",
        "Mean agreement",
        "Least agreement",
    ];
    let mut rows = vec![header.map(str::to_owned)];
    for (column, Candidate { model, merit, held_out }) in candidates.iter().enumerate() {
        let agreements = || agreement.values[column..].iter().copied().step_by(candidates.len());
        rows.push([
            model.state_count().to_string(),
            merit.parameters.to_string(),
            format!("{:.3}", merit.log_likelihood),
            format!("{:.3}", merit.bic()),
            held_out.map_or("NA".to_owned(), |score| format!("{score:.3}")),
            five_decimals(agreements().sum::<f64>() / agreement.rows.len() as f64),
            five_decimals(agreements().fold(1.0, f64::min)),
        ]);
    }
    let text: String = rows.iter().map(|row| row.join("\t") + "\n").collect();
    outputs.save(&path("comparison", ".txt")?, text)?;

    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in &rows {
        let cells = row.iter().enumerate().map(|(at, cell)| format!("{cell:>0$}", width(at)));
        outputs.console.progress(&Vec::from_iter(cells).join("  "));
    }
    Ok(())
}
