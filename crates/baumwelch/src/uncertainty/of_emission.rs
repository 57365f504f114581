//! The quantities of an emission.

use super::listing::{Listing, Place, Quantity};
use super::points::{completed, held_at};
use super::range::Range;
use crate::emission::Emission;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::model::Hmm;
use crate::params::{Domain, Params, Spec};

impl Listing {
    /// Those of the emission with this `index`, whose `columns` have these names.
    pub fn add_emission(&mut self, model: &Hmm, index: usize, columns: &[String]) -> Result<()> {
        let (emission, states) = (&model.emissions[index], model.n_states());
        for (table, (spec, values)) in emission.base().tables().parameters().into_iter().enumerate()
        {
            if spec.domain.can_vanish() && values.values().iter().all(|&it| it == 0.0) {
                continue;
            }
            let column = columns.first().filter(|_| columns.len() == 1).cloned();
            let base = Quantity { column, ..at_centres(model, emission, table) };
            let is_by_column =
                spec.domain == Domain::Covariance || values.n_columns() == columns.len();
            let place = |j: usize| match emission {
                _ if spec.kind == Params::WEIGHTS => Some((None, Some(format!("component {j}")))),
                Emission::Categorical(it) => {
                    Some((None, Some(it.symbols.get(j).cloned().unwrap_or(j.to_string()))))
                }
                _ => is_by_column.then(|| (Some(columns[j].clone()), None)),
            };
            if spec.name == "covariances" {
                self.add_covariances((spec, values), states, columns, &place, &base);
            } else {
                self.add_table(spec, values, states, &place, &base);
            }
        }
        let Some(regressors) = emission.regressors() else { return Ok(()) };
        self.add_coefficients(model, index, regressors.n_terms(columns.len()), columns)
    }

    /// The variances and the deviations in a table of covariances, and then each pair of `columns` once.
    fn add_covariances(
        &mut self,
        (spec, values): (Spec, &Matrix),
        states: usize,
        columns: &[String],
        place: &Place,
        base: &Quantity,
    ) {
        let (width, is_matrix) = (columns.len(), spec.domain == Domain::Covariance);
        let variances = match is_matrix {
            true => &Matrix::from_fn(values.n_rows(), width, |i, j| values[i][j * (width + 1)]),
            false => values,
        };
        for (name, table) in [("variances", variances), ("deviations", &variances.map(f64::sqrt))] {
            let spec = Spec { name, domain: Domain::Positive, ..spec };
            self.add_table(spec, table, states, place, base);
        }
        if is_matrix && width > 1 {
            let above =
                Vec::from_iter((0..width).flat_map(|i| (i + 1..width).map(move |j| (i, j))));
            let entry = |row: usize, at: usize| values[row][above[at].0 * width + above[at].1];
            let pair = |at: usize| {
                Some((Some(columns[above[at].0].clone()), Some(columns[above[at].1].clone())))
            };
            let table = Matrix::from_fn(values.n_rows(), above.len(), entry);
            self.add_table(Spec { domain: Domain::Real, ..spec }, &table, states, &pair, base);
        }
    }

    /// The intercepts and the slopes of a regression with this many `terms` before its lags.
    fn add_coefficients(
        &mut self,
        model: &Hmm,
        index: usize,
        terms: usize,
        columns: &[String],
    ) -> Result<()> {
        let (names, table) = model.emission_coefficients(index)?;
        for (at, name) in names.iter().enumerate() {
            let (parameter, term) = match at {
                // Where the lags are deviations, the intercepts are the means.
                0 if terms == 0 && model.emissions[index].family().memory() > 0 => continue,
                0 => ("intercepts", None),
                _ if at <= terms => ("covariate_slopes", Some(name)),
                _ => ("lag_slopes", Some(name)),
            };
            for (entry, row) in table.rows().enumerate() {
                if self.silent.contains(&(entry / columns.len())) {
                    continue;
                }
                self.add(row[at], Range::Real, || Quantity {
                    parameter,
                    column: Some(columns[entry % columns.len()].clone()),
                    state: Some(entry / columns.len()),
                    term: term.cloned(),
                    ..Quantity::default()
                });
            }
        }
        Ok(())
    }
}

/// A quantity in one `table` of an emission. If regressors move that table, it holds at their centres.
fn at_centres(model: &Hmm, emission: &Emission, table: usize) -> Quantity {
    match emission {
        Emission::Regression(regression) if table < regression.n_moving_tables() => {
            let own = &regression.regressors;
            let term = (own.lags > own.memory()).then(|| "lags at their centres".into());
            Quantity { term, ..held_at(model, &own.covariates, &completed(model, &[])) }
        }
        _ => Quantity::default(),
    }
}
