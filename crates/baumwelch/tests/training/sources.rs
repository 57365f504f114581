//! Shards, batches, samples and online EM.

use std::ops::Range;

use baumwelch::{
    Control, Dataset, Engine, Error, Hmm, Observations, Online, Params, Subsample, Training,
};

use crate::common::*;
use crate::models::{FAMILIES, Family, drawn};

/// The data, `size` sequences at a time.
fn batches(data: &Dataset, size: usize) -> Vec<Dataset<'static>> {
    let sequences: Vec<Range<usize>> = data.sequences().collect();
    sequences.chunks(size).map(|batch| data.select(batch).unwrap()).collect()
}

#[test]
fn batches_whose_channels_differ_in_width_are_not_joined() {
    let batch =
        |states: usize| symbols(&[[0, 1]]).with_state_priors(vec![1.0; 2 * states]).unwrap();
    let joined = Dataset::concat(&[batch(2), symbols(&[[1]])]).unwrap();
    assert!(joined.has_hints() && joined.n_rows() == 3);
    let error = Dataset::concat(&[batch(2), batch(3)]).unwrap_err().to_string();
    assert!(error.contains("differ in their columns"), "{error}");
}

#[test]
fn shards_add_up_in_every_family() {
    for (seed, family) in (0..).zip(FAMILIES) {
        let data =
            drawn(&family.model(3, 0.8, seed), 600, 0).with_lengths(&[1, 99, 200, 300]).unwrap();
        let (start, engine) = (family.model(3, 0.5, seed + 50), Engine::new());
        let source =
            |model: &Hmm| engine.e_step_batches(model, batches(&data, 1).into_iter().map(Ok));
        let sharded =
            steps(5).fit_from(&engine, start.clone(), None, source, |_| Control::Continue);
        let whole = steps(5).fit(&engine, start, &data).unwrap();
        assert_same_model(&sharded.unwrap().model, &whole.model, 1e-9);
    }
}

#[test]
fn a_default_fit_on_batches_is_the_fit_in_memory() {
    let truth = Family::Poisson(2).model(2, 0.9, 0);
    let lengths = [[40; 1000].as_slice(), &[150_000], &[10; 1000]].concat();
    let data = drawn(&truth, 200_000, 0).with_lengths(&lengths).unwrap();
    let shards = batches(&data, 333);
    let all = || shards.iter().cloned().map(Ok);
    let batched = seeded(1).fit_batches(&Engine::new(), truth.clone(), all, |_| Control::Continue);
    let whole = seeded(1).fit(&Engine::new(), truth, &data).unwrap();
    assert_same_model(&batched.unwrap().model, &whole.model, 1e-9);
}

#[test]
fn a_sample_is_bounded_spread_out_and_the_rows_that_pieces_names() {
    let lengths = [[30; 10_000].as_slice(), &[700_000]].concat();
    let numbers = Observations::reals((0..1_000_000).map(f64::from).collect::<Vec<_>>(), 1);
    let data = Dataset::new(numbers.unwrap()).unwrap().with_lengths(&lengths).unwrap();
    let model = Family::Diagonal(1).model(2, 0.5, 0);
    let mut sample = Subsample::new(&seeded(0), &model);
    batches(&data, 77).iter().for_each(|batch| sample.add(batch).unwrap());
    let sample = sample.finish().unwrap();
    let counted = lengths.into_iter().map(|length| (length, true));
    let pieces = Subsample::pieces(&seeded(0), &model, counted, |_| false);
    let ranges: Vec<_> = pieces.iter().map(|run| run[0].start..run[run.len() - 1].end).collect();

    assert!((120_000..=131_072).contains(&sample.n_rows()));
    assert_eq!(sample.n_sequences(), ranges.len());
    let (mut first, mut tenths) = ([0.0], [0; 10]);
    for (rows, range) in sample.sequences().zip(ranges) {
        sample.parts()[0].read_row(rows.start, &mut first);
        assert_eq!((first[0] as usize, rows.len()), (range.start, range.len()));
        assert_eq!(data.locate(range.start).0, data.locate(range.end - 1).0);
        tenths[range.start / 100_000] += range.len();
    }
    assert!(tenths.iter().all(|&rows| rows > 4000), "{tenths:?}");
}

#[test]
fn errors_count_sequences_across_batches_and_a_source_keeps_its_own() {
    let shards = || [symbols(&[[0], [1]]), symbols(&[[0, 0], [1, 7]])].map(Ok);
    for training in [steps(1), seeded(0)] {
        let failed = training.fit_batches(&Engine::new(), coins(), shards, |_| Control::Continue);
        assert!(matches!(failed, Err(Error::InvalidObservation { sequence: 3, position: 1, .. })));
        let empty = training.fit_batches(&Engine::new(), coins(), || [], |_| Control::Continue);
        assert!(matches!(empty, Err(Error::EmptyData)));
    }
    let source = |_: &Hmm| Err(Error::Source("the cluster is down".into()));
    let failed = steps(1).fit_from(&Engine::new(), coins(), None, source, |_| Control::Continue);
    assert_eq!(failed.unwrap_err().to_string(), "the cluster is down");
}

fn stream(online: &mut Online, model: &mut Hmm, batches: &[Dataset]) {
    for batch in batches {
        let statistics = Engine::new().e_step(model, batch).unwrap();
        online.step(model, &statistics, Params::all()).unwrap();
    }
}

#[test]
fn online_em_approaches_the_true_model_in_every_family() {
    for (seed, family) in (0..).zip(FAMILIES) {
        let truth = family.model(2, 0.9, seed);
        let data = drawn(&truth, 30_000, 0).with_lengths(&[300; 100]).unwrap();
        let shards = batches(&data, 1);
        let search = Training { max_iterations: 0, ..seeded(0) };
        let mut model = search.fit(&Engine::new(), truth.clone(), &shards[0]).unwrap().model;
        stream(&mut Online::default(), &mut model, &shards);
        let score = |model| Engine::new().score(model, &data).unwrap() / 30_000.0;
        assert!(score(&model) > score(&truth) - 0.01, "{family:?}");
    }
}

#[test]
fn online_em_without_forgetting_counts_all_batches_and_keeps_unseen_symbols_possible() {
    let mut model = blank(1, 2);
    stream(&mut Online::new(1.0).unwrap(), &mut model, &[symbols(&[[0; 7]]), symbols(&[[1; 2]])]);
    assert_near(model.emissions[0].means().values(), &[7.5 / 10.0, 2.5 / 10.0], 1e-12);

    let mut model = blank(1, 2);
    stream(&mut Online::new(1.0).unwrap().after(990.0), &mut model, &[symbols(&[[0; 10]])]);
    assert_near(model.emissions[0].means().values(), &[0.505, 0.495], 1e-5);
    assert!(Online::new(1.5).is_err());
}
