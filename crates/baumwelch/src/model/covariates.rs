//! What a model does about its covariates before it is trained.

use super::hmm::Hmm;
use crate::data::{CovariateSpread, Dataset};
use crate::error::Result;
use crate::exec::Engine;

impl Hmm {
    /// The names of the covariates in each linear predictor that applies to every row.
    fn predictors(&self) -> Vec<&[String]> {
        Vec::new()
    }

    /// Fails if the covariates of a predictor are collinear in data with this `spread`. A model that
    /// is about to be initialised also takes any centres and scales that it lacks from there.
    pub(crate) fn adapt_to(&mut self, spread: &CovariateSpread, initialises: bool) -> Result<()> {
        for names in self.predictors() {
            spread.rows.check_rank(&self.covariates, names, "every row")?;
        }
        if initialises {
            spread.standardise(&mut self.covariates);
        }
        Ok(())
    }
}

impl Engine {
    /// How the covariates of `model` vary in `data`.
    pub fn covariate_spread(&self, model: &Hmm, data: &Dataset) -> Result<CovariateSpread> {
        model.validate()?;
        data.check(model, self)?;
        Ok(CovariateSpread::new(&model.covariates, data))
    }
}
