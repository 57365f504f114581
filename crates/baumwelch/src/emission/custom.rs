//! A [`Law`] from outside the library, held without its type.

use std::fmt::Debug;

use serde::{Serialize, Serializer};

use super::family::Family;
use super::scalar::law::Law;

/// What a family needs, besides its mathematics, to be part of a model.
trait Erased: Family + Debug {
    fn boxed_clone(&self) -> Box<dyn Erased>;

    fn fields(&self) -> serde_json::Result<serde_json::Value>;
}

impl<L: Law> Erased for L {
    fn boxed_clone(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }

    fn fields(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(self)
    }
}

/// A family of your own. [`Emission::custom`](crate::Emission::custom) makes one.
#[derive(Debug)]
pub struct Custom(Box<dyn Erased>);

impl Custom {
    pub(crate) fn new(law: impl Law) -> Self {
        Self(Box::new(law))
    }

    /// The law, if it is of this type.
    pub fn downcast<L: Law>(&self) -> Option<&L> {
        (&*self.0 as &dyn std::any::Any).downcast_ref()
    }

    pub(crate) fn as_family(&self) -> &dyn Family {
        &*self.0
    }

    pub(crate) fn as_family_mut(&mut self) -> &mut dyn Family {
        &mut *self.0
    }
}

impl Clone for Custom {
    fn clone(&self) -> Self {
        Self(self.0.boxed_clone())
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.0, &other.0);
        ours.family() == theirs.family()
            && ours.parameters() == theirs.parameters()
            && ours.priors() == theirs.priors()
    }
}

impl Serialize for Custom {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut fields = self.0.fields().map_err(serde::ser::Error::custom)?;
        fields["family"] = self.0.family().into();
        fields.serialize(serializer)
    }
}
