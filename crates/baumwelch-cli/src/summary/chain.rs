//! The tables of a model's chain: its moves, its stays and the effects of its covariates.

use anyhow::Result;
use baumwelch::{Covariate, Design, Domain, Effects, Hmm, Spec};

use super::table::{MOST_COLUMNS, StateTable};
use crate::output::text::{brief, counted, label, probability};
use crate::saved::{Notes, TrainingNotes, state_names};

/// For a model in continuous time, its unit in the singular and the plural, such as "day" and "days".
pub fn unit_of_time(model: &Hmm) -> Option<[String; 2]> {
    let time = &model.covariates[model.chain.time.as_ref()?.place(&model.covariates)];
    let of_column = |unit| format!("{unit} of {}", label(&time.name));
    Some(if time.dates {
        ["day", "days"].map(String::from)
    } else {
        ["unit", "units"].map(of_column)
    })
}

/// How many steps, or units of time, the model expects each state to last.
pub fn mean_stays(model: &Hmm) -> Result<Vec<String>> {
    /// A longer stay comes from a prior or from rounding, and not from the data.
    const LONGEST: f64 = 1e9;
    let absorbing = TrainingNotes::of(model).map(|notes| notes.absorbing).unwrap_or_default();
    let step = model.chain.time.as_ref().and_then(|time| time.usual_gap).unwrap_or(1.0);
    let describe = |(state, stay): (usize, f64)| {
        if stay > LONGEST * step || absorbing.contains(&state) {
            "never left".into()
        } else {
            brief(stay)
        }
    };
    Ok(model.chain.mean_stays()?.into_iter().enumerate().map(describe).collect())
}

/// The moves, unless there are too many to read, and how long states last.
pub fn chain_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let moves = (model.n_states() <= MOST_COLUMNS).then(|| move_table(model));
    let tables = [moves, Some(visit_table(model)?), duration_table(model)];
    Ok(tables.into_iter().flatten().chain(logit_tables(model)?).collect())
}

/// The transitions or, in continuous time, the intensities.
fn move_table(model: &Hmm) -> StateTable {
    let (states, chain) = (state_names(model), &model.chain);
    let targets: Vec<_> = states.iter().map(|name| format!("to {name}")).collect();
    if let Some((time, [unit, _])) = chain.time.as_ref().zip(unit_of_time(model)) {
        let cell = |from: usize, to| {
            if from == to { "–".into() } else { brief(time.intensities[from][to]) }
        };
        return StateTable::new(format!("Intensities, per {unit}"), &states, &targets, cell);
    }
    let title = match chain.durations {
        Some(_) => "Transitions, at the end of a stay unless its law is geometric".into(),
        None => format!("Transitions{}", at_centres(model, &[&chain.transition_effects])),
    };
    StateTable::new(title, &states, &targets, |from, to| probability(chain.transitions[from][to]))
}

/// Each state's mean stay, and the probabilities of starting and of ending in it.
fn visit_table(model: &Hmm) -> Result<StateTable> {
    let (stays, chain) = (mean_stays(model)?, &model.chain);
    let start = if chain.stationary_start { "stationary start" } else { "start" };
    let title =
        format!("Visits{}", at_centres(model, &[&chain.transition_effects, &chain.start_effects]));
    let columns = ["mean stay", start, "end"].map(String::from);
    let columns = &columns[..2 + usize::from(chain.end.is_some())];
    let cell = |state: usize, column| match (column, &chain.end) {
        (0, _) => stays[state].clone(),
        (2, Some(end)) => probability(end[state]),
        _ => probability(chain.start[state]),
    };
    Ok(StateTable::new(title, &state_names(model), columns, cell))
}

/// Each state's law of stays, with its parameters.
fn duration_table(model: &Hmm) -> Option<StateTable> {
    let durations = model.chain.durations.as_ref()?;
    let tables = Vec::from_iter(durations.tables());
    let name = |(spec, _): &(Spec, _)| spec.name.trim_start_matches("duration_").into();
    let columns = Vec::from_iter(["law".into()].into_iter().chain(tables.iter().map(name)));
    Some(StateTable::new("Durations".into(), &state_names(model), &columns, |state, column| {
        let Some((spec, table)) = column.checked_sub(1).map(|it| tables[it]) else {
            return durations.laws[state].to_string();
        };
        match table[state].iter().rposition(|&value| value > 0.0) {
            None => String::new(),
            Some(last) if spec.domain == Domain::Probability => {
                format!("up to {}", counted(last + 1, "step"))
            }
            Some(_) => brief(table[state][0]),
        }
    }))
}

/// Such as ", at depth = 3.1, soil = clay": the values at which these `effects` are 0.
fn at_centres(model: &Hmm, effects: &[&Option<Effects>]) -> String {
    let names: Vec<_> = effects.iter().copied().flatten().flat_map(|it| &it.covariates).collect();
    let centre = |it: &Covariate| {
        let value = it.levels.first().map_or(brief(it.centre.unwrap_or(0.0)), |level| label(level));
        format!("{} = {value}", label(&it.name))
    };
    let used = model.covariates.iter().filter(|it| names.contains(&&it.name));
    match &used.map(centre).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [_, _, _, _, ..] => ", at the covariates' means and first levels".into(),
        centres => format!(", at {}", centres.join(", ")),
    }
}

/// The intercept and the slopes of each move, and of each first state, that is no reference.
fn logit_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let (states, chain, [of_moves, of_start]) =
        (state_names(model), &model.chain, model.logit_coefficients()?);
    let name = |row: usize| {
        format!("{} to {}", label(&states[row / states.len()]), label(&states[row % states.len()]))
    };
    let moves = || (0..states.len().pow(2)).map(name).collect();
    let kinds = [
        (
            "Transitions: log-odds against staying",
            of_moves.filter(|_| states.len() <= MOST_COLUMNS).map(|it| (it, moves())),
            &chain.transition_effects,
        ),
        (
            "Start: log-odds against the first state",
            of_start.map(|it| (it, states.clone())),
            &chain.start_effects,
        ),
    ];
    let mut tables = Vec::new();
    for (title, coefficients, effects) in kinds {
        let (Some((coefficients, names)), Some(effects)) = (coefficients, effects) else {
            continue;
        };
        let terms = Design::new(&model.covariates, &effects.covariates)?.terms;
        let columns = Vec::from_iter(
            ["intercept".into()].into_iter().chain(terms.into_iter().map(|it| it.name)),
        );
        let is_shown =
            |(_, row): &(String, &[f64])| row[0].is_finite() && row.iter().any(|&it| it != 0.0);
        let (names, rows): (Vec<_>, Vec<_>) =
            names.into_iter().zip(coefficients.rows()).filter(is_shown).unzip();
        if !rows.is_empty() {
            tables.push(StateTable::new(title.into(), &names, &columns, |row, column| {
                brief(rows[row][column])
            }));
        }
    }
    Ok(tables)
}
