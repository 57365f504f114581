//! The list of families. The model file, the command and Python all learn of them here.

use std::sync::{PoisonError, RwLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use super::custom::Custom;
use super::family::{Family, HasFamily, Shape};
pub use super::regression::parts::{LagForm, Link, Regression, Regressors};
use super::scalar::law::Law;
use crate::data::{Observations, Support};

use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::params::Tables;

macro_rules! families {
    ($($family:ident($type:ident) $(in $($module:ident)::+)?,)*) => {
        $($(pub use super::$($module)::+::*;)?)*

        /// The distribution of one block of columns in each state.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "family", rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Emission {
            $(#[doc = concat!("See [`", stringify!($type), "`].")] $family($type),)*
            /// A [`Law`] of your own.
            #[serde(untagged)]
            Custom(Custom),
            /// One of the others, with covariates or lags.
            #[serde(untagged)]
            Regression(Box<Regression<Emission>>),
        }

        impl Emission {
            pub(crate) fn family(&self) -> &dyn Family {
                match self {
                    $(Self::$family(family) => family,)*
                    Self::Custom(custom) => custom.as_family(),
                    Self::Regression(regression) => &**regression,
                }
            }

            pub(crate) fn family_mut(&mut self) -> &mut dyn Family {
                match self {
                    $(Self::$family(family) => family,)*
                    Self::Custom(custom) => custom.as_family_mut(),
                    Self::Regression(regression) => &mut **regression,
                }
            }
        }

        /// The fields of its base, and the regressors under one more key.
        impl Serialize for Regression<Emission> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                #[derive(Serialize)]
                struct Fields<'a, F> {
                    family: &'a str,
                    #[serde(flatten)]
                    base: &'a F,
                    regression: &'a Regressors,
                }
                let (family, regression) = (self.base.name(), &self.regressors);
                match &self.base {
                    $(Emission::$family(base) => {
                        Fields { family, base, regression }.serialize(serializer)
                    })*
                    _ => Err(ser::Error::custom("its family has no link")),
                }
            }
        }

        $(impl From<$type> for Emission {
            fn from(family: $type) -> Self {
                Self::$family(family)
            }
        })*

        const BUILT_IN: &[Maker] = &[$(|fields| read::<$type>(fields).map(Emission::from),)*];
    };
}

families! {
    Categorical(Categorical) in categorical,
    Bernoulli(Bernoulli) in scalar::bernoulli,
    Binomial(Binomial) in scalar::binomial,
    Multinomial(Multinomial) in multinomial,
    Poisson(Poisson) in scalar::poisson,
    ZeroInflatedPoisson(ZeroInflatedPoisson),
    NegativeBinomial(NegativeBinomial) in scalar::negative_binomial,
    ZeroInflatedNegativeBinomial(ZeroInflatedNegativeBinomial),
    Gaussian(Gaussian) in normal::gaussian,
    GaussianMixture(GaussianMixture) in normal::gaussian_mixture,
    StudentT(StudentT) in scalar::student_t,
    Gamma(GammaFamily) in scalar::gamma,
    Exponential(Exponential) in scalar::exponential,
    Weibull(Weibull) in scalar::weibull,
    LogNormal(LogNormal) in scalar::log_normal,
    Beta(BetaFamily) in scalar::beta,
    VonMises(VonMises) in scalar::von_mises,
    WrappedCauchy(WrappedCauchy) in scalar::wrapped_cauchy,
    LogLikelihoods(LogLikelihoods) in log_likelihoods,
}

impl HasFamily for Emission {
    fn family(&self) -> &dyn Family {
        self.family()
    }

    fn family_mut(&mut self) -> &mut dyn Family {
        self.family_mut()
    }
}

impl From<Regression<Emission>> for Emission {
    fn from(regression: Regression<Emission>) -> Self {
        Self::Regression(regression.into())
    }
}

/// Makes an emission of one family from its fields in a model file, or without them an empty one.
type Maker = fn(Option<Value>) -> serde_json::Result<Emission>;

/// The laws of the program's own, by name.
static CUSTOM: RwLock<Vec<(&str, Maker)>> = RwLock::new(Vec::new());

fn read<F: Default + DeserializeOwned>(fields: Option<Value>) -> serde_json::Result<F> {
    fields.map_or_else(|| Ok(F::default()), serde_json::from_value)
}

/// Lets model files name a law of your own. A built-in family keeps its name.
pub fn register<L: Law>() {
    let name = L::default().family();
    let mut custom = CUSTOM.write().unwrap_or_else(PoisonError::into_inner);
    custom.retain(|(known, _)| *known != name);
    custom.push((name, |fields| read::<L>(fields).map(Emission::custom)));
}

/// Each family's maker, with an empty emission of that family.
fn makers() -> impl Iterator<Item = (Maker, Emission)> {
    let custom =
        std::iter::once_with(|| CUSTOM.read().unwrap_or_else(PoisonError::into_inner).clone());
    let makers = BUILT_IN.iter().copied().chain(custom.flatten().map(|(_, maker)| maker));
    makers.filter_map(|maker| Some((maker, maker(None).ok()?)))
}

fn maker(name: &str) -> Result<(Maker, Emission)> {
    makers().find(|(_, empty)| empty.name() == name).ok_or_else(|| {
        let names: Vec<_> = Emission::families().map(|family| family.name()).collect();
        Error::invalid("family", format!("{name:?} is not one of {}", names.join(", ")))
    })
}

impl<'de> Deserialize<'de> for Emission {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let mut fields = serde_json::Map::deserialize(deserializer)?;
        let name = fields.remove("family").ok_or(de::Error::missing_field("family"))?;
        let (maker, empty) = maker(name.as_str().unwrap_or_default()).map_err(de::Error::custom)?;
        // A law of the program's own has no link, and may have a field of this name.
        let regressors = Link::of(empty.name()).and_then(|_| fields.remove("regression"));
        let base = maker(Some(fields.into())).map_err(de::Error::custom)?;
        match regressors.map(serde_json::from_value).transpose().map_err(de::Error::custom)? {
            Some(regressors) => Ok(Regression { base, regressors }.into()),
            None => Ok(base),
        }
    }
}

impl Emission {
    /// A law of your own. To load a model file that has it, [`register`] it first.
    pub fn custom(law: impl Law) -> Self {
        Self::Custom(Custom::new(law))
    }

    /// An emission of each family, with empty tables. It can tell its name, support and specs.
    pub fn families() -> impl Iterator<Item = Self> {
        makers().map(|(_, empty)| empty)
    }

    /// The one of [`families`](Self::families) with this name, for the caller to fill.
    pub fn empty(family: &str) -> Result<Self> {
        Ok(maker(family)?.1)
    }

    /// Valid tables of this shape, for training to fill. Any `rows` are some of the data: a
    /// multinomial takes from them the number of trials that it will sample.
    pub fn blank(family: &str, shape: Shape, rows: Option<&Observations>) -> Result<Self> {
        let mut emission = Self::empty(family)?;
        emission.family_mut().reset(shape)?;
        if let (Self::Multinomial(multinomial), Some(rows)) = (&mut emission, rows) {
            multinomial.trials = Multinomial::usual_trials(rows);
        }
        Ok(emission)
    }

    /// The family's name in model files.
    pub fn name(&self) -> &'static str {
        self.family().family()
    }

    /// Whether versions 1 and 2 of the model file can hold it.
    pub(crate) fn is_in_first_format(&self) -> bool {
        matches!(
            self,
            Self::Categorical(_)
                | Self::Bernoulli(_)
                | Self::Multinomial(_)
                | Self::Poisson(_)
                | Self::NegativeBinomial(_)
                | Self::Gaussian(_)
                | Self::GaussianMixture(_)
                | Self::LogLikelihoods(_)
                | Self::Custom(_)
        )
    }

    /// The emission itself or, of a regression, that at the centres of its regressors.
    pub fn base(&self) -> &Self {
        if let Self::Regression(regression) = self { &regression.base } else { self }
    }

    /// The same, to change.
    pub fn base_mut(&mut self) -> &mut Self {
        if let Self::Regression(regression) = self { &mut regression.base } else { self }
    }

    /// Its covariates and lags, if it is a regression.
    pub fn regressors(&self) -> Option<&Regressors> {
        if let Self::Regression(regression) = self { Some(&regression.regressors) } else { None }
    }

    /// The number of columns that it reads.
    pub fn width(&self) -> usize {
        self.family().width()
    }

    /// The values that it can read.
    pub fn support(&self) -> Support {
        self.family().support()
    }

    /// Its parameters and its prior, by name.
    pub fn tables(&self) -> &dyn Tables {
        self.family()
    }

    /// The same, to change.
    pub fn tables_mut(&mut self) -> &mut dyn Tables {
        self.family_mut()
    }

    /// Gives each state of a valid emission a prior of `rows` imagined rows with these column
    /// `means`. Returns false, and changes nothing, if the family has no such prior.
    pub fn imagine(&mut self, means: &[f64], rows: f64) -> bool {
        means.len() == self.width() && self.family_mut().imagine(means, rows)
    }

    /// Gives its probabilities, or a mixture's weights, a prior with this concentration. Returns
    /// false, and changes nothing, if the family has no such prior.
    pub fn concentrate(&mut self, concentration: f64) -> bool {
        self.family_mut().concentrate(concentration)
    }

    /// What each state of a valid model emits on average: states × columns, or for a
    /// categorical column states × symbols. For angles it is the mean direction.
    pub fn means(&self) -> Matrix {
        self.family().moments().0
    }

    /// The variance about each entry of [`means`](Self::means). For angles it is the square of the
    /// circular standard deviation.
    pub fn variances(&self) -> Matrix {
        self.family().moments().1
    }
}
