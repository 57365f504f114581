//! Splitting and merging states.
//!
//! EM cannot move a state from where it is redundant to where it is needed: it leaves two states on
//! one regime while another state covers two. So the search splits several states, trains the larger
//! model briefly, and merges as many pairs again. Useless splits are the first to be merged back.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::data::Support;
use crate::dynamics::Chain;
use crate::emission::Emission;
use crate::error::Result;
use crate::math::{Rng, add, normalise};
use crate::matrix::Matrix;
use crate::model::Hmm;
use crate::params::{Domain, Hyperparameter, Params, Spec};

/// How far each half of a split state moves, in standard deviations of a row, and at most on the
/// scale of logarithms.
const NUDGE: f64 = 0.4;
const LARGEST_NUDGE: f64 = 0.5;
/// The share of its stays on which one half of a state that was split by stays moves to the other.
const CROSSING: f64 = 0.03;
/// The share of splits that are by stays.
const BY_STAYS: f64 = 0.6;
/// The squared distance, over one stay, at which two states are half told apart.
const HALF_APART: f64 = 16.0;

/// The model in which state `s` emits as state `sources[s]` does in `model`, under a uniform chain.
/// Whatever ties a state to its number, such as its name, is dropped.
fn with_states_of(model: &Hmm, sources: &[usize]) -> Result<Hmm> {
    let states = model.n_states();
    let pick = |table: &mut Matrix| {
        let run = table.n_rows() / states;
        if run > 0 {
            *table = Matrix::from_fn(run * sources.len(), table.n_columns(), |i, j| {
                table[sources[i / run] * run + i % run][j]
            });
        }
    };
    let mut emissions = model.emissions.clone();
    for tables in emissions.iter_mut().map(Emission::tables_mut) {
        tables.parameters_mut().into_iter().for_each(|(_, table)| pick(table));
        for (_, prior) in tables.priors_mut() {
            if let Hyperparameter::Each(table) = prior {
                pick(table);
            }
        }
    }
    let chain = Chain::blank(sources.len(), model.chain.end.is_some())?;
    Ok(Hmm {
        shared: model.shared.clone(),
        column_names: model.column_names.clone(),
        covariates: model.covariates.clone(),
        ..Hmm::unchecked(chain, emissions)
    })
}

/// The model with a twin for each of `parents`, after the other states. Each pair shares out the
/// moves that led to the parent, and `sticky` pairs mostly keep to themselves.
pub(crate) fn with_twins(
    model: &Hmm,
    parents: &[usize],
    sticky: bool,
    rng: &mut Rng,
) -> Result<Hmm> {
    let states = model.n_states();
    let sources: Vec<usize> = (0..states).chain(parents.iter().copied()).collect();
    let (mut larger, old) = (with_states_of(model, &sources)?, model.chain.moves());
    larger.chain.edit_moves(|moves| {
        for (from, row) in moves.rows_mut().enumerate() {
            row.iter_mut().enumerate().for_each(|(to, weight)| {
                *weight = old[sources[from]][sources.get(to).copied().unwrap_or(states)]
            });
            for (twin, &parent) in (states..).zip(parents) {
                let share = match sticky {
                    true if from == parent => CROSSING,
                    true if from == twin => 1.0 - CROSSING,
                    _ => rng.random_range(0.1..0.9),
                };
                (row[parent], row[twin]) = ((1.0 - share) * row[parent], share * row[parent]);
            }
        }
    });
    Ok(larger)
}

/// Pulls what EM is slow to undo towards its average: probabilities towards that of all states, and
/// a mixture's components towards each other. The usual `strength` is 1.
pub(crate) fn soften(model: &mut Hmm, strength: f64) {
    /// Moves each run of `width` values a share of the way to the average run.
    fn pull(values: &mut [f64], width: usize, share: f64) {
        let (mut sums, count) = (vec![0.0; width], (values.len() / width) as f64);
        values.chunks(width).for_each(|run| add(&mut sums, run));
        values
            .iter_mut()
            .zip(sums.iter().cycle())
            .for_each(|(value, sum)| *value += share * (sum / count - *value));
    }
    let states = model.n_states();
    model.edit(|_, spec, table| {
        let (run, width, values) = (table.n_rows() / states, table.n_columns(), table.values_mut());
        if spec.kind == Params::WEIGHTS {
            values.chunks_mut(width).for_each(|state| pull(state, 1, 0.7 * strength));
        } else if run > 1 && spec.domain != Domain::Shares {
            values.chunks_mut(run * width).for_each(|state| pull(state, width, 0.7 * strength));
        } else if spec.kind == Params::TRANSITIONS {
            pull(values, width, 0.05 * strength);
        } else if matches!(spec.domain, Domain::Distribution | Domain::Probability) {
            pull(values, width, 0.1 * strength);
        }
    });
}

/// The model with each of `parents` split in two, `by_stays` or else perhaps so.
pub(crate) fn split(model: &Hmm, parents: &[usize], by_stays: bool, rng: &mut Rng) -> Result<Hmm> {
    let mut larger = with_twins(model, parents, rng.random_bool(BY_STAYS) || by_stays, rng)?;
    for emission in &mut larger.emissions {
        let (means, variances) = emission.family().bulk();
        let tables = 0..emission.tables().parameters().len();
        let units = Vec::from_iter(tables.map(|table| emission.family().unit(table)));
        for ((Spec { kind, domain, .. }, table), units) in
            emission.tables_mut().parameters_mut().into_iter().zip(units)
        {
            let run = table.n_rows() / means.n_rows();
            for (twin, &parent) in (model.n_states()..).zip(parents).filter(|_| run > 0) {
                let common: f64 = rng.sample(StandardNormal);
                for (offset, column) in (0..run * table.n_columns())
                    .map(|at| (at / table.n_columns(), at % table.n_columns()))
                    .collect::<Vec<_>>()
                {
                    let [mean, variance] =
                        [&means, &variances].map(|it| it[parent][column % it.n_columns()]);
                    let unit = units.as_ref().map_or(variance.sqrt(), |it| it[parent][column]);
                    let size = match domain {
                        Domain::Real | Domain::Angle => NUDGE,
                        _ if kind.intersects(Params::LOCATIONS) => {
                            (NUDGE * variance.sqrt() / mean).min(LARGEST_NUDGE)
                        }
                        _ => NUDGE / 2.0,
                    };
                    // A matrix stays positive definite if all its entries are scaled alike.
                    let is_matrix = domain == Domain::Covariance;
                    let distance =
                        size * if is_matrix { common } else { rng.sample(StandardNormal) };
                    for (state, distance) in [(parent, distance), (twin, -distance)] {
                        let value = &mut table[state * run + offset][column];
                        *value = domain.accept(
                            *value,
                            if is_matrix {
                                *value * distance.exp()
                            } else {
                                domain.moved(*value, distance, unit)
                            },
                        );
                    }
                }
            }
            if domain == Domain::Distribution {
                table.rows_mut().for_each(normalise);
            }
        }
    }
    Ok(larger)
}

/// Gives `smaller` the parameters of `model` with its most alike states merged. `noise` makes the
/// choice more random.
pub(crate) fn merge(
    model: &Hmm,
    visits: &[f64],
    smaller: &mut Hmm,
    noise: f64,
    rng: &mut Rng,
) -> Result<()> {
    let (states, kept) = (model.n_states(), smaller.n_states());
    let distances = distances(model, visits)
        .map(|distance| distance * (noise * rng.random_range(-1.0..1.0)).exp());
    // Ward's method: the lighter of the cheapest pair joins the heavier.
    let (mut rows, mut owners): (Vec<f64>, Vec<usize>) =
        (visits.iter().map(|rows| rows + 1e-6).collect(), (0..states).collect());
    let mut alive = owners.clone();
    while alive.len() > kept {
        let mut cheapest = (f64::INFINITY, alive[1], alive[0]);
        for (index, &a) in alive.iter().enumerate() {
            for &b in &alive[..index] {
                let cost = distances[a][b] * rows[a] * rows[b] / (rows[a] + rows[b]);
                cheapest = if cost < cheapest.0 { (cost, a, b) } else { cheapest };
            }
        }
        let (_, a, b) = cheapest;
        let (lighter, heavier) = if rows[a] < rows[b] { (a, b) } else { (b, a) };
        rows[heavier] += rows[lighter];
        owners.iter_mut().filter(|owner| **owner == lighter).for_each(|owner| *owner = heavier);
        alive.retain(|&state| state != lighter);
    }

    let places: Vec<usize> =
        owners.iter().map(|owner| alive.partition_point(|state| state < owner)).collect();
    let (sources, heaviest) = (model.parameters(), with_states_of(model, &alive)?);
    let heaviest = heaviest.parameters();
    smaller.edit(|index, spec, table| {
        // The components of two mixtures do not correspond, so the heavier state keeps its own.
        let source = &sources[index].values;
        if source.n_rows() != states || spec.kind == Params::WEIGHTS || spec.kind == Params::START {
            return table.clone_from(&heaviest[index].values);
        }
        table.values_mut().fill(0.0);
        for (state, values) in source.rows().enumerate() {
            let share = (visits[state] + 1e-6) / rows[owners[state]];
            for (column, value) in values.iter().enumerate() {
                let column = if spec.kind == Params::TRANSITIONS {
                    places.get(column).copied().unwrap_or(kept)
                } else {
                    column
                };
                // Angles are averaged on the heavier state's side of the circle.
                let near = || source[owners[state]][column];
                table[places[state]][column] += share
                    * match spec.domain {
                        Domain::Angle => near() + spec.domain.difference(near(), *value),
                        _ => *value,
                    };
            }
        }
        if spec.domain == Domain::Probability {
            *table = table.map(|probability| probability.min(1f64.next_down()));
        }
    });
    Ok(())
}

/// Below the diagonal: about twice the log-likelihood that a row of one state would lose if it were
/// given to the other, from what they emit, where they lead and where they come from.
fn distances(model: &Hmm, visits: &[f64]) -> Matrix {
    let (states, moves) = (model.n_states(), &model.chain.transitions);
    let mut distances = Matrix::filled(states, states, 0.0);
    let mut add = |distance: &dyn Fn(usize, usize) -> f64| {
        (0..states).for_each(|a| (0..a).for_each(|b| distances[a][b] += distance(a, b)));
    };
    let apart = |table: &Matrix, a: usize, b: usize| {
        table[a].iter().zip(&table[b]).map(|(a, b)| (a - b) * (a - b)).sum::<f64>()
    };
    for emission in &model.emissions {
        let (means, variances) = emission.family().bulk();
        let domain =
            if emission.support() == Support::Angles { Domain::Angle } else { Domain::Real };
        if emission.support().is_discrete() {
            // Twice the square root of a count or a probability has a variance of about 1.
            let roots = means.map(|mean| 2.0 * mean.sqrt());
            add(&|a, b| apart(&roots, a, b));
            if emission.tables().parameters().len() == 1 {
                continue;
            }
        }
        let logs = variances.map(f64::ln);
        add(&|a, b| {
            let pooled = |j: usize| {
                (visits[a] * variances[a][j] + visits[b] * variances[b][j])
                    / (visits[a] + visits[b])
            };
            let scores = (0..means.n_columns())
                .map(|j| domain.difference(means[a][j], means[b][j]).powi(2) / pooled(j));
            scores.sum::<f64>() + 0.5 * apart(&logs, a, b)
        });
        for (_, matrices) in emission
            .tables()
            .parameters()
            .into_iter()
            .filter(|(spec, it)| spec.domain == Domain::Covariance && it.n_rows() == states)
        {
            let width = means.n_columns();
            let correlations = Matrix::from_fn(states, width * width, |s, at| {
                matrices[s][at] / variances[s][at / width].sqrt() / variances[s][at % width].sqrt()
            });
            add(&|a, b| 0.5 * apart(&correlations, a, b));
        }
    }
    let origins = Matrix::from_fn(states, states, |to, from| {
        visits[from] * moves[from][to] / (visits[to] + 1e-6)
    });
    let tables = [moves, &origins].map(|table| (table, table.map(f64::sqrt)));
    Matrix::from_fn(states, states, |a, b| {
        if b >= a {
            return 0.0;
        }
        // Moves within the pair count as one, since twins may divide them in any way.
        let moves_apart = |(table, roots): &(&Matrix, Matrix)| {
            let within = |state: usize| (table[state][a] + table[state][b]).sqrt();
            let own = [a, b].map(|to| (roots[a][to] - roots[b][to]).powi(2));
            (apart(roots, a, b) - own[0] - own[1] + (within(a) - within(b)).powi(2)).max(0.0)
        };
        let (emitted, moved) = (distances[a][b], 2.0 * tables.iter().map(moves_apart).sum::<f64>());
        // States that one stay cannot tell apart lose far less, since they already share their rows.
        let persistence = 0.5 * (moves[a][a] + moves[b][b] - moves[a][b] - moves[b][a]);
        let evidence = emitted / (1.0 - persistence.clamp(0.0, 0.99)) + 0.5 * moved;
        (emitted + moved) * evidence / (evidence + HALF_APART)
    })
}
