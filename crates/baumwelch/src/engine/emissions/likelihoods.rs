//! Blocks of likelihoods from observations, and emission statistics from blocks of posteriors.

use std::ops::Range;
use std::sync::Arc;

use super::exponentiate::{exponentiate, extend};
use super::marks::MarkKernels;
use super::table::{Combine, LikelihoodTable};
use crate::data::{Channel, Integers, LaneRows, Observations};
use crate::emission::Evaluator;
use crate::engine::arithmetic::{Arithmetic, LEAST_LIKELIHOOD};
use crate::engine::problem::Problem;
use crate::exec::{Isa, dispatch};
use crate::math::*;

/// The most entries in one table of likelihoods. Each task keeps counts of the same size.
const MAX_TABLE: usize = 1 << 23;

/// The part of a row's log-likelihood that no parameter affects.
pub(crate) type RowConstant = fn(&[f64]) -> f64;

/// One factor of each row's likelihood.
enum Factor<'a> {
    /// An emission, evaluated on a dictionary of distinct rows.
    Tabulated(LikelihoodTable<'a>, &'a dyn Evaluator, Arc<Observations<'static>>),
    /// An emission, evaluated row by row. Its constant is left out.
    Direct(&'a Observations<'a>, &'a dyn Evaluator, usize),
    /// An emission of marks that are held as bits.
    Marks(MarkKernels<'a>),
    KnownStates(&'a Observations<'a>),
    StatePriors(&'a Observations<'a>),
}

/// Buffers that a thread reuses.
#[derive(Default)]
pub(crate) struct Scratch {
    shifts: Vec<Lanes>,
    values: Vec<Lanes>,
    term: Vec<Lanes>,
    family: Vec<Lanes>,
}

/// The most rows that [`Likelihoods::fill_rows`] takes at once.
pub(crate) const ROW_BLOCK: usize = 128;

/// Buffers for [`Likelihoods::fill_rows`].
#[derive(Default)]
pub(crate) struct RowBuffers {
    by_step: Vec<Lanes>,
    by_row: Vec<Lanes>,
    scratch: Scratch,
}

/// The likelihood of every row in every state, computed a block at a time.
pub(crate) struct Likelihoods<'a> {
    isa: Isa,
    states: usize,
    /// The numbers for each row: one for each state, or in extended arithmetic two.
    width: usize,
    /// How many consecutive ones have the same known state and the same prior.
    run: usize,
    scaled: bool,
    /// Whether every emission gives scaled likelihoods, so that no `exp` is needed.
    multiplied: bool,
    shifted: bool,
    /// Whether the logarithms of the factors are to be turned into extended weights.
    extends: bool,
    /// The emissions come first, in the model's order.
    factors: Vec<Factor<'a>>,
}

impl<'a> Likelihoods<'a> {
    pub fn new(problem: &'a Problem<'a>, arithmetic: Arithmetic) -> Self {
        let Problem { engine, data, .. } = *problem;
        let (isa, states, scaled) = (engine.isa(), problem.n_states(), arithmetic.is_scaled());
        let most =
            (data.n_rows() / 2).max(2 * LANES).min(MAX_TABLE / states.next_multiple_of(LANES));
        let dictionaries: Vec<_> =
            data.parts().iter().map(|part| part.dictionary(most, engine)).collect();
        let mut multiplied = scaled
            && !data.channels().contains_key(&Channel::StatePriors)
            && dictionaries.iter().all(Option::is_some);
        let alone = data.parts().len() == 1 && !data.has_hints();
        let extends = arithmetic == Arithmetic::Extended && !(alone && dictionaries[0].is_some());
        // Tables hold logarithms unless they need no more work.
        let is_final = if scaled { multiplied } else { !extends };
        let of_tables = if is_final { arithmetic } else { Arithmetic::MaxPlus };
        let mut factors = Vec::new();
        for ((emission, part), dictionary) in
            problem.emissions.iter().zip(data.parts()).zip(dictionaries)
        {
            let evaluator = &*emission.evaluator;
            factors.push(match dictionary {
                Some((codes, rows)) => tabulate(isa, evaluator, codes, rows, states, of_tables),
                None => match MarkKernels::new(isa, evaluator, part, scaled && alone) {
                    Some(kernels) => {
                        multiplied = kernels.scaled;
                        Factor::Marks(kernels)
                    }
                    None => Factor::Direct(part, evaluator, emission.n_sums),
                },
            });
        }
        factors.extend(data.channels().iter().filter_map(|(channel, rows)| match channel {
            Channel::KnownStates => Some(Factor::KnownStates(rows)),
            Channel::StatePriors => Some(Factor::StatePriors(rows)),
            Channel::Covariates => None,
        }));
        let has_shifts = |factor: &Factor| matches!(factor, Factor::Tabulated(table, ..) if !table.shifts.is_empty());
        let shifted = if multiplied { factors.iter().any(has_shifts) } else { scaled };
        Self {
            isa,
            states,
            width: states * arithmetic.width(),
            run: problem.histories.run(),
            scaled,
            multiplied,
            shifted,
            extends,
            factors,
        }
    }

    /// For those who want logarithms, and run no kernel.
    pub fn in_logs(problem: &'a Problem<'a>) -> Self {
        Self::new(problem, Arithmetic::MaxPlus)
    }

    /// The constants that [`fill`](Self::fill) leaves out, each with the index of its block.
    pub fn constants(&self) -> Vec<(usize, RowConstant)> {
        let constant = |(index, factor): (usize, &Factor)| match factor {
            Factor::Direct(_, evaluator, _) => Some((index, evaluator.log_constant()?)),
            _ => None,
        };
        self.factors.iter().enumerate().filter_map(constant).collect()
    }

    /// The table, if it is the only factor.
    pub fn sole_table(&self) -> Option<&LikelihoodTable<'a>> {
        match &self.factors[..] {
            [Factor::Tabulated(table, ..)] => Some(table),
            _ => None,
        }
    }

    /// Roughly the vector operations that `fill` spends on a step.
    pub fn cost(&self) -> usize {
        let factor = |factor: &Factor| match factor {
            Factor::Tabulated(..) => 24 + 48 * self.states.div_ceil(LANES),
            Factor::Direct(rows, evaluator, _) => {
                16 + 8 * rows.width() + evaluator.cost() * self.states
            }
            Factor::Marks(kernels) => kernels.cost(),
            Factor::KnownStates(_) => 24 + 2 * self.states,
            Factor::StatePriors(_) => 48 * self.states,
        };
        self.factors.iter().map(factor).sum::<usize>()
            + usize::from(self.extends || self.scaled && !self.multiplied) * 20 * self.states
    }

    /// Writes `out[step][state]`: logarithms, pairs, or scaled likelihoods over `e^shift`.
    /// Returns each step's shift, or none if all are 0.
    pub fn fill<'s>(
        &self,
        rows: &LaneRows,
        steps: Range<usize>,
        block: &mut [Lanes],
        scratch: &'s mut Scratch,
    ) -> &'s [Lanes] {
        let (isa, states) = (self.isa, self.states);
        let first = if self.extends { block.len() / 2 } else { 0 };
        let out = &mut block[first..];
        let shifts = reserve(&mut scratch.shifts, if self.shifted { steps.len() } else { 0 });
        if self.multiplied {
            shifts.fill(Lanes::ZERO);
        }
        for (index, factor) in self.factors.iter().enumerate() {
            match factor {
                Factor::Tabulated(table, ..) => {
                    let later = if self.multiplied { Combine::Multiply } else { Combine::Add };
                    let combine = if index == 0 { Combine::Replace } else { later };
                    table.look_up(isa, rows, steps.clone(), combine, out, shifts);
                }
                Factor::Direct(part, evaluator, _) => {
                    let batch = part.batch(isa, rows, steps.clone(), &mut scratch.values);
                    if index == 0 {
                        evaluator.log_likelihoods(isa, batch, out, &mut scratch.family);
                        continue;
                    }
                    let term = reserve(&mut scratch.term, out.len());
                    evaluator.log_likelihoods(isa, batch, term, &mut scratch.family);
                    dispatch!(isa, _simd => add(scalars_mut(out), scalars(term)));
                }
                Factor::Marks(kernels) if index == 0 => {
                    kernels.fill(rows, steps.clone(), out, &mut scratch.family);
                }
                Factor::Marks(kernels) => {
                    let term = reserve(&mut scratch.term, out.len());
                    kernels.fill(rows, steps.clone(), term, &mut scratch.family);
                    dispatch!(isa, _simd => add(scalars_mut(out), scalars(term)));
                }
                Factor::KnownStates(known) => {
                    let known = known.batch(isa, rows, steps.clone(), &mut scratch.values).values;
                    let ruled_out =
                        if self.multiplied { LEAST_LIKELIHOOD } else { f64::NEG_INFINITY };
                    dispatch!(isa, simd => keep_known_states(simd, known, ruled_out, [states, self.run], out));
                }
                Factor::StatePriors(priors) => {
                    let priors = priors.batch(isa, rows, steps.clone(), &mut scratch.values).values;
                    dispatch!(isa, simd => for (prior, out) in priors.iter().zip(out.chunks_exact_mut(self.run)) {
                        let prior = prior.load(simd);
                        let log = prior.is_nan().select(splat(simd, 0.0), ln(simd, prior));
                        for out in out {
                            out.store(out.load(simd) + log);
                        }
                    });
                }
            }
        }
        if self.scaled && !self.multiplied {
            exponentiate(isa, states, out, shifts);
        } else if self.extends {
            extend(isa, block);
        }
        shifts
    }

    /// What [`fill`](Self::fill) gives for consecutive rows, but as `[row][number / 8]`, with a
    /// row's numbers along the lanes and zeros after them; and the sum of the rows' shifts.
    pub fn fill_rows<'b>(
        &self,
        rows: Range<usize>,
        buffers: &'b mut RowBuffers,
    ) -> (&'b [Lanes], f64) {
        let (steps, blocks) = (rows.len().div_ceil(LANES), self.width.div_ceil(LANES));
        if let Some(table) = self.sole_table() {
            let by_row = reserve(&mut buffers.by_row, rows.len() * blocks);
            let shift = table.copy_rows(self.isa, rows, by_row);
            return (by_row, shift);
        }
        let by_step = reserve(&mut buffers.by_step, steps * self.width);
        let shifts = self.fill(
            &LaneRows::consecutive(rows.clone()),
            0..steps,
            by_step,
            &mut buffers.scratch,
        );
        let by_row = reserve(&mut buffers.by_row, steps * LANES * blocks);
        dispatch!(self.isa, simd => for (step, out) in by_step.chunks_exact(self.width).zip(by_row.chunks_exact_mut(LANES * blocks)) {
            transpose_into_rows(simd, step, out);
        });
        (&by_row[..rows.len() * blocks], scalars(shifts).iter().take(rows.len()).sum())
    }

    /// For each emission, the number of vectors that [`accumulate`](Self::accumulate) adds to.
    pub fn sum_lengths(&self) -> impl Iterator<Item = usize> {
        self.factors.iter().filter_map(|factor| match factor {
            Factor::Tabulated(table, ..) => Some(table.n_counts()),
            Factor::Direct(.., sums) => Some(sums.div_ceil(LANES)),
            Factor::Marks(kernels) => Some(kernels.n_sums()),
            _ => None,
        })
    }

    /// Adds the statistics of these rows, given `posteriors[step][state]`.
    pub fn accumulate(
        &self,
        rows: &LaneRows,
        steps: Range<usize>,
        posteriors: &[Lanes],
        sums: &mut [Buffer],
        scratch: &mut Scratch,
    ) {
        for (factor, sums) in self.factors.iter().zip(sums) {
            match factor {
                Factor::Tabulated(table, ..) => {
                    table.count(self.isa, rows, steps.clone(), posteriors, sums)
                }
                Factor::Direct(part, evaluator, length) => {
                    let batch = part.batch(self.isa, rows, steps.clone(), &mut scratch.values);
                    evaluator.accumulate(
                        self.isa,
                        batch,
                        posteriors,
                        &mut scalars_mut(sums)[..*length],
                        &mut scratch.family,
                    );
                }
                Factor::Marks(kernels) => {
                    kernels.accumulate(rows, steps.clone(), posteriors, sums, &mut scratch.family);
                }
                _ => {}
            }
        }
    }

    /// Adds what was accumulated to each family's own statistics.
    pub fn add_statistics(&self, sums: &[Buffer], statistics: &mut [Vec<f64>]) {
        let stride = self.states.next_multiple_of(LANES);
        for ((factor, sums), statistics) in self.factors.iter().zip(sums).zip(statistics) {
            match factor {
                Factor::Tabulated(_, evaluator, dictionary) => {
                    let counts = |code: usize| &scalars(sums)[code * stride..][..self.states];
                    evaluator.accumulate_rows(self.isa, dictionary, counts, statistics);
                }
                Factor::Marks(kernels) => kernels.add_statistics(sums, statistics),
                _ => add(statistics, scalars(sums)),
            }
        }
    }
}

fn tabulate<'a>(
    isa: Isa,
    evaluator: &'a dyn Evaluator,
    codes: &'a Integers<'a>,
    rows: Arc<Observations<'static>>,
    states: usize,
    arithmetic: Arithmetic,
) -> Factor<'a> {
    let mut table = LikelihoodTable::new(codes, rows.n_rows(), states, arithmetic);
    let mut cells = evaluator.log_constant().map_or_else(Vec::new, |_| vec![0.0; rows.width()]);
    evaluator.tabulate(isa, &rows, states, |first, logs| {
        if let Some(log_constant) = evaluator.log_constant() {
            let constants: [f64; LANES] = std::array::from_fn(|lane| {
                rows.read_row((first + lane).min(rows.n_rows() - 1), &mut cells);
                log_constant(&cells)
            });
            logs.iter_mut().for_each(|log| add(&mut log.0, &constants));
        }
        table.set(isa, first, logs);
    });
    Factor::Tabulated(table, evaluator, rows)
}

#[inline(always)]
fn keep_known_states<S: Simd>(
    simd: S,
    known: &[Lanes],
    ruled_out: f64,
    [states, run]: [usize; 2],
    out: &mut [Lanes],
) {
    for (known, out) in known.iter().zip(out.chunks_exact_mut(states)) {
        let (known, mut state) = (known.load(simd), splat(simd, 0.0));
        for out in out.chunks_exact_mut(run) {
            let is_possible = known.is_nan() | known.simd_eq(state);
            for out in out {
                out.store(is_possible.select(out.load(simd), splat(simd, ruled_out)));
            }
            state += 1.0;
        }
    }
}
