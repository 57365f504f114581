//! The vectors at the seams of a chain that does not forget.

use super::plan::{Kernel, Leg, Plan, Seam, one_hot, open_leg};
use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::engine::direction::Direction::{Backward, Forward};
use crate::error::Result;
use crate::exec::Engine;
use crate::math::LANES;

/// Up to this many states, sweeping every piece from every state beats one sequential sweep.
const MAX_STATES: usize = 8;
/// The same in extended arithmetic, where a transfer skips the states that its origin cannot reach.
const MAX_EXTENDED_STATES: usize = 11;

/// Whether exact entries come from the transfers of the pieces.
pub(super) fn uses_transfers(kernel: &dyn Kernel) -> bool {
    let is_extended = kernel.arithmetic() == Arithmetic::Extended;
    kernel.n_states() <= if is_extended { MAX_EXTENDED_STATES } else { MAX_STATES }
}

/// Sets the entry of every inner piece.
pub(crate) fn set_exact_entries(
    engine: &Engine,
    kernel: &dyn Kernel,
    directions: &[Direction],
    plan: &mut Plan,
) -> Result<()> {
    if plan.pieces_by_sequence.is_empty() {
        Ok(())
    } else if uses_transfers(kernel) {
        compose_transfers(engine, kernel, plan)
    } else {
        sweep_sequences(engine, kernel, directions, plan)
    }
}

/// Sweeps each piece from each state, in parallel, and multiplies the resulting matrices.
fn compose_transfers(engine: &Engine, kernel: &dyn Kernel, plan: &mut Plan) -> Result<()> {
    let states = kernel.n_states();
    let units: Vec<Box<[f64]>> = (0..states).map(|state| one_hot(states, state)).collect();
    let (pieces, parts) = (&plan.pieces, plan.pieces_by_sequence.concat());
    // [piece][from][to], in logarithms. A first piece starts from the model's own start.
    let transfers = engine.map(parts.chunks(LANES), |group| {
        let legs: Vec<Leg> =
            group.iter().map(|&piece| open_leg(pieces[piece].rows.clone())).collect();
        let inner = |piece: &usize| !pieces[*piece].outermost[Forward];
        let entries: Vec<_> = units
            .iter()
            .flat_map(|unit| group.iter().map(|piece| inner(piece).then_some(&unit[..])))
            .collect();
        let exits = kernel.sweep(Forward, &legs, &entries)?;
        let transfer = |leg: usize| {
            let exits = || exits[leg..].iter().step_by(legs.len());
            // Only ratios matter, and large logarithms would cost them digits.
            let top = exits().fold(f64::MIN, |top, exit| top.max(exit.log_weight));
            exits()
                .flat_map(|exit| {
                    exit.vector.iter().flatten().map(move |log| log + (exit.log_weight - top))
                })
                .collect()
        };
        Ok((0..legs.len()).map(transfer).collect::<Vec<Vec<f64>>>())
    });
    let mut transfers = transfers.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
    for chain in &plan.pieces_by_sequence {
        let transfers: Vec<Vec<f64>> = transfers.by_ref().take(chain.len()).collect();
        let mut alpha = units[0].clone();
        for (transfer, &next) in transfers.iter().zip(&chain[1..]) {
            alpha = product(kernel, |from, to| alpha[from] + transfer[from * states + to]);
            plan.pieces[next].entry[Forward] = Some(alpha.clone());
        }
        let mut beta: Box<[f64]> = kernel.log_end().into();
        for (transfer, &previous) in transfers[1..].iter().zip(chain).rev() {
            beta = product(kernel, |to, from| transfer[from * states + to] + beta[to]);
            plan.pieces[previous].entry[Backward] = Some(beta.clone());
        }
    }
    Ok(())
}

/// The seam vector whose outputs each total `term(input, output)` over the inputs.
fn product(kernel: &dyn Kernel, term: impl Fn(usize, usize) -> f64) -> Box<[f64]> {
    let (states, arithmetic) = (0..kernel.n_states(), kernel.arithmetic());
    let total = |output| arithmetic.total(states.clone().map(|input| term(input, output)));
    let mut vector: Box<[f64]> = states.clone().map(total).collect();
    Arithmetic::Extended.normalise(&mut vector);
    vector
}

/// Sweeps each sequence from piece to piece; directions and sequences run in parallel.
fn sweep_sequences(
    engine: &Engine,
    kernel: &dyn Kernel,
    directions: &[Direction],
    plan: &mut Plan,
) -> Result<()> {
    let (pieces, pieces_by_sequence) = (&plan.pieces, &plan.pieces_by_sequence);
    let tasks = directions.iter().flat_map(|&direction| {
        pieces_by_sequence
            .chunks(LANES)
            .map(move |pieces_by_sequence| (direction, pieces_by_sequence))
    });
    let found = engine.map(tasks, |(direction, pieces_by_sequence)| {
        let nth = |chain: &[usize], index: usize| {
            chain[if direction == Forward { index } else { chain.len() - 1 - index }]
        };
        let mut recursions: Vec<(&Vec<usize>, Seam)> =
            pieces_by_sequence.iter().map(|chain| (chain, None)).collect();
        let mut found = Vec::new();
        for index in 0.. {
            recursions.retain(|(chain, _)| index + 1 < chain.len());
            if recursions.is_empty() {
                break;
            }
            let legs: Vec<Leg> = recursions
                .iter()
                .map(|(chain, _)| open_leg(pieces[nth(chain, index)].rows.clone()))
                .collect();
            let entries: Vec<_> = recursions.iter().map(|(_, vector)| vector.as_deref()).collect();
            let exits = kernel.sweep(direction, &legs, &entries)?;
            for ((chain, vector), exit) in recursions.iter_mut().zip(exits) {
                *vector = exit.vector;
                found.push((nth(chain, index + 1), direction, vector.clone()));
            }
        }
        Ok(found)
    });
    for (piece, direction, vector) in
        found.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten()
    {
        plan.pieces[piece].entry[direction] = vector;
    }
    Ok(())
}
