//! What is particular to sizes, angles and zeros.

use std::f64::consts::{PI, TAU};

use baumwelch::emission::*;
use baumwelch::{Chain, Engine, Filter, Fit, Hmm, Matrix, Params, Training};

use crate::cases::{Rng, *};

fn column(values: &[f64]) -> Matrix {
    Matrix::new(values.len(), 1, values.to_vec()).unwrap()
}

fn two_states(emission: impl Into<Emission>) -> Hmm {
    sticky(Hmm::new(Chain::uniform(2).unwrap(), emission).unwrap())
}

fn default_fit(blank: Hmm, rows: &Matrix) -> Fit {
    Training::default().fit(&Engine::new(), blank, &dataset(rows)).unwrap()
}

/// Rows whose last third is stuck on one value.
fn stuck_rows(model: &Hmm, rng: &mut Rng) -> Matrix {
    let rows = rows(model, 600, 0.0, rng);
    let stuck = rows.values().iter().copied().find(|&cell| cell != 0.0).unwrap();
    Matrix::from_fn(600, 1, |t, _| if t < 400 { rows[t][0] } else { stuck })
}

#[test]
fn a_default_fit_gives_tied_values_a_state_that_stays_open() {
    let rng = &mut rng(1);
    for case in CONTINUOUS.into_iter().filter(|&case| case != Case::Exponential) {
        let rows = stuck_rows(&case.model(1, 1, rng), rng);
        let fit = default_fit(case.model(2, 1, rng), &rows);
        let (path, _) = Engine::new().viterbi(&fit.model, &dataset(&rows)).unwrap();
        assert!(path[400..].iter().all(|&state| state == path[599]), "{case:?}");
        assert!(path[..399].iter().all(|&state| state != path[599]), "{case:?}");
        assert_eq!(fit.collapsed, [0; 0], "{case:?}");
        let densities = Engine::new().log_likelihoods(&fit.model, &dataset(&rows)).unwrap();
        assert!(densities[599].iter().all(|&log| log < 7.0), "{case:?}: {:?}", &densities[599]);
    }
}

#[test]
fn without_smoothing_that_state_is_reported_as_collapsed() {
    let rng = &mut rng(2);
    for case in CONTINUOUS.into_iter().filter(|&case| case != Case::Exponential) {
        let rows = stuck_rows(&case.model(1, 1, rng), rng);
        let mut model = default_fit(case.model(2, 1, rng), &rows).model;
        let collapsed =
            climb(&mut model, &dataset(&rows), Params::all(), 200, &format!("{case:?}"));
        assert_eq!(collapsed.len(), 1, "{case:?}");
    }
}

#[test]
fn states_do_not_settle_on_single_rounded_values() {
    let law = GammaLaw::new(column(&[4.0, 12.0]), column(&[1.2, 3.0]));
    let rows = rows(&two_states(GammaFamily::from(law)), 3000, 0.0, &mut rng(3)).map(f64::ceil);
    let blank = Hmm::new(Chain::uniform(4).unwrap(), GammaFamily::blank(4, 1).unwrap()).unwrap();
    let variances = default_fit(blank, &rows).model.emissions[0].variances();
    assert!(variances.values().iter().all(|&variance| variance > 0.24), "{variances:?}");
}

#[test]
fn only_a_column_with_a_zero_gets_a_mass() {
    let table = |low, high| uniform(2, 2, low, high, &mut rng(4));
    let truth = two_states(Weibull::from(WeibullLaw::new(table(1.0, 9.0), table(1.0, 3.0))));
    // The search sees a sample of so many rows, which need not have the one zero.
    let mut rows = rows(&truth, 300_000, 0.0, &mut rng(4));
    rows[123_456][1] = 0.0;
    let model = default_fit(two_states(Weibull::blank(2, 2).unwrap()), &rows).model;
    let Emission::Weibull(weibull) = &model.emissions[0] else { unreachable!() };
    assert!(weibull.zero_masses.rows().all(|masses| masses[0] == 0.0 && masses[1] > 0.0));
    assert_eq!(model.n_parameters(!Params::CHAIN), 10);

    assert!(!truth.to_json().unwrap().contains("zero"));
    let error = Engine::new().score(&truth, &dataset(&rows)).unwrap_err().to_string();
    assert!(
        error.contains("position 123456, column 1: 0 is not a finite number above 0"),
        "{error}"
    );
}

#[test]
fn a_concentration_goes_to_the_zeros_and_not_to_the_rates() {
    let mut emission = Emission::from(ZeroInflatedPoisson::blank(2, 1).unwrap());
    assert!(emission.concentrate(3.0));
    let want = WithZeros { zero_prior: 3.0.into(), ..ZeroInflatedPoisson::blank(2, 1).unwrap() };
    assert_eq!(emission, want.into());
    assert!(!Emission::from(GammaFamily::blank(2, 1).unwrap()).concentrate(3.0));
}

#[test]
fn a_fit_of_angles_does_not_depend_on_where_the_circle_is_cut() {
    let truth = two_states(VonMises::new(column(&[PI, 0.3]), column(&[6.0, 2.0])));
    let rows = rows(&truth, 2000, 0.0, &mut rng(5));
    for blank in [
        two_states(VonMises::blank(2, 1).unwrap()),
        two_states(WrappedCauchy::blank(2, 1).unwrap()),
    ] {
        let [signed, positive] = [rows.clone(), rows.map(|angle| angle.rem_euclid(TAU))]
            .map(|rows| default_fit(blank.clone(), &rows).model.emissions[0].means());
        assert_close(signed.values(), positive.values(), 1e-4, "means");
        assert_close(
            signed.map(f64::abs).values(),
            &[0.3, PI],
            0.05,
            "the straighter state is first",
        );
    }
    let error = Engine::new().score(&truth, &dataset(&rows.map(f64::to_degrees))).unwrap_err();
    assert!(error.to_string().contains("radians"), "{error}");
}

#[test]
fn angles_are_forecast_and_shared_as_angles() {
    let mut model = two_states(WrappedCauchy::new(column(&[3.0, -3.0]), column(&[0.8, 0.8])));
    let forecast = Filter::new(model.clone()).unwrap().forecast(1).unwrap();
    let got = [forecast.means[0][0][0].abs(), forecast.variances[0][0][0]];
    assert_close(&got, &[PI, -2.0 * (0.8 * (PI - 3.0).cos()).ln()], 1e-12, "forecast");

    let rows = rows(&model, 500, 0.0, &mut rng(6));
    model.shared = vec!["means".parse().unwrap()];
    model.m_step(&Engine::new().e_step(&model, &dataset(&rows)).unwrap(), Params::all()).unwrap();
    assert!(model.emissions[0].means().values().iter().all(|mean| mean.abs() > 3.0));
}

#[test]
fn states_without_a_variance_are_found_and_sorted() {
    let truth =
        two_states(StudentT::new(column(&[9.0, -9.0]), column(&[1.0, 2.0]), column(&[1.0, 1.5])));
    let rows = rows(&truth, 4000, 0.0, &mut rng(7));
    let model = default_fit(two_states(StudentT::blank(2, 1).unwrap()), &rows).model;
    assert_close(model.emissions[0].means().values(), &[-9.0, 9.0], 0.02, "locations");
    assert_eq!(model.emissions[0].variances().values(), [f64::INFINITY; 2]);
}

/// Never change this file: it is what users have saved.
const VERSION_3: &str = include_str!("version-3-laws.json");

#[test]
fn a_saved_model_of_every_law_opens_whole_and_scores_the_same() {
    let model = opened_whole(VERSION_3);
    let mut filter = Filter::new(model).unwrap();
    filter.update(&[3.0, 0.0, 4.0, 0.5, 2.0, 1.0, 2.0, 1.5, 0.5, 1.0, -1.0]).unwrap();
    assert_close(&[filter.log_likelihood()], &[-22.24687275037124], 1e-12, "SciPy's value");
}
