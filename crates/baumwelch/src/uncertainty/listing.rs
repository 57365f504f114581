//! A list of a model's quantities, and the ways to add to one.

use super::range::Range;
use crate::matrix::Matrix;
use crate::params::{Params, Spec};

/// What one number of a model is.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Quantity {
    /// The name of a table of [parameters](crate::Hmm::parameters), or else `end`, `variances`,
    /// `deviations`, `intercepts`, `transition_intercepts`, `start_intercepts`, `mean_stays` or
    /// `long_run_shares`.
    pub parameter: &'static str,
    /// The column of the data that it describes.
    pub column: Option<String>,
    /// Its state, unless all the states have one table in common.
    pub state: Option<usize>,
    /// For a move, the state that it leads to.
    pub to: Option<usize>,
    /// The covariate or lag of a slope, a symbol, a mixture's component, or a covariance's other column.
    pub term: Option<String>,
    /// The covariates at which it holds, as places among the model's, each with its value.
    pub at: Vec<(usize, f64)>,
    /// The row of [`Estimation::at`](crate::Estimation::at) that asked for it.
    pub point: Option<usize>,
}

/// The quantities of one model. All models with its shape and its zeros have the same ones.
#[derive(Default)]
pub(super) struct Listing {
    pub values: Vec<f64>,
    pub ranges: Vec<Range>,
    /// `None` where only the numbers are wanted.
    pub names: Option<Vec<Quantity>>,
    /// The states in which the emission at hand [says nothing](crate::Hmm::is_silent).
    pub silent: Vec<usize>,
}

/// For a column of a table: the data's column and the term that it stands for, if it has either.
pub(super) type Place<'a> = dyn Fn(usize) -> Option<(Option<String>, Option<String>)> + 'a;

impl Listing {
    pub fn add(&mut self, value: f64, range: Range, name: impl FnOnce() -> Quantity) {
        self.values.push(value);
        self.ranges.push(range);
        if let Some(names) = &mut self.names {
            names.push(name());
        }
    }

    pub fn add_by_state(
        &mut self,
        parameter: &'static str,
        all: &[f64],
        range: Range,
        base: &Quantity,
    ) {
        for (state, &value) in all.iter().enumerate() {
            self.add(value, range, || Quantity { parameter, state: Some(state), ..base.clone() });
        }
    }

    /// Any table. `place` gives the data's column and the term of each of its own columns; where it
    /// has neither, they are numbered from 1.
    pub fn add_table(
        &mut self,
        spec: Spec,
        table: &Matrix,
        states: usize,
        place: &Place,
        base: &Quantity,
    ) {
        let run = table.n_rows() / states;
        for (row, values) in table.rows().enumerate() {
            if row.checked_div(run).is_some_and(|state| self.silent.contains(&state)) {
                continue;
            }
            // A law of stays has zeros in the tables of the other laws.
            let is_used =
                |(_, value): &(usize, &f64)| spec.kind != Params::DURATIONS || **value != 0.0;
            for (j, &value) in values.iter().enumerate().filter(is_used) {
                self.add(value, Range::of(spec.domain), || {
                    let numbered = || (None, (values.len() > 1).then(|| (j + 1).to_string()));
                    let (column, term) = place(j).unwrap_or_else(numbered);
                    let term = term.or(base.term.clone());
                    let component = (run > 1).then(|| format!("component {}", row % run));
                    Quantity {
                        parameter: spec.name,
                        column: column.or(base.column.clone()),
                        state: row.checked_div(run),
                        term: term.into_iter().chain(component).reduce(|all, it| all + ", " + &it),
                        ..base.clone()
                    }
                });
            }
        }
    }
}
