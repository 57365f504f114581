//! One M-step against its closed form, under priors, with posteriors from path enumeration.

use baumwelch::emission::*;
use baumwelch::{Engine, Hmm, Matrix, Params};

use crate::cases::*;
use crate::oracle;

const STATES: usize = 9;
const WIDTH: usize = 6;

struct Step {
    before: Emission,
    after: Emission,
    rows: Matrix,
    posteriors: Matrix,
    sums: Vec<f64>,
}

impl Step {
    fn new(case: Case) -> Self {
        let rng = &mut rng(1);
        let mut model = case.model(STATES, WIDTH, rng);
        add_prior(&mut model, rng);
        let (rows, lengths) = (rows(&model, 300, 0.3, rng), [2, 1].repeat(100));
        let (before, posteriors) =
            (model.emissions[0].clone(), oracle::enumerate(&model, &rows, &lengths).1);
        let mut statistics =
            Engine::new().e_step(&model, &dataset(&rows).with_lengths(&lengths).unwrap()).unwrap();
        model.m_step(&statistics, Params::all()).unwrap();
        Self {
            before,
            after: model.emissions.remove(0),
            rows,
            posteriors,
            sums: statistics.emissions.remove(0),
        }
    }

    /// States × columns: Σ posterior × `term(cell)` over the cells that are present.
    fn expected(&self, term: impl Fn(f64) -> f64) -> Matrix {
        Matrix::from_fn(STATES, WIDTH, |state, column| {
            let present = self
                .rows
                .rows()
                .zip(self.posteriors.rows())
                .filter(|(row, _)| !row[column].is_nan());
            present.map(|(row, posteriors)| posteriors[state] * term(row[column])).sum()
        })
    }
}

fn each(setting: &Hyperparameter) -> &Matrix {
    let Hyperparameter::Each(values) = setting else {
        panic!("the cases give every entry a value")
    };
    values
}

#[test]
fn a_mark_becomes_its_share_of_the_rows_that_have_or_lack_it() {
    let step = Step::new(Case::Bernoulli);
    let Emission::Bernoulli(before) = &step.before else { panic!() };
    let (present, absent) = (step.expected(|x| x), step.expected(|x| 1.0 - x));
    let counts = before.counts(&step.sums).unwrap();
    assert_close(counts.0.values(), present.values(), 1e-12, "present");
    assert_close(counts.1.values(), absent.values(), 1e-12, "absent");
    let (alpha, beta) = (each(&before.prior.alpha), each(&before.prior.beta));
    let want = Matrix::from_fn(STATES, WIDTH, |i, j| {
        (present[i][j] + alpha[i][j] - 1.0)
            / (present[i][j] + absent[i][j] + alpha[i][j] + beta[i][j] - 2.0)
    });
    assert_close(step.after.means().values(), want.values(), 1e-12, "probabilities");
}

#[test]
fn a_rate_weighs_its_prior_against_its_own_rows() {
    let step = Step::new(Case::Poisson);
    let Emission::Poisson(Poisson { prior, .. }) = &step.before else { panic!() };
    let (total, rows) = (step.expected(|x| x), step.expected(|_| 1.0));
    let want = Matrix::from_fn(STATES, WIDTH, |i, j| {
        (total[i][j] + each(&prior.shape)[i][j] - 1.0) / (rows[i][j] + each(&prior.rate)[i][j])
    });
    assert_close(step.after.means().values(), want.values(), 1e-12, "rates");
}

#[test]
fn full_covariances_take_the_conditional_moments_of_missing_cells() {
    let step = Step::new(Case::Gaussian(CovarianceType::Full));
    let (Emission::Gaussian(before), Emission::Gaussian(after)) = (&step.before, &step.after)
    else {
        panic!()
    };
    let prior = &before.prior;
    for state in 0..STATES {
        let covariance = oracle::covariance(&before.covariances, state, 0, WIDTH);
        let rows = step
            .rows
            .rows()
            .zip(step.posteriors.rows())
            .filter(|(row, _)| row.iter().any(|cell| !cell.is_nan()));
        let rows: Vec<_> = rows
            .map(|(row, weights)| {
                (weights[state], oracle::condition(&before.means[state], covariance.clone(), row))
            })
            .collect();
        let sum = |term: &dyn Fn(&oracle::Conditional) -> f64| {
            rows.iter().map(|(weight, row)| weight * term(row)).sum::<f64>()
        };
        let (centre, pull) = (&each(&prior.mean)[state], each(&prior.mean_weight)[state][0]);
        let mean: Vec<f64> = (0..WIDTH)
            .map(|i| (sum(&|row| row.mean[i]) + pull * centre[i]) / (sum(&|_| 1.0) + pull))
            .collect();
        let want = Matrix::from_fn(WIDTH, WIDTH, |i, j| {
            let scatter = sum(&|row| {
                (row.mean[i] - mean[i]) * (row.mean[j] - mean[j]) + row.covariance[i][j]
            });
            let imagined = pull * (mean[i] - centre[i]) * (mean[j] - centre[j])
                + each(&prior.scatter)[state][i * WIDTH + j];
            (scatter + imagined) / (sum(&|_| 1.0) + each(&prior.count)[state][0])
        });
        assert_close(&after.means[state], &mean, 1e-12, "mean");
        assert_close(&after.covariances.values[state], want.values(), 1e-12, "covariance");
    }
}

#[test]
fn moments_about_other_means_give_the_same_update() {
    let rng = &mut rng(2);
    for case in normal_cases() {
        let mut model = case.model(3, 3, rng);
        let statistics =
            Engine::new().e_step(&model, &dataset(&rows(&model, 300, 0.2, rng))).unwrap();
        let mut other: Hmm = case.model(3, 3, rng);
        model.m_step(&statistics, Params::all()).unwrap();
        other.m_step(&statistics, Params::all()).unwrap();
        let (got, want) = (&other.emissions[0], &model.emissions[0]);
        assert_close(got.means().values(), want.means().values(), 1e-11, &format!("{case:?}"));
        assert_close(
            got.variances().values(),
            want.variances().values(),
            1e-11,
            &format!("{case:?}"),
        );
    }
}

#[test]
fn a_large_shape_is_found_in_few_iterations() {
    let one = |value| Matrix::filled(1, 1, value);
    let model = |mean, shape| {
        Hmm::new(
            baumwelch::Chain::uniform(1).unwrap(),
            NegativeBinomial::new(one(mean), one(shape)),
        )
        .unwrap()
    };
    let rows = rows(&model(10_000.0, 100.0), 5000, 0.0, &mut rng(3));
    let mut fitted = model(1.0, 1.0);
    climb(&mut fitted, &dataset(&rows), Params::all(), 30, "from shape 1");
    let Emission::NegativeBinomial(fitted) = &fitted.emissions[0] else { panic!() };
    assert_close(fitted.shapes.values(), &[100.0], 0.06, "shape");
}
