//! What the states emit. Each family is one file and one line of `families!`.

mod bernoulli;
mod categorical;
mod family;
mod gaussian;
mod gaussian_mixture;
mod hyperparameter;
mod linear;
mod log_likelihoods;
mod multinomial;
mod negative_binomial;
mod normal;
mod poisson;

use serde::{Deserialize, Serialize};

pub use bernoulli::{Bernoulli, Beta};
pub use categorical::Categorical;
pub(crate) use family::{Evaluator, Family, Sampler};
pub use gaussian::Gaussian;
pub use gaussian_mixture::GaussianMixture;
pub use hyperparameter::Hyperparameter;
pub use log_likelihoods::LogLikelihoods;
pub use multinomial::Multinomial;
pub use negative_binomial::{CountPrior, NegativeBinomial};
pub use normal::{CovarianceType, Covariances, NormalPrior};
pub use poisson::{Gamma, Poisson};

macro_rules! families {
    ($($family:ident = $name:literal,)*) => {
        /// The distribution of one block of columns in each state.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "family")]
        pub enum Emission {$(
            #[doc = concat!("See [`", stringify!($family), "`].")]
            #[serde(rename = $name)]
            $family($family),
        )*}

        impl Emission {
            /// The family's name in model files.
            pub fn name(&self) -> &'static str {
                match self {$(Self::$family(_) => $name,)*}
            }

            pub(crate) fn family(&self) -> &dyn Family {
                match self {$(Self::$family(family) => family,)*}
            }

            pub(crate) fn family_mut(&mut self) -> &mut dyn Family {
                match self {$(Self::$family(family) => family,)*}
            }
        }

        $(impl From<$family> for Emission {
            fn from(family: $family) -> Self {
                Self::$family(family)
            }
        })*
    };
}

families! {
    Categorical = "categorical",
    Bernoulli = "bernoulli",
    Multinomial = "multinomial",
    Poisson = "poisson",
    NegativeBinomial = "negative_binomial",
    Gaussian = "gaussian",
    GaussianMixture = "gaussian_mixture",
    LogLikelihoods = "log_likelihoods",
}

impl Emission {
    /// The number of columns that it reads.
    pub fn width(&self) -> usize {
        self.family().width()
    }

    /// What each state of a valid model emits on average: states × columns, or for a
    /// categorical column states × symbols.
    pub fn means(&self) -> crate::Matrix {
        self.family().means()
    }

    /// The variance about each entry of [`means`](Self::means).
    pub fn variances(&self) -> crate::Matrix {
        self.family().variances()
    }
}
