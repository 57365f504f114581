//! New starts from the leaders: split some states, train briefly, and merge as many again.

use rand::seq::IndexedRandom;

use super::arena::Arena;
use super::population::{Contender, Finish};
use super::resize::{merge, soften, split};
use crate::emission::Weighted;
use crate::error::Result;
use crate::math::Rng;
use crate::model::Hmm;
use crate::params::Params;

/// The share of the states that is split, round after round. Two exact variations must cover all
/// the states between them.
const EXACT_SHARES: [f64; 3] = [0.5, 0.5, 0.25];
const ENSEMBLE_SHARES: [f64; 3] = [0.33, 0.33, 0.16];

/// The variations of this `round` on `leaders`, in the shape of `model`.
pub(crate) fn variations(
    arena: &Arena,
    model: &Hmm,
    leaders: &[Contender],
    round: usize,
    has_symbols: bool,
    rng: &mut Rng,
) -> Result<Vec<Hmm>> {
    let (states, is_wide) = (model.n_states(), arena.has_ensembles());
    let count = if is_wide { arena.width() } else { arena.width().div_ceil(2) };
    let shares = if is_wide { ENSEMBLE_SHARES } else { EXACT_SHARES };
    let extra = (states as f64 * shares[round % shares.len()]).ceil() as usize;

    // The first variations take the first leader's states in turn, so that they miss none.
    let turns = busiest_first(&leaders[0], extra, rng);
    // An exact search may end after one round, so that round tries the likelier kind of split.
    let by_stays = !is_wide && round == 0 && !has_symbols;
    let larger = arena.make(count, rng, |index, rng| {
        let leader =
            &leaders[if is_wide && 2 * index >= count { index % leaders.len().min(4) } else { 0 }];
        let (order, skipped) = match index * extra {
            skipped if skipped < states => (turns.clone(), skipped),
            _ => (busiest_first(leader, extra, rng), 0),
        };
        let parents: Vec<usize> = order.into_iter().cycle().skip(skipped).take(extra).collect();
        let mut larger = split(&leader.model, &parents, by_stays, rng)?;
        soften(&mut larger, 1.0);
        Ok(larger)
    })?;
    let larger = arena.race(larger, Finish::after(8 + states.min(30) / 3))?;

    // An ensemble merges each of its better half in two ways. So does an exact race, where one
    // model has gained over twice as much as the other.
    let gain = |it: &Contender| it.standing - leaders[0].standing;
    let twice = is_wide || gain(&larger[0]) > 2.0 * gain(&larger[count - 1]);
    arena.make(count, rng, |index, rng| {
        let (larger, noise) =
            if twice { (&larger[index / 2], (index % 2) as f64) } else { (&larger[index], 0.5) };
        let mut smaller = model.clone();
        merge(&larger.model, &larger.visits, &mut smaller, noise, rng).map(|()| smaller)
    })
}

/// Copies of `leader` whose mixtures are drawn afresh from the rows that it gives each state. A
/// component that began on another state's rows would never leave them.
pub(crate) fn with_new_components(arena: &Arena, leader: &Hmm, rng: &mut Rng) -> Result<Vec<Hmm>> {
    let (isa, parts) = (arena.engine.isa(), arena.data.parts());
    let shares = &arena
        .engine
        .posteriors(leader, arena.data)?
        .map(|share| if share < 0.1 { 0.0 } else { share });
    arena.make(arena.width().div_ceil(2), rng, |_, rng| {
        let mut model = leader.clone();
        for (emission, rows) in model.emissions.iter_mut().zip(parts) {
            if emission.tables().parameters().iter().any(|(spec, _)| spec.kind == Params::WEIGHTS) {
                emission.family_mut().initialise(
                    Weighted { isa, rows, shares },
                    Params::all(),
                    rng,
                );
            }
        }
        Ok(model)
    })
}

/// Copies of `leader` in which two states have traded a component of their mixtures. Where each holds a
/// part of both true states, the chain keeps moving between them, and EM cannot sort the parts out.
pub(crate) fn with_traded_components(leader: &Hmm, round: usize) -> Vec<Hmm> {
    /// The least product of the two moves between such states, and the most trades in a round.
    const LEAST_TRAFFIC: f64 = 0.05;
    const MOST_TRADES: usize = 4;
    let (states, moves) = (leader.n_states(), &leader.chain.transitions);
    let traffic = |&(one, other): &(usize, usize)| moves[one][other] * moves[other][one];
    let pairs = (0..states).flat_map(|one| (0..one).map(move |other| (one, other)));
    let busiest = pairs.max_by(|a, b| traffic(a).total_cmp(&traffic(b)));
    let Some((one, other)) = busiest.filter(|pair| traffic(pair) > LEAST_TRAFFIC) else {
        return Vec::new();
    };
    let weights = leader.parameters().into_iter().find(|it| it.spec.kind == Params::WEIGHTS);
    let Some((Some(emission), size)) = weights.map(|it| (it.emission, it.values.n_columns()))
    else {
        return Vec::new();
    };
    let trade = |component: usize| {
        let mut model = leader.clone();
        let rows = [one * size + round % size, other * size + component];
        let tables = model.emissions[emission].tables_mut().parameters_mut();
        for (_, table) in tables.into_iter().filter(|it| it.1.n_rows() == states * size) {
            let width = table.n_columns();
            (0..width)
                .for_each(|at| table.values_mut().swap(rows[0] * width + at, rows[1] * width + at));
        }
        model
    };
    (0..size.min(MOST_TRADES)).filter(|_| size > 1).map(trade).collect()
}

/// The states in random groups of `size`. Those with more rows tend to come first.
fn busiest_first(leader: &Contender, size: usize, rng: &mut Rng) -> Vec<usize> {
    let (mut rest, mut order) = (Vec::from_iter(0..leader.visits.len()), Vec::new());
    while !rest.is_empty() {
        let weight = |&state: &usize| leader.visits[state].max(1e-9).sqrt();
        order.extend(rest.sample_weighted(rng, size, weight).into_iter().flatten());
        rest.retain(|state| !order.contains(state));
    }
    order
}
