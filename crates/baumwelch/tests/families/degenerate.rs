//! Data and parameters at the edges of what a family allows.

use baumwelch::emission::*;
use baumwelch::{Chain, Engine, Hmm, Matrix, Params, Training};
use rand::RngExt;

use crate::cases::*;
use crate::oracle;

fn model(states: usize, emission: impl Into<Emission>) -> Hmm {
    Hmm::new(Chain::uniform(states).unwrap(), emission).unwrap()
}

fn blank(states: usize, width: usize, kind: CovarianceType) -> Hmm {
    model(states, Gaussian::blank(states, width, kind).unwrap())
}

fn noise(rows: usize, width: usize) -> Matrix {
    blank(1, width, CovarianceType::Diagonal).sample(rows, 1).unwrap().rows
}

/// Two runs of 100 rows of unit noise, the second `gap` higher.
fn two_levels(width: usize, gap: f64) -> Matrix {
    let noise = noise(200, width);
    Matrix::from_fn(200, width, |t, j| noise[t][j] + if t < 100 { 0.0 } else { gap })
}

/// Those of a symmetric 2 × 2 matrix, the smaller first.
fn eigenvalues(matrix: &[f64]) -> [f64; 2] {
    let &[a, b, _, d] = matrix else { panic!() };
    [-1.0, 1.0].map(|sign| (a + d) / 2.0 + sign * b.hypot((a - d) / 2.0))
}

fn fit(model: Hmm, rows: &Matrix) -> baumwelch::Fit {
    Training::default().fit(&Engine::new(), model, &dataset(rows)).unwrap()
}

#[test]
fn zero_and_certain_probabilities_rule_rows_out() {
    let rng = &mut rng(1);
    let edges = Matrix::from_rows(&[[0.0, 1.0, 0.0], [0.5, 0.0, 0.5], [0.2, 0.3, 0.5]]).unwrap();
    let emissions: [Emission; 4] = [
        Bernoulli::new(edges.clone()).into(),
        Multinomial { trials: Some(2), ..Multinomial::new(edges.clone()) }.into(),
        Poisson::new(edges.clone()).into(),
        NegativeBinomial::new(edges.clone(), edges.map(|_| 2.0)).into(),
    ];
    for emission in emissions {
        for missing in [0.0, 0.3] {
            let mut model = model(3, emission.clone());
            let rows = rows(&model, 200, missing, rng);
            let want = oracle::log_densities(&model, &rows);
            assert!(want.values().contains(&f64::NEG_INFINITY));
            let got = Engine::new().log_likelihoods(&model, &dataset(&rows)).unwrap();
            assert_close(got.values(), want.values(), 1e-12, emission.name());
            add_prior(&mut model, rng);
            climb(&mut model, &dataset(&rows), Params::all(), 5, emission.name());
            assert_eq!(model.emissions[0].means()[1][1], 0.0);
        }
    }
}

#[test]
fn a_thousand_marks_and_large_counts_keep_their_precision() {
    let rng = &mut rng(2);
    let marks = Matrix::from_fn(3, 1000, |state, _| {
        [0.0, 1.0, 1e-9, 0.5][rng.random_range(state.min(1) * 2..4)]
    });
    let rates = uniform(3, 2, 900.0, 30_000.0, rng);
    for model in [model(3, Bernoulli::new(marks)), model(3, Poisson::new(rates))] {
        let rows = rows(&model, 30, 0.05, rng);
        let got = Engine::new().log_likelihoods(&model, &dataset(&rows)).unwrap();
        assert_close(
            got.values(),
            oracle::log_densities(&model, &rows).values(),
            1e-10,
            model.emissions[0].name(),
        );
    }
}

#[test]
fn a_fit_follows_the_units_and_the_origin() {
    for kind in KINDS {
        let rows = two_levels(3, 8.0);
        let want = fit(blank(2, 3, kind), &rows).model.emissions.remove(0);
        for (scale, offset) in [(1e-150, 0.0), (1e150, 0.0), (1e-3, 0.0), (1.0, 1e9)] {
            let got =
                fit(blank(2, 3, kind), &rows.map(|x| scale * x + offset)).model.emissions.remove(0);
            let context = format!("{kind:?} × {scale} + {offset}");
            assert_close(
                got.means().map(|x| (x - offset) / scale).values(),
                want.means().values(),
                1e-6,
                &context,
            );
            assert_close(
                got.variances().map(|x| x / scale / scale).values(),
                want.variances().values(),
                1e-6,
                &context,
            );
        }
    }
}

#[test]
fn states_a_million_deviations_apart_keep_their_own_variances() {
    for kind in KINDS {
        let near = fit(blank(2, 2, kind), &two_levels(2, 50.0));
        let far = fit(blank(2, 2, kind), &two_levels(2, 1e6));
        assert_close(
            far.model.emissions[0].variances().values(),
            near.model.emissions[0].variances().values(),
            1e-8,
            &format!("{kind:?}"),
        );
        assert_eq!(far.collapsed, [0; 0]);
    }
}

#[test]
fn a_fill_value_in_its_own_state_leaves_the_others_alone() {
    for kind in [CovarianceType::Spherical, CovarianceType::Diagonal, CovarianceType::Full] {
        let variances = |fill: f64| {
            let mut rows = two_levels(2, 20.0);
            rows[50].fill(fill);
            let mut start = Gaussian::blank(3, 2, kind).unwrap();
            start.means = Matrix::from_fn(3, 2, |state, _| [0.0, 20.0, fill][state]);
            start.covariances.values = start.covariances.values.map(|entry| 9.0 * entry);
            let mut model = model(3, start);
            assert_eq!(climb(&mut model, &dataset(&rows), Params::all(), 5, "fill value"), [2]);
            model.emissions[0].variances().values()[..4].to_vec()
        };
        for fill in [1e20, 9.97e36] {
            assert_close(&variances(fill), &variances(-9999.0), 1e-9, &format!("{kind:?}, {fill}"));
        }
    }
}

#[test]
fn constant_and_duplicated_columns_change_nothing_else() {
    let levels = two_levels(1, 20.0);
    let want = fit(blank(2, 1, CovarianceType::Full), &levels).model.emissions.remove(0);
    for kind in [CovarianceType::Diagonal, CovarianceType::Full] {
        for (slope, constant) in [(0.0, 0.0), (0.0, 0.1), (0.0, 1e9), (1.0, 0.0), (-3.0, 7.0)] {
            let rows =
                Matrix::from_fn(200, 2, |t, j| [levels[t][0], slope * levels[t][0] + constant][j]);
            let (got, context) =
                (fit(blank(2, 2, kind), &rows), format!("{kind:?}, {slope} x + {constant}"));
            let (means, variances) =
                (got.model.emissions[0].means(), got.model.emissions[0].variances());
            // The states' order may follow either column.
            let low = usize::from(means[0][0] > means[1][0]);
            assert_close(
                &[means[low][0], means[1 - low][0]],
                want.means().values(),
                1e-9,
                &context,
            );
            assert_close(
                &[variances[low][0], variances[1 - low][0]],
                want.variances().values(),
                1e-9,
                &context,
            );
            assert_eq!(got.collapsed, [0; 0], "{context}");
        }
    }
}

#[test]
fn a_state_on_tied_values_is_reported() {
    let levels = two_levels(2, 20.0);
    let rows = Matrix::from_fn(200, 2, |t, j| if t < 100 { 0.25 } else { levels[t][j] });
    for kind in [CovarianceType::Spherical, CovarianceType::Diagonal, CovarianceType::Full] {
        let mut start = Gaussian::blank(2, 2, kind).unwrap();
        start.means[1].fill(20.0);
        assert_eq!(
            climb(&mut model(2, start), &dataset(&rows), Params::all(), 5, "tied values"),
            [0],
            "{kind:?}"
        );
        assert_eq!(fit(blank(1, 2, kind), &rows.map(|_| 3.0)).collapsed, [0], "{kind:?}");
    }
}

#[test]
fn the_least_variance_holds_in_every_direction_and_touches_no_other() {
    let noise = noise(500, 2);
    let rows = Matrix::from_fn(500, 2, |t, j| noise[t][0] + [1e-3, -1e-3][j] * noise[t][1]);
    let along = |floor: Option<f64>| {
        let mut model = model(
            1,
            Gaussian {
                min_variance: floor,
                ..Gaussian::blank(1, 2, CovarianceType::Full).unwrap()
            },
        );
        climb(&mut model, &dataset(&rows), Params::all(), 4, "floored");
        let Emission::Gaussian(fitted) = &model.emissions[0] else { panic!() };
        eigenvalues(fitted.covariances.values.values())
    };
    assert!(along(None)[0] < 1e-5);
    assert_close(&along(Some(0.01)), &[0.01, along(None)[1]], 1e-12, "eigenvalues");
}

#[test]
fn a_variance_that_starts_below_its_floor_is_not_forced_up() {
    let rows = noise(300, 2).map(|x| 0.01 * x);
    for kind in KINDS {
        let mut start =
            Gaussian { min_variance: Some(1.0), ..Gaussian::blank(1, 2, kind).unwrap() };
        start.covariances.values = start.covariances.values.map(|x| 1e-3 * x);
        let mut model = model(1, start);
        climb(&mut model, &dataset(&rows), Params::all(), 4, &format!("{kind:?}"));
        assert_close(
            model.emissions[0].variances().values(),
            &[1e-3; 2],
            1e-12,
            &format!("{kind:?}"),
        );
    }
}

#[test]
fn a_mixture_starts_with_distinct_components() {
    for kind in KINDS {
        let blank = model(2, GaussianMixture::blank(2, 4, 3, kind).unwrap());
        let start = Training::default()
            .first_start(&Engine::new(), blank, &dataset(&two_levels(3, 5.0)))
            .unwrap();
        let Emission::GaussianMixture(start) = &start.emissions[0] else { panic!() };
        for (i, j) in
            (0..8).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|(i, j)| i / 4 == j / 4)
        {
            let distance: f64 =
                start.means[i].iter().zip(&start.means[j]).map(|(a, b)| (a - b).powi(2)).sum();
            assert!(distance > 0.5, "{kind:?}: components {i} and {j} are {distance} apart");
        }
    }
}

#[test]
fn a_row_beyond_all_range_is_impossible_rather_than_nan() {
    let rows = Matrix::from_rows(&[[1e308, -1e308, 1e308], [f64::NAN, 1e308, -1e308]]).unwrap();
    for case in normal_cases() {
        let got =
            Engine::new().log_likelihoods(&case.model(3, 3, &mut rng(3)), &dataset(&rows)).unwrap();
        assert_eq!(got.values(), [f64::NEG_INFINITY; 6], "{case:?}");
    }
}

#[test]
fn the_least_variance_survives_the_search_and_its_extrapolations() {
    let rows = two_levels(2, 4.0);
    for kind in KINDS {
        let blank = GaussianMixture::blank(3, 2, 2, kind).unwrap();
        let fitted =
            fit(model(3, GaussianMixture { min_variance: Some(4.0), ..blank }), &rows).model;
        let Emission::GaussianMixture(fitted) = &fitted.emissions[0] else { panic!() };
        for component in 0..6 {
            let covariance = oracle::covariance(&fitted.covariances, component, component / 2, 2);
            assert!(eigenvalues(covariance.values())[0] > 4.0 - 1e-9, "{kind:?}: {covariance:?}");
        }
    }
}
