//! Named parameters: their domains, their priors, and which of them are free.

mod hyperparameter;
mod selector;
mod spec;
mod tables;
mod update;

pub use hyperparameter::{Hyperparameter, is_default};
pub use selector::Selector;
pub use spec::{Domain, Params, Spec};
pub use tables::{Setting, Tables};
pub(crate) use update::{
    Dirichlet, Groups, SMOOTHING_ROWS, Update, all_free, gradient_of_counts, is_free_alone,
    start_distributions,
};
