//! Sequences of observations, with what else is known about them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::channel::Channel;
use super::covariates::Covariate;
use super::integers::Integers;
use super::memo::Memo;
use super::observations::Observations;
use super::support::Support;
use crate::error::{Error, Result, expect_size};
use crate::exec::Engine;

/// Sequences laid end to end: one block of [`Observations`] for each emission of a model.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    parts: Vec<Observations<'a>>,
    /// Sequence `s` is rows `offsets[s]..offsets[s + 1]`, which is never empty.
    offsets: Cow<'a, [usize]>,
    weights: Option<Cow<'a, [f64]>>,
    channels: BTreeMap<Channel, Observations<'a>>,
    /// Whether these are the modelled rows of other data, with the regressors in their blocks.
    pub(crate) has_regressors: bool,
    pub(crate) memo: Memo,
}

impl<'a> Dataset<'a> {
    /// One sequence, for a model with one emission.
    pub fn new(observations: Observations<'a>) -> Result<Self> {
        Self::from_parts(vec![observations])
    }

    /// One sequence, for a model whose emissions read these blocks in order.
    pub fn from_parts(parts: Vec<Observations<'a>>) -> Result<Self> {
        let rows = parts.first().map_or(0, Observations::n_rows);
        if rows == 0 {
            return Err(Error::EmptyData);
        }
        for (index, part) in parts.iter().enumerate() {
            let what = format_args!("rows in block {index} of the observations");
            expect_size(what, rows, part.n_rows())?;
        }
        let (weights, channels, memo) = Default::default();
        Ok(Self {
            parts,
            offsets: vec![0, rows].into(),
            weights,
            channels,
            has_regressors: false,
            memo,
        })
    }

    /// Divides the rows into sequences of these lengths. Give any weights afterwards.
    pub fn with_lengths(mut self, lengths: &[usize]) -> Result<Self> {
        if let Some(sequence) = lengths.iter().position(|&length| length == 0) {
            return Err(Error::EmptySequence { sequence });
        }
        let mut offsets = vec![0usize; lengths.len() + 1];
        for (sequence, &length) in lengths.iter().enumerate() {
            offsets[sequence + 1] = offsets[sequence].saturating_add(length);
        }
        expect_size("the sum of the lengths", self.n_rows(), offsets[lengths.len()])?;
        if let Some(weights) = &self.weights {
            expect_size("sequence weights", lengths.len(), weights.len())?;
        }
        self.offsets = offsets.into();
        self.memo = Memo::default();
        Ok(self)
    }

    /// Counts each sequence as if it had been seen this many times.
    pub fn with_weights(mut self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let weights = weights.into();
        expect_size("sequence weights", self.n_sequences(), weights.len())?;
        if let Some(sequence) = weights.iter().position(|it| !(0.0..f64::INFINITY).contains(it)) {
            let weight = weights[sequence];
            let reason =
                format!("sequence {sequence} has {weight}, not a finite number, 0 or more");
            return Err(Error::invalid("weights", reason));
        }
        if weights.iter().all(|&weight| weight == 0.0) {
            return Err(Error::invalid("weights", "all are zero"));
        }
        self.weights = Some(weights);
        self.memo = Memo::default();
        Ok(self)
    }

    /// Gives each row the cells of a channel, in place of any that it had.
    pub fn with_channel(mut self, channel: Channel, rows: Observations<'a>) -> Result<Self> {
        expect_size(format_args!("rows of {}", channel.name()), self.n_rows(), rows.n_rows())?;
        self.channels.insert(channel, rows);
        self.memo = Memo::default();
        Ok(self)
    }

    /// Fixes the state of each row, except where the value is missing.
    /// Likelihoods become those of the observations and these states together.
    pub fn with_known_states(self, states: impl Into<Integers<'a>>) -> Result<Self> {
        self.with_channel(Channel::KnownStates, Observations::symbols(states))
    }

    /// Multiplies the likelihood of each state at each row: rows × states weights, NaN for 1.
    pub fn with_state_priors(self, priors: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let priors = priors.into();
        let states = (priors.len() / self.n_rows()).max(1);
        self.with_channel(Channel::StatePriors, Observations::reals(priors, states)?)
    }

    /// Gives each row its covariates: a column for each of the model's, in their order.
    pub fn with_covariates(self, rows: Observations<'a>) -> Result<Self> {
        self.with_channel(Channel::Covariates, rows)
    }

    /// The number of rows in all sequences together.
    pub fn n_rows(&self) -> usize {
        self.parts[0].n_rows()
    }

    /// The number of sequences.
    pub fn n_sequences(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The rows of each sequence.
    pub fn sequences(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        self.offsets.windows(2).map(|ends| ends[0]..ends[1])
    }

    /// The rows of one sequence.
    pub(crate) fn rows(&self, sequence: usize) -> Range<usize> {
        self.offsets[sequence]..self.offsets[sequence + 1]
    }

    /// The blocks of observations.
    pub fn parts(&self) -> &[Observations<'a>] {
        &self.parts
    }

    /// The channels that the rows have.
    pub fn channels(&self) -> &BTreeMap<Channel, Observations<'a>> {
        &self.channels
    }

    /// Copies the observations of a row, from all the blocks, into `cells`.
    pub(crate) fn read_row(&self, row: usize, mut cells: &mut [f64]) {
        for part in &self.parts {
            let own;
            (own, cells) = cells.split_at_mut(part.width());
            part.read_row(row, own);
        }
    }

    /// The channel of covariates, if the rows have one.
    pub fn covariates(&self) -> Option<&Observations<'a>> {
        self.channels.get(&Channel::Covariates)
    }

    /// Copies the covariates of a row into `cells`, which are none for a model without any.
    pub(crate) fn read_covariates(&self, row: usize, cells: &mut [f64]) {
        if let Some(covariates) = self.covariates().filter(|_| !cells.is_empty()) {
            covariates.read_row(row, cells);
        }
    }

    /// The least and the largest value of each covariate. Only the first call scans the data.
    pub(crate) fn covariate_ranges(&self) -> Vec<[f64; 2]> {
        struct Ranges(Vec<[f64; 2]>);
        let scan = || {
            let mut cells = vec![0.0; self.covariates().map_or(0, Observations::width)];
            let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; cells.len()];
            for row in 0..self.n_rows() {
                self.read_covariates(row, &mut cells);
                for (range, &cell) in ranges.iter_mut().zip(&cells) {
                    *range = [range[0].min(cell), range[1].max(cell)];
                }
            }
            Ranges(ranges)
        };
        self.memo.get(|_| true, scan).0.clone()
    }

    /// Whether the rows have known states or state priors.
    pub fn has_hints(&self) -> bool {
        self.channels.keys().any(|&channel| channel != Channel::Covariates)
    }

    /// The runs of rows, among these, whose channels favour some states over others.
    pub fn hinted_runs(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut cells = Vec::new();
        let mut is_hinted = move |row: usize| {
            self.channels.iter().any(|(channel, block)| {
                cells.resize(block.width(), 0.0);
                block.read_row(row, &mut cells);
                channel.favours_states(&cells)
            })
        };
        let (end, mut rows) = (rows.end, if self.has_hints() { rows } else { 0..0 });
        std::iter::from_fn(move || {
            let start = rows.find(|&row| is_hinted(row))?;
            Some(start..rows.find(|&row| !is_hinted(row)).unwrap_or(end))
        })
    }

    /// The weight of a sequence: 1 unless weights were given.
    pub fn weight(&self, sequence: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[sequence])
    }

    /// The sequence that holds a row, and the row's position in it.
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let sequence = self.offsets.partition_point(|&start| start <= row) - 1;
        (sequence, row - self.offsets[sequence])
    }

    /// Copies ranges of rows as new sequences, each with the weight of the one that it begins in.
    pub fn select(&self, ranges: &[Range<usize>]) -> Result<Dataset<'static>> {
        if let Some(rows) = ranges.iter().find(|rows| rows.is_empty() || rows.end > self.n_rows()) {
            return Err(Error::invalid("rows", format!("{rows:?} is empty or past the end")));
        }
        let lengths: Vec<usize> = ranges.iter().map(Range::len).collect();
        let weight = |rows: &Range<usize>| self.weight(self.locate(rows.start).0);
        let parts = self.parts.iter().map(|part| part.select(ranges)).collect();
        Ok(Dataset {
            weights: self.weights.as_ref().map(|_| ranges.iter().map(weight).collect()),
            channels: self.channels.iter().map(|(&name, it)| (name, it.select(ranges))).collect(),
            has_regressors: self.has_regressors,
            ..Dataset::from_parts(parts)?.with_lengths(&lengths)?
        })
    }

    /// Copies each list of ranges, end to end, as one new sequence.
    pub fn select_joined(&self, sequences: &[Vec<Range<usize>>]) -> Result<Dataset<'static>> {
        self.select(&sequences.concat())?.joined(sequences.iter().map(Vec::len))
    }

    /// Joins each `count` successive sequences into one, with the weight of the first.
    pub(crate) fn joined(self, counts: impl Iterator<Item = usize>) -> Result<Self> {
        let (mut offsets, mut weights, mut first) = (vec![0], Vec::new(), 0);
        for count in counts.filter(|&count| count > 0) {
            weights.push(self.weight(first));
            first += count;
            offsets.push(self.offsets[first]);
        }
        let weights = weights.iter().any(|&weight| weight != 1.0).then(|| weights.into());
        Ok(Self { offsets: offsets.into(), weights, memo: Memo::default(), ..self })
    }

    /// The sequences of several data sets with the same columns, one set after another.
    pub fn concat(sets: &[Dataset]) -> Result<Dataset<'static>> {
        let widths = |data: &Dataset| data.parts.iter().map(Observations::width).collect();
        let shape: Vec<usize> = widths(sets.first().ok_or(Error::EmptyData)?);
        let blocks = || sets.iter().flat_map(|set| &set.channels);
        let channels = BTreeMap::from_iter(blocks().map(|(&channel, it)| (channel, it.width())));
        if sets.iter().any(|set| widths(set) != shape)
            || blocks().any(|(channel, it)| it.width() != channels[channel])
        {
            return Err(Error::invalid("batches", "they differ in their columns"));
        }
        let parts = shape.iter().enumerate().map(|(part, &width)| {
            Observations::narrowest(join(sets, width, |set| Some(&set.parts[part])), width)
        });
        let lengths: Vec<usize> =
            sets.iter().flat_map(Dataset::sequences).map(|it| it.len()).collect();
        let mut all = Dataset::from_parts(parts.collect::<Result<_>>()?)?.with_lengths(&lengths)?;
        all.has_regressors = sets[0].has_regressors;
        if sets.iter().any(|set| set.weights.is_some()) {
            let weights = sets.iter().flat_map(|set| (0..set.n_sequences()).map(|s| set.weight(s)));
            all.weights = Some(weights.collect());
        }
        for (channel, width) in channels {
            let cells = join(sets, width, |set| set.channels.get(&channel));
            all.channels.insert(channel, Observations::narrowest(cells, width)?);
        }
        Ok(all)
    }

    /// The number of rows, each counted by the weight of its sequence.
    pub fn weighted_rows(&self) -> f64 {
        self.sequences().enumerate().map(|(s, rows)| self.weight(s) * rows.len() as f64).sum()
    }

    /// The same data, laid out for many passes: integer rows that repeat become codes.
    /// Training does this itself; it pays before a loop of E-steps of your own.
    pub fn laid_out(&self) -> Dataset<'_> {
        let parts =
            self.parts.iter().map(|part| part.deduplicated().unwrap_or_else(|| part.view()));
        self.with_parts(parts.collect())
    }

    /// The same sequences, with other blocks of as many rows.
    pub(crate) fn with_parts<'b>(&'b self, parts: Vec<Observations<'b>>) -> Dataset<'b> {
        Dataset {
            parts,
            offsets: self.offsets[..].into(),
            weights: self.weights.as_deref().map(Cow::from),
            channels: self.channels.iter().map(|(&name, rows)| (name, rows.view())).collect(),
            has_regressors: self.has_regressors,
            memo: Memo::default(),
        }
    }

    /// Fails at the first value outside its block's support, given with the block's width, or
    /// outside its channel's for this many states. Only the first call scans the data.
    pub(crate) fn check_supports(
        &self,
        blocks: impl ExactSizeIterator<Item = (usize, Support)>,
        states: usize,
        engine: &Engine,
    ) -> Result<()> {
        expect_size("blocks of observations", blocks.len(), self.parts.len())?;
        let mut first_column = 0;
        for (part, (width, support)) in self.parts.iter().zip(blocks) {
            expect_size("columns of the observations", width, part.width())?;
            self.check_support(part, support, first_column, "", engine)?;
            first_column += width;
        }
        self.channels.iter().try_for_each(|(channel, rows)| {
            let Some((width, support, role)) = channel.form(states) else { return Ok(()) };
            expect_size(format_args!("columns of {}", channel.name()), width, rows.width())?;
            self.check_support(rows, support, 0, role, engine)
        })
    }

    /// Fails at the first cell that is no value of its covariate, past the first `skipped` rows of
    /// each sequence. Only the first call scans the data.
    pub(crate) fn check_covariates(&self, all: &[Covariate], skipped: usize) -> Result<()> {
        /// The first row that is not valid, and what that was found with.
        struct Scan {
            levels: Vec<usize>,
            skipped: usize,
            first_invalid: Option<usize>,
        }
        let Some(first) = all.first() else { return Ok(()) };
        let lacking = || format!("the model needs {:?}, and the data have none", first.name);
        let block = self.covariates().ok_or_else(|| Error::invalid("covariates", lacking()))?;
        expect_size("columns of covariates", all.len(), block.width())?;
        let levels = || all.iter().map(|it| it.levels.len());
        let mut cells = vec![0.0; all.len()];
        let is_invalid = |&row: &usize| {
            block.read_row(row, &mut cells);
            !all.iter().zip(&cells).all(|(covariate, &cell)| covariate.accepts(cell))
        };
        let scan = || {
            let mut rows = self.sequences().flat_map(|rows| rows.skip(skipped));
            Scan { levels: levels().collect(), skipped, first_invalid: rows.find(is_invalid) }
        };
        let is_current =
            |kept: &Scan| kept.skipped == skipped && levels().eq(kept.levels.iter().copied());
        let Some(row) = self.memo.get(is_current, scan).first_invalid else { return Ok(()) };
        let (sequence, position) = self.locate(row);
        block.read_row(row, &mut cells);
        Covariate::check_row(all, &cells, sequence, position)
    }

    fn check_support(
        &self,
        part: &Observations,
        support: Support,
        first_column: usize,
        role: &str,
        engine: &Engine,
    ) -> Result<()> {
        if support.covers(part.extent(engine)) {
            return Ok(());
        }
        let expected = format!("{role}{}", support.description());
        let Some((row, column, value)) = part.first_outside(support) else {
            // The engine evaluates every row of a dictionary, even one that no code refers to.
            let unused = part.own_dictionary().and_then(|rows| rows.first_outside(support));
            return unused.map_or(Ok(()), |(row, _, value)| {
                Err(Error::invalid("dictionary", format!("row {row}: {value} is not {expected}")))
            });
        };
        let ((sequence, position), column) = (self.locate(row), first_column + column);
        Err(Error::InvalidObservation { sequence, position, column, value, expected })
    }
}

/// The cells of one block of every set, end to end; missing where a set has no such block.
fn join<'a>(
    sets: &'a [Dataset<'a>],
    width: usize,
    block: impl Fn(&'a Dataset<'a>) -> Option<&'a Observations<'a>>,
) -> Vec<f64> {
    let mut cells = vec![f64::NAN; sets.iter().map(|set| set.n_rows() * width).sum()];
    let mut rows = cells.chunks_mut(width);
    for set in sets {
        let block = block(set);
        for (row, out) in (0..set.n_rows()).zip(&mut rows) {
            block.inspect(|block| block.read_row(row, out));
        }
    }
    cells
}
