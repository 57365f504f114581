//! What a fit with default settings finds.

use baumwelch::emission::{Categorical, CovarianceType, Gaussian, Poisson};
use baumwelch::{
    Chain, Control, Criterion, Dataset, Emission, Engine, Fit, Hmm, Hyperparameter, Matrix, Params,
    Simulation, Stop, Training,
};

use crate::common::*;
use crate::models::{FAMILIES, Family, drawn};

fn shaped(states: usize, emission: baumwelch::Result<impl Into<Emission>>) -> Hmm {
    Hmm::new(Chain::uniform(states).unwrap(), emission.unwrap()).unwrap()
}

fn gaussian(states: usize) -> Hmm {
    shaped(states, Gaussian::blank(states, 1, CovarianceType::Diagonal))
}

fn fit(seed: u64, model: &Hmm, data: &Dataset) -> Fit {
    seeded(seed).fit(&Engine::new(), model.clone(), data).unwrap()
}

fn column(file: &str, name: &str) -> Option<Dataset<'static>> {
    let text = shared(file)?;
    let mut rows = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let index = rows.next()?.iter().position(|&header| header == name).unwrap();
    Some(reals(rows.map(|row| row[index].parse().unwrap()).collect()))
}

fn letters(text: &str) -> Dataset<'static> {
    let mut alphabet: Vec<u8> = text.bytes().collect();
    alphabet.sort_unstable();
    alphabet.dedup();
    symbols(&[text
        .bytes()
        .map(|byte| alphabet.binary_search(&byte).unwrap() as u8)
        .collect::<Vec<_>>()])
}

fn unsmoothed(seed: u64) -> Training {
    Training { smoothing: false, ..seeded(seed) }
}

/// Fails unless 9 seeds in 10 reach `best` without smoothing, and those agree on the model and its
/// labels. With smoothing a fit must come within 0.05.
#[track_caller]
fn assert_reaches(model: Hmm, data: &Dataset, best: f64, tolerance: f64) {
    assert_near(&[fit(0, &model, data).log_likelihood.unwrap() - best], &[0.0], 0.05);
    let fit = |seed| unsmoothed(seed).fit(&Engine::new(), model.clone(), data).unwrap();
    let mut fits: Vec<Fit> = (0..10).map(fit).collect();
    let scores: Vec<f64> = fits.iter().flat_map(|fit| fit.log_likelihood).collect();
    fits.retain(|fit| (fit.log_likelihood.unwrap() - best).abs() < tolerance);
    assert!(fits.len() >= 9, "{scores:?}");
    for fit in &fits {
        assert_eq!((fit.stop, &fit.collapsed[..]), (Stop::Converged, &[][..]));
        assert_same_model(&fit.model, &fits[0].model, 0.01);
    }
}

#[test]
fn earthquakes_give_the_published_fits() {
    let Some(data) = column("earthquakes.csv", "count") else { return };
    assert_reaches(shaped(2, Poisson::blank(2, 1)), &data, -341.8787, 5e-5);
    assert_reaches(shaped(3, Poisson::blank(3, 1)), &data, -328.5275, 5e-5);
    let rates = fit(0, &shaped(3, Poisson::blank(3, 1)), &data).model.emissions[0].means();
    assert_near(rates.values(), &[13.13, 19.71, 29.71], 4e-4);

    // Zucchini, MacDonald and Langrock also prefer three states by AIC.
    let models = (1..=4).map(|states| shaped(states, Poisson::blank(states, 1)));
    let all = unsmoothed(0)
        .compare(&Engine::new(), models, &data, Criterion::Aic, |_| Control::Continue)
        .unwrap();
    let three = &all.candidates[all.best];
    assert_eq!((all.best, three.parameters), (2, 11));
    assert_near(&[three.aic, three.bic], &[657.055 + 22.0, 657.055 + 11.0 * 107f64.ln()], 1e-6);
}

#[test]
fn response_times_and_geyser_waits_reach_the_best_known_fits() {
    let Some(times) = column("speed.csv", "rt") else { return };
    assert_reaches(gaussian(2), &times, -88.7308, 1e-3);
    assert_reaches(gaussian(3), &column("geyser.csv", "waiting").unwrap(), -1050.3263, 1e-3);
}

#[test]
fn a_genome_and_english_reach_the_best_known_fits() {
    let Some(fasta) = shared("lambda_phage.fa") else { return };
    assert_reaches(
        blank(2, 4),
        &letters(&fasta.lines().skip(1).collect::<String>()),
        -66678.0713,
        3e-3,
    );
    let english = letters(&shared("english_inaugural_50k.txt").unwrap());
    let reached =
        |&seed: &u64| fit(seed, &blank(2, 27), &english).log_likelihood > Some(-137627.96 - 0.05);
    assert!((0..10).filter(reached).count() >= 9);
}

#[test]
fn fits_are_as_good_as_the_true_model_in_every_family() {
    for family in FAMILIES {
        let reached = (0..10).filter(|&seed| {
            let truth =
                family.model(2 + seed as usize * 8 / 9, [0.9, 0.6][seed as usize % 2], seed);
            let data = drawn(&truth, 2000, seed);
            fit(seed, &truth, &data).log_likelihood.unwrap()
                >= Engine::new().score(&truth, &data).unwrap()
        });
        assert!(reached.count() >= 9, "{family:?}");
    }
}

#[test]
fn the_result_depends_on_neither_threads_nor_the_values_replaced() {
    for (seed, family) in (0..).zip(FAMILIES) {
        let data = drawn(&family.model(3, 0.8, seed), 26_000, 0);
        let fit = |threads: usize| {
            let training = Training { starts: Some(4), max_iterations: 20, ..seeded(9) };
            training.fit(
                &Engine::new().with_threads(threads),
                family.model(3, 0.1, threads as u64),
                &data,
            )
        };
        assert_eq!(fit(1).unwrap(), fit(3).unwrap(), "{family:?}");
    }
}

#[test]
fn the_result_does_not_depend_on_the_order_of_sequences() {
    let model = Family::Mixture(2).model(3, 0.8, 0);
    let data = drawn(&model, 150, 0);
    let fit = |order| fit(0, &model, &data.select(order).unwrap()).model;
    assert_same_model(&fit(&[0..40, 40..90, 90..150]), &fit(&[90..150, 0..40, 40..90]), 1e-6);
}

#[test]
fn the_result_does_not_depend_on_units() {
    let values = Family::Diagonal(1).model(3, 0.9, 1).sample(1000, 0).unwrap().rows;
    let usual = fit(0, &gaussian(3), &reals(values.values().to_vec())).model;
    for (scale, offset) in [(1e-9, 0.0), (1e12, 0.0), (1.0, 1e8)] {
        let data = reals(values.map(|value| scale * value + offset).into_values());
        let model = fit(0, &gaussian(3), &data).model;
        let means = model.emissions[0].means().map(|mean| (mean - offset) / scale);
        assert_near(means.values(), usual.emissions[0].means().values(), 2e-3);
        assert_near(model.chain.transitions.values(), usual.chain.transitions.values(), 2e-3);
    }
}

#[test]
fn only_without_smoothing_does_a_state_collapse() {
    for seed in 0..10 {
        let values = Family::Diagonal(1).model(2, 0.9, seed).sample(300, seed).unwrap().rows;
        let rounded = reals(values.map(|value| (2.0 * value).round()).into_values());
        assert!(fit(seed, &gaussian(3), &rounded).collapsed.is_empty(), "seed {seed}");

        let spiked = reals([&values.values()[..99], &[500.0]].concat());
        for (training, collapsed) in [(seeded(seed), vec![]), (unsmoothed(seed), vec![1])] {
            let found = training.fit(&Engine::new(), gaussian(2), &spiked).unwrap();
            assert_eq!(
                (found.model.emissions[0].means()[1][0], found.collapsed),
                (500.0, collapsed)
            );
        }
    }
}

#[test]
fn supplied_parameters_start_as_they_are() {
    let truth = Family::Diagonal(2).model(3, 0.9, 0);
    let (data, supplied) = (drawn(&truth, 500, 0), Family::Diagonal(2).model(3, 0.2, 1));
    let start = |initialise| {
        let training = Training { initialise, max_iterations: 0, ..seeded(0) };
        training.fit(&Engine::new(), supplied.clone(), &data).unwrap().model
    };
    assert_eq!(start(Params::MEANS | Params::COVARIANCES).chain, supplied.chain);
    assert_eq!(start(Params::START | Params::TRANSITIONS).emissions, supplied.emissions);
    assert_eq!(start(!Params::MEANS).emissions[0].means(), supplied.emissions[0].means());
}

#[test]
fn a_left_to_right_chain_keeps_its_zeros_and_finds_its_stages() {
    let chain = |stay: f64| {
        let entry = |i, j| {
            if i == 3 {
                f64::from(j == 3)
            } else if j == i {
                stay
            } else {
                (1.0 - stay) * f64::from(j == i + 1)
            }
        };
        Chain::new(vec![1.0, 0.0, 0.0, 0.0], Matrix::from_fn(4, 4, entry))
    };
    let rates = matrix(&[[9.0], [2.0], [14.0], [5.0]]);
    let truth = Hmm::new(chain(0.5), Poisson::new(rates.clone())).unwrap();
    // Short sequences, and one too long for the sample.
    for (count, stage) in [(40, 15), (1, 50_000)] {
        let mut simulation = Simulation::new(&truth, 0).unwrap();
        let values = (0..count * 4 * stage).map(|row| {
            simulation.restart(Some(row / stage % 4)).unwrap();
            simulation.next_row().unwrap().1[0]
        });
        let data = reals(values.collect()).with_lengths(&vec![4 * stage; count]).unwrap();
        let training = Training { initialise: Params::MEANS, ..seeded(0) };
        let model = training.fit(&Engine::new(), truth.clone(), &data).unwrap().model;
        assert_near(model.emissions[0].means().values(), rates.values(), 0.1);
        assert_eq!(model.chain.transitions.map(f64::ceil), truth.chain.transitions.map(f64::ceil));
    }
}

#[test]
fn end_probabilities_are_learned() {
    let mut truth = Hmm::new(coins().chain, Poisson::new(matrix(&[[1.0], [9.0]]))).unwrap();
    truth.chain.transitions = matrix(&[[0.8, 0.19], [0.1, 0.7]]);
    truth.chain.end = Some(vec![0.01, 0.2]);
    let samples: Vec<_> =
        (0..2000).map(|seed| truth.sample(usize::MAX, seed).unwrap().rows).collect();
    let lengths: Vec<usize> = samples.iter().map(Matrix::n_rows).collect();
    let data = reals(samples.into_iter().flat_map(Matrix::into_values).collect());
    assert_same_model(&fit(0, &truth, &data.with_lengths(&lengths).unwrap()).model, &truth, 0.03);
}

#[test]
fn known_states_and_uneven_priors_fix_the_labels() {
    let rates = matrix(&[[20.0], [2.0], [9.0]]);
    let chain = Family::Poisson(1).model(3, 0.9, 0).chain;
    let mut truth = Hmm::new(chain, Poisson::new(rates.clone())).unwrap();
    let sample = truth.sample(500_000, 0).unwrap();
    let data = sample.to_dataset(&truth).unwrap();
    let known = sample
        .states
        .iter()
        .enumerate()
        .map(|(row, &s)| if row / 300 == 1000 { s } else { u16::MAX });
    let labelled = data.clone().with_known_states(known.collect::<Vec<_>>()).unwrap();
    assert_near(fit(0, &truth, &labelled).model.emissions[0].means().values(), rates.values(), 0.1);

    truth.state_names = ["low", "middle", "high"].map(String::from).into();
    let sorted = fit(0, &truth, &data).model;
    assert_near(sorted.emissions[0].means().values(), &[2.0, 9.0, 20.0], 0.1);
    assert_eq!(sorted.state_names, truth.state_names);

    let prior = Hyperparameter::Each(matrix(&[[1.0, 1.0, 500.0], [500.0, 1.0, 1.0]]));
    let model = shaped(2, Categorical::blank(2, 3).map(|family| Categorical { prior, ..family }));
    let found =
        fit(0, &model, &symbols(&[[0, 0, 0, 2, 2, 2, 1].repeat(9)])).model.emissions[0].means();
    assert!(found[0][2] > 0.9 && found[1][0] > 0.9);
}

#[test]
fn a_symbol_outside_the_sample_stays_possible() {
    let mut values = Family::Categorical(3).model(2, 0.9, 0).sample(1_000_000, 0).unwrap().rows;
    (0..8).for_each(|index| values[100_000 * index + 7][0] = 3.0 + index as f64);
    let found = fit(
        0,
        &blank(2, 11),
        &symbols(&[values.values().iter().map(|&x| x as u8).collect::<Vec<_>>()]),
    );
    assert!(found.log_likelihood.unwrap().is_finite());
}

#[test]
fn tiny_constant_and_missing_data_are_fitted() {
    let cases =
        [vec![3.0], vec![3.0, 4.0], vec![3.0; 50], vec![f64::NAN; 5], vec![1.0, f64::NAN, 2.0]];
    for (values, states) in cases.iter().flat_map(|values| [(values, 1), (values, 4)]) {
        for model in [gaussian(states), blank(states, 5), shaped(states, Poisson::blank(states, 1))]
        {
            let found = fit(0, &model, &reals(values.clone()));
            assert!(found.model.validate().is_ok() && found.log_likelihood.unwrap().is_finite());
        }
    }
}

#[test]
fn bic_and_held_out_data_choose_the_true_number_of_states() {
    let truth = Family::Poisson(3).model(3, 0.8, 1);
    let (data, held_out) = (drawn(&truth, 1000, 0), drawn(&truth, 5000, 1));
    for criterion in [Criterion::Bic, Criterion::HeldOut(&held_out)] {
        let models = (1..=5).map(|states| shaped(states, Poisson::blank(states, 3)));
        let all =
            seeded(0).compare(&Engine::new(), models, &data, criterion, |_| Control::Continue);
        assert_eq!(all.unwrap().best, 2);
    }
}

#[test]
fn regimes_of_very_different_scales_are_told_apart() {
    let regimes = [(0.0, 0.0), (1.0, 1e-3), (5000.0, 300.0)];
    let cell = |row: usize| {
        let ((level, spread), noise) = (regimes[row / 40 % 3], (row as f64 * 12.9898).sin());
        level + spread * noise
    };
    let data = reals((0..3000).map(cell).collect());
    for seed in 0..12 {
        let means = fit(seed, &gaussian(3), &data).model.emissions[0].means();
        assert_near(&means.values()[..2], &[0.0, 1.0], 1e-3);
    }
    let count = |row: usize| 1000f64.powi((row / 40 % 3) as i32) + (row * row % 3) as f64;
    let data = reals((0..3000).map(count).collect());
    for seed in 0..12 {
        let rates = fit(seed, &shaped(3, Poisson::blank(3, 1)), &data).model.emissions[0].means();
        assert_near(rates.values(), &[1.0, 1e3, 1e6], 1.0);
    }
}
