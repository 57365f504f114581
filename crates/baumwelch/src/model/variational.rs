//! The steps of variational Bayes (MacKay, 1997; Beal, 2003).
//!
//! The E-step is forward-backward with each weight replaced by the exponential of its expected
//! logarithm. The M-step adds the statistics to the prior. The lower bound on the evidence is the
//! E-step's log normaliser less the posterior's divergence from the prior.

use super::hmm::Hmm;
use super::hyperparameters::{Hyperparameters, Variational};
use super::lower::Valid;
use super::objective::{MStep, Objective};
use crate::data::Dataset;
use crate::dynamics::Chain;
use crate::emission::{Conjugate, Emission, dirichlet};
use crate::engine::{Output, Pass, Problem, Statistics};
use crate::error::{Error, Result};
use crate::exec::Engine;
use crate::matrix::Matrix;
use crate::params::Hyperparameter;

/// A state with fewer expected rows than this is empty.
const EMPTY_ROWS: f64 = 0.5;

fn refusal(reason: &str) -> Error {
    Error::invalid("variational Bayes", reason)
}

impl Hmm {
    /// The same model, to be trained by variational Bayes, with its prior and posterior unset.
    ///
    /// Training then maximises a lower bound on the evidence, and states that the data do not need
    /// empty out. Scoring, decoding and sampling use the parameters, which are the posterior's
    /// means. [`Engine::e_step`] and [`m_step`](Self::m_step) are the variational steps.
    pub fn into_variational(self) -> Result<Self> {
        let unset = Hyperparameters::unset(&self.emissions)?;
        let variational =
            Variational { prior: unset.clone(), posterior: unset, wishart_variances: false };
        Ok(Self { variational: Some(variational), ..self })
    }

    /// The states that fewer than half a row fell to, by the counts in the posterior's chain.
    pub fn empty_states(&self) -> Vec<usize> {
        let Ok(Variational { prior, posterior, .. }) = self.complete_variational() else {
            return Vec::new();
        };
        let arrivals = |it: &Hyperparameters, state: usize| {
            it.start
                .rows()
                .chain(it.transitions.rows())
                .filter_map(|row| row.get(state))
                .sum::<f64>()
        };
        let is_empty =
            |&state: &usize| arrivals(posterior, state) - arrivals(prior, state) < EMPTY_ROWS;
        (0..self.n_states()).filter(is_empty).collect()
    }

    /// Fails if anything in an otherwise valid model is at odds with `variational`.
    pub(super) fn validate_variational(&self, variational: &Variational) -> Result<()> {
        self.emissions.iter().try_for_each(|it| Conjugate::unset(it).map(drop))?;
        if !self.fixed.is_empty() || !self.shared.is_empty() {
            return Err(refusal("it cannot fix or share parameters"));
        }
        if !self.covariates.is_empty() {
            return Err(refusal("it takes no covariates"));
        }
        let mut settings = self.emissions.iter().flat_map(|it| it.tables().priors());
        if !(self.chain.start_prior.is_one() && self.chain.transition_prior.is_one())
            || settings.any(|(setting, value)| *value != Hyperparameter::Same(setting.flat))
        {
            return Err(refusal("it has its own prior, so the chain and emissions must have none"));
        }
        self.chain.refuse_durations("variational Bayes")?;
        if !self.chain.is_plain() {
            return Err(refusal(
                "a chain with covariates or a stationary start has no conjugate prior",
            ));
        }
        variational.validate(&self.chain, &self.emissions)
    }

    pub(crate) fn complete_variational(&self) -> Result<&Variational> {
        let variational = self.variational.as_ref();
        let complete =
            variational.filter(|it| it.prior.is_complete() && it.posterior.is_complete());
        complete.ok_or_else(|| refusal("the model lacks its prior or its posterior; train it"))
    }

    /// Gives the prior's unset tables their defaults for `data`, which the model can read.
    pub(crate) fn complete_prior(&mut self, engine: &Engine, data: &Dataset) {
        let (states, moves) = (self.n_states(), self.chain.moves().n_columns());
        let Some(Variational { prior, wishart_variances, .. }) = &mut self.variational else {
            return;
        };
        prior.start.fill_if_empty(|| dirichlet::weak((1, states)));
        prior.transitions.fill_if_empty(|| dirichlet::weak((states, moves)));
        for ((prior, emission), rows) in
            prior.emissions.iter_mut().zip(&self.emissions).zip(data.parts())
        {
            prior.complete(emission, *wishart_variances, engine.isa(), rows);
        }
    }

    /// Makes the parameters the means of the posterior, which must be complete.
    pub(crate) fn summarise_posterior(&mut self) {
        let Some(Variational { posterior, .. }) = &self.variational else { return };
        fill_chain(&mut self.chain, posterior, dirichlet::means);
        posterior.emissions.iter().zip(&mut self.emissions).for_each(|(it, own)| it.summarise(own));
    }

    /// The chain of the variational E-step, whose rows sum to less than 1: each weight is the
    /// exponential of a probability's expected logarithm.
    pub fn expected_chain(&self) -> Result<Chain> {
        self.validate()?;
        self.complete_variational().map(|it| expected_chain(&self.chain, &it.posterior))
    }

    /// The E-step of a valid model. Its `log_likelihood` is the log normaliser.
    pub(super) fn variational_e_step(&self, engine: &Engine, data: &Dataset) -> Result<Statistics> {
        self.with_expected_problem(engine, data, |valid, problem| {
            Ok(valid.lift(Pass::new(problem).weighted().count(Output::Discard)?))
        })
    }

    /// Runs `pass` on the problem in which each weight has its expected logarithm.
    fn with_expected_problem<T>(
        &self,
        engine: &Engine,
        data: &Dataset,
        pass: impl FnOnce(Valid, &Problem) -> Result<T>,
    ) -> Result<T> {
        let Variational { posterior, wishart_variances, .. } = self.complete_variational()?;
        let mut weights =
            Self::unchecked(expected_chain(&self.chain, posterior), self.emissions.clone());
        posterior
            .emissions
            .iter()
            .zip(&mut weights.emissions)
            .for_each(|(it, own)| it.summarise(own));

        let valid = Valid::after_m_steps(&weights);
        let mut problem = valid.lower(engine, data)?;
        let own = std::mem::take(&mut problem.emissions).into_iter();
        for ((mut kernels, posterior), summary) in
            own.zip(&posterior.emissions).zip(&weights.emissions)
        {
            kernels.evaluator = posterior.evaluator(summary, *wishart_variances, kernels.evaluator);
            problem.emissions.push(kernels);
        }
        pass(valid, &problem)
    }

    /// The posterior's Kullback-Leibler divergence from the prior, in a valid model.
    pub(super) fn divergence(&self) -> f64 {
        let Ok(Variational { prior, posterior, wishart_variances }) = self.complete_variational()
        else {
            return f64::NAN;
        };
        let of_emission = |(index, emission): (usize, &Emission)| {
            posterior.emissions[index].divergence(
                &prior.emissions[index],
                emission,
                *wishart_variances,
            )
        };
        dirichlet::divergence(&posterior.start, &prior.start)
            + dirichlet::divergence(&posterior.transitions, &prior.transitions)
            + self.emissions.iter().enumerate().map(of_emission).sum::<f64>()
    }
}

fn expected_chain(chain: &Chain, posterior: &Hyperparameters) -> Chain {
    let mut weights = chain.clone();
    fill_chain(&mut weights, posterior, |it| dirichlet::expected_logs(it).map(f64::exp));
    weights
}

/// Sets the chain's weights to `function` of their concentrations.
fn fill_chain(chain: &mut Chain, from: &Hyperparameters, function: impl Fn(&Matrix) -> Matrix) {
    chain.start = function(&from.start).into_values();
    chain.edit_moves(|moves| *moves = function(&from.transitions));
}

impl Objective {
    /// Makes the free tables of the posterior those that `statistics` give. A failure changes nothing.
    pub(super) fn variational_m_step(
        &self,
        model: &mut Hmm,
        statistics: &Statistics,
    ) -> Result<MStep> {
        let Variational { prior, posterior, .. } = model.complete_variational()?;
        let (mut posterior, mut emissions) = (posterior.clone(), model.emissions.clone());
        for (index, (own, summary)) in
            posterior.emissions.iter_mut().zip(&mut emissions).enumerate()
        {
            let mut sums = statistics.emissions[index].clone();
            summary.family().recentre(&mut sums, &statistics.centres[index]);
            own.update(&prior.emissions[index], summary, &sums, self.of(Some(index)));
            own.summarise(summary);
            summary.family().validate(model.n_states())?;
        }
        let Statistics { start, transitions, end, .. } = statistics;
        let chain = self.of(None);
        if chain.changes(0) {
            posterior.start = dirichlet::updated(&prior.start, start);
        }
        if chain.changes(1) {
            let counts = model.chain.move_counts(transitions, end);
            posterior.transitions = dirichlet::updated(&prior.transitions, counts.values());
        }
        fill_chain(&mut model.chain, &posterior, dirichlet::means);
        model.emissions = emissions;
        if let Some(variational) = &mut model.variational {
            variational.posterior = posterior;
        }
        let empty = statistics.each_visits().enumerate().filter(|&(_, rows)| rows < EMPTY_ROWS);
        Ok(MStep { unvisited: empty.map(|(state, _)| state).collect(), collapsed: Vec::new() })
    }

    /// Raises a complete posterior to the floors that an M-step would keep, and summarises it.
    pub(crate) fn constrain_posterior(&self, model: &mut Hmm) {
        let Some(Variational { prior, posterior, .. }) = &mut model.variational else { return };
        for (index, own) in posterior.emissions.iter_mut().enumerate() {
            own.constrain(&prior.emissions[index], &model.emissions[index], self.of(Some(index)));
        }
        model.summarise_posterior();
    }
}

impl Engine {
    /// Rows × states: each row's expected log-likelihood under a variational model's posterior.
    pub fn expected_log_likelihoods(&self, model: &Hmm, data: &Dataset) -> Result<Matrix> {
        model.validate()?;
        model.with_expected_problem(self, data, |_, problem| Ok(problem.log_likelihoods()))
    }

    /// The lower bound on the log evidence for `data` that a variational model's posterior gives.
    /// No constant is left out, so it compares models of any size and family.
    pub fn lower_bound(&self, model: &Hmm, data: &Dataset) -> Result<f64> {
        model.complete_variational()?;
        Ok(self.e_step(model, data)?.log_likelihood - model.divergence())
    }
}
