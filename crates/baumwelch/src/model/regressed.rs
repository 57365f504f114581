//! Models with regressions, and the data as those read them.
//!
//! The engine knows nothing of regressors. It gets a copy of the data in which each regression's block
//! has its regressors after its observations, and which lacks the rows that are only conditioned on.
//! Where the lags are deviations those rows stay, with nothing in them, since their states matter.

use std::ops::Range;
use std::sync::Arc;

use super::hmm::Hmm;
use super::timed::ExactRows;
use crate::data::{Channel, Dataset, Design, Observations};
use crate::emission::{Emission, Regression};
use crate::error::{Error, Result, expect_size};
use crate::exec::Engine;
use crate::limits;

/// How one regression completes its rows.
#[derive(Clone, PartialEq)]
pub(crate) struct Inputs {
    pub design: Design,
    pub lags: usize,
    pub width: usize,
}

impl Inputs {
    /// The length of a row with its regressors.
    pub fn row_length(&self) -> usize {
        self.width * (1 + self.lags) + self.design.terms.len()
    }

    /// Writes the regressors after the observations in `row`. `earlier(n, out)` gives the observations
    /// n + 1 rows before. A row with a missing lag is only conditioned on, so its cells become missing.
    pub fn complete(
        &self,
        row: &mut [f64],
        covariates: &[f64],
        earlier: impl Fn(usize, &mut [f64]),
    ) {
        let (cells, regressors) = row.split_at_mut(self.width);
        let (terms, lags) = regressors.split_at_mut(self.design.terms.len());
        terms
            .iter_mut()
            .zip(&self.design.terms)
            .for_each(|(out, term)| *out = term.value(covariates));
        lags.chunks_exact_mut(self.width).enumerate().for_each(|(lag, out)| earlier(lag, out));
        if lags.iter().any(|lag| lag.is_nan()) {
            cells.fill(f64::NAN);
        }
    }
}

/// The rows that a model with regressions explains.
pub(crate) struct Modelled {
    pub data: Dataset<'static>,
    /// For each emission, if it is a regression.
    inputs: Vec<Option<Inputs>>,
    /// The rows that each sequence loses.
    skipped: usize,
    exact_rows: Option<ExactRows>,
}

/// The modelled rows of a sequence. One that is too short keeps its last, with nothing in it.
fn kept(rows: Range<usize>, skipped: usize) -> Range<usize> {
    (rows.start + skipped).min(rows.end - 1)..rows.end
}

/// Copies the modelled rows out of the blocks of some data.
struct Copier<'a> {
    raw: &'a Dataset<'a>,
    /// The rows that each sequence keeps.
    ranges: Vec<Range<usize>>,
}

impl Copier<'_> {
    /// Each kept row, and whether at least `after` rows of its sequence come before it.
    fn rows(&self, after: usize) -> impl Iterator<Item = (usize, bool)> {
        let sequences = self.raw.sequences().zip(&self.ranges);
        sequences.flat_map(move |(all, kept)| {
            kept.clone().map(move |row| (row, row >= all.start + after))
        })
    }

    /// The kept rows of a block, with `filler` in any among the first `blanks` of their sequence.
    fn copy(
        &self,
        block: &Observations,
        blanks: usize,
        filler: f64,
    ) -> Result<Observations<'static>> {
        let copy = block.select(&self.ranges);
        if self.rows(blanks).all(|(_, is_late)| is_late) {
            return Ok(copy);
        }
        let mut cells = copy.to_matrix();
        for (cells, (_, is_late)) in cells.rows_mut().zip(self.rows(blanks)) {
            if !is_late {
                cells.fill(filler);
            }
        }
        Observations::narrowest(cells.into_values(), block.width())
    }

    /// The kept rows of a regression's block, with their regressors. Any among the first `blanks` of
    /// their sequence are missing.
    fn with_regressors(
        &self,
        block: &Observations,
        inputs: &Inputs,
        blanks: usize,
    ) -> Result<Observations<'static>> {
        let (count, length) =
            (self.ranges.iter().map(Range::len).sum::<usize>(), inputs.row_length());
        limits::check_table_memory(count.saturating_mul(length))?;
        let mut cells = vec![f64::NAN; count * length];
        let channel = self.raw.covariates().filter(|_| !inputs.design.terms.is_empty());
        let mut covariates = vec![0.0; channel.map_or(0, Observations::width)];
        for (out, (row, is_late)) in cells.chunks_exact_mut(length).zip(self.rows(blanks)) {
            if is_late {
                block.read_row(row, &mut out[..inputs.width]);
                self.raw.read_covariates(row, &mut covariates);
                inputs.complete(out, &covariates, |lag, out| block.read_row(row - 1 - lag, out));
            }
        }
        Observations::reals(cells, length)
    }
}

impl Modelled {
    /// Each sequence loses its first `skipped` rows, and observes nothing in its first `lags`.
    fn new(
        raw: &Dataset,
        inputs: Vec<Option<Inputs>>,
        [skipped, lags]: [usize; 2],
        drives_chain: bool,
    ) -> Result<Self> {
        let ranges = Vec::from_iter(raw.sequences().map(|rows| kept(rows, skipped)));
        let lengths = Vec::from_iter(ranges.iter().map(Range::len));
        let copier = Copier { raw, ranges };
        let part = |(block, inputs): (&Observations, &Option<Inputs>)| match inputs {
            Some(inputs) => copier.with_regressors(block, inputs, lags),
            None => copier.copy(block, lags, f64::NAN),
        };
        let parts = raw.parts().iter().zip(&inputs).map(part).collect::<Result<_>>()?;
        let mut data = Dataset::from_parts(parts)?.with_lengths(&lengths)?;
        let weights = Vec::from_iter((0..raw.n_sequences()).map(|sequence| raw.weight(sequence)));
        if weights.iter().any(|&weight| weight != 1.0) {
            data = data.with_weights(weights)?;
        }
        for (&channel, block) in raw.channels() {
            // Only the chain still reads the covariates, which are never missing.
            let filler = if channel == Channel::Covariates { 0.0 } else { f64::NAN };
            if channel != Channel::Covariates || drives_chain {
                data = data.with_channel(channel, copier.copy(block, skipped, filler)?)?;
            }
        }
        data.has_regressors = true;
        Ok(Self { data, inputs, skipped, exact_rows: None })
    }

    /// The `width` values of each modelled row, from those of each row of `raw`.
    pub fn gather(&self, raw: &Dataset, values: &[f64], width: usize) -> Vec<f64> {
        let ranges = raw.sequences().map(|rows| kept(rows, self.skipped));
        ranges.flat_map(|rows| &values[rows.start * width..rows.end * width]).copied().collect()
    }

    /// An error in the modelled rows, with its position among all the rows.
    fn blame(&self, mut error: Error) -> Error {
        if let Error::Impossible { position, .. } = &mut error {
            *position += self.skipped;
        }
        error
    }

    /// Moves the `width` values of each modelled row, from the front of `out`, to its place among the
    /// rows of `raw`. A row that is only conditioned on gets `filler`, or else the first modelled row's.
    pub fn spread<T: Copy>(&self, raw: &Dataset, out: &mut [T], width: usize, filler: Option<T>) {
        for sequence in (0..raw.n_sequences()).rev().filter(|_| self.skipped > 0) {
            let (from, to) = (self.data.rows(sequence), raw.rows(sequence));
            let first = to.end - from.len();
            out.copy_within(from.start * width..from.end * width, first * width);
            for row in to.start..first {
                out.copy_within(first * width..(first + 1) * width, row * width);
                filler.inspect(|&it| out[row * width..][..width].fill(it));
            }
        }
    }
}

impl Hmm {
    /// Makes the means of one emission depend on the [`covariates`](Self::covariates) with these names,
    /// and on its own columns in `lags` earlier rows. The slopes begin at 0.
    ///
    /// ```
    /// use baumwelch::emission::Poisson;
    /// use baumwelch::{Chain, Covariate, Hmm, Params};
    ///
    /// let mut model = Hmm::new(Chain::uniform(2)?, Poisson::blank(2, 1)?)?;
    /// model.covariates = vec![Covariate::number("rain")];
    /// model.regress(0, &["rain".into()], 2)?;
    /// assert_eq!(model.n_parameters(Params::SLOPES), 6);
    /// # Ok::<(), baumwelch::Error>(())
    /// ```
    pub fn regress(&mut self, emission: usize, covariates: &[String], lags: usize) -> Result<()> {
        let (terms, states) =
            (Design::new(&self.covariates, covariates)?.terms.len(), self.n_states());
        let lacking = || Error::invalid("emissions", format!("there is no emission {emission}"));
        let place = self.emissions.get_mut(emission).ok_or_else(lacking)?;
        place.family().validate(states)?;
        *place = Regression::new(place.clone(), covariates, terms, lags)?.into();
        Ok(())
    }

    /// The number of rows at the beginning of each sequence that are only conditioned on: the most lags
    /// that an emission has.
    pub fn lags(&self) -> usize {
        self.emissions.iter().filter_map(Emission::regressors).map(|it| it.lags).max().unwrap_or(0)
    }

    /// The number of rows that it explains in `data`, each counted by the weight of its sequence.
    pub fn explained_rows(&self, data: &Dataset) -> f64 {
        let skipped = self.lags() - if data.has_regressors { self.first_hidden_row() } else { 0 };
        let sequences = data.sequences().enumerate();
        sequences
            .map(|(it, rows)| data.weight(it) * rows.len().saturating_sub(skipped) as f64)
            .sum()
    }

    /// For each emission, its inputs if it is a regression. Fails unless they suit its slopes.
    pub(crate) fn inputs(&self) -> Result<Vec<Option<Inputs>>> {
        let of_emission = |emission: &Emission| {
            let (Some(regressors), width) = (emission.regressors(), emission.width()) else {
                return Ok(None);
            };
            let design = Design::new(&self.covariates, &regressors.covariates)?;
            expect_size(
                "terms in covariate_slopes",
                design.terms.len(),
                regressors.n_terms(width),
            )?;
            Ok(Some(Inputs { design, lags: regressors.lags, width }))
        };
        self.emissions.iter().map(of_emission).collect()
    }

    pub(crate) fn has_regressions(&self) -> bool {
        self.emissions.iter().any(|emission| emission.regressors().is_some())
    }

    /// Whether its modelled rows differ from the data.
    pub(crate) fn rewrites_rows(&self) -> bool {
        self.has_regressions() || self.exact_rows().is_some()
    }

    /// The modelled rows of `data`, unless those are the data themselves.
    /// They are kept with the data.
    pub(crate) fn modelled(
        &self,
        engine: &Engine,
        data: &Dataset,
    ) -> Result<Option<Arc<Modelled>>> {
        if data.has_regressors || !self.rewrites_rows() {
            return Ok(None);
        }
        self.validate()?;
        data.check(self, engine)?;
        let inputs = self.inputs()?;
        let drives_chain = self.chain.has_effects() || self.chain.time.is_some();
        let exact_rows = self.exact_rows();
        let first_rows = [self.first_hidden_row(), self.lags()];
        let is_current = |kept: &Modelled| {
            kept.exact_rows == exact_rows
                && (&kept.inputs, kept.skipped) == (&inputs, first_rows[0])
                && kept.data.covariates().is_some() == drives_chain
        };
        let derive = || {
            let exact = exact_rows.as_ref().map(|it| it.rewrite(data)).transpose()?;
            let data = exact.as_ref().unwrap_or(data);
            let modelled = Modelled::new(data, inputs.clone(), first_rows, drives_chain)?;
            Ok(Modelled { exact_rows: exact_rows.clone(), ..modelled })
        };
        data.memo.try_get(is_current, derive).map(Some)
    }

    /// Passes `call` the modelled rows of `data`.
    pub(crate) fn on_modelled<R>(
        &self,
        engine: &Engine,
        data: &Dataset,
        call: impl FnOnce(&Dataset) -> Result<R>,
    ) -> Result<R> {
        match self.modelled(engine, data)? {
            Some(modelled) => call(&modelled.data).map_err(|error| modelled.blame(error)),
            None => call(data),
        }
    }

    /// The same, for a `call` that writes `width` values for each row.
    pub(crate) fn for_each_row<T: Copy, R>(
        &self,
        engine: &Engine,
        data: &Dataset,
        (out, width): (&mut [T], usize),
        call: impl FnOnce(&Dataset, &mut [T]) -> Result<R>,
    ) -> Result<R> {
        let Some(modelled) = self.modelled(engine, data)? else { return call(data, out) };
        expect_size("values of the output", data.n_rows() * width, out.len())?;
        let result = call(&modelled.data, &mut out[..modelled.data.n_rows() * width]);
        modelled.spread(data, out, width, None);
        result.map_err(|error| modelled.blame(error))
    }

    /// Gives each regression any centres and scales that it lacks, from some of the training data.
    pub(crate) fn adapt_regressions(&mut self, engine: &Engine, sample: &Dataset) -> Result<()> {
        let Some(modelled) = self.modelled(engine, sample)? else { return Ok(()) };
        for (index, (block, inputs)) in
            modelled.data.parts().iter().zip(&modelled.inputs).enumerate()
        {
            let columns = Vec::from_iter(self.columns_of(index).map(|it| self.column_name(it)));
            if let (Emission::Regression(regression), Some(inputs)) =
                (&mut self.emissions[index], inputs)
            {
                regression.regressors.adapt_to(block, &inputs.design, &columns)?;
            }
        }
        Ok(())
    }
}
