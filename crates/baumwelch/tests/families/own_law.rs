//! A family from outside the library: a gamma law, with no formula for its M-step.

use baumwelch::emission::{Feature, Law, Rng, Support, register};
use baumwelch::{Chain, Dataset, Emission, Engine, Hmm, Matrix, Observations, Training};
use rand::distr::Distribution;

use crate::cases::*;
use crate::gradient::assert_gradient;

baumwelch::parameters! {
    /// Positive numbers.
    struct Waits as "waits" {
        means: MEANS in Positive,
        shapes: COVARIANCES in Positive,
    }
    prior NoPrior {}
}

impl Law for Waits {
    type Values = [f64; 2];
    type Remainder = ();

    const SUPPORT: Support = Support::Positive;
    const FEATURES: &[Feature] = &[Feature::Value, Feature::Log, Feature::One];

    fn coefficients([mean, shape]: [f64; 2]) -> impl IntoIterator<Item = f64> {
        [-shape / mean, shape - 1.0, shape * (shape / mean).ln() - libm::lgamma(shape)]
    }

    fn moments([mean, shape]: [f64; 2]) -> (f64, f64) {
        (mean, mean * mean / shape)
    }

    fn start(mean: f64, variance: f64) -> [f64; 2] {
        [mean, mean * mean / variance]
    }

    fn sampler([mean, shape]: [f64; 2]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        let gamma = rand_distr::Gamma::new(shape, mean / shape).ok()?;
        Some(move |rng: &mut Rng| gamma.sample(rng))
    }
}

fn truth() -> Hmm {
    let table = |rows: [[f64; 2]; 2]| Matrix::from_rows(&rows).unwrap();
    let waits = Waits::new(table([[1.0, 5.0], [6.0, 2.0]]), table([[1.0, 3.0], [4.0, 3.0]]));
    let chain = Chain::new(vec![0.5, 0.5], table([[0.9, 0.1], [0.2, 0.8]]));
    Hmm::new(chain, Emission::custom(waits)).unwrap()
}

#[test]
fn its_density_is_the_textbook_one() {
    let rows = Matrix::from_rows(&[[2.0, f64::NAN], [f64::NAN, 5.0]]).unwrap();
    let got = Engine::new().log_likelihoods(&truth(), &dataset(&rows)).unwrap();
    // An exponential at 2, and x² e^(-3x/5) (3/5)³ / 2 at 5.
    let want = [-2.0, (25.0 * (-3f64).exp() * 0.216 / 2.0).ln()];
    assert_close(&[got[0][0], got[1][0]], &want, 1e-14, "densities");
    let zero = Matrix::filled(1, 2, 0.0);
    let error = Engine::new().score(&truth(), &dataset(&zero)).unwrap_err();
    assert!(error.to_string().contains("above 0"), "{error}");
}

#[test]
fn it_is_found_trained_shared_and_saved() {
    let rows = rows(&truth(), 20_000, 0.1, &mut rng(0));
    let blank = Hmm::new(Chain::uniform(2).unwrap(), Emission::custom(Waits::blank(2, 2).unwrap()))
        .unwrap();
    let fit =
        |model| Training::default().fit(&Engine::new(), model, &dataset(&rows)).unwrap().model;
    let law = |model: &Hmm| match &model.emissions[0] {
        Emission::Custom(custom) => custom.downcast::<Waits>().unwrap().clone(),
        other => panic!("{other:?}"),
    };
    let (found, want) = (law(&fit(blank.clone())), law(&truth()));
    assert_close(found.means.values(), want.means.values(), 0.03, "means");
    assert_close(found.shapes.values(), want.shapes.values(), 0.05, "shapes");

    let shared = fit(Hmm { shared: vec!["shapes".parse().unwrap()], ..blank });
    assert_eq!(law(&shared).shapes[0], law(&shared).shapes[1]);
    let text = shared.to_json().unwrap();
    assert!(Hmm::from_json(&text).unwrap_err().to_string().contains("\"waits\" is not one of"));
    register::<Waits>();
    assert_eq!(Hmm::from_json(&text).unwrap(), shared);
}

#[test]
fn whole_numbers_give_the_same_statistics_as_integers_and_as_reals() {
    let waits = Waits::new(Matrix::filled(2, 1, 3.0), Matrix::filled(2, 1, 2.0));
    let model = Hmm::new(truth().chain, Emission::custom(waits)).unwrap();
    let cells: Vec<u8> = [2, 5, 3, 9].repeat(500);
    let reals = Observations::reals(Vec::from_iter(cells.iter().map(|&it| it.into())), 1).unwrap();
    let [got, want] = [Observations::symbols(cells), reals]
        .map(|rows| Engine::new().e_step(&model, &Dataset::new(rows).unwrap()).unwrap());
    assert_close(&got.emissions[0], &want.emissions[0], 1e-12, "sums");
}

#[test]
fn it_has_a_gradient_without_a_formula() {
    let rng = &mut rng(0);
    assert_gradient(&truth(), &dataset(&rows(&truth(), 200, 0.1, rng)), rng, "waits");
}
