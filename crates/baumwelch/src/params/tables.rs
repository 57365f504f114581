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
    ($type:ident as $family:literal, |$this:ident|
        [$($name:ident in $($field:ident).+: $kind:ident, $domain:expr;)*]
        [$($setting:ident in $($holder:ident).+ = $flat:literal;)*]) => {
        impl $crate::emission::Tables for $type {
            fn family(&self) -> &'static str {
                $family
            }

            $crate::tables!(@access parameters, priors, |$this| [$($name [$($field).+] $kind $domain;)*] [$($setting [$($holder).+] $flat;)*] []);
            $crate::tables!(@access parameters_mut, priors_mut, |$this| [$($name [$($field).+] $kind $domain;)*] [$($setting [$($holder).+] $flat;)*] [mut]);
        }
    };
    (@access $parameters:ident, $priors:ident, |$this:ident|
        [$($name:ident [$($field:ident).+] $kind:ident $domain:expr;)*]
        [$($setting:ident [$($holder:ident).+] $flat:literal;)*] $mutable:tt) => {
        fn $parameters(self: $crate::tables!(@type $mutable Self)) -> Vec<($crate::Spec, $crate::tables!(@type $mutable $crate::Matrix))> {
            #[allow(unused_variables, reason = "a family may have no tables")]
            let $this = self;
            vec![$((
                $crate::Spec { name: stringify!($name), kind: $crate::Params::$kind, domain: $domain },
                $crate::tables!(@borrow $mutable $this.$($field).+),
            )),*]
        }

        fn $priors(self: $crate::tables!(@type $mutable Self)) -> Vec<($crate::Setting, $crate::tables!(@type $mutable $crate::Hyperparameter))> {
            #[allow(unused_variables, reason = "a family may have no prior")]
            let $this = self;
            vec![$((
                $crate::Setting { name: stringify!($setting), flat: $flat },
                $crate::tables!(@borrow $mutable $this.$($holder).+),
            )),*]
        }
    };
    (@type [$($mutable:tt)?] $type:ty) => { &$($mutable)? $type };
    (@borrow [$($mutable:tt)?] $place:expr) => { &$($mutable)? $place };
}
