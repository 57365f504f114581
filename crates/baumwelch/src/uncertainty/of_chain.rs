//! The quantities of a chain.

use super::listing::{Listing, Quantity};
use super::points::{completed, held_at};
use super::range::Range;
use crate::dynamics::Chain;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::model::{Hmm, Parameter};
use crate::params::{Params, Spec};

impl Listing {
    /// Its tables, its mean stays and its long run, with any covariates at their centres.
    pub fn add_chain(&mut self, model: &Hmm) -> Result<()> {
        let (chain, centres) = (&model.chain, completed(model, &[]));
        let [of_moves, of_start] = chain.drivers().map(|names| held_at(model, names, &centres));
        let mut logits = model.logit_coefficients()?;
        let tables = model.parameters().into_iter().filter(|it| it.emission.is_none());
        for (index, Parameter { spec, values, .. }) in tables.enumerate() {
            let part = Chain::SLOPE_SPECS.iter().position(|it| *it == spec);
            match (index, part.and_then(|part| logits[part].take())) {
                (0, _) => {
                    self.add_by_state(spec.name, &chain.usual_start(), Range::Share, &of_start)
                }
                (1, _) => self.add_moves(spec, &values, &of_moves),
                (_, Some(coefficients)) => self.add_logits(model, spec, &coefficients)?,
                _ => {
                    self.add_table(spec, &values, model.n_states(), &|_| None, &Quantity::default())
                }
            }
        }
        self.add_long_run(chain, &of_moves)
    }

    /// What covariates change of those, where they have the `cells` of one chosen `point`.
    pub fn add_chain_at(&mut self, model: &Hmm, point: usize, cells: &[f64]) -> Result<()> {
        let (chain, [of_moves, of_start]) = (model.chain_at(cells)?, model.chain.drivers());
        let base = |names| Quantity { point: Some(point), ..held_at(model, names, cells) };
        if !of_moves.is_empty() {
            self.add_moves(Chain::SPECS[1], &chain.transitions, &base(of_moves));
            self.add_long_run(&chain, &base(of_moves))?;
        }
        if !of_start.is_empty() {
            self.add_by_state("start", &chain.start, Range::Share, &base(of_start));
        }
        Ok(())
    }

    /// A table with a row and a column for each state, and perhaps a last column for the end.
    fn add_moves(&mut self, spec: Spec, table: &Matrix, base: &Quantity) {
        for (from, row) in table.rows().enumerate() {
            for (to, &value) in row.iter().enumerate().filter(|&(to, &it)| to != from || it != 0.0)
            {
                let to = Some(to).filter(|&to| to < table.n_rows());
                let parameter = to.map_or("end", |_| spec.name);
                let name = || Quantity { parameter, state: Some(from), to, ..base.clone() };
                self.add(value, Range::of(spec.domain), name);
            }
        }
    }

    fn add_long_run(&mut self, chain: &Chain, base: &Quantity) -> Result<()> {
        let stays = Range::Above(chain.shortest_stay());
        self.add_by_state("mean_stays", &chain.mean_stays()?, stays, base);
        self.add_by_state("long_run_shares", &chain.stationary()?, Range::Share, base);
        Ok(())
    }

    /// The intercepts and the slopes of the outcomes that have any.
    fn add_logits(&mut self, model: &Hmm, spec: Spec, coefficients: &Matrix) -> Result<()> {
        let (states, implied) = (model.n_states(), model.chain.implied_rows(spec));
        let terms = model.chain.terms_of(spec, &model.covariates)?;
        for (row, values) in coefficients.rows().enumerate().filter(|it| !implied.contains(&it.0)) {
            let (intercepts, state, to) = match spec.kind == Params::START {
                true => ("start_intercepts", Some(row), None),
                false => ("transition_intercepts", Some(row / states), Some(row % states)),
            };
            for (at, &value) in values.iter().enumerate() {
                self.add(value, Range::Real, || {
                    let term = at.checked_sub(1).map(|at| terms[at].name.clone());
                    let parameter = if at == 0 { intercepts } else { spec.name };
                    Quantity { parameter, state, to, term, ..Quantity::default() }
                });
            }
        }
        Ok(())
    }
}
