//! The parameters of the states' laws of stays.

use serde::{Deserialize, Serialize};

use super::law::DurationLaw;
use super::smooth::Smooth;
use super::table::Stay;
use crate::error::{Error, Result, expect_size};
use crate::matrix::Matrix;
use crate::params::{Domain, Params, Spec};

/// The least and the largest mean, and the same for shapes.
pub(super) const BOUNDS: [[f64; 2]; 2] = [[1e-12, 1e9], [1e-8, 1e7]];

/// How long each state of a semi-Markov chain lasts.
///
/// Each table has a row for each state, with zeros where the state's law has no use for it. A table
/// that no law uses is empty. The first stay of a sequence begins with its first row, and the last one
/// counts as lasting at least as long as it was seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Durations {
    /// The law of each state. Unless it is geometric, the state's row of the transitions says where it
    /// goes when a stay ends, and has 0 for the state itself.
    pub laws: Vec<DurationLaw>,
    /// One column: the mean of the Poisson or negative binomial count, which is one row less than the
    /// mean stay, or that of the gamma density.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub means: Matrix,
    /// One column: the size of the negative binomial, or the shape of the gamma density.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub shapes: Matrix,
    /// For a free law, the chance of leaving after 1, 2, 3 … rows. The last that is not 0 holds for
    /// all longer stays.
    #[serde(default, skip_serializing_if = "is_empty")]
    pub hazards: Matrix,
}

fn is_empty(table: &Matrix) -> bool {
    table.n_rows() == 0
}

impl Durations {
    /// Those of the means, the shapes and the hazards.
    pub const SPECS: [Spec; 3] = [
        Spec { name: "duration_means", kind: Params::DURATIONS, domain: Domain::NonNegative },
        Spec { name: "duration_shapes", kind: Params::DURATIONS, domain: Domain::NonNegative },
        Spec { name: "duration_hazards", kind: Params::DURATIONS, domain: Domain::Probability },
    ];

    /// Valid parameters for these laws, one for each state, to be trained or replaced.
    pub fn blank(laws: &[DurationLaw]) -> Self {
        Self::with_mean_stays(laws, &vec![2.0; laws.len()])
    }

    /// These laws with these mean stays. All but a Poisson law are then geometric.
    pub(crate) fn with_mean_stays(laws: &[DurationLaw], stays: &[f64]) -> Self {
        let [least, most] = BOUNDS[0];
        let value = |table: usize, state: usize| {
            let further = (stays[state] - 1.0).clamp(least, most);
            match (table, laws[state]) {
                (_, law) if !law.uses()[table] => 0.0,
                (0, DurationLaw::Gamma) => further.recip().ln_1p().recip().min(most),
                (0, _) => further,
                (1, _) => 1.0,
                _ => (1.0 + further).recip(),
            }
        };
        let [means, shapes, hazards] = std::array::from_fn(|table| {
            let is_used = laws.iter().any(|law| law.uses()[table]);
            let column = || Matrix::from_fn(laws.len(), 1, |state, _| value(table, state));
            if is_used { column() } else { Matrix::default() }
        });
        Self { laws: laws.to_vec(), means, shapes, hazards }
    }

    /// The tables that any law uses.
    pub fn tables(&self) -> impl Iterator<Item = (Spec, &Matrix)> {
        let tables = Self::SPECS.into_iter().zip([&self.means, &self.shapes, &self.hazards]);
        tables.filter(|(_, table)| !is_empty(table))
    }

    /// The same, to change.
    pub fn tables_mut(&mut self) -> impl Iterator<Item = (Spec, &mut Matrix)> {
        let tables = [&mut self.means, &mut self.shapes, &mut self.hazards];
        Self::SPECS.into_iter().zip(tables).filter(|(_, table)| !is_empty(table))
    }

    pub(crate) fn validate(&self, states: usize) -> Result<()> {
        expect_size("laws of the durations", states, self.laws.len())?;
        for (index, table) in [&self.means, &self.shapes, &self.hazards].into_iter().enumerate() {
            let Spec { name, domain, .. } = Self::SPECS[index];
            if !self.laws.iter().any(|law| law.uses()[index]) {
                expect_size(format_args!("rows of {name}, which no law has"), 0, table.n_rows())?;
                continue;
            }
            let bounds = BOUNDS.get(index);
            table.expect_shape(name, states, bounds.map_or(table.n_columns().max(1), |_| 1))?;
            domain.check(name, table.values(), table.n_columns())?;
            for (state, (row, law)) in table.rows().zip(&self.laws).enumerate() {
                let is_zero = row.iter().all(|&value| value == 0.0);
                let needs = match bounds {
                    _ if !law.uses()[index] => (!is_zero).then(|| "0 here".into()),
                    Some(&[least, most]) => (!(least..=most).contains(&row[0]))
                        .then(|| format!("a value from {least:e} to {most:e}, not {}", row[0])),
                    None => is_zero.then(|| "a hazard above 0".into()),
                };
                if let Some(needs) = needs {
                    let reason = format!("the {law} law of state {state} needs {needs}");
                    return Err(Error::invalid(name, reason));
                }
            }
        }
        Ok(())
    }

    /// The hazards of a state with a free law, without the zeros after them.
    pub(crate) fn hazards_of(&self, state: usize) -> &[f64] {
        let row = &self.hazards[state];
        &row[..row.iter().rposition(|&hazard| hazard > 0.0).map_or(0, |last| last + 1)]
    }

    /// Gives a state with a free law this many hazards or more, without changing the law.
    pub(crate) fn widen(&mut self, state: usize, hazards: usize) {
        let (old, last) = (&self.hazards, self.hazards_of(state).len() - 1);
        self.hazards = Matrix::from_fn(old.n_rows(), hazards.max(old.n_columns()), |row, index| {
            let index = if row == state && index < hazards { index.min(last) } else { index };
            old[row].get(index).copied().unwrap_or(0.0)
        });
    }

    pub(super) fn smooth(&self, state: usize) -> Smooth {
        let law = self.laws[state];
        let shape = if law.uses()[1] { self.shapes[state][0] } else { 1.0 };
        Smooth { law, mean: self.means[state][0], shape }
    }

    pub(crate) fn stay(&self, state: usize) -> Stay {
        match self.laws[state] {
            DurationLaw::Geometric => Stay::one_row(),
            DurationLaw::Free => Stay::Hazards(self.hazards_of(state).to_vec()),
            _ => Stay::Smooth(self.smooth(state)),
        }
    }

    /// Gives state `s` the law of state `order[s]`.
    pub(crate) fn permute(&mut self, order: &[usize]) {
        self.laws = order.iter().map(|&state| self.laws[state]).collect();
        for (_, table) in self.tables_mut() {
            *table = Matrix::from_fn(order.len(), table.n_columns(), |i, j| table[order[i]][j]);
        }
    }
}
