//! What a model does about its covariates before it is trained.

use super::hmm::Hmm;
use crate::data::{Covariate, CovariateSpread, Dataset, Design};
use crate::dynamics::{Chain, Effects};
use crate::error::Result;
use crate::exec::Engine;
use crate::matrix::Matrix;

impl Hmm {
    /// Lets these of its covariates drive the transitions, with slopes of 0 to begin with.
    pub fn with_transition_covariates(mut self, names: &[String]) -> Result<Self> {
        let moves = self.chain.transitions.values().len();
        self.chain.transition_effects = Effects::blank(&self.covariates, names, moves)?;
        Ok(self)
    }

    /// Lets these of its covariates drive the start, with slopes of 0 to begin with.
    pub fn with_start_covariates(mut self, names: &[String]) -> Result<Self> {
        self.chain.start_effects = Effects::blank(&self.covariates, names, self.n_states())?;
        Ok(self)
    }

    /// The constant chain of a row with these values of the model's covariates.
    pub fn chain_at(&self, covariates: &[f64]) -> Result<Chain> {
        self.validate()?;
        Covariate::check_row(&self.covariates, covariates, 0, 0)?;
        let (chain, driven) = (&self.chain, self.driven()?);
        let start = driven.start(chain, covariates).into_owned();
        Ok(Chain {
            start,
            transitions: driven.transitions(chain, covariates).into_owned(),
            ..chain.plain()
        })
    }

    /// For any effects of covariates on the transitions, and any on the start: their slopes, after a
    /// first column of intercepts. An intercept is the log-odds where every number is 0 and every
    /// text at its first level, and -∞ for an outcome that is impossible.
    pub fn logit_coefficients(&self) -> Result<[Option<Matrix>; 2]> {
        self.validate()?;
        let of = |effects: &Option<Effects>, probabilities| {
            effects
                .as_ref()
                .map(|it| it.coefficients(&self.covariates, probabilities, self.n_states()))
                .transpose()
        };
        let Chain { transition_effects, transitions, start_effects, start, .. } = &self.chain;
        Ok([of(transition_effects, transitions.values())?, of(start_effects, start)?])
    }

    /// The names of the covariates in each linear predictor that applies to every row.
    fn predictors(&self) -> Vec<&[String]> {
        let of_emissions =
            self.emissions.iter().filter_map(|it| Some(&it.regressors()?.covariates[..]));
        self.chain
            .transition_effects
            .iter()
            .map(|it| &it.covariates[..])
            .chain(of_emissions)
            .collect()
    }

    /// Fails if the covariates of a predictor are collinear in data with this `spread`. A model that
    /// is about to be initialised on a checked `sample` also takes any centres and scales that it lacks.
    pub(crate) fn adapt_to(
        &mut self,
        spread: &CovariateSpread,
        sample: Option<&Dataset>,
    ) -> Result<()> {
        for names in self.predictors() {
            spread.rows.check_rank(&self.covariates, names, "every row")?;
        }
        if let Some(Effects { covariates, .. }) = &self.chain.start_effects {
            spread.first_rows.check_rank(
                &self.covariates,
                covariates,
                "the first row of every sequence",
            )?;
        }
        if let Some(sample) = sample {
            // Slopes that were given without a centre are about 0.
            let of_chain =
                self.chain.effects().into_iter().flatten().map(|it| (&it.covariates, &it.slopes));
            let of_emissions = self.emissions.iter().filter_map(|it| it.regressors());
            for (names, slopes) in
                of_chain.chain(of_emissions.map(|it| (&it.covariates, &it.covariate_slopes)))
            {
                let terms = Design::new(&self.covariates, names)?.terms;
                for (slope, term) in slopes.values().iter().zip(terms.iter().cycle()) {
                    if term.level.is_none() && *slope != 0.0 {
                        self.covariates[term.column].centre = Some(term.centre);
                    }
                }
            }
            let on_chain = self.chain.effects().into_iter().flatten().flat_map(|it| &it.covariates);
            spread.standardise(&mut self.covariates, &Vec::from_iter(on_chain), sample);
        }
        Ok(())
    }
}

impl Engine {
    /// How the covariates of `model` vary in `data`.
    pub fn covariate_spread(&self, model: &Hmm, data: &Dataset) -> Result<CovariateSpread> {
        model.validate()?;
        data.check(model, self)?;
        Ok(CovariateSpread::new(&model.covariates, data, model.first_hidden_row()))
    }
}
