//! What continuous time asks of the rest of a model, and of its rows.

use super::hmm::Hmm;
use super::selection::Selection;
use crate::data::{Channel, Dataset, Observations};
use crate::dynamics::{Death, Time};
use crate::error::{Error, Result};
use crate::limits::{self, MAX_TIMED_STATES};
use crate::params::Params;

/// The cells that a model in continuous time does not take at face value.
#[derive(Clone, PartialEq)]
pub(super) struct ExactRows {
    deaths: Vec<Death>,
    /// The emission whose first row in each sequence is a known state.
    first: Option<usize>,
}

impl ExactRows {
    /// A copy of checked data in which a death has no other observations, and in which an exact record
    /// is a known state in place of a symbol.
    pub fn rewrite<'a>(&self, raw: &'a Dataset) -> Result<Dataset<'a>> {
        let deaths = Vec::from_iter(
            (0..raw.n_rows()).filter(|&row| Death::at(&self.deaths, raw, row).is_some()),
        );
        let firsts = Vec::from_iter(raw.sequences().map(|rows| rows.start));
        let part = |(index, block): (usize, &'a Observations)| {
            let is_silent = self.deaths.iter().any(|death| death.emission != index);
            if !is_silent && self.first != Some(index) {
                return Ok(block.view());
            }
            limits::check_table_memory(block.n_rows() * block.width())?;
            let mut cells = block.to_matrix();
            deaths.iter().filter(|_| is_silent).for_each(|&row| cells[row].fill(f64::NAN));
            firsts
                .iter()
                .filter(|_| self.first == Some(index))
                .for_each(|&row| cells[row].fill(f64::NAN));
            Observations::narrowest(cells.into_values(), block.width())
        };
        let data = raw.with_parts(raw.parts().iter().enumerate().map(part).collect::<Result<_>>()?);
        let Some(recorded) = self.first else { return Ok(data) };
        let given =
            raw.channels().get(&Channel::KnownStates).map(|it| it.to_matrix().into_values());
        let mut known = given.unwrap_or_else(|| vec![f64::NAN; raw.n_rows()]);
        for (sequence, &row) in firsts.iter().enumerate() {
            let symbol = raw.parts()[recorded].cell(row, 0);
            if known[row].is_nan() {
                known[row] = symbol;
            } else if !symbol.is_nan() && symbol != known[row] {
                return Err(Error::Impossible { sequence, position: 0 });
            }
        }
        data.with_channel(Channel::KnownStates, Observations::narrowest(known, 1)?)
    }
}

impl Hmm {
    /// Those of a valid model, if it has any.
    pub(super) fn exact_rows(&self) -> Option<ExactRows> {
        let time = self.chain.time.as_ref()?;
        let first = time.recorded.filter(|_| time.exact_first);
        (first.is_some() || (!time.deaths.is_empty() && self.emissions.len() > 1))
            .then(|| ExactRows { deaths: time.deaths.clone(), first })
    }

    /// Whether an emission says nothing in a state, because that is an exact death which another
    /// column tells of. Its parameters there mean nothing, and are neither trained nor counted.
    pub fn is_silent(&self, state: usize, emission: usize) -> bool {
        let mut deaths = self.chain.time.iter().flat_map(|time| &time.deaths);
        deaths.any(|death| death.state == state && death.emission != emission)
    }

    /// The tables in which each state is [silent](Self::is_silent).
    pub(super) fn silent_parameters(&self) -> impl Iterator<Item = Selection> {
        self.chain.time.iter().flat_map(|time| &time.deaths).map(|death| {
            let tables = self.parameters().into_iter().enumerate().filter(|(_, it)| {
                it.values.n_rows() >= self.n_states()
                    && it.emission.is_some_and(|emission| emission != death.emission)
            });
            Selection {
                tables: tables.map(|(index, _)| index).collect(),
                states: vec![death.state],
            }
        })
    }

    /// Fails unless any continuous time suits the rest of a model whose parts are valid.
    pub(super) fn validate_time(&self) -> Result<()> {
        self.chain.validate_time(&self.covariates)?;
        let Some(Time { deaths, recorded, .. }) = &self.chain.time else { return Ok(()) };
        let (states, fault) = (self.n_states(), |reason: &str| Err(Time::fault(reason)));
        if self.lags() > 0 {
            return fault("it does not combine with lags, which need even gaps");
        }
        if self.variational.is_some() {
            return fault("it does not combine with variational Bayes");
        }
        if self
            .shared
            .iter()
            .any(|it| it.kinds().contains(Params::TRANSITIONS) || it.name == Time::SPEC.name)
        {
            return fault("states cannot share their intensities");
        }
        let table = |emission: usize| self.categorical(emission).map(|it| &it.probabilities);
        if recorded.is_some_and(|it| table(it).is_none_or(|table| table.n_columns() != states)) {
            return fault(
                "the recorded emission must be categorical, with a symbol for each state",
            );
        }
        for (last, &Death { state, emission, symbol }) in (states - deaths.len()..).zip(deaths) {
            let Some(table) = table(emission).filter(|it| it.n_columns() <= MAX_TIMED_STATES)
            else {
                return fault(&format!(
                    "deaths need a categorical emission of at most {MAX_TIMED_STATES} symbols"
                ));
            };
            let is_own =
                |(own, row): (usize, &[f64])| row.get(symbol) == Some(&f64::from(own == state));
            if !table.rows().enumerate().all(is_own) {
                return fault("a death must always emit its symbol, and no other state may");
            }
            if state != if *recorded == Some(emission) { symbol } else { last } {
                return fault(
                    "a death must be the state that is recorded, or else among the last, in order",
                );
            }
        }
        Ok(())
    }
}
