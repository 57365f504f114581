//! Marks held as bits give what the same marks give as numbers.

use baumwelch::emission::{Bernoulli, Poisson};
use baumwelch::{Chain, Dataset, Emission, Engine, Hmm, Isa, Matrix, Observations};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn as_bits(cells: &[f64], width: usize) -> Observations<'static> {
    let plane = |is_set: fn(f64) -> bool| -> Vec<u64> {
        let word =
            |cells: &[f64]| cells.iter().rfold(0, |all, &it| all << 1 | u64::from(is_set(it)));
        cells.chunks(width).flat_map(|row| row.chunks(64).map(word)).collect()
    };
    let missing = if cells.iter().any(|it| it.is_nan()) { plane(f64::is_nan) } else { Vec::new() };
    Observations::bits(plane(|cell| cell == 1.0), missing, width).unwrap()
}

/// A model with some probabilities of 0 and 1 if it is `extreme`, and rows that it can emit.
fn case(states: usize, width: usize, extreme: bool, missing: f64) -> (Hmm, Vec<f64>) {
    let rng = &mut ChaCha8Rng::seed_from_u64((states * width) as u64);
    let draw = |_| match rng.random_range(0..40) {
        0 if extreme => 0.0,
        1 if extreme => 1.0,
        2..6 => 1.0 - 1e-9,
        _ => rng.random::<f64>().powi(4),
    };
    let table = Matrix::new(states, width, Vec::from_iter((0..states * width).map(draw))).unwrap();
    let mut cells = Vec::new();
    for row in 0..700 {
        for &probability in &table[row / 9 % states] {
            let cell = f64::from(rng.random_bool(probability));
            cells.push(if rng.random_bool(missing) { f64::NAN } else { cell });
        }
    }
    (Hmm::new(Chain::uniform(states).unwrap(), Bernoulli::new(table)).unwrap(), cells)
}

/// Counts are compared by ratio, down to where the engine may round them to 0.
fn assert_same(engine: &Engine, model: &Hmm, found: &Dataset, want: &Dataset) {
    let numbers = |data| {
        let (counts, path) = (engine.e_step(model, data).unwrap(), engine.viterbi(model, data));
        let scores = [counts.log_likelihood, engine.score(model, data).unwrap(), path.unwrap().1];
        [&scores, counts.transitions.values(), &counts.emissions.concat()].concat()
    };
    for (index, (found, want)) in numbers(found).into_iter().zip(numbers(want)).enumerate() {
        let shape = (model.n_states(), model.width(), engine.isa().name());
        let close = (found - want).abs() <= 1e-9 * want.abs() + 1e-100;
        assert!(close, "{shape:?}, number {index}: {found:e}, not {want:e}");
    }
}

#[test]
fn scores_and_even_the_smallest_counts_agree() {
    for (states, width) in [(1, 1), (3, 6), (9, 7), (20, 30), (8, 64), (2, 65), (17, 200)] {
        for (extreme, missing) in [(false, 0.0), (true, 0.0), (true, 0.1)] {
            let (model, cells) = case(states, width, extreme, missing);
            let [found, want] =
                [as_bits(&cells, width), Observations::reals(cells, width).unwrap()]
                    .map(|rows| Dataset::new(rows).unwrap().with_lengths(&[1, 650, 49]).unwrap());
            for isa in Isa::available() {
                assert_same(&Engine::new().with_isa(isa), &model, &found, &want);
            }
        }
    }
}

#[test]
fn bits_serve_as_a_dictionary_beside_other_blocks_and_for_other_families() {
    for width in [9, 70] {
        let (marks, cells) = case(3, width, false, 0.0);
        let poisson = Poisson::new(marks.emissions[0].means().map(|mean| mean + 0.1));
        let emissions: Vec<Emission> =
            vec![poisson.into(), marks.emissions[0].clone(), marks.emissions[0].clone()];
        let model = Hmm::from_parts(marks.chain, emissions).unwrap();
        let blocks = |rows: Observations<'static>| {
            let coded = Observations::coded(Vec::from_iter((0..700u32).rev()), rows.clone());
            let data = Dataset::from_parts(vec![rows.clone(), rows, coded.unwrap()]).unwrap();
            data.select(&[5..400, 380..700]).unwrap()
        };
        let found = blocks(as_bits(&cells, width));
        let want = blocks(Observations::reals(cells, width).unwrap());
        assert_same(&Engine::new(), &model, &found, &want);
    }
}

#[test]
fn words_that_are_no_rows_of_marks_are_refused() {
    let refusal = |present: &[u64], missing: &[u64], width| {
        Observations::bits(present, missing, width).unwrap_err().to_string()
    };
    assert!(refusal(&[0; 3], &[], 65).contains("3 words do not make rows of 2"));
    assert!(refusal(&[0; 2], &[0], 3).contains("do not match"));
    assert!(refusal(&[8], &[], 3).contains("past the 3 marks"));
    assert!(refusal(&[1], &[1], 3).contains("both present and missing"));
    assert!(refusal(&[], &[], 0).contains("rows of 0"));
}
