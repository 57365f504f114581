//! Finding regimes that are too rare for the sample to hold.

use super::arena::Arena;
use super::population::Finish;
use super::resize::{merge, with_twins};
use crate::data::Dataset;
use crate::emission::Weighted;
use crate::engine::Statistics;
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::math::Rng;
use crate::matrix::Matrix;
use crate::model::{Hmm, Objective};
use crate::params::Params;
use crate::train::source::Source;

/// The most regimes that are added, and the stretches that are tried for each.
const MOST_REGIMES: usize = 3;
const SEEDS: usize = 4;
/// What a new state must gain on the stretches before it is tried on all the data, besides one
/// unit for each of its statistics, which it can gain by chance.
const LEAST_GAIN: f64 = 20.0;

/// Gives `model` a state for stretches of all the data that it explains badly, in place of one that
/// it can spare, for as long as that raises the objective on all the data. Returns whether it did.
pub(crate) fn add_rare_regimes(
    arena: &Arena,
    objective: &Objective,
    model: &mut Hmm,
    source: &mut dyn Source,
    rng: &mut Rng,
) -> Result<bool> {
    let (engine, mut changed) = (arena.engine, false);
    for _ in 0..MOST_REGIMES {
        let stretches = source.worst_stretches(model)?;
        if stretches.is_empty() {
            break;
        }
        let stretches = engine.worst_stretches(model, &Dataset::concat(&stretches)?)?;
        let Some(seeded) = seeded(engine, model, &stretches, objective, rng)? else { break };

        // The sample stands for all the other rows.
        let statistics = source.e_step(model)?;
        let stands_for =
            (statistics.n_rows() - stretches.weighted_rows()) / arena.data.weighted_rows();
        let weights =
            (0..arena.data.n_sequences()).map(|s| stands_for.max(1.0) * arena.data.weight(s));
        let data = Dataset::concat(&[
            stretches,
            arena.data.clone().with_weights(weights.collect::<Vec<_>>())?,
        ])?;
        let (data, finish) =
            (data.laid_out(), Finish { horizon: 2.0, tolerance: 1.0, ..Finish::after(12) });
        let both = Arena::exact(engine, model, &data, objective);
        let (larger, mut smaller) =
            (both.race(vec![seeded], finish)?.swap_remove(0), model.clone());
        merge(&larger.model, &larger.visits, &mut smaller, 0.0, rng)?;
        let challenger = both.race(vec![smaller], finish)?.swap_remove(0);
        if challenger.standing <= engine.score(model, &data)? + objective.log_prior(model) {
            break;
        }

        // The two were fitted to samples of different sizes, so each first takes an iteration.
        let challenge = source.e_step(&challenger.model)?;
        let mut next_standing = |mut model: Hmm, statistics: Statistics| {
            objective.m_step(&mut model, &statistics)?;
            Ok::<_, Error>(
                source.score(&model)? + objective.log_prior(&model)
                    - objective.luck(&model, &statistics.visits()),
            )
        };
        if next_standing(challenger.model.clone(), challenge)?
            <= next_standing(model.clone(), statistics)? + 1.0
        {
            break;
        }
        (*model, changed) = (challenger.model, true);
    }
    Ok(changed)
}

/// The model with one more state that is started from one of the worst `stretches`, if any such
/// state explains them clearly better.
fn seeded(
    engine: &Engine,
    model: &Hmm,
    stretches: &Dataset,
    objective: &Objective,
    rng: &mut Rng,
) -> Result<Option<Hmm>> {
    /// The probability of entering the new state, and of staying in it.
    const ENTER: f64 = 1e-4;
    const STAY: f64 = 0.9;
    let (states, logs) = (model.n_states(), engine.log_likelihoods(model, stretches)?);
    let mut larger = with_twins(model, &[0], true, rng)?;
    let old = model.chain.moves();
    larger.chain.edit_moves(|moves| {
        for (from, row) in moves.rows_mut().enumerate() {
            let (weight, source) = if from < states {
                (ENTER, &old[from][..])
            } else {
                (STAY, &vec![1.0 / old.n_columns() as f64; old.n_columns()][..])
            };
            let others = (0..row.len()).filter(|&to| to != states).collect::<Vec<_>>();
            others.into_iter().zip(source).for_each(|(to, share)| row[to] = (1.0 - weight) * share);
            row[states] = weight;
        }
    });
    let resized = Objective::new(&larger, Params::all(), objective.smoothing.as_ref())?;
    let chance = (model.bytes() / size_of::<f64>() / states) as f64;
    let mut anywhere = model.clone();
    anywhere.chain.start.fill(1.0 / states as f64);
    let mut best = (engine.score(&anywhere, stretches)? + LEAST_GAIN + chance, None);
    for (index, rows) in stretches.sequences().take(SEEDS).enumerate() {
        // The regime may fill only a part of its stretch.
        let fit = |&row: &usize| logs[row].iter().copied().fold(f64::MIN, f64::max);
        let mut rows: Vec<usize> = rows.collect();
        rows.sort_by(|a, b| fit(a).total_cmp(&fit(b)));
        let chosen = stretches.select(&Vec::from_iter(
            rows[..rows.len().div_ceil(1 << index)].iter().map(|&row| row..row + 1),
        ))?;
        let (mut candidate, shares) =
            (larger.clone(), &Matrix::filled(chosen.n_rows(), states + 1, 1.0));
        for (emission, rows) in candidate.emissions.iter_mut().zip(chosen.parts()) {
            emission.family_mut().initialise(
                Weighted { isa: engine.isa(), rows, shares },
                Params::all(),
                rng,
            );
        }
        candidate.blend(&larger, |_, state| f64::from(state != Some(states)));
        resized.constrain(&mut candidate);
        let score = engine.score(&candidate, stretches)?;
        if score > best.0 {
            best = (score, Some(candidate));
        }
    }
    Ok(best.1)
}
