//! Access by name to the parameters and the prior of an emission.

use super::hyperparameter::Hyperparameter;
use super::spec::Spec;
use crate::matrix::Matrix;

/// One setting of a prior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    /// Its name in the model file and in messages.
    pub name: &'static str,
    /// The value at which it has no effect.
    pub flat: f64,
}

/// A family's named tables. [`parameters!`](crate::parameters) writes it for a scalar law.
pub trait Tables {
    /// The family's name in model files.
    fn family(&self) -> &'static str;

    /// Each table of parameters. The first has a column for each column, or symbol, of the data.
    fn parameters(&self) -> Vec<(Spec, &Matrix)>;

    /// The same tables, to change.
    fn parameters_mut(&mut self) -> Vec<(Spec, &mut Matrix)>;

    /// Each setting of the prior.
    fn priors(&self) -> Vec<(Setting, &Hyperparameter)>;

    /// The same settings, to change.
    fn priors_mut(&mut self) -> Vec<(Setting, &mut Hyperparameter)>;
}

/// Implements [`Tables`] from the fields that hold them.
#[doc(hidden)]
#[macro_export]
macro_rules! tables {
    (@spec $name:ident, $kind:ident, $domain:expr) => {
        $crate::Spec { name: stringify!($name), kind: $crate::Params::$kind, domain: $domain }
    };
    (@setting $name:ident, $flat:literal) => {
        $crate::Setting { name: stringify!($name), flat: $flat }
    };
    ($type:ident as $family:literal, |$this:ident|
        [$($name:ident in $($field:ident).+: $kind:ident, $domain:expr;)*]
        [$($setting:ident in $($holder:ident).+ = $flat:literal;)*]) => {
        impl $crate::emission::Tables for $type {
            fn family(&self) -> &'static str {
                $family
            }

            fn parameters(&self) -> Vec<($crate::Spec, &$crate::Matrix)> {
                let $this = self;
                vec![$(($crate::tables!(@spec $name, $kind, $domain), &$this.$($field).+)),*]
            }

            fn parameters_mut(&mut self) -> Vec<($crate::Spec, &mut $crate::Matrix)> {
                let $this = self;
                vec![$(($crate::tables!(@spec $name, $kind, $domain), &mut $this.$($field).+)),*]
            }

            fn priors(&self) -> Vec<($crate::Setting, &$crate::Hyperparameter)> {
                vec![$(($crate::tables!(@setting $setting, $flat), &self.$($holder).+)),*]
            }

            fn priors_mut(&mut self) -> Vec<($crate::Setting, &mut $crate::Hyperparameter)> {
                vec![$(($crate::tables!(@setting $setting, $flat), &mut self.$($holder).+)),*]
            }
        }
    };
}
