//! Turns the columns of covariates into the numbers that a model reads.

use anyhow::{Result, bail};
use baumwelch::{Covariate, Hmm};

use super::binder::Binder;
use crate::output::text::{quoted, quoted_list};
use crate::read::input::{CellKind, Column, CovariateColumn, Values};
use crate::read::labels::Symbol;
use crate::read::numbers::fill_column;
use crate::store::Store;

/// The covariates of some steps.
pub struct Covariates {
    pub all: Vec<Covariate>,
    /// Steps × covariates: a number, or the index of a level. The library refuses any NaN that counts.
    pub cells: Store<f64>,
}

/// The columns of a model's covariates, and how to read each.
pub fn wanted_by(model: &Hmm) -> Vec<CovariateColumn> {
    let kind = |it: &Covariate| match it.levels.is_empty() {
        true if it.dates => CellKind::Date,
        true => CellKind::Number,
        false => CellKind::Label,
    };
    model.covariates.iter().map(|it| (it.name.clone(), Some(kind(it)))).collect()
}

impl Covariates {
    /// `columns` has one for each of `all`. `None` if there are none.
    pub(super) fn new(
        all: Vec<Covariate>,
        columns: &[Column],
        steps: usize,
        binder: &Binder,
    ) -> Result<Option<Self>> {
        if all.is_empty() {
            return Ok(None);
        }
        // For each column of text, the level of each of its symbols.
        let mut levels = Vec::new();
        for (Column { name, values }, covariate) in columns.iter().zip(&all) {
            let unknown = |symbol: &Symbol| {
                bail!(
                    "{}: {} is not among the levels that the model was trained on, {}",
                    binder.at(symbol.first, name),
                    quoted(&symbol.text),
                    quoted_list(&covariate.levels)
                )
            };
            levels.push(match values {
                Values::Labels(it) => {
                    binder.spelling.codes(&it.symbols, &covariate.levels, unknown)?
                }
                Values::Numbers(_) => Vec::new(),
            });
        }
        let (width, mut codes) = (all.len(), Vec::new());
        let cells = Store::build(steps, width, |steps, block| {
            block.resize(steps.len() * width, 0.0);
            for (index, (column, levels)) in columns.iter().zip(&levels).enumerate() {
                match &column.values {
                    Values::Numbers(it) => {
                        fill_column(block, width, index, it.values(steps.clone()))
                    }
                    Values::Labels(it) => {
                        it.codes.widen(steps.clone(), &mut codes);
                        let cells = codes.drain(..).map(|code| {
                            levels.get(code as usize).map_or(f64::NAN, |&it| it.into())
                        });
                        fill_column(block, width, index, cells);
                    }
                }
            }
        })?;
        Ok(Some(Self { all, cells }))
    }
}
