//! How often each state meets a set of intervals or positions, against its share of the genome.

pub(crate) mod annotation;
pub(crate) mod intervals;
pub(crate) mod neighborhood;
pub(crate) mod overlap;
pub(crate) mod signal;

use std::path::{Path, PathBuf};

use self::annotation::Annotation;
use crate::error::Result;
use crate::files::input::{Line, for_each_line};
use crate::files::output::{LabelledMatrix, Outputs};
use crate::files::states::Ordering;
use crate::flags::{Arguments, BIN_SIZE, Flag, LABELS, LOW_MEMORY};

const TITLE: Flag = ("-t title", "the heat map's title");
const BROWSER: Flag = ("-browser", "accepted; `track` and `browser` lines are always skipped");
const FLAGS: &[Flag] = &[
    BIN_SIZE,
    ("-posterior", "the first argument is a directory of posteriors"),
    ("-a cell", "with -posterior, the cell to use"),
    ("-labels", "the segments' fourth column is any text"),
    LABELS,
    TITLE,
    BROWSER,
    LOW_MEMORY,
];

/// Where an enrichment is written, and under what names.
pub(crate) struct Report<'a> {
    pub prefix: PathBuf,
    pub title: String,
    /// By state.
    pub labels: Vec<String>,
    pub outputs: Outputs<'a>,
}

impl<'a> Report<'a> {
    fn new(arguments: &Arguments<'a>, annotation: &Annotation) -> Result<Self> {
        Ok(Self {
            prefix: arguments.path(2).to_owned(),
            title: arguments.text("-t").unwrap_or("Fold enrichment").to_owned(),
            labels: annotation.states().labelled(arguments.file("-m"), arguments.console)?,
            outputs: Outputs::new(arguments)?,
        })
    }
}

/// Amounts in bins, by state.
#[derive(Clone)]
pub(crate) struct Tallies {
    ordering: Ordering,
    /// The size of each state.
    genome: Vec<f64>,
    /// What each column's intervals or positions found in each state.
    columns: Vec<Vec<f64>>,
}

impl Tallies {
    /// A row for each state that occurs, with `value(state, column)` under each of `columns`.
    fn table(
        &self,
        labels: &[String],
        columns: Vec<String>,
        value: impl Fn(usize, usize) -> f64,
    ) -> LabelledMatrix {
        let states = || (0..self.genome.len()).filter(|&state| self.genome[state] > 0.0);
        let cells =
            states().flat_map(|state| (0..columns.len()).map(move |column| (state, column)));
        LabelledMatrix {
            corner: self.ordering.corner(),
            rows: states().map(|state| labels[state].clone()).collect(),
            values: cells.map(|(state, column)| value(state, column)).collect(),
            columns,
        }
    }

    fn genome_share(&self, state: usize) -> f64 {
        self.genome[state] / total(&self.genome)
    }

    /// Adds those of another genome, for the same states and columns.
    pub fn add(&mut self, other: &Self) {
        let sums = self.columns.iter_mut().flatten().chain(&mut self.genome);
        let amounts = other.columns.iter().flatten().chain(&other.genome);
        sums.zip(amounts).for_each(|(sum, amount)| *sum += amount);
    }

    pub fn fold(&self, state: usize, column: usize) -> f64 {
        self.columns[column][state] / total(&self.columns[column]) / self.genome_share(state)
    }
}

fn total(amounts: &[f64]) -> f64 {
    amounts.iter().sum()
}

/// The rows of a file, by chromosome.
type ByChromosome<T> = foldhash::HashMap<Box<[u8]>, Vec<T>>;

/// Reads the file at `path`, whose chromosomes are in `column`, with `parse` for each row.
fn read_by_chromosome<T>(
    path: &Path,
    column: usize,
    parse: impl Fn(&Line) -> Result<T>,
) -> Result<ByChromosome<T>> {
    let mut rows = ByChromosome::default();
    for_each_line(path, |line| {
        if !line.is_browser_header() {
            let (chromosome, row) = line.either_way(column, |line| {
                Ok((line.field(column, "the chromosome")?, parse(line)?))
            })?;
            match rows.get_mut(chromosome) {
                Some(rows) => rows.push(row),
                None => drop(rows.insert(chromosome.into(), vec![row])),
            }
        }
        Ok(())
    })?;
    Ok(rows)
}

const NOTHING_FOUND: &str =
    "nothing in it lies on a segmented bin; are its chromosomes named as the segments' are?";
