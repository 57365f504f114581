//! Decides which columns of a table to read and, once all rows are in, which to model.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::cell;
use super::names::Hint;
use super::part::Field;
use super::roles::Role;
use super::sample::{Sample, numbered};
use crate::options::Decimal;
use crate::output::text::{counted, plain, quoted, quoted_list};
use crate::read::input::{CellKind, Column, Input, Request, Values};
use crate::read::labels::Labels;
use crate::read::numbers::{Numbers, Profile};
use crate::store::Store;

/// The columns to read, as the first file has them.
pub struct Selection {
    pub sample: Sample,
    /// The features, then those of the state, weight and sequence columns that there are.
    pub fields: Vec<Field>,
    /// How many of the fields are only candidates, since the user named no features.
    pub candidates: usize,
    /// The other columns that the user did not name, which are not read.
    unread: Vec<(usize, Role)>,
}

impl Selection {
    pub fn new(sample: Sample, request: &Request) -> Result<Self> {
        let (reading, names) = (request.reading, &sample.names);
        let require =
            |name: &Option<String>| name.as_deref().map(|name| sample.require(name)).transpose();
        let sequence = match (&reading.sequence_column, &request.usual.sequence_column) {
            (None, Some(usual)) => sample.find(usual)?,
            (named, _) => require(named)?,
        };
        let others = [
            require(&reading.state_column)?.map(|index| (index, CellKind::Label)),
            require(&reading.weight_column)?.map(|index| (index, CellKind::Number)),
            sequence.map(|index| (index, CellKind::Name)),
        ];
        let asked = |position: usize, name: &str| (request.cell_kind)(position, name);
        let (mut features, mut unread) = (Vec::new(), Vec::new());
        for (position, name) in request.columns.iter().enumerate() {
            let index = sample.require(name)?;
            features.push((index, asked(position, name).unwrap_or_else(|| sample.kind(index))));
        }
        // Text can still become numbers once the features are known, but not the other way round.
        let as_text = (0..names.len()).any(|at| asked(at, &names[at]) == Some(CellKind::Label));
        let is_free = |&index: &usize| others.iter().flatten().all(|other| other.0 != index);
        for index in (0..names.len()).filter(is_free).filter(|_| request.columns.is_empty()) {
            match (sample.kind(index), sample.never_repeats(index)) {
                _ if !sample.dates[index].is_empty() => unread.push((index, Role::DATES)),
                (CellKind::Label, true) => unread.push((index, Role::IDS)),
                (_, false) if as_text => features.push((index, CellKind::Label)),
                (kind, _) => features.push((index, kind)),
            }
        }
        baumwelch::limits::check_features(features.len().max(1))?;
        let candidates = if request.columns.is_empty() { features.len() } else { 0 };
        let (mut fields, mut used) = (Vec::new(), vec![false; names.len()]);
        for (index, kind) in features.into_iter().chain(others.into_iter().flatten()) {
            let twice = std::mem::replace(&mut used[index], true);
            ensure!(!twice, "column {} is asked for twice", quoted(&names[index]));
            fields.push(Field { name: names[index].clone(), index, kind });
        }
        Ok(Self { sample, fields, candidates, unread })
    }

    /// The fields, at their positions in the file that `sample` is from.
    pub fn locate(&self, sample: &Sample) -> Result<Vec<Field>> {
        let locate = |field: &Field| match sample.names.get(field.index) {
            Some(name) if *name == field.name && sample.names.len() == self.sample.names.len() => {
                Ok(field.clone())
            }
            _ => Ok(Field { index: sample.require(&field.name)?, ..field.clone() }),
        };
        self.fields.iter().map(locate).collect()
    }

    /// Leaves in `input` the features to model, each as numbers or labels by all its values.
    pub fn settle(
        &self,
        input: &mut Input,
        request: &Request,
        decimal: Option<Decimal>,
    ) -> Result<()> {
        let numbers = |column: &Column| match &column.values {
            Values::Labels(labels) => Some(to_numbers(labels, &column.name, &input.files, decimal)),
            Values::Numbers(_) => None,
        };
        let is_numeric = |column: &Column| {
            let Values::Labels(labels) = &column.values else { return false };
            let (numbers, words) =
                cell::count_numbers(labels.symbols.iter().map(|it| &it.text[..]));
            numbers > 2 * words
        };
        let mut features = std::mem::take(&mut input.features);
        if request.columns.is_empty() {
            let role = |(column, field): (&Column, &Field)| {
                let numbers = is_numeric(column).then(|| numbers(column)?.ok()).flatten();
                let (hint, is_index) =
                    (Hint::of(&column.name), self.sample.index.contains(&field.index));
                let values = numbers.as_ref().unwrap_or(&column.values);
                (field.index, Role::of(values, hint, is_index, &input.sequences))
            };
            let roles: Vec<_> = features.par_iter().zip(&self.fields).map(role).collect();
            let chosen = self.choose(&roles, input.sequences.steps(), request)?;
            let all = roles.iter().chain(&self.unread).filter(|pair| pair.1 != chosen);
            let left_out: Vec<_> = all.map(|pair| &self.sample.names[pair.0]).collect();
            let note = format!("Left out {}; --columns chooses.", quoted_list(&left_out));
            input.notes.extend(left_out.first().map(|_| note));
            let mut roles = roles.iter();
            features.retain(|_| roles.next().is_some_and(|pair| pair.1 == chosen));
        }
        for (position, column) in features.iter_mut().enumerate() {
            let asked = (request.cell_kind)(position, &column.name);
            if asked.map_or_else(|| is_numeric(column), |kind| kind == CellKind::Number)
                && let Some(numbers) = numbers(column)
            {
                column.values = numbers?;
            }
        }
        input.features = features;
        Ok(())
    }

    /// The role of the columns to model: all the numbers, or else the one column of labels.
    fn choose(&self, roles: &[(usize, Role)], steps: usize, request: &Request) -> Result<Role> {
        let names = &self.sample.names;
        let unnamed = names[0] == numbered(0) || names.last().is_some_and(cell::is_number);
        ensure!(
            !unnamed || names.len() <= steps.max(10) || request.reading.order.is_some(),
            "there are {} columns and only {}; a step should be a row, so transpose the table, or \
             say --order file if it is",
            names.len(),
            counted(steps, "row")
        );
        let count = |role| roles.iter().filter(|pair| pair.1 == role).count();
        let doubtful = roles.iter().any(|pair| matches!(pair.1, Role::Doubtful(_)));
        match (count(Role::Numbers), count(Role::Labels), roles) {
            (.., [(_, Role::Constant)]) => return Ok(Role::Constant),
            (.., &[(_, only)]) if names.len() == 1 && only != Role::IDS => return Ok(only),
            (1.., 0, _) if !doubtful => return Ok(Role::Numbers),
            (0, 1, _) if !doubtful => return Ok(Role::Labels),
            _ => {}
        }
        let mut message = String::from("choose the columns to model with --columns. There are:");
        let width = names.iter().map(|name| quoted(name).chars().count()).max().unwrap_or(0);
        for &(column, role) in roles.iter().chain(&self.unread).take(50) {
            let examples: Vec<_> = self.sample.observed(column).take(3).collect();
            let (name, role) = (quoted(&names[column]), role.description());
            write!(message, "\n  {name:width$}  {role}: {}", quoted_list(&examples))?;
        }
        bail!(message)
    }
}

/// A column that was read as text, as numbers.
fn to_numbers(
    labels: &Labels,
    name: &str,
    files: &[String],
    decimal: Option<Decimal>,
) -> Result<Values> {
    let decimal = cell::infer_decimal(labels.symbols.iter().map(|it| &it.text[..])).or(decimal);
    let (mut values, mut profile) = (Vec::new(), Profile::default());
    for symbol in &labels.symbols {
        let value = cell::number(symbol.text.as_bytes(), decimal).with_context(|| {
            let file = plain(&files[symbol.first.file]);
            format!("{file}: line {}, column {}", symbol.first.line, quoted(name))
        })?;
        profile.observe(value, symbol.first);
        values.push(value);
    }
    let value = |step| labels.codes.get(step).map_or(f64::NAN, |code| values[code as usize]);
    let table = Store::build(labels.codes.len(), 1, |steps, block| block.extend(steps.map(value)))?;
    Ok(Values::Numbers(Numbers { table: table.into(), width: 1, index: 0, profile }))
}
