//! Decides which columns of a table to read and, once all rows are in, which to model.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::cell;
use super::names::{Hint, numbered};
use super::part::{Field, Reader};
use super::roles::Role;
use super::sample::Sample;
use crate::output::text::{counted, plain, quoted, quoted_list};
use crate::read::input::{CellKind, Column, Input, Request, Values};

/// The columns to read, as the first file has them.
pub struct Selection {
    sample: Sample,
    /// The features, the covariates, and those of the state, weight and sequence columns that there are.
    pub fields: Vec<Field>,
    /// How many of the fields are features that the user did not name.
    pub candidates: usize,
}

impl Selection {
    pub fn new(sample: Sample, request: &Request) -> Result<Self> {
        let (reading, names) = (request.reading, &sample.heading.names);
        let require =
            |name: &Option<String>| name.as_deref().map(|name| sample.require(name)).transpose();
        let sequence = match (&reading.sequence_column, &request.usual.sequence_column) {
            (None, Some(usual)) => sample.find(usual)?,
            (named, _) => require(named)?,
        };
        let others = [
            require(&reading.state_column)?.map(|index| (index, Reader::Label)),
            require(&reading.weight_column)?.map(|index| (index, Reader::Number)),
            sequence.map(|index| (index, Reader::Name)),
        ];
        let mut covariates = Vec::new();
        for (name, kind) in request.covariates {
            let index = sample.require(name)?;
            ensure!(
                sample.dates[index].is_empty()
                    || kind.is_some()
                    || sample.kind(index) == CellKind::Number,
                "the covariate {} holds dates or times; give it as a number, such as the hour or the day, \
                 or name it in --factors",
                quoted(name)
            );
            let kind = match kind.unwrap_or_else(|| sample.kind(index)) {
                CellKind::Time if !sample.date_formats(index).is_empty() => CellKind::Date,
                kind => kind,
            };
            covariates.push((index, Reader::of(kind)));
        }
        let others: Vec<_> = covariates.into_iter().chain(others.into_iter().flatten()).collect();
        let mut features = Vec::new();
        for (position, name) in request.columns.iter().enumerate() {
            let index = sample.require(name)?;
            features.push((index, feature_reader(&sample, index, position, request)));
        }
        // Where numbers may be meant as labels, a word among them is no error.
        let as_text =
            (0..names.len()).any(|at| (request.cell_kind)(at, &names[at]) == Some(CellKind::Label));
        let is_free = |&index: &usize| others.iter().all(|other| other.0 != index);
        for index in (0..names.len()).filter(is_free).filter(|_| request.infers_features()) {
            features.push(match sample.kind(index) {
                _ if !sample.dates[index].is_empty() => (index, Reader::Dates),
                CellKind::Number if !as_text => (index, Reader::Number),
                _ => (index, Reader::Key),
            });
        }
        baumwelch::limits::check_features(features.len().max(1))?;
        let candidates = if request.columns.is_empty() { features.len() } else { 0 };
        let (mut fields, mut used) = (Vec::new(), vec![false; names.len()]);
        for (index, reader) in features.into_iter().chain(others) {
            let twice = std::mem::replace(&mut used[index], true);
            ensure!(!twice, "column {} is asked for twice", quoted(&names[index]));
            fields.push(Field {
                name: names[index].clone(),
                index,
                is_absent: false,
                reader,
                surplus: 0,
            });
        }
        Ok(Self { sample, fields, candidates })
    }

    /// The fields, at their positions in the file that `sample` is from.
    pub fn locate(&self, sample: &Sample) -> Result<Vec<Field>> {
        if sample.heading.names == self.sample.heading.names {
            return Ok(self.fields.clone());
        }
        let locate = |field: &Field| match (sample.require(&field.name), field.reader) {
            (Err(_), Reader::Key | Reader::Dates) => {
                Ok(Field { index: 0, is_absent: true, ..field.clone() })
            }
            (index, _) => Ok(Field { index: index?, ..field.clone() }),
        };
        self.fields.iter().map(locate).collect()
    }

    /// Whether a column may be chosen whose values the first reading does not keep. Dates are
    /// never chosen beside other columns.
    pub fn may_be_read_again(&self) -> bool {
        let is_alone = self.sample.heading.names.len() == 1;
        self.fields
            .iter()
            .any(|it| it.reader == Reader::Key || (it.reader == Reader::Dates && is_alone))
    }

    /// Leaves only the candidates to model, here and in `input`. Returns a note on the others, and
    /// whether `input` has them as they are to be read.
    pub fn choose(
        &mut self,
        input: &mut Input,
        request: &Request,
    ) -> Result<(Option<String>, bool)> {
        let (sample, sequences) = (&self.sample, &input.sequences);
        let mut read = std::mem::take(&mut input.features).into_iter();
        let column = |field: &Field| if field.reader == Reader::Dates { None } else { read.next() };
        let columns: Vec<_> = self.fields[..self.candidates].iter().map(column).collect();
        let role = |(column, field): (&Option<Column>, &Field)| {
            let Some(Column { values: Values::Numbers(values), .. }) = column else {
                return Ok(Role::of_dates(field.surplus));
            };
            let (hint, is_index) =
                (Hint::of(&field.name), sample.heading.index.contains(&field.index));
            Ok(match sample.kind(field.index) {
                CellKind::Label => Role::of_text(values, hint, is_index, sequences)?,
                _ => Role::of(values, true, hint, is_index, sequences),
            })
        };
        let roles: Vec<_> =
            columns.par_iter().zip(&self.fields).map(role).collect::<Result<_>>()?;
        let chosen = self.role_to_model(&roles, sequences.steps(), request)?;
        let others = self.fields.split_off(self.candidates);
        let columns = std::mem::take(&mut self.fields).into_iter().zip(columns);
        let (mut left_out, mut as_read) = (Vec::new(), true);
        for ((field, column), role) in columns.zip(roles) {
            if role != chosen {
                left_out.push(field.name);
                continue;
            }
            let reader = feature_reader(sample, field.index, self.fields.len(), request);
            as_read &= reader == field.reader;
            self.fields.push(Field { reader, ..field });
            input.features.extend(column);
        }
        self.candidates = self.fields.len();
        self.fields.extend(others);
        let note = || format!("Left out {}; --columns chooses.", quoted_list(&left_out));
        Ok(((!left_out.is_empty()).then(note), as_read))
    }

    /// The role of the columns to model: all the numbers, or else the one column of labels.
    fn role_to_model(&self, roles: &[Role], steps: usize, request: &Request) -> Result<Role> {
        let names = &self.sample.heading.names;
        let unnamed = names[0] == numbered(0) || names.last().is_some_and(cell::is_number);
        ensure!(
            !unnamed || names.len() <= steps.max(10) || request.reading.order.is_some(),
            "there are {} columns and only {}; a step should be a row, so transpose the table, or \
             say --order file if it is",
            names.len(),
            counted(steps, "row")
        );
        let count = |role| roles.iter().filter(|&&it| it == role).count();
        let doubtful = roles.iter().any(|role| matches!(role, Role::Doubtful(_)));
        let usable = roles.iter().copied().filter(|role| ![Role::DATES, Role::IDS].contains(role));
        match (count(Role::Numbers), count(Role::Labels), &Vec::from_iter(usable)[..]) {
            (.., &[only]) if only == Role::Constant || names.len() == 1 => return Ok(only),
            (1.., 0, _) if !doubtful => return Ok(Role::Numbers),
            (0, 1, _) if !doubtful => return Ok(Role::Labels),
            _ => {}
        }
        let mut message = String::from("choose the columns to model with --columns. There are:");
        let width = names.iter().map(|name| quoted(name).chars().count()).max().unwrap_or(0);
        for (field, role) in self.fields.iter().zip(roles).take(50) {
            let examples: Vec<_> = self.sample.observed(field.index).take(3).collect();
            let (name, role) = (quoted(&field.name), role.description());
            write!(message, "\n  {name:width$}  {role}: {}", quoted_list(&examples))?;
        }
        bail!(message)
    }
}

/// How to read the column at `index` as the feature at `position`.
fn feature_reader(sample: &Sample, index: usize, position: usize, request: &Request) -> Reader {
    let asked = (request.cell_kind)(position, &sample.heading.names[index]);
    Reader::of(asked.unwrap_or_else(|| sample.kind(index)))
}

/// Fails at the first word of a feature or a covariate that starts with words and goes on with numbers.
pub fn refuse_numbers_as_labels(input: &Input, files: &[String], request: &Request) -> Result<()> {
    let features = input.features.iter().enumerate();
    let features = features.map(|(at, column)| (column, (request.cell_kind)(at, &column.name)));
    let covariates = input.covariates.iter().zip(request.covariates.iter().map(|it| it.1));
    for (Column { name, values }, asked) in features.chain(covariates) {
        let (Values::Labels(labels), None) = (values, asked) else {
            continue;
        };
        let (numbers, words) = cell::count_numbers(labels.symbols.iter().map(|it| &it.text[..]));
        for symbol in labels.symbols.iter().filter(|_| numbers > 2 * words) {
            let (file, line) = (plain(&files[symbol.first.file]), symbol.first.line);
            let at = || format!("{file}: line {line}, column {}", quoted(name));
            cell::number(symbol.text.as_bytes(), None).with_context(at)?;
        }
    }
    Ok(())
}
