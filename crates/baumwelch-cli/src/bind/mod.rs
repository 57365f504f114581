//! Turns the columns that were read into the blocks of observations that a model reads.

mod binder;
mod covariates;
mod family;
pub mod future;
pub mod load;
mod symbols;

use std::hash::{Hash, Hasher};
use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use baumwelch::{Covariate, Dataset, Error, Observations};

use self::binder::{Binder, Block};
pub use self::covariates::Covariates;
pub use self::family::Family;
use self::symbols::Spelling;
use crate::options::Kind;
use crate::output::text::{counted, quoted};
use crate::read::input::{Column, Input, Values};
use crate::read::labels::{Codes, Labels};
use crate::read::lines::Lines;
use crate::read::rows::{Rows, Sequences};
use crate::read::times::Times;

/// What one emission reads.
#[derive(Clone)]
pub struct Part {
    pub family: Family,
    pub columns: Vec<String>,
    /// Those of a categorical column; otherwise none.
    pub symbols: Vec<String>,
}

/// The input, ready for one model.
pub struct Data {
    pub kind: Kind,
    pub sequences: Sequences,
    pub sequence_column: Option<String>,
    /// If the rows were asked for: those of a table, or else the symbols as the input spelt them.
    pub rows: Option<Rows>,
    pub spelt: Option<Labels>,
    pub times: Option<Times>,
    lines: Option<Lines>,
    pub parts: Vec<Part>,
    /// One for each part.
    blocks: Vec<Block>,
    pub covariates: Option<Covariates>,
    /// Whether the model is in continuous time.
    is_timed: bool,
    known_states: Option<Codes>,
    weights: Option<Vec<f64>>,
}

impl Data {
    /// `input.features` are the columns of the `parts`, in order.
    fn new(
        input: Input,
        parts: Vec<Part>,
        covariates: Vec<Covariate>,
        states: &[String],
        binder: &Binder,
    ) -> Result<Self> {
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
        let covariates =
            Covariates::new(covariates, &input.covariates, input.sequences.steps(), binder)?;
        let known_states =
            input.states.map(|column| binder.codes(&column, states, "states")).transpose()?;
        let weights = input.weights.map(|column| weights(&column, &input.sequences)).transpose()?;
        let Input { kind, sequences, sequence_column, rows, times, lines, .. } = input;
        Ok(Self {
            kind,
            sequences,
            sequence_column,
            rows,
            spelt,
            times,
            lines,
            parts,
            blocks,
            covariates,
            is_timed: false,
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
        if let Some(Covariates { all, cells }) = &self.covariates {
            dataset = dataset.with_covariates(Observations::reals(&cells[..], all.len())?)?;
        }
        Ok(dataset)
    }

    /// Feeds `hasher` all that a fit depends on.
    pub fn hash_into(&self, hasher: &mut impl Hasher) {
        self.sequences.lengths.hash(hasher);
        self.weights.as_deref().map(bytemuck::cast_slice::<_, u8>).hash(hasher);
        self.known_states.as_ref().map(Codes::bytes).hash(hasher);
        self.covariates.as_ref().map(|it| bytemuck::cast_slice::<_, u8>(&it.cells)).hash(hasher);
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

    /// Where the step at this `position` of a `sequence` is, as the user knows it.
    fn place(&self, sequence: usize, position: usize) -> String {
        let (name, step) = (quoted(&self.sequences.names[sequence]), position + 1);
        let before: usize = self.sequences.lengths[..sequence].iter().sum();
        match (self.lines.as_ref().map(|it| it.place(before + position)), &self.sequence_column) {
            (None, _) => format!("sequence {name}, step {step}"),
            (Some(line), None) => format!("{line}, step {step}"),
            (Some(line), Some(_)) => format!("{line}, sequence {name}, step {step}"),
        }
    }

    /// An error that the library found in these data, with its place named as the user knows it.
    pub fn explain(&self, error: Error) -> anyhow::Error {
        let at = |sequence, position| self.place(sequence, position);
        match error {
            Error::Impossible { sequence, position } if self.is_timed => anyhow!(
                "{}: the model gives this probability 0 (see whether --moves, --misclassified and \
                 --first-state allow it, and whether it follows a death or shares its time with another state)",
                at(sequence, position)
            ),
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
            Error::InvalidCovariate { sequence, position, name, reason } => {
                anyhow!("{}: the covariate {} {reason}", at(sequence, position), quoted(&name))
            }
            other => other.into(),
        }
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
