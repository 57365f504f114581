//! Describing a model in continuous time by the names of its columns and states.

use serde::{Deserialize, Serialize};

use super::hmm::{Hmm, names_or_numbers};
use crate::data::Covariate;
use crate::dynamics::{Death, Time};
use crate::emission::{Categorical, Emission};
use crate::error::Result;
use crate::math::normalise;
use crate::matrix::Matrix;

/// The word that allows every error between living states.
const ALL: &str = "all";

/// What [`Hmm::with_time`] needs to know of rows that each have their own time.
///
/// A state goes by its symbol in the recorded column, or else by its name or its number from 0. A pair
/// of states is written `FROM-TO`. A column goes by its name, or by the number of its emission.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Panel {
    /// The covariate that holds the time of each row.
    pub time_column: String,
    /// The jumps that can happen. With none, a living state can jump to any other.
    pub moves: Vec<String>,
    /// A categorical column that records the state. Its symbols name the states.
    pub recorded_column: Option<String>,
    /// The errors that a record can have, as the true state and the recorded one, or else `all`.
    pub misclassified: Vec<String>,
    /// The absorbing states whose rows give the exact time of entry. Each is a recorded state, or else
    /// `COLUMN=SYMBOL` of a categorical column. Those of the second kind are the last states, in order.
    pub exact_death: Vec<String>,
    /// The state in which every sequence begins.
    pub first_state: Option<String>,
    /// Whether the first row of each sequence records its state without error.
    pub exact_first: bool,
}

fn symbols(categorical: &Categorical) -> Vec<String> {
    names_or_numbers(&categorical.symbols, categorical.probabilities.n_columns())
}

/// The place of `word` among `names`, which are those of `what`. Unless some name is a number, a
/// number stands for its place.
fn place(word: &str, names: &[String], what: &str) -> Result<usize> {
    /// The most names that an error lists.
    const MOST_SHOWN: usize = 20;
    let shown = &names[..names.len().min(MOST_SHOWN)];
    let number = |word: &str| word.trim().parse::<usize>().ok();
    let is_place = |&at: &usize| at < names.len() && names.iter().all(|it| number(it).is_none());
    let found = names.iter().position(|name| name == word.trim()).or(number(word).filter(is_place));
    found.ok_or_else(|| Time::fault(format!("{word:?} is not among {what}, {shown:?}")))
}

/// Two different states. Their names may have hyphens of their own.
fn pair(text: &str, states: &[String]) -> Result<[usize; 2]> {
    let state = |word| place(word, states, "the states");
    let splits =
        text.match_indices('-').map(|(at, _)| Ok([state(&text[..at])?, state(&text[at + 1..])?]));
    match splits.reduce(|first: Result<_>, next| first.or(next)).transpose()? {
        Some([from, to]) if from != to => Ok([from, to]),
        _ => Err(Time::fault(format!("{text:?} is not two different states, written FROM-TO"))),
    }
}

fn pairs(texts: &[String], states: &[String]) -> Result<Vec<[usize; 2]>> {
    texts.iter().map(|text| pair(text, states)).collect()
}

/// Rules out the outcomes of a distribution that are not `allowed`. Without any such, it keeps its bits.
fn restrict(shares: &mut [f64], allowed: impl Fn(usize) -> bool) {
    if (0..shares.len()).any(|at| !allowed(at) && shares[at] != 0.0) {
        let is_void = (0..shares.len()).all(|at| !allowed(at) || shares[at] == 0.0);
        for (at, share) in shares.iter_mut().enumerate() {
            *share = if is_void || !allowed(at) { f64::from(allowed(at)) } else { *share };
        }
        normalise(shares);
    }
}

impl Hmm {
    /// Puts the chain in continuous time, and gives the parameters the zeros that `panel` implies.
    ///
    /// The time becomes a covariate if it is none yet. Any intensities that the chain has already are
    /// kept where a move is possible. Validation is left to the calls that use the model.
    pub fn with_time(mut self, panel: &Panel) -> Result<Self> {
        let states = self.n_states();
        Time::check_states(states)?;
        if !self.covariates.iter().any(|it| it.name == panel.time_column) {
            self.covariates.push(Covariate::number(&panel.time_column));
        }
        let recorded =
            panel.recorded_column.as_deref().map(|it| self.name_states_by(it)).transpose()?;
        if recorded.is_none() && (panel.exact_first || !panel.misclassified.is_empty()) {
            return Err(Time::fault(
                "errors in a record, and an exact first one, need a recorded column",
            ));
        }
        let names = self.state_words(recorded);
        let deaths = self.deaths(&panel.exact_death, recorded, &names)?;
        let is_alive = |state: usize| deaths.iter().all(|death| death.state != state);
        let moves = pairs(&panel.moves, &names)?;
        let allows = |from, to| match moves.is_empty() {
            true => from != to && is_alive(from),
            false => moves.contains(&[from, to]),
        };
        let blank = || Time::new("", Matrix::filled(states, states, 1.0));
        let Time { intensities, usual_gap, .. } = self.chain.time.take().unwrap_or_else(blank);
        intensities.expect_shape("the intensities", states, states)?;
        let intensities =
            Matrix::from_fn(
                states,
                states,
                |i, j| if allows(i, j) { intensities[i][j] } else { 0.0 },
            );

        let first =
            panel.first_state.as_deref().map(|it| place(it, &names, "the states")).transpose()?;
        restrict(&mut self.chain.start, |state| first.map_or(is_alive(state), |it| it == state));
        if let Some(emission) = recorded {
            self.restrict_errors(emission, &panel.misclassified, &deaths, &names)?;
        }
        for death in &deaths {
            self.restrict_symbols(death.emission, |state, symbol| {
                (state == death.state) == (symbol == death.symbol)
            });
        }
        let (column, exact_first) = (panel.time_column.clone(), panel.exact_first);
        self.chain.time =
            Some(Time { column, intensities, usual_gap, deaths, recorded, exact_first });
        self.chain.follow_intensities();
        Ok(self)
    }

    /// What describes a valid model in continuous time, if it is one.
    pub fn panel(&self) -> Option<Panel> {
        let (time, states) = (self.chain.time.as_ref()?, self.n_states());
        let names = self.state_words(time.recorded);
        let pairs = |table: &Matrix| {
            let all = (0..states).flat_map(|from| (0..states).map(move |to| (from, to)));
            let possible = all.filter(|&(from, to)| from != to && table[from][to] > 0.0);
            Vec::from_iter(possible.map(|(from, to)| format!("{}-{}", names[from], names[to])))
        };
        let columns = self.only_columns();
        let column = |index: usize| match columns[index].is_empty() {
            true => index.to_string(),
            false => columns[index].clone(),
        };
        let death =
            |&Death { state, emission, symbol }: &Death| match time.recorded == Some(emission) {
                true => Some(names[state].clone()),
                false => Some(format!(
                    "{}={}",
                    column(emission),
                    symbols(self.categorical(emission)?)[symbol]
                )),
            };
        let mut moves = pairs(&time.intensities);
        if moves.len() == (states - time.deaths.len()) * (states - 1) {
            moves.clear();
        }
        let recorded = time.recorded.and_then(|index| self.categorical(index));
        let firsts = Vec::from_iter((0..states).filter(|&state| self.chain.start[state] > 0.0));
        Some(Panel {
            time_column: time.column.clone(),
            moves,
            recorded_column: time.recorded.map(column),
            misclassified: recorded.map_or(Vec::new(), |it| pairs(&it.probabilities)),
            exact_death: time.deaths.iter().filter_map(death).collect(),
            first_state: (firsts.len() == 1 && states > 1).then(|| names[firsts[0]].clone()),
            exact_first: time.exact_first,
        })
    }

    /// What a [`Panel`] calls each state.
    fn state_words(&self, recorded: Option<usize>) -> Vec<String> {
        let recorded = recorded.and_then(|index| self.categorical(index));
        recorded.map_or_else(|| self.state_labels(), symbols)
    }

    pub(super) fn categorical(&self, emission: usize) -> Option<&Categorical> {
        match self.emissions.get(emission)? {
            Emission::Categorical(categorical) => Some(categorical),
            _ => None,
        }
    }

    /// The index of the categorical emission that reads this column, and the emission.
    fn categorical_column(&self, column: &str) -> Result<(usize, &Categorical)> {
        let named = self.only_columns().iter().position(|name| name == column.trim());
        let found = named.or(column.parse().ok()).and_then(|it| Some((it, self.categorical(it)?)));
        found.ok_or_else(|| {
            Time::fault(format!("{column:?} must be a categorical column of the model"))
        })
    }

    /// Names the states after the symbols of a column, and returns its emission.
    fn name_states_by(&mut self, column: &str) -> Result<usize> {
        let ((index, categorical), states) = (self.categorical_column(column)?, self.n_states());
        let (count, names) = (categorical.probabilities.n_columns(), categorical.symbols.clone());
        if count != states {
            return Err(Time::fault(format!(
                "{column:?} records {count} states, and the model has {states}"
            )));
        }
        if self.state_names.is_empty() {
            self.state_names = names;
        }
        Ok(index)
    }

    /// The deaths that these `words` of a [`Panel`] stand for, where the states have these `names`.
    fn deaths(
        &self,
        words: &[String],
        recorded: Option<usize>,
        names: &[String],
    ) -> Result<Vec<Death>> {
        let first = names.len().saturating_sub(words.len());
        let death = |(last, word): (usize, &String)| {
            let (emission, symbol) = match (word.split_once('='), recorded) {
                (Some((column, symbol)), _) if !names.contains(word) => {
                    let (emission, categorical) = self.categorical_column(column)?;
                    (
                        emission,
                        place(
                            symbol,
                            &symbols(categorical),
                            &format!("the symbols of {column:?}"),
                        )?,
                    )
                }
                (_, Some(emission)) => (emission, place(word, names, "the states")?),
                (_, None) => {
                    return Err(Time::fault(format!(
                        "without a recorded column, the exact death {word:?} must be written COLUMN=VALUE"
                    )));
                }
            };
            Ok(Death {
                state: if recorded == Some(emission) { symbol } else { last },
                emission,
                symbol,
            })
        };
        (first..).zip(words).map(death).collect()
    }

    /// Lets an emission record the states with these `names` wrongly only as `misclassified` says.
    fn restrict_errors(
        &mut self,
        emission: usize,
        misclassified: &[String],
        deaths: &[Death],
        names: &[String],
    ) -> Result<()> {
        let allows_all = misclassified == [ALL];
        let errors = if allows_all { Vec::new() } else { pairs(misclassified, names)? };
        let is_death = |state: &&usize| deaths.iter().any(|death| death.state == **state);
        if let Some(&state) = errors.iter().flatten().find(is_death) {
            let reason = format!("the exact death {:?} cannot be misclassified", names[state]);
            return Err(Time::fault(reason));
        }
        self.restrict_symbols(emission, |state, symbol| {
            state == symbol || allows_all || errors.contains(&[state, symbol])
        });
        Ok(())
    }

    fn restrict_symbols(&mut self, emission: usize, allowed: impl Fn(usize, usize) -> bool) {
        if let Emission::Categorical(categorical) = &mut self.emissions[emission] {
            for (state, shares) in categorical.probabilities.rows_mut().enumerate() {
                restrict(shares, |symbol| allowed(state, symbol));
            }
        }
    }
}
