//! Threads change no bit, and working memory does not follow the length of the data.

use baumwelch::Engine;

use crate::cases::*;

#[test]
fn every_thread_count_gives_the_same_bits() {
    let many: Vec<usize> = (0..3000).map(|index| 1 + index % 70).collect();
    let left_to_right = |from, to| f64::from(to == from || to == from + 1);
    let models = [
        dense(4, 4, 0),
        dense(17, 4, 1),
        model(3, 4, 0.01, 2, sticky(3, 1e-6)),
        model(3, 4, 3.0, 5, left_to_right),
        model(12, 4, 3.0, 3, left_to_right),
    ];
    let shapes = [&[120_000][..], &many, &[30, 70_000, 500, 50_000, 9]];
    for (model, lengths) in models.iter().flat_map(|model| shapes.map(|lengths| (model, lengths))) {
        let data = noise(4, lengths, 4);
        let answers = |threads| {
            let engine = Engine::new().with_threads(threads);
            let (counts, posteriors) =
                (engine.e_step(model, &data).unwrap(), engine.posteriors(model, &data).unwrap());
            (
                counts,
                posteriors,
                engine.viterbi(model, &data).unwrap(),
                engine.score(model, &data).unwrap(),
            )
        };
        let alone = answers(1);
        assert!([2, 3, 7].into_iter().all(|threads| answers(threads) == alone));
    }
}

#[test]
fn no_lattice_is_kept() {
    let (states, rows) = (12, 2_000_000);
    let (engine, data) = (Engine::new().with_threads(1), noise(4, &[rows], 5));
    for model in [dense(states, 4, 6), model(states, 4, 0.01, 7, sticky(states, 1e-7))] {
        let mut path = vec![0u8; rows];
        let used = allocation_counter::measure(|| {
            engine.e_step(&model, &data).unwrap();
            engine.viterbi_into(&model, &data, &mut path).unwrap();
        });
        // Allocations belong to pieces, which are hundreds of rows long.
        assert!(used.count_total < rows as u64 / 20, "{used:?}");
        assert!(used.bytes_max < (rows * states * 8) as u64 / 20, "{used:?}");
    }
}

#[test]
fn jobs_of_a_callers_own_pool_may_share_fresh_data() {
    use rayon::prelude::*;
    let (model, pool) =
        (dense(2, 4, 0), rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    for seed in 0..4 {
        let data = noise(4, &[3_000_000], seed);
        let score = |_| Engine::new().with_threads(2).score(&model, &data).unwrap();
        let scores: Vec<f64> = pool.install(|| (0..16).into_par_iter().map(score).collect());
        assert!(scores.iter().all(|&score| score == scores[0]));
    }
}
