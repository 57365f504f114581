//! Reads tables: CSV, TSV and Parquet.

pub mod cell;
mod choose;
mod delimited;
mod layout;
mod names;
mod order;
mod parquet;
mod part;
mod rows;
mod split;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use self::cell::Decimal;
use self::layout::Layout;
pub use self::layout::is_table;
use self::parquet::Parquet;
pub use self::part::CellKind;
use self::part::{Cells, Field, Part};
pub use self::rows::Rows;
use self::rows::{Grouping, RowsBuilder};
use super::labels::{LabelsBuilder, translate};
use super::numbers::{Numbers, Profile, fill_column};
use super::source::Source;
use super::{Column, Input, Kind, Request, Skipped, Values};
use crate::arguments::Order;
use crate::output::table::Dialect;
use crate::output::text::quoted;
use crate::store::StoreBuilder;

/// The rows from which the meaning of a column is inferred.
const SAMPLE_ROWS: usize = 2000;

/// The names and the first cells of a file's columns.
struct Sample {
    names: Vec<String>,
    cells: Vec<Vec<String>>,
    /// The columns with each [`folded`] name.
    by_name: FxHashMap<String, Vec<usize>>,
}

impl Sample {
    fn new(names: Vec<String>, cells: Vec<Vec<String>>) -> Self {
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (column, name) in names.iter().enumerate() {
            by_name.entry(folded(name).collect()).or_default().push(column);
        }
        Self { names, cells, by_name }
    }
}

/// A name without its letter case and the spaces around it.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase)
}

pub fn same_name(one: &str, other: &str) -> bool {
    folded(one).eq(folded(other))
}

enum ColumnBuilder {
    /// The position of the column among the numbers.
    Numbers(usize, Profile),
    Labels(LabelsBuilder),
}

/// The rows of the files read so far.
#[derive(Default)]
pub struct Table {
    /// The features, then those of the state, weight and sequence columns that there are.
    fields: Vec<Field>,
    /// How many of the fields the user did not name.
    inferred: usize,
    /// One for each field but the sequence column.
    columns: Vec<ColumnBuilder>,
    /// Rows of `width` numbers.
    numbers: StoreBuilder<f64>,
    width: usize,
    sequence_column: Option<String>,
    grouping: Grouping,
    rows: Option<RowsBuilder>,
    skipped: Skipped,
}

impl Table {
    /// Appends one file. The first decides the columns; later ones are matched by name.
    pub fn read(
        &mut self,
        source: Source,
        file: usize,
        name: &str,
        request: &Request,
    ) -> Result<()> {
        self.grouping.start_file(name);
        let keep_rows = request.keep_rows;
        match source {
            Source::Parquet(handle) => {
                let parquet = Parquet::open(&handle)?;
                let sample = parquet.sample()?;
                let fields = self.locate(&sample, request)?;
                self.start_rows(&sample, Dialect::CSV, keep_rows)?;
                parquet.read(file, &fields, keep_rows, self)?;
            }
            Source::Text(mut text) => {
                text.lengthen_head()?;
                let (head, whole) = text.head();
                let names: Vec<_> = match &self.fields[..] {
                    [] => request.columns.iter().map(|name| &name[..]).collect(),
                    fields => fields.iter().map(|field| &field.name[..]).collect(),
                };
                let layout = Layout::infer(head, whole, &names, request.reading)?;
                let fields = self.locate(&layout.sample, request)?;
                let decimal = request.reading.decimal.or_else(|| infer_decimal(&layout, &fields));
                let dialect = Dialect::new(layout.separator, decimal == Some(Decimal::Comma));
                self.start_rows(&layout.sample, dialect, keep_rows)?;
                self.skipped.title_rows += layout.title_rows;
                delimited::Parser { file, layout: &layout, fields: &fields, decimal, keep_rows }
                    .read(text, self)?;
            }
        }
        ensure!(self.grouping.rows_in_file() > 0, "there are no rows below the header");
        Ok(())
    }

    /// The fields, at their positions in the file that `sample` is from.
    fn locate(&mut self, sample: &Sample, request: &Request) -> Result<Vec<Field>> {
        let fields: Vec<_> = if self.fields.is_empty() {
            self.choose(sample, request)?;
            self.fields.clone()
        } else {
            let locate =
                |field: &Field| Ok(Field { index: sample.require(&field.name)?, ..field.clone() });
            self.fields.iter().map(locate).collect::<Result<_>>()?
        };
        if request.order.is_none() {
            let sequence = fields.iter().find(|field| field.kind == CellKind::Name);
            let named: Vec<_> = fields[self.inferred..].iter().map(|field| field.index).collect();
            sample.check_order(sequence.map(|field| field.index), &named)?;
        }
        Ok(fields)
    }

    fn choose(&mut self, sample: &Sample, request: &Request) -> Result<()> {
        let reading = request.reading;
        let require =
            |name: &Option<String>| name.as_deref().map(|name| sample.require(name)).transpose();
        let sequence = match (&reading.sequence_column, request.usual_sequence_column) {
            (None, Some(usual)) => sample.find(usual)?,
            (named, _) => require(named)?,
        };
        let others = [
            (require(&reading.state_column)?, CellKind::Label),
            (require(&reading.weight_column)?, CellKind::Number),
            (sequence, CellKind::Name),
        ];
        let taken: Vec<_> = others.iter().filter_map(|other| other.0).collect();
        let features = match request.columns {
            [] if sample.cells.iter().all(Vec::is_empty) => {
                bail!("there are no rows below the header")
            }
            [] => sample.features(&taken, sequence.is_some())?,
            names => names.iter().map(|name| sample.require(name)).collect::<Result<_>>()?,
        };
        baumwelch::limits::check_features(features.len())?;
        let kind = |(position, &index): (usize, &usize)| {
            let asked = (request.cell_kind)(position, &sample.names[index]);
            (index, asked.unwrap_or_else(|| sample.kind(index)))
        };
        let others = others.into_iter().filter_map(|(index, kind)| Some((index?, kind)));
        let mut used = vec![false; sample.names.len()];
        for (index, kind) in features.iter().enumerate().map(kind).chain(others) {
            let name = sample.names[index].clone();
            let twice = std::mem::replace(&mut used[index], true);
            ensure!(!twice, "column {} is asked for twice", quoted(&name));
            match kind {
                CellKind::Number => {
                    self.columns.push(ColumnBuilder::Numbers(self.width, Profile::default()));
                    self.width += 1;
                }
                CellKind::Label => {
                    self.columns.push(ColumnBuilder::Labels(LabelsBuilder::default()))
                }
                CellKind::Name => self.sequence_column = Some(name.clone()),
            }
            self.fields.push(Field { name, index, kind });
        }
        if request.columns.is_empty() {
            self.inferred = features.len();
            let unused = sample.names.iter().zip(used).filter(|&(_, used)| !used);
            self.skipped.columns = unused.map(|(name, _)| name.clone()).collect();
        }
        Ok(())
    }

    fn start_rows(&mut self, sample: &Sample, dialect: Dialect, keep_rows: bool) -> Result<()> {
        if keep_rows {
            let rows = self.rows.get_or_insert_with(|| RowsBuilder::new(&sample.names, dialect));
            rows.check_matches(&sample.names, dialect)?;
        }
        Ok(())
    }

    fn append(&mut self, mut part: Part) -> Result<()> {
        match self.sequence_column.as_ref().and_then(|_| part.columns.pop()) {
            Some(Cells::Labels { codes, dictionary, .. }) => {
                self.grouping.extend_named(&codes, dictionary.symbols)?
            }
            _ => self.grouping.extend_file(part.rows),
        }
        let mut numbers = vec![0.0; part.rows * self.width];
        for (column, cells) in self.columns.iter_mut().zip(part.columns) {
            match (column, cells) {
                (ColumnBuilder::Numbers(index, so_far), Cells::Numbers { values, profile }) => {
                    fill_column(&mut numbers, self.width, *index, values.into_iter());
                    so_far.extend(profile);
                }
                (ColumnBuilder::Labels(labels), Cells::Labels { mut codes, dictionary, .. }) => {
                    let symbols = dictionary.symbols.iter();
                    let shared =
                        symbols.map(|s| labels.dictionary.code(s.text.as_bytes(), s.first));
                    translate(&mut codes, &shared.collect::<Result<Vec<_>>>()?);
                    labels.extend(&codes)?;
                }
                _ => unreachable!("parts and columns are made from the same fields"),
            }
        }
        self.numbers.extend(&numbers)?;
        self.skipped.empty_rows += part.empty_rows;
        self.rows.as_mut().map_or(Ok(()), |rows| rows.extend(&part.text, &part.row_bytes))
    }

    pub fn finish(self, files: Vec<String>, request: &Request) -> Result<Input> {
        let (sequences, order) = self.grouping.finish(request.order == Some(Order::Reverse))?;
        let mut numbers = self.numbers.finish()?;
        if let Some(order) = &order {
            numbers = numbers.gather(order)?;
        }
        let (numbers, width) = (Arc::new(numbers), self.width);
        let finish = |(builder, field): (ColumnBuilder, Field)| {
            let values = match builder {
                ColumnBuilder::Numbers(index, profile) => {
                    Values::Numbers(Numbers { table: numbers.clone(), width, index, profile })
                }
                ColumnBuilder::Labels(labels) => {
                    let mut labels = labels.finish()?;
                    if let Some(order) = &order {
                        labels.codes = labels.codes.gather(order)?;
                    }
                    Values::Labels(labels)
                }
            };
            Ok(Column { name: field.name, values })
        };
        let mut columns: Vec<_> =
            self.columns.into_iter().zip(self.fields).map(finish).collect::<Result<_>>()?;
        let weights = request.reading.weight_column.as_ref().and_then(|_| columns.pop());
        let states = request.reading.state_column.as_ref().and_then(|_| columns.pop());
        Ok(Input {
            kind: Kind::Table,
            files,
            sequences,
            sequence_column: self.sequence_column,
            features: columns,
            states,
            weights,
            rows: self.rows.map(|rows| rows.finish(order.as_deref())).transpose()?,
            skipped: self.skipped,
        })
    }
}

/// The decimal mark of the numbers to be read, unless the file leaves it open.
fn infer_decimal(layout: &Layout, fields: &[Field]) -> Option<Decimal> {
    let numeric = fields.iter().filter(|field| field.kind == CellKind::Number);
    let cells = numeric.flat_map(|field| &layout.sample.cells[field.index]).map(String::as_bytes);
    // Semicolons come from places where 1.234 may be over a thousand.
    let open = layout.separator == b';' || cells.clone().any(|cell| cell.contains(&b','));
    cell::infer_decimal(cells).or((!open).then_some(Decimal::Point))
}
