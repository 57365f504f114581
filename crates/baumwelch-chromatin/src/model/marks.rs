//! ChromHMM's emissions, as a law for the library's engine.

use baumwelch::emission::{Bernoulli, Feature, Law, Rng, Support};

baumwelch::parameters! {
    /// Binary marks whose two weights need not sum to 1.
    pub(crate) struct Marks as "chromhmm_marks" {
        present: PROBABILITIES in Probability,
        absent: PROBABILITIES in Probability,
        /// The same in every entry. A bin that no state can emit gets it in all.
        floor: PROBABILITIES in Probability,
    }
    prior NoPrior {}
}

impl Law for Marks {
    type Values = [f64; 3];
    type Remainder = ();

    const SUPPORT: Support = Support::Marks;
    const FEATURES: &[Feature] = &[Feature::Value, Feature::Complement];

    fn coefficients([present, absent, _]: [f64; 3]) -> impl IntoIterator<Item = f64> {
        [present.ln(), absent.ln()]
    }

    fn impossible_likelihood(&self) -> Option<f64> {
        Some(self.floor[0][0]).filter(|&floor| floor > 0.0)
    }

    fn moments([present, ..]: [f64; 3]) -> (f64, f64) {
        Bernoulli::moments([present])
    }

    fn start(mean: f64, _: f64) -> [f64; 3] {
        [mean, 1.0 - mean, 0.0]
    }

    fn sampler([present, ..]: [f64; 3]) -> Option<impl Fn(&mut Rng) -> f64 + Sync> {
        Bernoulli::sampler([present])
    }
}

#[cfg(test)]
mod tests {
    use baumwelch::{Chain, Dataset, Emission, Engine, Hmm, Matrix, Observations};

    use super::*;

    #[test]
    fn absence_has_its_own_weight_and_the_floor_lifts_only_impossible_bins() {
        let column = |first, second| Matrix::from_rows(&[[first], [second]]).unwrap();
        let bins = Dataset::new(Observations::symbols(vec![1u8, 0])).unwrap();
        for floor in [0.0, 1e-10] {
            let want = [1e-20, 0.0, floor, floor];
            let marks = Marks::new(column(1e-20, 0.0), column(0.0, 0.0), column(floor, floor));
            let model = Hmm::new(Chain::uniform(2).unwrap(), Emission::custom(marks)).unwrap();
            assert_eq!(
                Engine::new().log_likelihoods(&model, &bins).unwrap().values(),
                want.map(f64::ln)
            );
        }
    }
}
