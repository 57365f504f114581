//! A pass with one transition covariate beside a plain one, on 100,000 Gaussian rows and one thread.
//!
//! `cargo bench -p baumwelch --bench covariates`. Each answer is checked before it is timed.

use std::time::Instant;

use baumwelch::emission::{CovarianceType, Gaussian};
use baumwelch::plain::Trellis;
use baumwelch::{Chain, Covariate, Engine, Hmm, Matrix, Observations, Result};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const ROWS: usize = 100_000;
const REPEATS: usize = 30;

/// The least time of a call, in nanoseconds a row.
fn time(call: impl Fn() -> Result<()>) -> f64 {
    let once = |_| {
        let began = Instant::now();
        call().unwrap();
        began.elapsed().as_secs_f64() * 1e9 / ROWS as f64
    };
    (0..REPEATS).map(once).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<()> {
    let (engine, mut rng) = (Engine::new().with_threads(1), ChaCha8Rng::seed_from_u64(0));
    println!("states  call     plain ns/row  covariate ns/row  ratio");
    for states in [2, 3, 4, 8] {
        let stays = |from, to| 0.8 * f64::from(from == to) + 0.2 / states as f64;
        let chain =
            Chain::new(vec![1.0 / states as f64; states], Matrix::from_fn(states, states, stays));
        let mut emission = Gaussian::blank(states, 1, CovarianceType::Diagonal)?;
        emission.means = Matrix::from_fn(states, 1, |state, _| 2.0 * state as f64);
        let plain = Hmm::new(chain, emission)?;
        let driven = Hmm { covariates: vec![Covariate::number("z")], ..plain.clone() };
        let mut driven = driven.with_transition_covariates(&["z".into()])?;
        for effects in driven.chain.transition_effects.iter_mut() {
            let slope = |row: usize, _| {
                f64::from(row / states != row % states) * rng.random_range(-1.0..1.0)
            };
            effects.slopes = Matrix::from_fn(states * states, 1, slope);
        }
        let z =
            Observations::reals(Vec::from_iter((0..ROWS).map(|_| rng.random_range(-2.0..2.0))), 1)?;
        let data = plain.sample(ROWS, 1)?.to_dataset(&plain)?.with_covariates(z)?;
        for model in [&plain, &driven] {
            let (found, expected) = (
                engine.e_step(model, &data)?.log_likelihood,
                Trellis::of(model, &data)?[0].total().0,
            );
            assert!((found / expected - 1.0).abs() < 1e-10, "{found} against {expected}");
        }
        let compare = |name: &str, call: &dyn Fn(&Hmm) -> Result<()>| {
            let [plain, driven] = [&plain, &driven].map(|model| time(|| call(model)));
            println!("{states:6}  {name:7}  {plain:12.2}  {driven:16.2}  {:5.2}", driven / plain);
        };
        compare("E-step", &|model| engine.e_step(model, &data).map(drop));
        compare("score", &|model| engine.score(model, &data).map(drop));
        compare("Viterbi", &|model| engine.viterbi(model, &data).map(drop));
    }
    Ok(())
}
