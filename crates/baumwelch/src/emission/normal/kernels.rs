//! The kernels of normal components, whatever the form of their covariances.

use crate::data::Batch;
use crate::emission::evaluator::Evaluator;
use crate::exec::Isa;
use crate::math::{Lanes, reserve};

/// The kernels of an [`Evaluator`], over components in place of states.
pub(crate) trait Kernels: Send + Sync {
    /// The length of `scratch` that either kernel needs.
    fn room(&self, batch: Batch) -> usize;

    /// Writes `out[step][component]`: the component's offset plus its log density.
    fn log_densities(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut [Lanes]);

    /// Adds the moments of each component.
    fn add_moments(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut [Lanes],
    );

    /// Roughly the vector operations that `log_densities` spends per step and component.
    fn density_cost(&self) -> usize;
}

/// With a component for each state, the kernels are the evaluator.
impl Evaluator for Box<dyn Kernels + '_> {
    fn log_likelihoods(&self, isa: Isa, batch: Batch, out: &mut [Lanes], scratch: &mut Vec<Lanes>) {
        self.log_densities(isa, batch, out, reserve(scratch, self.room(batch)));
    }

    fn accumulate(
        &self,
        isa: Isa,
        batch: Batch,
        weights: &[Lanes],
        sums: &mut [f64],
        scratch: &mut Vec<Lanes>,
    ) {
        self.add_moments(isa, batch, weights, sums, reserve(scratch, self.room(batch)));
    }

    fn cost(&self) -> usize {
        self.density_cost()
    }
}
