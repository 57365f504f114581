//! The tables of what a model's states emit.

use anyhow::Result;
use baumwelch::emission::{LagForm, Link, Support};
use baumwelch::{Domain, Emission, Hmm, Matrix, Params, Spec};

use super::table::{MOST_COLUMNS, StateTable};
use crate::bind::Part;
use crate::output::text::{brief, label, probability};
use crate::saved::state_names;

const MOST_TYPICAL_SYMBOLS: usize = 24;

/// The tables of each emission, without the states that do not use it, as an exact death does not.
pub fn emission_tables(model: &Hmm) -> Result<Vec<StateTable>> {
    let mut tables = Vec::new();
    for (index, part) in Part::all(model)?.iter().enumerate() {
        for mut table in tables_of(model, index, part)? {
            table.drop_states(model.n_states(), |state| model.is_silent(state, index));
            tables.push(table);
        }
    }
    Ok(tables)
}

/// Those of the emission at `index`, which reads `part`.
fn tables_of(model: &Hmm, index: usize, part: &Part) -> Result<Vec<StateTable>> {
    let (emission, states) = (&model.emissions[index], state_names(model));
    if part.family.reads_labels() {
        return Ok(vec![symbol_table(&emission.means(), part, &states)]);
    }
    let mut tables = number_tables(emission.base(), part, &states);
    if let Emission::Regression(regression) = emission {
        if regression.regressors.lag_form == LagForm::Regressors {
            tables.iter_mut().for_each(|it| it.title += ", with the regressors at their centres");
        }
        let coefficients = model.emission_coefficients(index)?;
        tables.extend(coefficient_tables(coefficients, regression.link(), part, &states));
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
