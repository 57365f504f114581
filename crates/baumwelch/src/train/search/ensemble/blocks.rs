//! The emissions that an ensemble can hold, with a model's parameters in each lane.
//!
//! They are plain forms of the families: no missing cells, and no prior but smoothing.

use std::ops::Range;

use crate::data::{Observations, Resolution, Units};
use crate::emission::{CovarianceType, Emission, IMAGINED_ROWS};
use crate::exec::Engine;
use crate::math::*;
use crate::params::{Domain, Hyperparameter, SMOOTHING_ROWS, Setting};

/// A normal column may reach this many of its small changes from its mean, and a count this high.
/// Beyond that, single precision blurs what a narrow state sees.
const WIDEST_RANGE: f64 = 1e5;
const LARGEST_COUNT: f64 = 2000.0;
/// The share of a small change to which a column may be rounded.
const ROUNDING_STEP: f32 = 0.25;
/// Rows whose log-likelihoods are computed side by side.
pub(crate) const ROW_TILE: usize = 4;

enum Form {
    /// One table of distributions.
    Symbols,
    /// One table of means, each of which gives a cell the log density x × slope + offset.
    Counts(fn(f64) -> [f64; 2], Domain),
    /// A table of means and one of variances, in each column's own units.
    Normal,
}

/// What the data say about one column, and what smoothing makes of that.
#[derive(Clone, Copy, Default)]
struct Column {
    /// A cell is stored as (value − origin) / unit.
    origin: f64,
    unit: f64,
    mean: f64,
    /// In those units: the variance under which the penalty begins, and the least variance.
    scale: f32,
    floor: f32,
}

/// One emission. Its tables are `[state][entry]`, as in a model.
pub(crate) struct Block {
    form: Form,
    /// Its cells in a row.
    cells: Range<usize>,
    /// Each column of a table, which for symbols is no column of the data.
    columns: Vec<Column>,
}

/// Rows of `width` cells, with [`ROW_TILE`] spare rows after them.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub values: &'a [f32],
    pub width: usize,
    pub rows: usize,
}

impl Block {
    /// The block of an emission whose cells begin at `first`, if it has a plain form and `rows` suit it.
    pub fn new(
        emission: &Emission,
        rows: &Observations,
        units: &Units,
        first: usize,
        engine: &Engine,
    ) -> Option<Self> {
        let (tables, extent) = (emission.tables().parameters(), rows.extent(engine));
        let is_flat = |(setting, value): &(Setting, &Hyperparameter)| {
            **value == Hyperparameter::Same(setting.flat)
        };
        if extent.any_missing || !emission.tables().priors().iter().all(is_flat) {
            return None;
        }
        let plain = |mean: f64| Column { unit: 1.0, mean, ..Column::default() };
        let (form, columns) = match (emission, emission.family().linear_form()) {
            (Emission::Categorical(_), _) => {
                (Form::Symbols, vec![plain(0.0); tables[0].1.n_columns()])
            }
            (_, Some(form)) if extent.largest <= LARGEST_COUNT => {
                let means = Resolution::means_of(rows)
                    .into_iter()
                    .map(|column| plain(column.mean.clamp(1e-6, extent.largest.max(1.0) - 1e-6)));
                (Form::Counts(form, tables[0].0.domain), means.collect())
            }
            (Emission::Gaussian(normal), _)
                if normal.covariances.kind == CovarianceType::Diagonal
                    || (rows.width() == 1 && normal.covariances.kind != CovarianceType::Tied) =>
            {
                let column = |(it, scale): (&Resolution, &f64)| {
                    let reach = (extent.largest - it.mean).max(it.mean - extent.least);
                    let [scale, floor] =
                        [*scale, it.rounding_variance.max(normal.min_variance.unwrap_or(0.0))]
                            .map(|variance| (variance / it.change.powi(2)) as f32);
                    (reach < WIDEST_RANGE * it.change && floor.is_finite()).then_some(Column {
                        origin: it.mean,
                        unit: it.change,
                        mean: 0.0,
                        scale,
                        floor,
                    })
                };
                (
                    Form::Normal,
                    units.columns.iter().zip(&units.scales).map(column).collect::<Option<_>>()?,
                )
            }
            _ => return None,
        };
        Some(Self { form, cells: first..first + rows.width(), columns })
    }

    /// What a cell of this column is stored as.
    pub fn stored(&self, column: usize, value: f64) -> f32 {
        ((value - self.columns[column].origin) / self.columns[column].unit) as f32
    }

    /// Rounds the stored `cells` of a lone column of real numbers, so that few of them are distinct.
    /// Says whether it is such a column.
    pub fn round(&mut self, cells: &mut [f32]) -> bool {
        let (Form::Normal, [column]) = (&self.form, &mut self.columns[..]) else { return false };
        // Adding 0 leaves no negative zero.
        cells
            .iter_mut()
            .for_each(|cell| *cell = (*cell / ROUNDING_STEP).round() * ROUNDING_STEP + 0.0);
        // At half a step, a normal gains nothing from the rounding.
        column.floor = column.floor.max((ROUNDING_STEP / 2.0).powi(2));
        true
    }

    /// The origin and the unit in which an entry of one of its tables is stored.
    pub fn units(&self, table: usize, entry: usize) -> (f64, f64) {
        let Column { origin, unit, .. } = self.columns[entry % self.columns.len()];
        if table == 0 { (origin, unit) } else { (0.0, unit * unit) }
    }

    /// The vectors in its parameters, and in its coefficients or its sums, for this many states.
    pub fn sizes(&self, states: usize) -> (usize, usize) {
        let entries = states * self.columns.len();
        match self.form {
            Form::Symbols => (entries, entries),
            Form::Counts(..) => (entries, entries + states),
            Form::Normal => (2 * entries, 2 * entries + states),
        }
    }

    /// Roughly the vector operations that a row costs in each state.
    pub fn cost(&self) -> usize {
        match self.form {
            Form::Symbols => 2,
            Form::Counts(..) => 2 * self.cells.len(),
            Form::Normal => 7 * self.cells.len(),
        }
    }

    /// Writes the coefficients: the logarithms of symbols; or each slope, and last each state's
    /// offset; or each mean, each scale, and last each state's offset. Returns smoothing's penalty.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &self,
        simd: S,
        parameters: &[Singles],
        out: &mut [Singles],
    ) -> Single<S> {
        let (width, mut penalty) = (self.columns.len(), single(simd, 0.0));
        let (out, offsets) = out.split_at_mut(parameters.len());
        offsets.fill(Singles::ZERO);
        match self.form {
            Form::Symbols => {
                for (out, probability) in out.iter_mut().zip(parameters) {
                    out.store(ln_single(simd, probability.load(simd)));
                }
            }
            // Measured from the column's mean, which keeps large terms out of the sums.
            Form::Counts(form, _) => {
                for (entry, (slopes, means)) in out.iter_mut().zip(parameters).enumerate() {
                    let usual = form(self.columns[entry % width].mean);
                    for lane in 0..SINGLE_LANES {
                        let [slope, offset] = form(means.0[lane].into());
                        slopes.0[lane] = (slope - usual[0]) as f32;
                        offsets[entry / width].0[lane] += (offset - usual[1]) as f32;
                    }
                }
            }
            Form::Normal => {
                let (means, variances) = parameters.split_at(parameters.len() / 2);
                out[..means.len()].copy_from_slice(means);
                for (entry, variance) in variances.iter().enumerate() {
                    let precision = single(simd, 1.0) / variance.load(simd);
                    out[means.len() + entry].store((precision * 0.5).sqrt());
                    offsets[entry / width].add(simd, ln_single(simd, precision) * 0.5);
                    let ratio = (precision * self.columns[entry % width].scale).max(1.0);
                    penalty +=
                        (ratio - 1.0 - ln_single(simd, ratio)) * (0.5 * IMAGINED_ROWS as f32);
                }
            }
        }
        penalty
    }

    /// Adds each row's log-likelihoods to `out[row][state]`, which has whole tiles of rows.
    #[inline(always)]
    pub fn add_logs<S: Simd>(
        &self,
        simd: S,
        coefficients: &[Singles],
        cells: Cells,
        out: &mut [Singles],
    ) {
        let (states, width) =
            (out.len() / cells.rows.next_multiple_of(ROW_TILE), self.columns.len());
        for (rows, out) in cells
            .values
            .chunks_exact(ROW_TILE * cells.width)
            .zip(out.chunks_exact_mut(ROW_TILE * states))
        {
            let mut tile = [&rows[self.cells.clone()]; ROW_TILE];
            for (row, own) in tile.iter_mut().enumerate() {
                *own = &rows[row * cells.width + self.cells.start..][..self.cells.len()];
            }
            for state in 0..states {
                let first = &coefficients[state * width..][..width];
                let mut sums =
                    [coefficients[coefficients.len() - states + state].load(simd); ROW_TILE];
                match self.form {
                    Form::Symbols => {
                        for row in 0..ROW_TILE {
                            sums[row] = first[tile[row][0] as usize].load(simd);
                        }
                    }
                    Form::Counts(..) => {
                        for (column, slope) in first.iter().enumerate() {
                            for row in 0..ROW_TILE {
                                sums[row] = slope.load(simd).mul_add(tile[row][column], sums[row]);
                            }
                        }
                    }
                    Form::Normal => {
                        for (column, (mean, scale)) in
                            first.iter().zip(&coefficients[(states + state) * width..]).enumerate()
                        {
                            for row in 0..ROW_TILE {
                                let score =
                                    (mean.load(simd) - tile[row][column]) * scale.load(simd);
                                sums[row] = (-score).mul_add(score, sums[row]);
                            }
                        }
                    }
                }
                for row in 0..ROW_TILE {
                    out[row * states + state].add(simd, sums[row]);
                }
            }
        }
    }

    /// Adds to `sums`: the counts of symbols; or each Σ w x, and last each state's Σ w; or each
    /// Σ w d and each Σ w d² about the means, and last each state's Σ w.
    #[inline(always)]
    pub fn accumulate<S: Simd>(
        &self,
        simd: S,
        parameters: &[Singles],
        cells: Cells,
        weights: &[Singles],
        sums: &mut [Singles],
    ) {
        let (states, width) = (weights.len() / cells.rows, self.columns.len());
        if let Form::Symbols = self.form {
            for (row, weights) in
                cells.values.chunks_exact(cells.width).zip(weights.chunks_exact(states))
            {
                for (state, weight) in weights.iter().enumerate() {
                    sums[state * width + row[self.cells.start] as usize]
                        .add(simd, weight.load(simd));
                }
            }
            return;
        }
        let is_normal = matches!(self.form, Form::Normal);
        for state in 0..states {
            let mut done = 0;
            while done < width {
                let at = (state, done);
                done += match ((width - done).min(if is_wide::<S>() { 4 } else { 2 }), is_normal) {
                    (1, true) => {
                        self.moments::<S, 1, true>(simd, parameters, cells, weights, at, sums)
                    }
                    (2 | 3, true) => {
                        self.moments::<S, 2, true>(simd, parameters, cells, weights, at, sums)
                    }
                    (_, true) => {
                        self.moments::<S, 4, true>(simd, parameters, cells, weights, at, sums)
                    }
                    (1, false) => {
                        self.moments::<S, 1, false>(simd, parameters, cells, weights, at, sums)
                    }
                    (2 | 3, false) => {
                        self.moments::<S, 2, false>(simd, parameters, cells, weights, at, sums)
                    }
                    (_, false) => {
                        self.moments::<S, 4, false>(simd, parameters, cells, weights, at, sums)
                    }
                };
            }
        }
    }

    /// Sums `N` columns of one state, and returns `N`.
    #[inline(always)]
    fn moments<S: Simd, const N: usize, const CENTRED: bool>(
        &self,
        simd: S,
        parameters: &[Singles],
        cells: Cells,
        weights: &[Singles],
        (state, column): (usize, usize),
        sums: &mut [Singles],
    ) -> usize {
        let (states, zero) = (weights.len() / cells.rows, single(simd, 0.0));
        let entry = state * self.columns.len() + column;
        let (means, mut total, mut first, mut second) =
            (&parameters[entry..][..N], zero, [zero; N], [zero; N]);
        for (row, weights) in
            cells.values.chunks_exact(cells.width).zip(weights.chunks_exact(states))
        {
            let (row, weight) = (&row[self.cells.start + column..][..N], weights[state].load(simd));
            total += weight;
            for n in 0..N {
                if CENTRED {
                    let deviation = single(simd, row[n]) - means[n].load(simd);
                    first[n] += weight * deviation;
                    second[n] = (weight * deviation).mul_add(deviation, second[n]);
                } else {
                    first[n] = weight.mul_add(row[n], first[n]);
                }
            }
        }
        for n in 0..N {
            sums[entry + n].add(simd, first[n]);
            if CENTRED {
                sums[states * self.columns.len() + entry + n].add(simd, second[n]);
            }
        }
        if column == 0 {
            sums[sums.len() - states + state].add(simd, total);
        }
        N
    }

    /// The M-step, with the same smoothing as the family's.
    #[inline(always)]
    pub fn maximise<S: Simd>(&self, simd: S, sums: &[Singles], parameters: &mut [Singles]) {
        let (width, (sums, visits)) = (self.columns.len(), sums.split_at(parameters.len()));
        match self.form {
            Form::Symbols => maximise_distributions(simd, sums, width, parameters),
            Form::Counts(_, domain) => {
                for (entry, (mean, total)) in parameters.iter_mut().zip(sums).enumerate() {
                    let count = if domain == Domain::Probability {
                        0.5
                    } else {
                        self.columns[entry % width].mean.max(1.0) as f32
                    };
                    let rows = (SMOOTHING_ROWS / width as f64) as f32 / count.max(1.0);
                    mean.store(
                        (total.load(simd) + rows * count)
                            / (visits[entry / width].load(simd) + rows),
                    );
                }
            }
            Form::Normal => {
                let (means, variances) = parameters.split_at_mut(parameters.len() / 2);
                for (entry, (mean, variance)) in means.iter_mut().zip(&mut *variances).enumerate() {
                    let (rows, imagined) =
                        (visits[entry / width].load(simd).max(1e-10), IMAGINED_ROWS as f32);
                    let step = sums[entry].load(simd) / rows;
                    let own =
                        (sums[sums.len() / 2 + entry].load(simd) / rows - step * step).max(0.0);
                    let shortfall = (-own + self.columns[entry % width].scale).max(0.0);
                    mean.add(simd, step);
                    variance.store(own + shortfall * imagined / (rows + imagined));
                }
            }
        }
    }

    /// Brings parameters that were extrapolated from `safe` ones back into their domains.
    #[inline(always)]
    pub fn constrain<S: Simd>(&self, simd: S, safe: &[Singles], parameters: &mut [Singles]) {
        let first_positive = if let Form::Normal = self.form { parameters.len() / 2 } else { 0 };
        keep_positive(simd, &safe[first_positive..], &mut parameters[first_positive..]);
        match self.form {
            Form::Symbols => normalise_rows(simd, self.columns.len(), parameters),
            Form::Counts(_, Domain::Probability) => {
                for (value, safe) in parameters.iter_mut().zip(safe) {
                    value.store(
                        value
                            .load(simd)
                            .min(safe.load(simd).mul_add(LEAST_KEPT, 1.0 - LEAST_KEPT))
                            .min(1.0 - 1e-6),
                    );
                }
            }
            Form::Counts(..) => {}
            Form::Normal => {
                for (variance, column) in
                    parameters[first_positive..].iter_mut().zip(self.columns.iter().cycle())
                {
                    variance.store(variance.load(simd).max(column.floor));
                }
            }
        }
    }
}

/// The least share of its size that a positive parameter keeps in one extrapolation.
const LEAST_KEPT: f32 = 0.4;
/// The least probability, rate or variance. The recursions need it.
const LEAST_WEIGHT: f32 = 1e-9;

#[inline(always)]
pub(crate) fn keep_positive<S: Simd>(simd: S, safe: &[Singles], values: &mut [Singles]) {
    for (value, safe) in values.iter_mut().zip(safe) {
        value.store(value.load(simd).max(safe.load(simd) * LEAST_KEPT).max(LEAST_WEIGHT));
    }
}

#[inline(always)]
pub(crate) fn normalise_rows<S: Simd>(simd: S, outcomes: usize, table: &mut [Singles]) {
    for row in table.chunks_exact_mut(outcomes) {
        let mut total = single(simd, 0.0);
        for weight in &*row {
            total += weight.load(simd);
        }
        let share = single(simd, 1.0) / total;
        for weight in row {
            weight.store(weight.load(simd) * share);
        }
    }
}

#[inline(always)]
pub(crate) fn maximise_distributions<S: Simd>(
    simd: S,
    counts: &[Singles],
    outcomes: usize,
    table: &mut [Singles],
) {
    for (weight, count) in table.iter_mut().zip(counts) {
        weight.store(count.load(simd) + (SMOOTHING_ROWS / outcomes as f64) as f32);
    }
    normalise_rows(simd, outcomes, table);
}
