//! A model as a few small tables, for the terminal and the report.

use std::fmt::Write;

use anyhow::Result;
use baumwelch::emission::{LagForm, Link, Support};
use baumwelch::{Covariate, Design, Domain, Effects, Emission, Hmm, Matrix, Params, Spec};
use serde::Serialize;

use crate::bind::Part;
use crate::output::text::{aligned, brief, counted, label, probability};
use crate::saved::{Notes, TrainingNotes, state_names};

/// Larger tables are cut short; the model file has everything.
const MOST_COLUMNS: usize = 12;
const MOST_TYPICAL_SYMBOLS: usize = 24;

/// A row of names, then a row for each state.
#[derive(Serialize)]
pub struct StateTable {
    pub title: String,
    pub rows: Vec<Vec<String>>,
    /// Whether the cells are words rather than numbers.
    pub wordy: bool,
}

impl StateTable {
    fn new(
        title: String,
        states: &[String],
        columns: &[String],
        cell: impl Fn(usize, usize) -> String,
    ) -> Self {
        let shown = columns.len().min(MOST_COLUMNS);
        let header =
            ["state".into()].into_iter().chain(columns[..shown].iter().map(|name| label(name)));
        let row = |(state, name): (usize, &String)| {
            [label(name)].into_iter().chain((0..shown).map(|column| cell(state, column))).collect()
        };
        let title = if shown < columns.len() {
            format!("{title}, the first {shown} of {}", columns.len())
        } else {
            title
        };
        let rows =
            [header.collect()].into_iter().chain(states.iter().enumerate().map(row)).collect();
        Self { title, rows, wordy: false }
    }
}

pub fn summary(model: &Hmm) -> Result<String> {
    let mut text = counted(model.n_states(), "state");
    if let Some(training) = TrainingNotes::of(model) {
        let (steps, sequences) =
            (counted(training.steps, "step"), counted(training.sequences, "sequence"));
        write!(text, ", trained on {steps} in {sequences}, {}", training.ending())?;
        if let Some(log_likelihood) = training.log_likelihood {
            write!(text, "\nLog-likelihood: {log_likelihood:.4}")?;
        }
        if let Some(lower_bound) = training.lower_bound {
            write!(text, "\nLower bound on the log evidence: {lower_bound:.4}")?;
        }
    }
    let (names, empty) = (state_names(model), model.empty_states());
    if !empty.is_empty() {
        let empty: Vec<_> = empty.iter().map(|&state| label(&names[state])).collect();
        write!(text, "\nEmpty states, which keep their prior: {}", empty.join(", "))?;
    }
    for (title, selectors) in [("Fixed", &model.fixed), ("Shared", &model.shared)] {
        if !selectors.is_empty() {
            let names: Vec<_> = selectors.iter().map(|it| label(&it.to_string())).collect();
            write!(text, "\n{title}: {}", names.join(", "))?;
        }
    }
    text.push('\n');
    for table in emission_tables(model)?.into_iter().chain(chain_tables(model)?) {
        write!(text, "\n{}\n{}", table.title, aligned(&table.rows, table.wordy))?;
    }
    Ok(text)
}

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

/// The transitions, unless there are too many to read, and how long states last.
pub fn chain_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let stays = mean_stays(model)?;
    let (states, chain) = (state_names(model), &model.chain);
    let targets: Vec<_> = states.iter().map(|name| format!("to {name}")).collect();
    let transitions = (states.len() <= MOST_COLUMNS).then(|| {
        if let Some((time, [unit, _])) = chain.time.as_ref().zip(unit_of_time(model)) {
            let cell = |from: usize, to| {
                if from == to { "–".into() } else { brief(time.intensities[from][to]) }
            };
            return StateTable::new(format!("Intensities, per {unit}"), &states, &targets, cell);
        }
        StateTable::new(
            match chain.durations {
                Some(_) => "Transitions, at the end of a stay unless its law is geometric".into(),
                None => format!("Transitions{}", at_centres(model, &[&chain.transition_effects])),
            },
            &states,
            &targets,
            |from, to| probability(chain.transitions[from][to]),
        )
    });
    let start = if chain.stationary_start { "stationary start" } else { "start" };
    let title =
        format!("Visits{}", at_centres(model, &[&chain.transition_effects, &chain.start_effects]));
    let columns = ["mean stay", start, "end"].map(String::from);
    let columns = &columns[..2 + usize::from(chain.end.is_some())];
    let visits =
        StateTable::new(title, &states, columns, |state, column| match (column, &chain.end) {
            (0, _) => stays[state].clone(),
            (2, Some(end)) => probability(end[state]),
            _ => probability(chain.start[state]),
        });
    Ok(transitions
        .into_iter()
        .chain([visits])
        .chain(duration_table(model))
        .chain(logit_tables(model)?)
        .collect())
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

/// Such as ", at depth = 3.1, soil = clay": where the covariates of these effects have none.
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

pub fn emission_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let (states, mut tables) = (state_names(model), Vec::new());
    for (index, (emission, part)) in model.emissions.iter().zip(Part::all(model)?).enumerate() {
        let first = tables.len();
        if part.family.reads_labels() {
            tables.push(symbol_table(&emission.means(), &part, &states));
        } else {
            let mut own = number_tables(emission.base(), &part, &states);
            if let Emission::Regression(regression) = emission {
                if regression.regressors.lag_form == LagForm::Regressors {
                    own.iter_mut()
                        .for_each(|table| table.title += ", with the regressors at their centres");
                }
                own.extend(coefficient_tables(
                    model.emission_coefficients(index)?,
                    regression.link(),
                    &part,
                    &states,
                ));
            }
            tables.extend(own);
        }
        for StateTable { rows, .. } in &mut tables[first..] {
            let (run, mut numbers) = ((rows.len() - 1) / states.len(), 0_usize..);
            let state = |row: usize| row.checked_sub(1)?.checked_div(run);
            rows.retain(|_| {
                !numbers.next().and_then(state).is_some_and(|it| model.is_silent(it, index))
            });
        }
    }
    Ok(tables)
}

/// For each column of a regression, its intercept and slopes.
fn coefficient_tables(
    (names, values): (Vec<String>, Matrix),
    link: Link,
    part: &Part,
    states: &[String],
) -> Vec<StateTable> {
    let what = match link {
        Link::Log => "the logarithm of the mean",
        Link::Logit => "the log-odds",
        _ => "the mean",
    };
    let width = part.columns.len();
    let table = |(column, name): (usize, &String)| {
        let title = format!("Coefficients of {what} of {}", label(name));
        StateTable::new(title, states, &names, |state, at| {
            brief(values[state * width + column][at])
        })
    };
    part.columns.iter().enumerate().take(MOST_COLUMNS).map(table).collect()
}

/// The probability of each symbol or, where there are many, the symbols that each state favours.
fn symbol_table(probabilities: &Matrix, part: &Part, states: &[String]) -> StateTable {
    let title = match &part.columns[0][..] {
        "symbol" => format!("Emissions ({})", part.family),
        name => format!("Emissions of {} ({})", label(name), part.family),
    };
    if part.symbols.len() <= MOST_COLUMNS {
        let cell = |state: usize, symbol: usize| probability(probabilities[state][symbol]);
        return StateTable::new(title, states, &part.symbols, cell);
    }
    let typical = typical_symbols(probabilities, &part.symbols);
    let header = ["favours, likeliest first".into()];
    let table = StateTable::new(title, states, &header, |state, _| typical[state].clone());
    StateTable { wordy: true, ..table }
}

/// A family's only table of parameters, or else its moments and the tables that they do not show.
fn number_tables(emission: &Emission, part: &Part, states: &[String]) -> Vec<StateTable> {
    let mut parameters = emission.tables().parameters();
    let mut tables = Vec::new();
    if parameters.len() > 1 {
        let (means, variances) = (emission.means(), emission.variances());
        let what = match part.family.support {
            Support::Angles => "mean direction ± circular standard deviation, in radians",
            _ => "mean ± standard deviation",
        };
        let title = format!("Emissions ({}): {what}", part.family);
        tables.push(StateTable::new(title, states, &part.columns, |state, column| {
            spread(means[state][column], variances[state][column].sqrt())
        }));
        let shows = |moments: &Matrix, table: &Matrix| {
            moments.rows().zip(table.rows()).all(|(shown, row)| shown.starts_with(row))
        };
        let moments = [&means, &variances, &variances.map(f64::sqrt)];
        parameters.retain(|(_, table)| {
            table.values().iter().any(|&it| it != 0.0) && !moments.iter().any(|it| shows(it, table))
        });
    }
    tables.extend(parameters.iter().map(|&(spec, it)| parameter_table(spec, it, part, states)));
    tables
}

fn parameter_table(spec: Spec, values: &Matrix, part: &Part, states: &[String]) -> StateTable {
    let name = match (spec.kind, spec.domain, part.family.support) {
        (Params::PROBABILITIES, Domain::Probability, Support::Marks) => "probability of 1",
        (Params::PROBABILITIES, Domain::Distribution, _) => "share of the counts",
        _ => &spec.name.replace('_', " "),
    };
    // A mixture has a row for each component of each state, and a tied matrix is one row in all.
    let rows = match values.n_rows() / states.len() {
        0 => vec!["all".into()],
        1 => states.to_vec(),
        size => {
            let components = |state| (0..size).map(move |it| format!("{state}, component {it}"));
            states.iter().flat_map(components).collect()
        }
    };
    let names = &part.columns;
    let columns = match (spec.kind, spec.domain) {
        (Params::WEIGHTS, Domain::Distribution) => {
            (0..values.n_columns()).map(|it| format!("component {it}")).collect()
        }
        (_, Domain::Covariance) => {
            let pairs = |one| names.iter().map(move |other| format!("{one} × {other}"));
            names.iter().flat_map(pairs).collect()
        }
        _ if values.n_columns() < names.len() => vec!["all".into()],
        _ => names.clone(),
    };
    let is_share = matches!(spec.domain, Domain::Probability | Domain::Distribution);
    let write = if is_share { probability } else { brief };
    let title = format!("Emissions ({}): {name}", part.family);
    StateTable::new(title, &rows, &columns, |row, column| write(values[row][column]))
}

/// A mean to as many places as its deviation needs, so that close states still differ.
fn spread(mean: f64, deviation: f64) -> String {
    match deviation {
        1e-5..1e7 if mean.abs() < 1e12 => {
            let places = (2.0 - deviation.log10().floor()).max(0.0) as usize;
            format!("{mean:.places$} ± {deviation:.places$}")
        }
        _ => format!("{} ± {}", brief(mean), brief(deviation)),
    }
}

/// For each state, the symbols that no other state emits more often.
fn typical_symbols(probabilities: &Matrix, symbols: &[String]) -> Vec<String> {
    let mut favoured = vec![Vec::new(); probabilities.n_rows()];
    for symbol in 0..symbols.len() {
        let of = |state: &usize| probabilities[*state][symbol];
        let state =
            (0..favoured.len()).max_by(|one, other| of(one).total_cmp(&of(other))).unwrap_or(0);
        favoured[state].push(symbol);
    }
    let list = |(mut favoured, row): (Vec<usize>, &[f64])| {
        favoured.sort_by(|&one, &other| row[other].total_cmp(&row[one]));
        let shown =
            favoured.iter().take(MOST_TYPICAL_SYMBOLS).map(|&symbol| label(&symbols[symbol]));
        let more = (favoured.len() > MOST_TYPICAL_SYMBOLS).then(|| "…".into());
        shown.chain(more).collect::<Vec<_>>().join(" ")
    };
    favoured.into_iter().zip(probabilities.rows()).map(list).collect()
}
