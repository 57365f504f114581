//! Which parameters are free, which fixed and which shared, row by row.

use super::hmm::{Hmm, Parameter};
use super::selection::Selection;
use crate::error::Result;
use crate::params::{Domain, Groups, Params, Selector, all_free};

/// The free rows of each of a model's [`parameters`](Hmm::parameters).
#[derive(Clone, Debug)]
pub(crate) struct Freedom {
    pub tables: Vec<Groups>,
    layout: Vec<Layout>,
}

#[derive(Clone, Copy, Debug)]
struct Layout {
    kind: Params,
    rows: usize,
    emission: Option<usize>,
}

impl Freedom {
    /// The parameters of these `kinds` that neither the model fixes nor `held` names.
    pub fn new(model: &Hmm, kinds: Params, held: &[Selector]) -> Result<Self> {
        let layout = |Parameter { emission, spec, values }| Layout {
            kind: spec.kind,
            rows: values.n_rows(),
            emission,
        };
        let layout: Vec<_> = model.parameters().into_iter().map(layout).collect();
        let resolve = |selector| model.select(selector);
        let mut fixed = model.fixed.iter().chain(held).map(resolve).collect::<Result<Vec<_>>>()?;
        fixed.extend(model.silent_parameters());
        let shared = model.shared.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        let groups = |(table, &Layout { kind, rows, .. })| match (
            states_in(&fixed, table).concat(),
            states_in(&shared, table),
        ) {
            _ if !kinds.contains(kind) => Vec::new(),
            (fixed, shared) if fixed.is_empty() && shared.is_empty() => all_free(rows),
            (fixed, shared) => row_groups(rows, model.n_states().min(rows), &fixed, &shared),
        };
        Ok(Self { tables: layout.iter().enumerate().map(groups).collect(), layout })
    }

    /// The tables of one emission, or with `None` of the chain.
    pub fn of(&self, emission: Option<usize>) -> &[Groups] {
        let first = self.layout.partition_point(|table| table.emission < emission);
        &self.tables[first..self.layout.partition_point(|table| table.emission <= emission)]
    }

    /// The kinds with any free row, in the emissions for which `includes` holds (`None`: the chain).
    pub fn kinds(&self, includes: impl Fn(Option<usize>) -> bool) -> Params {
        self.kinds_where(|table, groups| includes(table.emission) && !groups.is_empty())
    }

    /// The kinds with any row that is not free.
    pub fn held_kinds(&self) -> Params {
        self.kinds_where(|table, groups| groups.iter().flatten().count() < table.rows)
    }

    fn kinds_where(&self, test: impl Fn(&Layout, &Groups) -> bool) -> Params {
        let tables = self.layout.iter().zip(&self.tables);
        tables.filter(|(table, groups)| test(table, groups)).map(|(table, _)| table.kind).collect()
    }

    /// The rows of a table that are not free.
    pub fn held_rows(&self, table: usize) -> Vec<usize> {
        let mut is_held = vec![true; self.layout[table].rows];
        self.tables[table].iter().flatten().for_each(|&row| is_held[row] = false);
        (0..is_held.len()).filter(|&row| is_held[row]).collect()
    }

    /// Gives the rows that share a value their average.
    pub fn tie(&self, model: &mut Hmm) {
        if model.shared.is_empty() {
            return;
        }
        model.edit(|table, spec, values| {
            for rows in self.tables[table].iter().filter(|rows| rows.len() > 1) {
                for column in 0..values.n_columns() {
                    // As an offset from the first, so that equal values keep their bits.
                    let offsets = rows.iter().map(|&row| {
                        spec.domain.difference(values[rows[0]][column], values[row][column])
                    });
                    values[rows[0]][column] += offsets.sum::<f64>() / rows.len() as f64;
                }
                values.copy_first_of(rows);
            }
        });
    }

    /// Gives `model` the values that `source` has in the rows that are not free.
    pub fn restore(&self, model: &mut Hmm, source: &Hmm) {
        let sources = source.parameters();
        model.edit(|table, spec, values| {
            let (held, source) = (self.held_rows(table), &sources[table].values);
            held.iter().for_each(|&row| values[row].copy_from_slice(&source[row]));
            if spec.domain == Domain::Shares && !held.is_empty() {
                let free = || self.tables[table].iter().flatten().copied();
                let left = (1.0 - held.iter().map(|&row| source[row][0]).sum::<f64>()).max(0.0);
                let factor = left / free().map(|row| values[row][0]).sum::<f64>();
                free().for_each(|row| values[row][0] *= factor);
            }
        });
    }
}

/// The states of each selection that names this table.
fn states_in(selections: &[Selection], table: usize) -> Vec<&[usize]> {
    selections.iter().filter(|it| it.tables.contains(&table)).map(|it| &it.states[..]).collect()
}

/// The groups of a table whose `rows` fall into a run for each of `states`.
fn row_groups(rows: usize, states: usize, fixed: &[usize], shared: &[&[usize]]) -> Groups {
    // Each state's label is that of its group. Overlapping selectors merge their groups.
    let mut labels: Vec<Option<usize>> = (0..states).map(Some).collect();
    fixed.iter().filter(|&&state| state < states).for_each(|&state| labels[state] = None);
    for members in shared {
        let merged: Vec<usize> = members.iter().filter_map(|&state| *labels.get(state)?).collect();
        let in_merged = labels.iter_mut().flatten().filter(|label| merged.contains(label));
        in_merged.for_each(|label| *label = merged[0]);
    }
    let (mut groups, run) = (vec![Vec::new(); rows], rows / states);
    for row in 0..rows {
        if let Some(label) = labels[row / run] {
            groups[label * run + row % run].push(row);
        }
    }
    groups.retain(|rows| !rows.is_empty());
    groups
}

impl Hmm {
    /// The number of free parameters of a valid model among `which`, as AIC and BIC count them.
    /// Fixed ones and structural zeros do not count, and shared ones count once.
    pub fn n_parameters(&self, which: Params) -> usize {
        let Ok(free) = Freedom::new(self, which, &[]) else { return 0 };
        let of_table = |(Parameter { spec, values, .. }, groups): (Parameter, &Groups)| {
            let entries: usize =
                groups.iter().map(|rows| spec.domain.n_free(&values[rows[0]])).sum();
            entries.saturating_sub(usize::from(spec.domain == Domain::Shares))
        };
        self.parameters().into_iter().zip(&free.tables).map(of_table).sum::<usize>()
            - self.chain.n_implied(free.of(None))
    }
}
