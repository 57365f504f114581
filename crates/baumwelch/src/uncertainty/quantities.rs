//! The rows of a table of estimates: a model's parameters as users read them, and what follows from them.

use crate::dynamics::Chain;
use crate::emission::Emission;
use crate::error::{Error, Result};
use crate::limits::MAX_ESTIMATE_ROWS;
use crate::math::wrapped;
use crate::matrix::Matrix;
use crate::model::{Hmm, Parameter};
use crate::params::{Domain, Params, Spec};

/// What one number of a model is.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Quantity {
    /// The name of a table of [parameters](Hmm::parameters), or else `end`, `variances`,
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

/// The values that a quantity may take, and so the scale on which its interval is symmetric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Range {
    Real,
    Angle,
    Above(f64),
    Share,
}

impl Range {
    fn of(domain: Domain) -> Self {
        match domain {
            Domain::Real | Domain::Covariance => Self::Real,
            Domain::Angle => Self::Angle,
            Domain::Positive | Domain::NonNegative => Self::Above(0.0),
            _ => Self::Share,
        }
    }

    /// How far `to` is from `from`, on the scale on which there are no bounds.
    pub fn distance(self, from: f64, to: f64) -> f64 {
        match self {
            _ if from == to => 0.0,
            Self::Real => to - from,
            Self::Angle => wrapped(to - from),
            Self::Above(least) => ((to - least) / (from - least)).ln(),
            Self::Share => (to / from * ((1.0 - from) / (1.0 - to))).ln(),
        }
    }

    /// The value at this `distance` from `value`. An angle goes at most half way round.
    pub fn moved(self, value: f64, distance: f64) -> f64 {
        use std::f64::consts::PI;
        match self {
            Self::Real => value + distance,
            Self::Angle => value + distance.clamp(-PI, PI),
            Self::Above(least) => least + (value - least) * distance.exp(),
            Self::Share => Domain::Probability.moved(value, distance, 1.0),
        }
    }

    /// The derivative of [`moved`](Self::moved) at a distance of 0.
    pub fn speed(self, value: f64) -> f64 {
        match self {
            Self::Real | Self::Angle => 1.0,
            Self::Above(least) => value - least,
            Self::Share => value * (1.0 - value),
        }
    }
}

/// The quantities of one model. All models with its shape and its zeros have the same ones.
#[derive(Default)]
pub(super) struct Listing {
    pub values: Vec<f64>,
    pub ranges: Vec<Range>,
    /// `None` where only the numbers are wanted.
    pub names: Option<Vec<Quantity>>,
    /// The states in which the emission at hand [says nothing](Hmm::is_silent).
    silent: Vec<usize>,
}

impl Listing {
    /// Those of a valid model, with the chain's once more at each row of covariates in `points`.
    pub fn named(model: &Hmm, points: &Matrix) -> Result<Self> {
        let states = model.n_states();
        let entries: usize = model.parameters().iter().map(|it| it.values.values().len()).sum();
        let size = entries.saturating_add(points.n_rows().saturating_mul(states * (states + 3)));
        if size > MAX_ESTIMATE_ROWS {
            return Err(Error::TooLarge {
                what: "rows of estimates",
                size,
                limit: MAX_ESTIMATE_ROWS,
            });
        }
        check_points(model, points)?;
        Self { names: Some(Vec::new()), ..Self::default() }.fill(model, points)
    }

    /// The values alone.
    pub fn values(model: &Hmm, points: &Matrix) -> Result<Vec<f64>> {
        Ok(Self::default().fill(model, points)?.values)
    }

    fn fill(mut self, model: &Hmm, points: &Matrix) -> Result<Self> {
        let mut first = 0;
        for (index, emission) in model.emissions.iter().enumerate() {
            let columns = (first..first + emission.width()).map(|it| model.column_name(it));
            self.silent = (0..model.n_states()).filter(|&it| model.is_silent(it, index)).collect();
            self.add_emission(model, index, &Vec::from_iter(columns))?;
            first += emission.width();
        }
        self.silent.clear();
        self.add_chain(model)?;
        let [of_moves, of_start] = model.chain.drivers();
        for (point, given) in points.rows().enumerate() {
            let cells = completed(model, given);
            let chain = model.chain_at(&cells)?;
            let base = |names| Quantity { point: Some(point), ..held_at(model, names, &cells) };
            if !of_moves.is_empty() {
                self.add_moves(Chain::SPECS[1], &chain.transitions, &base(of_moves));
                self.add_long_run(&chain, &base(of_moves))?;
            }
            if !of_start.is_empty() {
                self.add_by_state("start", &chain.start, Range::Share, &base(of_start));
            }
        }
        Ok(self)
    }

    fn add(&mut self, value: f64, range: Range, name: impl FnOnce() -> Quantity) {
        self.values.push(value);
        self.ranges.push(range);
        if let Some(names) = &mut self.names {
            names.push(name());
        }
    }

    fn add_by_state(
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

    fn add_chain(&mut self, model: &Hmm) -> Result<()> {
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

    fn add_emission(&mut self, model: &Hmm, index: usize, columns: &[String]) -> Result<()> {
        let (emission, states) = (&model.emissions[index], model.n_states());
        let (regressors, is_gamma) = (emission.regressors(), emission.tables().family() == "gamma");
        let only = columns.first().filter(|_| columns.len() == 1).cloned();
        let base = Quantity { column: only, ..Quantity::default() };
        for (table, (mut spec, values)) in emission.tables().parameters().into_iter().enumerate() {
            let is_unused = spec.domain.can_vanish() && values.values().iter().all(|&it| it == 0.0);
            if is_unused || (spec.kind == Params::SLOPES && regressors.is_some()) {
                continue;
            }
            let mut base = base.clone();
            // A gamma's deviation moves with its mean.
            if let Some(regressors) = regressors.filter(|_| table == 0 || is_gamma) {
                base.at = held_at(model, &regressors.covariates, &completed(model, &[])).at;
                base.term =
                    (regressors.lags > regressors.memory()).then(|| "lags at their centres".into());
            }
            let pairs = spec.domain == Domain::Covariance;
            let place = |j: usize| match emission {
                _ if spec.kind == Params::WEIGHTS => Some((None, Some(format!("component {j}")))),
                Emission::Categorical(it) => {
                    Some((None, Some(it.symbols.get(j).cloned().unwrap_or(j.to_string()))))
                }
                _ => (pairs || values.n_columns() == columns.len())
                    .then(|| (Some(columns[j].clone()), None)),
            };
            if spec.name != "covariances" {
                self.add_table(spec, values, states, &place, &base);
                continue;
            }
            let width = columns.len();
            let variances = match pairs {
                true => &Matrix::from_fn(values.n_rows(), width, |i, j| values[i][j * (width + 1)]),
                false => values,
            };
            spec.domain = Domain::Positive;
            for (name, table) in
                [("variances", variances), ("deviations", &variances.map(f64::sqrt))]
            {
                self.add_table(Spec { name, ..spec }, table, states, &place, &base);
            }
            if pairs && width > 1 {
                let above =
                    Vec::from_iter((0..width).flat_map(|i| (i + 1..width).map(move |j| (i, j))));
                let entry = |row: usize, at: usize| values[row][above[at].0 * width + above[at].1];
                let pair = |at: usize| {
                    Some((Some(columns[above[at].0].clone()), Some(columns[above[at].1].clone())))
                };
                let table = Matrix::from_fn(values.n_rows(), above.len(), entry);
                self.add_table(Spec { domain: Domain::Real, ..spec }, &table, states, &pair, &base);
            }
        }
        regressors.map_or(Ok(()), |it| {
            self.add_coefficients(model, index, it.n_terms(columns.len()), columns)
        })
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

    /// Any table. `place` gives the data's column and the term of each of its own columns; where it
    /// has neither, they are numbered from 1.
    fn add_table(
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

type Place<'a> = dyn Fn(usize) -> Option<(Option<String>, Option<String>)> + 'a;

/// A cell for each of a model's covariates: the `given` one, or else its centre or first level.
pub(super) fn completed(model: &Hmm, given: &[f64]) -> Vec<f64> {
    let cells = model.covariates.iter().enumerate().map(|(at, covariate)| {
        let usual = covariate.centre.filter(|_| covariate.levels.is_empty()).unwrap_or(0.0);
        given.get(at).copied().filter(|cell| !cell.is_nan()).unwrap_or(usual)
    });
    cells.collect()
}

/// A quantity that holds where the covariates with these `names` have their `cells`.
fn held_at(model: &Hmm, names: &[String], cells: &[f64]) -> Quantity {
    let places = (0..cells.len()).filter(|&at| names.contains(&model.covariates[at].name));
    Quantity { at: places.map(|at| (at, cells[at])).collect(), ..Quantity::default() }
}

/// Fails unless `points` has only values of the covariates that drive the chain.
fn check_points(model: &Hmm, points: &Matrix) -> Result<()> {
    if points.n_rows() == 0 {
        return Ok(());
    }
    let drivers = model.chain.drivers().concat();
    if drivers.is_empty() {
        return Err(Error::invalid("at", "no covariate drives this model's transitions or start"));
    }
    points.expect_shape("at", points.n_rows(), model.covariates.len())?;
    for (cell, covariate) in points.values().iter().zip(model.covariates.iter().cycle()) {
        let fault = match cell {
            _ if cell.is_nan() => continue,
            _ if !drivers.contains(&covariate.name) => {
                "drives neither the transitions nor the start".into()
            }
            _ if !covariate.accepts(*cell) => format!("cannot be {cell:e}"),
            _ => continue,
        };
        return Err(Error::invalid("at", format!("{:?} {fault}", covariate.name)));
    }
    Ok(())
}

impl Hmm {
    /// The rows that a table of [`Estimates`](crate::Estimates) would have, each with its value.
    pub fn quantities(&self) -> Result<Vec<(Quantity, f64)>> {
        self.validate()?;
        let Listing { values, names, .. } = Listing::named(self, &Matrix::default())?;
        Ok(names.into_iter().flatten().zip(values).collect())
    }
}
