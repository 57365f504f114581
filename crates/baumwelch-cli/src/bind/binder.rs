//! Checks one column, or one emission's columns, against a model.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use baumwelch::emission::Support;

use super::family::Family;
use super::symbols::Spelling;
use crate::options::{Kind, Unknown};
use crate::output::text::{plain, quoted, quoted_list};
use crate::read::input::{Column, Values};
use crate::read::labels::{Codes, CodesBuilder, MISSING, Symbol};
use crate::read::numbers::{LARGEST, Numbers, fill_column};
use crate::read::source::Place;
use crate::store::{Store, batches};

/// Steps × columns.
pub enum Block {
    Integers(Codes),
    Reals(Arc<Store<f64>>),
}

/// Checks columns against what a model reads, and says where in the files they fail.
pub struct Binder {
    pub files: Vec<String>,
    pub spelling: Spelling,
    pub unknown: Unknown,
    pub keep_rows: bool,
}

impl Binder {
    pub fn at(&self, place: Place, column: &str) -> String {
        let file = plain(&self.files[place.file]);
        match self.spelling.kind {
            Kind::Table => format!("{file}: line {}, column {}", place.line, quoted(column)),
            Kind::Fasta | Kind::Text => format!("{file}: line {}", place.line),
        }
    }

    pub fn vocabulary(&self, column: &Column) -> Result<Vec<String>> {
        match &column.values {
            Values::Labels(labels) => {
                self.spelling.vocabulary(labels, |place| self.at(place, &column.name))
            }
            Values::Numbers(_) => Ok(Vec::new()),
        }
    }

    pub fn block(&self, family: Family, columns: Vec<Column>) -> Result<Block> {
        let check = |column| self.numbers(column, family);
        let columns = columns.into_iter().map(check).collect::<Result<Vec<_>>>()?;
        let (first, width) = (&columns[0], columns.len());
        let greatest =
            columns.iter().map(|column| column.profile.greatest_count).fold(0.0, f64::max);
        let all_counts = columns.iter().all(|column| column.profile.no_count.is_none());
        if family.support.is_discrete() && all_counts && greatest < MISSING.into() {
            let (mut codes, mut block) = (CodesBuilder::default(), Vec::new());
            for steps in batches(first.steps(), width) {
                let code = |value: f64| if value.is_nan() { MISSING } else { value as u32 };
                fill_rows(&mut block, &columns, steps, code);
                codes.extend(&block, greatest as usize + 1)?;
            }
            return Ok(Block::Integers(codes.finish()?));
        }
        if columns.iter().map(|column| column.index).eq(0..first.width) {
            return Ok(Block::Reals(first.table.clone()));
        }
        let fill = |steps, block: &mut Vec<f64>| fill_rows(block, &columns, steps, |value| value);
        Ok(Block::Reals(Store::build(first.steps(), width, fill)?.into()))
    }

    fn numbers(&self, column: Column, family: Family) -> Result<Numbers> {
        let Values::Numbers(numbers) = column.values else {
            bail!("{family} emissions need a table of numbers; FASTA and text are categorical")
        };
        if let Some((value, place)) = numbers.profile.too_large {
            bail!(
                "{}: {value:e} is too large; the limit is {LARGEST:e} (write NA for a missing value)",
                self.at(place, &column.name)
            );
        }
        let mut unusual = numbers.profile.telltales();
        if let Some((value, place)) = unusual.find(|(value, _)| !family.support.contains(*value)) {
            let expected = family.support.description();
            let place = self.at(place, &column.name);
            if family.support == Support::Positive && value == 0.0 {
                bail!("{place}: the model gives 0 no probability, as its training data held none");
            }
            bail!("{place}: {value} is not {expected}, as {family} emissions need");
        }
        Ok(numbers)
    }

    /// The column as codes into `vocabulary`, which holds the model's `what`.
    pub fn codes(&self, column: &Column, vocabulary: &[String], what: &str) -> Result<Codes> {
        let Values::Labels(labels) = &column.values else {
            bail!("{} holds no labels", quoted(&column.name))
        };
        let unknown = |symbol: &Symbol| {
            ensure!(
                self.unknown == Unknown::Missing,
                "{}: {} is not among the model's {what}, {} (--unknown missing skips it)",
                self.at(symbol.first, &column.name),
                quoted(&symbol.text),
                quoted_list(vocabulary)
            );
            Ok(())
        };
        labels.codes.recode(&self.spelling.codes(&labels.symbols, vocabulary, unknown)?)
    }
}

/// Makes `block` the rows of `columns` at some steps.
fn fill_rows<T: Clone + Default>(
    block: &mut Vec<T>,
    columns: &[Numbers],
    steps: Range<usize>,
    convert: impl Fn(f64) -> T,
) {
    block.resize(steps.len() * columns.len(), T::default());
    for (index, column) in columns.iter().enumerate() {
        fill_column(block, columns.len(), index, column.values(steps.clone()).map(&convert));
    }
}
