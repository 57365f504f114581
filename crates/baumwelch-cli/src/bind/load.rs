//! Reads the input for a model that is given, or for one that the data will shape.

use anyhow::{Context, Result, bail, ensure};
use baumwelch::{Coordinates, Covariate, Emission, Hmm, Matrix, Panel};

use super::covariates::wanted_by;
use super::{Binder, Data, Family, Part, Spelling};
use crate::options::{InputNotes, Kind, Reading};
use crate::output::text::{counted, quoted, quoted_list};
use crate::read::input::{CellKind, Column, CovariateColumn, Input, Request, Values};
use crate::read::numbers::fill_column;
use crate::read::table::same_name;
use crate::saved::{Notes, names_or_numbers, state_names};
use crate::session::Session;

impl Part {
    /// What each of a model's emissions reads.
    pub fn all(model: &Hmm) -> Result<Vec<Self>> {
        let numbered = (1..=model.width()).map(|number| format!("column{number}"));
        let mut names = model.column_names.iter().cloned().chain(numbered);
        let part = |emission: &Emission| {
            let symbols = match emission {
                Emission::Categorical(it) => {
                    names_or_numbers(&it.symbols, it.probabilities.n_columns())
                }
                _ => Vec::new(),
            };
            let columns = names.by_ref().take(emission.width()).collect();
            Ok(Self { family: Family::of(emission)?, columns, symbols })
        };
        model.emissions.iter().map(part).collect()
    }
}

/// Reads the columns that `model` names, or those that stand in for them.
pub fn for_model(
    session: &Session,
    model: &Hmm,
    reading: &Reading,
    keep_rows: bool,
) -> Result<Data> {
    let mut notes = InputNotes::of(model).unwrap_or_default();
    let mut parts = Part::all(model)?;
    let families: Vec<_> =
        parts.iter().flat_map(|part| vec![part.family; part.columns.len()]).collect();
    let has_name = |name: &String| reading.columns.iter().any(|column| same_name(column, name));
    // The model's own columns are matched by name in whatever order they are given.
    let own = reading.columns.is_empty()
        || (reading.columns.len() == model.column_names.len()
            && model.column_names.iter().all(has_name));
    let only_symbols = matches!(families[..], [only] if only.reads_labels())
        && model.column_names.is_empty()
        && model.covariates.is_empty();
    notes.format = notes.format.or((!only_symbols).then_some(Kind::Table));
    let request = Request {
        reading,
        usual: &notes,
        columns: if own { &model.column_names } else { &reading.columns },
        cell_kind: &|position, _| families.get(position).map(|family| family.cell_kind()),
        covariates: &wanted_by(model),
        has_time: model.chain.time.is_some(),
        only_covariates: false,
        keep_rows,
    };
    let (input, binder) = read(session, &request)?;
    let names: Vec<_> = input.features.iter().map(|column| column.name.clone()).collect();
    ensure!(
        names.len() == families.len(),
        "the model reads {}, and the input gives {}: {}",
        counted(families.len(), "column"),
        names.len(),
        quoted_list(&names)
    );
    if let (Some(usual), None) = (&notes.sequence_column, &input.sequence_column) {
        session.note(format_args!(
            "There is no column {}, so each file is one sequence.",
            quoted(usual)
        ));
    }
    for (column, name) in parts.iter_mut().flat_map(|part| &mut part.columns).zip(names) {
        *column = name;
    }
    let data = Data::new(input, parts, model.covariates.clone(), &state_names(model), &binder)?;
    Ok(Data { is_timed: model.chain.time.is_some(), ..data })
}

/// Reads a table with its rows, and the two columns that hold positions.
pub fn positions(
    session: &Session,
    reading: &Reading,
    coordinates: Coordinates,
) -> Result<(Input, Matrix)> {
    ensure!(reading.columns.len() == 2, "name the two columns of positions, as in --columns x,y");
    let request = Request {
        reading,
        usual: &InputNotes { format: Some(Kind::Table), ..InputNotes::default() },
        columns: &reading.columns,
        cell_kind: &|_, _| Some(CellKind::Number),
        covariates: &[],
        has_time: false,
        only_covariates: false,
        keep_rows: true,
    };
    let (input, binder) = read(session, &request)?;
    let mut positions = Matrix::filled(input.sequences.steps(), 2, f64::NAN);
    for (index, Column { name, values }) in input.features.iter().enumerate() {
        let Values::Numbers(numbers) = values else { bail!("the positions must be in a table") };
        for (value, place) in numbers.profile.telltales() {
            if let Some(expected) = coordinates.fault(index, value) {
                bail!("{}: {value} is not {expected}", binder.at(place, name));
            }
        }
        fill_column(positions.values_mut(), 2, index, numbers.values(0..numbers.steps()));
    }
    Ok((input, positions))
}

/// Reads the columns to train on. Also gives the names of the known or recorded states.
///
/// `asked` holds the `--family` options, and `covariates` every column that an option names as one.
pub fn for_new_model(
    session: &Session,
    reading: &Reading,
    asked: &[(Option<String>, Family)],
    covariates: &[CovariateColumn],
    panel: Option<&Panel>,
) -> Result<(Data, Vec<String>)> {
    let named: Vec<_> = asked.iter().filter_map(|(name, _)| name.clone()).collect();
    let unnamed: Vec<_> =
        asked.iter().filter(|(name, _)| name.is_none()).map(|pair| pair.1).collect();
    ensure!(
        unnamed.len() <= 1 || unnamed.len() == reading.columns.len(),
        "give --family one family, one for each of --columns, or COLUMN=FAMILY pairs"
    );
    let family_of = |position: usize, column: &str| {
        let own = asked
            .iter()
            .find(|(name, _)| name.as_ref().is_some_and(|name| same_name(name, column)));
        own.map(|pair| pair.1).or(unnamed.get(position).or(unnamed.first()).copied())
    };
    let needs_table = !named.is_empty()
        || !covariates.is_empty()
        || unnamed.iter().any(|family| !family.reads_labels());
    let request = Request {
        reading,
        usual: &InputNotes { format: needs_table.then_some(Kind::Table), ..InputNotes::default() },
        columns: if reading.columns.is_empty() && unnamed.is_empty() {
            &named
        } else {
            &reading.columns
        },
        cell_kind: &|position, column| family_of(position, column).map(Family::cell_kind),
        covariates,
        has_time: panel.is_some(),
        only_covariates: false,
        keep_rows: false,
    };
    let (mut input, binder) = read(session, &request)?;
    if let Some(name) =
        named.iter().find(|name| !input.features.iter().any(|column| same_name(&column.name, name)))
    {
        bail!("--family names {}, which is not among the columns to model", quoted(name));
    }

    // Columns of one family share an emission, except that each categorical one has its own.
    let names: Vec<_> = input.features.iter().map(|column| column.name.clone()).collect();
    let mut groups: Vec<(Part, Vec<Column>)> = Vec::new();
    for (position, column) in std::mem::take(&mut input.features).into_iter().enumerate() {
        ensure!(is_observed(&column), "every value of {} is missing", quoted(&column.name));
        let family = family_of(position, &column.name).or_else(|| Family::infer(&column.values));
        let family = family.with_context(|| {
            let columns = if names.len() > 1 {
                format!("--columns {} ", names.join(","))
            } else {
                String::new()
            };
            format!(
                "column {} holds a few whole numbers that look more like ratings or codes than \
                 counts; say {columns}--family {}=categorical, or =gaussian or =poisson",
                quoted(&column.name),
                column.name
            )
        })?;
        let shared =
            groups.iter_mut().find(|(part, _)| part.family == family && !family.reads_labels());
        if let Some((part, columns)) = shared {
            part.columns.push(column.name.clone());
            columns.push(column);
        } else {
            let symbols = binder.vocabulary(&column)?;
            groups
                .push((Part { family, columns: vec![column.name.clone()], symbols }, vec![column]));
        }
    }
    let (parts, columns): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    input.features = columns.into_iter().flatten().collect();
    let recorded = panel.and_then(|it| it.recorded_column.as_ref());
    let recorded =
        recorded.and_then(|name| input.features.iter().find(|it| same_name(&it.name, name)));
    let states =
        recorded.or(input.states.as_ref()).map_or(Ok(Vec::new()), |it| binder.vocabulary(it))?;
    // A covariate keeps the spelling of the options, by which the chain and the emissions pick it.
    let covariate = |((name, kind), column): (&CovariateColumn, _)| {
        let dates = *kind == Some(CellKind::Time) && input.has_dates;
        Ok(Covariate { dates, ..Covariate::text(name, binder.vocabulary(column)?) })
    };
    let covariates =
        covariates.iter().zip(&input.covariates).map(covariate).collect::<Result<_>>()?;
    input.uneven_times.iter().for_each(|note| session.note(note));
    let data = Data::new(input, parts, covariates, &states, &binder)?;
    Ok((Data { is_timed: panel.is_some(), ..data }, states))
}

pub(super) fn read(session: &Session, request: &Request) -> Result<(Input, Binder)> {
    let reading = request.reading;
    let spinner = session.spinner("Reading");
    let mut input = crate::read::read(request)?;
    drop(spinner);
    input.notes.iter().for_each(|note| session.note(note));
    let case = reading.case.or(request.usual.case);
    let spelling = Spelling { kind: input.kind, case, alphabet: input.alphabet };
    let binder = Binder {
        files: std::mem::take(&mut input.files),
        spelling,
        unknown: reading.unknown,
        keep_rows: request.keep_rows,
    };
    Ok((input, binder))
}

fn is_observed(column: &Column) -> bool {
    match &column.values {
        Values::Numbers(numbers) => numbers.profile.observed,
        Values::Labels(labels) => !labels.symbols.is_empty(),
    }
}
