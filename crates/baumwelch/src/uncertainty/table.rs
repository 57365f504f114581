//! A table of estimates.

use super::listing::Quantity;
use crate::data::Covariate;
use crate::train::Merit;

/// A Newton step of more standard errors than this is worth a warning.
const FAR: f64 = 0.5;

/// Whether a quantity has a standard error, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The data determine it.
    Estimated,
    /// No free parameter changes it.
    Fixed,
    /// The likelihood is highest at an end of its range, or of that of a parameter on which it
    /// depends. Only a bootstrap gives it an error.
    Boundary,
    /// The likelihood is about flat in a direction that changes it.
    NotIdentified,
}

impl Status {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Estimated => "estimated",
            Self::Fixed => "fixed",
            Self::Boundary => "boundary",
            Self::NotIdentified => "not identified",
        }
    }
}

/// One row of [`Estimates`]. Where it has no error, that and its interval are NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// What it is.
    pub quantity: Quantity,
    /// Its value in the model.
    pub estimate: f64,
    /// On the same scale.
    pub standard_error: f64,
    /// The lower end of its interval.
    pub lower: f64,
    /// The upper end. An angle's interval is not wrapped, and so may pass -π or π.
    pub upper: f64,
    /// Whether it has an error, or why not.
    pub status: Status,
}

/// A fit's parameters and what follows from them, with their errors. It displays as its
/// [`summary`](Self::summary).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimates {
    /// Those of each emission, then the chain's, and then the chain's at each chosen point.
    pub rows: Vec<Estimate>,
    /// The log-likelihood, the free parameters and the rows, which give AIC and BIC.
    pub merit: Merit,
    /// The probability with which an interval should cover the truth.
    pub level: f64,
    /// How many standard errors the model lies from the maximum of the likelihood.
    pub distance: f64,
    /// For a bootstrap, how many of its fits count, and how many failed or collapsed.
    pub replicates: Option<[usize; 2]>,
    pub(super) sequences: usize,
    /// The name, or else the number, of each state.
    pub(super) states: Vec<String>,
    pub(super) covariates: Vec<Covariate>,
}

/// The cells of one column of [`Estimates`].
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// Words or names.
    Text(Vec<Option<String>>),
    /// The numbers of states.
    States(Vec<Option<usize>>),
    /// NaN is an empty cell.
    Numbers(Vec<f64>),
}

impl Estimates {
    /// The table by named columns. Each covariate at which some row holds has a column `at_NAME`,
    /// and any chosen points have their numbers in a column `point`.
    pub fn columns(&self) -> Vec<(String, Cells)> {
        let rows = || self.rows.iter();
        let text =
            |cell: &dyn Fn(&Estimate) -> Option<String>| Cells::Text(rows().map(cell).collect());
        let numbers = |cell: &dyn Fn(&Estimate) -> f64| Cells::Numbers(rows().map(cell).collect());
        let names = [
            ("parameter", text(&|it| Some(it.quantity.parameter.into()))),
            ("column", text(&|it| it.quantity.column.clone())),
            ("state", Cells::States(rows().map(|it| it.quantity.state).collect())),
            ("to", Cells::States(rows().map(|it| it.quantity.to).collect())),
            ("term", text(&|it| it.quantity.term.clone())),
        ];
        let results = [
            ("estimate", numbers(&|it| it.estimate)),
            ("standard_error", numbers(&|it| it.standard_error)),
            ("lower", numbers(&|it| it.lower)),
            ("upper", numbers(&|it| it.upper)),
            ("status", text(&|it| Some(it.status.name().into()))),
        ];
        let mut columns = Vec::from(names.map(|(name, cells)| (name.into(), cells)));
        if rows().any(|it| it.quantity.point.is_some()) {
            let point = |row: &Estimate| row.quantity.point.map_or(f64::NAN, |it| it as f64);
            columns.push(("point".into(), numbers(&point)));
        }
        for (place, Covariate { name, levels, .. }) in self.covariates.iter().enumerate() {
            let cell = |row: &Estimate| Some(row.quantity.at.iter().find(|it| it.0 == place)?.1);
            if rows().any(|row| cell(row).is_some()) {
                let cells = match levels.is_empty() {
                    true => numbers(&|row| cell(row).unwrap_or(f64::NAN)),
                    false => text(&|row| Some(levels[cell(row)? as usize].clone())),
                };
                columns.push((format!("at_{name}"), cells));
            }
        }
        columns.extend(results.map(|(name, cells)| (name.into(), cells)));
        columns
    }

    /// What makes the table less reliable than it looks, in sentences.
    pub fn warnings(&self) -> Vec<String> {
        let far = (self.distance > FAR).then(|| {
            format!(
                "the estimates lie about {:.1} standard errors from the maximum of the likelihood, \
                 because of a prior or a floor, or because training stopped early (lower its tolerance)",
                self.distance
            )
        });
        let failed = self.replicates.filter(|it| it[1] > 0).map(|[kept, failed]| {
            format!(
                "{failed} of the bootstrap's {} fits failed or collapsed, and are left out",
                kept + failed
            )
        });
        far.into_iter().chain(failed).collect()
    }
}
