//! Covariates, and the terms that they add to a linear predictor.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::gather::LaneRows;
use super::observations::Observations;
use super::support::Support;
use crate::error::{Error, Result, expect_size};
use crate::exec::{Isa, dispatch};
use crate::limits::MAX_TERMS;
use crate::math::*;
use crate::matrix::Matrix;

/// The sums of squares of larger covariates may not fit a double.
const LARGEST: f64 = 1e100;

/// A named input of each row, which the model is given and does not explain. It is never missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Covariate {
    /// The name by which the chain and the emissions pick it.
    pub name: String,
    /// For text, its values. A cell holds the index of one. The first is the reference, and each
    /// other has an indicator. For numbers there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<String>,
    /// For numbers, the value at which the covariate has no effect. `None` counts as 0, and a fit
    /// that initialises the model replaces it by the mean, or on a chain by the median if outliers
    /// make up its spread. Give it where you supply slopes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub centre: Option<f64>,
    /// For numbers, the change against which a slope counts as steep. `None` counts as 1, and a fit
    /// that initialises the model replaces it by the standard deviation, or in that case by the median
    /// distance from the median. Slopes are always for a change of 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
    /// Whether its numbers stand for dates, as days since 1970. That is for those who read tables.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dates: bool,
}

impl Covariate {
    /// A covariate that holds numbers.
    pub fn number(name: impl Into<String>) -> Self {
        Self { name: name.into(), levels: Vec::new(), centre: None, scale: None, dates: false }
    }

    /// A covariate whose cells are indices of these levels.
    pub fn text(name: impl Into<String>, levels: Vec<String>) -> Self {
        Self { levels, ..Self::number(name) }
    }

    /// One for a number, and for text one for each level past the first.
    pub(super) fn n_terms(&self) -> usize {
        self.levels.len().saturating_sub(1).max(1)
    }

    /// Fails unless these can be the covariates of one model.
    pub(crate) fn validate_all(all: &[Self]) -> Result<()> {
        let mut terms = 0;
        for (index, Self { name, levels, centre, scale, .. }) in all.iter().enumerate() {
            let fault =
                |reason: &str| Err(Error::invalid("covariates", format!("{name:?} {reason}")));
            terms += all[index].n_terms();
            if terms > MAX_TERMS {
                let levels = if levels.is_empty() {
                    String::new()
                } else {
                    format!("has {} levels, and ", levels.len())
                };
                return fault(&format!(
                    "{levels}takes the model past the limit of {MAX_TERMS} numbers and indicators"
                ));
            }
            if all[..index].iter().any(|other| other.name == *name) {
                return fault("is listed twice");
            }
            if levels.len() == 1 {
                return fault(&format!(
                    "is {:?} in every row, so it can have no effect",
                    levels[0]
                ));
            }
            if (1..levels.len()).any(|level| levels[..level].contains(&levels[level])) {
                return fault("has a level twice");
            }
            if !centre.is_none_or(|it| it.abs() <= LARGEST)
                || !scale.is_none_or(|it| it > 0.0 && it.is_finite())
            {
                return fault("needs a finite centre and a finite scale above 0");
            }
        }
        Ok(())
    }

    /// Whether a cell may hold this value.
    pub(crate) fn accepts(&self, cell: f64) -> bool {
        cell.abs() <= LARGEST
            && (self.levels.is_empty() || Support::Symbols(self.levels.len()).contains(cell))
    }

    /// Fails unless each row of `table`, of which the first is at this `position`, has values of `all`.
    pub(crate) fn check_rows(all: &[Self], table: &Matrix, position: usize) -> Result<()> {
        (0..table.n_rows()).try_for_each(|row| Self::check_row(all, &table[row], 0, position + row))
    }

    /// Fails unless `cells`, at this position of this sequence, are values of `all`.
    pub(crate) fn check_row(
        all: &[Self],
        cells: &[f64],
        sequence: usize,
        position: usize,
    ) -> Result<()> {
        expect_size("columns of covariates", all.len(), cells.len())?;
        let Some((covariate, &cell)) = all.iter().zip(cells).find(|(it, cell)| !it.accepts(**cell))
        else {
            return Ok(());
        };
        let reason = match covariate.levels.len() {
            _ if cell.is_nan() => "is missing; fill it in, or leave the row out".into(),
            0 => format!("is {cell:e}, and the limit of its size is {LARGEST:e}"),
            levels => format!("is {cell}, which is not the index of one of its {levels} levels"),
        };
        Err(Error::InvalidCovariate { sequence, position, name: covariate.name.clone(), reason })
    }
}

/// What one slope multiplies: a number less its centre, or the indicator of a level.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Term {
    /// Such as `depth` or `soil=clay`.
    pub name: String,
    /// The place of its covariate among the model's.
    pub column: usize,
    /// The level that it indicates, or `None` for a number.
    pub level: Option<usize>,
    /// That of its covariate; 0 for an indicator.
    pub centre: f64,
    /// That of its covariate; 1 for an indicator.
    pub scale: f64,
}

impl Term {
    /// Its value, given a cell for each of the model's covariates.
    pub fn value(&self, cells: &[f64]) -> f64 {
        let cell = cells[self.column];
        self.level.map_or(cell - self.centre, |level| f64::from(cell == level as f64))
    }
}

/// The terms of the covariates that the chain, or one emission, has picked.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Design {
    /// In the order of the names, and then of the levels.
    pub terms: Vec<Term>,
}

impl Design {
    /// The terms of the covariates with these `names`, among `all` that a model has.
    pub fn new(all: &[Covariate], names: &[String]) -> Result<Self> {
        let mut terms = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let fault = |reason| Error::invalid("covariates", format!("{name:?} {reason}"));
            let column = all.iter().position(|it| it.name == *name);
            let column = column.ok_or_else(|| fault("is not among those that the model lists"))?;
            if names[..index].contains(name) {
                return Err(fault("is named twice"));
            }
            let Covariate { levels, centre, scale, .. } = &all[column];
            if levels.is_empty() {
                let (centre, scale) = (centre.unwrap_or(0.0), scale.unwrap_or(1.0));
                terms.push(Term { name: name.clone(), column, level: None, centre, scale });
            }
            for (level, text) in levels.iter().enumerate().skip(1) {
                let name = format!("{name}={text}");
                terms.push(Term { name, column, level: Some(level), centre: 0.0, scale: 1.0 });
            }
        }
        Ok(Self { terms })
    }

    /// A linear predictor where every number is 0, from its value where each is at its centre.
    pub fn intercept(&self, at_centre: f64, slopes: &[f64]) -> f64 {
        at_centre - self.terms.iter().zip(slopes).map(|(it, slope)| slope * it.centre).sum::<f64>()
    }

    /// Writes `out[step][term]` for the rows of `steps`, from the channel of covariates.
    pub(crate) fn fill(
        &self,
        isa: Isa,
        covariates: &Observations,
        rows: &LaneRows,
        steps: Range<usize>,
        out: &mut [Lanes],
        buffer: &mut Vec<Lanes>,
    ) {
        let batch = covariates.batch(isa, rows, steps, buffer);
        dispatch!(isa, simd => for (index, term) in self.terms.iter().enumerate() {
            let steps = batch.values.chunks_exact(batch.width).zip(out.chunks_exact_mut(self.terms.len()));
            let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
            for (cells, out) in steps {
                let cell = cells[term.column].load(simd);
                out[index].store(match term.level {
                    None => cell - term.centre,
                    Some(level) => cell.simd_eq(level as f64).select(one, zero),
                });
            }
        });
    }
}
