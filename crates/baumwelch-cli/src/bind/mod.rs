//! Turns the columns that were read into the blocks of observations that a model reads.

mod family;
pub mod load;
mod symbols;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use baumwelch::{Dataset, Error, Observations};

pub use self::family::Family;
use self::symbols::Spelling;
use crate::options::{Kind, Unknown};
use crate::output::text::{counted, plain, quoted, quoted_list};
use crate::read::input::{Column, Input, Values};
use crate::read::labels::{Codes, CodesBuilder, Labels, MISSING, Symbol};
use crate::read::numbers::{LARGEST, Numbers, fill_column};
use crate::read::rows::{Rows, Sequences};
use crate::read::source::Place;
use crate::store::{Store, batches};

/// What one emission reads.
#[derive(Clone)]
pub struct Part {
    pub family: Family,
    pub columns: Vec<String>,
    /// Those of a categorical column; otherwise none.
    pub symbols: Vec<String>,
}

/// Steps × columns.
enum Block {
    Integers(Codes),
    Reals(Arc<Store<f64>>),
}

/// The input, ready for one model.
pub struct Data {
    pub kind: Kind,
    pub sequences: Sequences,
    pub sequence_column: Option<String>,
    /// If the rows were asked for: those of a table, or else the symbols as the input spelt them.
    pub rows: Option<Rows>,
    pub spelt: Option<Labels>,
    pub parts: Vec<Part>,
    /// One for each part.
    blocks: Vec<Block>,
    known_states: Option<Codes>,
    weights: Option<Vec<f64>>,
}

impl Data {
    /// `input.features` are the columns of the `parts`, in order.
    fn new(input: Input, parts: Vec<Part>, states: &[String], binder: &Binder) -> Result<Self> {
        let (mut columns, mut blocks, mut spelt) = (input.features.into_iter(), Vec::new(), None);
        for part in &parts {
            let mut own: Vec<_> = columns.by_ref().take(part.columns.len()).collect();
            if !part.family.reads_labels() {
                blocks.push(binder.block(part.family, own)?);
                continue;
            }
            blocks.push(Block::Integers(binder.codes(&own[0], &part.symbols, "symbols")?));
            if let (true, None, Values::Labels(labels)) =
                (binder.keep_rows, &input.rows, own.remove(0).values)
            {
                spelt = Some(labels);
            }
        }
        let known_states =
            input.states.map(|column| binder.codes(&column, states, "states")).transpose()?;
        let weights = input.weights.map(|column| weights(&column, &input.sequences)).transpose()?;
        let Input { kind, sequences, sequence_column, rows, .. } = input;
        Ok(Self {
            kind,
            sequences,
            sequence_column,
            rows,
            spelt,
            parts,
            blocks,
            known_states,
            weights,
        })
    }

    pub fn dataset(&self) -> Result<Dataset<'_>> {
        let observations = self.blocks.iter().zip(&self.parts).map(|(block, part)| match block {
            Block::Integers(codes) => Observations::integers(codes.view(), part.columns.len()),
            Block::Reals(values) => Observations::reals(&values[..], part.columns.len()),
        });
        let parts = observations.collect::<Result<_, _>>()?;
        let mut dataset = Dataset::from_parts(parts)?.with_lengths(&self.sequences.lengths)?;
        if let Some(weights) = &self.weights {
            dataset = dataset.with_weights(&weights[..])?;
        }
        if let Some(states) = &self.known_states {
            dataset = dataset.with_known_states(states.view())?;
        }
        Ok(dataset)
    }

    /// Feeds `hasher` all that a fit depends on.
    pub fn hash_into(&self, hasher: &mut impl Hasher) {
        self.sequences.lengths.hash(hasher);
        self.weights.as_deref().map(bytemuck::cast_slice::<_, u8>).hash(hasher);
        self.known_states.as_ref().map(Codes::bytes).hash(hasher);
        for block in &self.blocks {
            hasher.write(match block {
                Block::Integers(codes) => codes.bytes(),
                Block::Reals(values) => bytemuck::cast_slice(values),
            });
        }
    }

    /// Such as "107 steps in 1 sequence".
    pub fn size(&self) -> String {
        let (steps, sequences) = (self.sequences.steps(), self.sequences.lengths.len());
        format!("{} in {}", counted(steps, "step"), counted(sequences, "sequence"))
    }

    /// An error of the library, with its place named as the user knows it.
    pub fn explain(&self, error: Error) -> anyhow::Error {
        let at = |sequence: usize, position: usize| {
            format!("sequence {}, step {}", quoted(&self.sequences.names[sequence]), position + 1)
        };
        match error {
            Error::Impossible { sequence, position } => anyhow!(
                "{}: the model gives this probability 0 (training with --emission-prior and \
                 --transition-prior above 1 keeps everything possible)",
                at(sequence, position)
            ),
            Error::InvalidObservation { sequence, position, column, value, expected } => {
                let name = self.parts.iter().flat_map(|part| &part.columns).nth(column);
                let name = quoted(name.map_or("", |name| name));
                anyhow!("{}, column {name}: {value} is not {expected}", at(sequence, position))
            }
            other => other.into(),
        }
    }
}

/// Checks columns against what a model reads, and says where in the files they fail.
struct Binder {
    files: Vec<String>,
    spelling: Spelling,
    unknown: Unknown,
    keep_rows: bool,
}

impl Binder {
    fn at(&self, place: Place, column: &str) -> String {
        let file = plain(&self.files[place.file]);
        match self.spelling.kind {
            Kind::Table => format!("{file}: line {}, column {}", place.line, quoted(column)),
            Kind::Fasta | Kind::Text => format!("{file}: line {}", place.line),
        }
    }

    fn vocabulary(&self, column: &Column) -> Result<Vec<String>> {
        match &column.values {
            Values::Labels(labels) => {
                self.spelling.vocabulary(labels, |place| self.at(place, &column.name))
            }
            Values::Numbers(_) => Ok(Vec::new()),
        }
    }

    fn block(&self, family: Family, columns: Vec<Column>) -> Result<Block> {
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
        // The reader knows the lines of these values. The library checks all the others.
        let mut unusual = numbers.profile.no_flag.into_iter().chain(numbers.profile.no_count);
        if let Some((value, place)) = unusual.find(|(value, _)| !family.support.contains(*value)) {
            let expected = family.support.description();
            let place = self.at(place, &column.name);
            bail!("{place}: {value} is not {expected}, as {family} emissions need");
        }
        Ok(numbers)
    }

    /// The column as codes into `vocabulary`, which holds the model's `what`.
    fn codes(&self, column: &Column, vocabulary: &[String], what: &str) -> Result<Codes> {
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

/// The weight of each sequence: the one value in its rows.
fn weights(column: &Column, sequences: &Sequences) -> Result<Vec<f64>> {
    let Values::Numbers(numbers) = &column.values else { bail!("weights must be numbers") };
    let weight = |(name, steps): (&str, Range<usize>)| {
        let mut given = numbers.values(steps).filter(|value| !value.is_nan());
        match given.next() {
            Some(weight) if weight >= 0.0 && given.all(|other| other == weight) => Ok(weight),
            _ => bail!(
                "sequence {} needs one weight, 0 or more, in column {}",
                quoted(name),
                quoted(&column.name)
            ),
        }
    };
    sequences.iter().map(weight).collect()
}

/// Each run of one state in the path of one sequence, and its steps counted from 0.
pub fn runs(path: &[u16]) -> impl Iterator<Item = (usize, Range<usize>)> {
    path.chunk_by(|one, other| one == other).scan(0, |end, run| {
        Some((usize::from(run[0]), std::mem::replace(end, *end + run.len())..*end))
    })
}
