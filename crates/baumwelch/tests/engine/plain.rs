//! The plain recursions against worked values and against enumeration of all paths.

use baumwelch::plain::{Log, MaxPlus, Real, Semiring, Trellis};
use baumwelch::{Engine, Hmm};
use num_rational::BigRational;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::cases::{dataset, dense, noise};
use crate::oracle::assert_close;

#[derive(Clone, Debug, PartialEq)]
struct Exact(BigRational);

#[derive(Clone, Debug, PartialEq)]
struct Paths(u64);

macro_rules! sum_product {
    ($name:ident, $from:expr) => {
        impl Semiring for $name {
            fn zero() -> Self {
                Self($from(0u8))
            }
            fn one() -> Self {
                Self($from(1u8))
            }
            fn plus(&self, other: &Self) -> Self {
                Self(&self.0 + &other.0)
            }
            fn times(&self, other: &Self) -> Self {
                Self(&self.0 * &other.0)
            }
        }
    };
}
sum_product!(Exact, |value: u8| BigRational::from_integer(value.into()));
sum_product!(Paths, u64::from);

fn all_paths(states: usize, steps: usize) -> impl Iterator<Item = Vec<usize>> {
    let digits = move |number: usize| {
        (0..steps as u32).map(|step| number / states.pow(step) % states).collect()
    };
    (0..states.pow(steps as u32)).map(digits)
}

/// The sum over the paths that `keep` accepts.
fn enumerate<W: Semiring>(trellis: &Trellis<W>, keep: impl Fn(&[usize]) -> bool) -> W {
    let kept = all_paths(trellis.n_states(), trellis.n_steps()).filter(|path| keep(path));
    kept.fold(W::zero(), |sum, path| sum.plus(&trellis.path_weight(&path).unwrap()))
}

/// The total, state marginals and pair marginals, each beside its enumeration.
fn beside_enumeration<W: Semiring>(trellis: &Trellis<W>) -> (Vec<W>, Vec<W>) {
    let states = trellis.n_states();
    let mut pairs = vec![(trellis.total(), enumerate(trellis, |_| true))];
    for (step, marginals) in trellis.state_marginals().chunks(states).enumerate() {
        pairs.push((
            marginals.iter().fold(W::zero(), |sum, weight| sum.plus(weight)),
            trellis.total(),
        ));
        for (state, weight) in marginals.iter().enumerate() {
            pairs.push((weight.clone(), enumerate(trellis, |path| path[step] == state)));
        }
    }
    for (step, marginals) in trellis.pair_marginals().enumerate() {
        for (pair, weight) in marginals.into_iter().enumerate() {
            pairs.push((
                weight,
                enumerate(trellis, |path| path[step] * states + path[step + 1] == pair),
            ));
        }
    }
    pairs.into_iter().unzip()
}

/// Weights in sevenths, some of them zero.
fn trellises() -> impl Strategy<Value = Trellis<Paths>> {
    let weights = |count| prop::collection::vec((0..7u64).prop_map(Paths), count);
    (1..=3usize, 1..=4usize).prop_flat_map(move |(states, steps)| {
        (weights(states), weights(states * states), weights(states * steps), weights(states))
            .prop_map(|(start, moves, emissions, end)| {
                Trellis::new(start, moves, emissions).unwrap().with_end(end).unwrap()
            })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn recursions_equal_enumeration_in_every_semiring(sevenths in trellises()) {
        let (got, want) = beside_enumeration(&sevenths.map(|weight| Exact(BigRational::new(weight.0.into(), 7.into()))));
        prop_assert_eq!(got, want);
        let (got, want) = beside_enumeration(&sevenths.map(|weight| Paths(weight.0.min(1))));
        prop_assert_eq!(got, want);
        let real = sevenths.map(|weight| Real(weight.0 as f64 / 7.0));
        fn close<W: Semiring>(trellis: &Trellis<W>, log: fn(W) -> f64) {
            let (got, want) = beside_enumeration(trellis);
            let logs = |weights: Vec<W>| weights.into_iter().map(log).collect::<Vec<_>>();
            assert_close(std::any::type_name::<W>(), &logs(got), &logs(want));
        }
        close(&real, |weight| weight.0.ln());
        close(&real.map(|weight| Log(weight.0.ln())), |weight| weight.0);
        close(&real.map(|weight| MaxPlus(weight.0.ln())), |weight| weight.0);
    }

    #[test]
    fn viterbi_finds_the_heaviest_path(sevenths in trellises()) {
        let trellis = sevenths.map(|weight| MaxPlus((weight.0 as f64).ln()));
        let heaviest = enumerate(&trellis, |_| true).0;
        let found = trellis.viterbi().map(|(path, weight)| [trellis.path_weight(&path).unwrap().0, weight]);
        assert_close("best path", &found.unwrap_or([f64::NEG_INFINITY; 2]), &[heaviest; 2]);
    }

    #[test]
    fn expected_counts_equal_posterior_weighted_counts(states in 1..=3usize, lengths in prop::collection::vec(1..=5usize, 1..4), seed in 0..1000u64) {
        let (model, data) = (dense(states, 3, seed), noise(3, &lengths, seed));
        let (mut start, mut moves, mut emitted) = (vec![0.0; states], vec![0.0; states * states], vec![0.0; states * 3]);
        for (trellis, rows) in Trellis::of(&model, &data).unwrap().iter().zip(data.sequences()) {
            let total = enumerate(trellis, |_| true).0;
            for path in all_paths(states, rows.len()) {
                let posterior = (trellis.path_weight(&path).unwrap().0 - total).exp();
                start[path[0]] += posterior;
                path.windows(2).for_each(|pair| moves[pair[0] * states + pair[1]] += posterior);
                for (row, state) in rows.clone().zip(path) {
                    let mut symbol = [0.0];
                    data.parts()[0].read_row(row, &mut symbol);
                    emitted[state * 3 + symbol[0] as usize] += posterior;
                }
            }
        }
        let counts = Engine::new().e_step(&model, &data).unwrap();
        assert_close("start", &counts.start, &start);
        assert_close("transitions", counts.transitions.values(), &moves);
        assert_close("emissions", &counts.emissions[0], &emitted);
    }
}

fn worked_model<const SYMBOLS: usize>(
    start: [f64; 2],
    transitions: [[f64; 2]; 2],
    emissions: [[f64; SYMBOLS]; 2],
) -> Hmm {
    use baumwelch::{Chain, Matrix, emission::Categorical};
    let chain = Chain::new(start.to_vec(), Matrix::from_rows(&transitions).unwrap());
    Hmm::new(chain, Categorical::new(Matrix::from_rows(&emissions).unwrap())).unwrap()
}

#[test]
fn worked_likelihood_and_backward_values() {
    let model = worked_model([0.8, 0.2], [[0.6, 0.4], [0.5, 0.5]], [[0.7, 0.3], [0.4, 0.6]]);
    let data = dataset(vec![0, 1, 0], &[3]);
    let trellis = &Trellis::of(&model, &data).unwrap()[0];
    for total in [trellis.total().0, Engine::new().score(&model, &data).unwrap()] {
        assert!((total + 1.880_302_199_959_721_8).abs() < 1e-12);
    }
    let alpha = [0.56, 0.08, 0.1128, 0.1584, 0.102_816, 0.049_728];
    let beta = [0.2364, 0.252, 0.58, 0.55, 1.0, 1.0];
    for (got, want) in
        trellis.forward().iter().chain(&trellis.backward()).zip(alpha.iter().chain(&beta))
    {
        assert!((got.0 - f64::ln(*want)).abs() < 1e-12, "{got:?} against {want}");
    }
}

#[test]
fn worked_best_path() {
    let model =
        worked_model([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]);
    let data = dataset(vec![0, 1, 2], &[3]);
    let plain = Trellis::of(&model, &data).unwrap()[0].map(|log| MaxPlus(log.0)).viterbi().unwrap();
    let fast = Engine::new().viterbi(&model, &data).unwrap();
    assert_eq!((plain.0, fast.0), (vec![1, 0, 0], vec![1, 0, 0]));
    assert!([plain.1, fast.1].iter().all(|log| (log.exp() - 0.01344).abs() < 1e-15));
}

#[test]
fn equal_weights_count_all_paths_and_decode_to_state_zero() {
    let trellis = Trellis::new(vec![Paths(1); 3], vec![Paths(1); 9], vec![Paths(1); 30]).unwrap();
    assert_eq!(trellis.total(), Paths(3u64.pow(10)));
    assert_eq!(trellis.map(|_| MaxPlus(-1.0)).viterbi().unwrap().0, [0; 10]);
}
