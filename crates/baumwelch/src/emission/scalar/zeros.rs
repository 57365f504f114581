//! An extra probability of exactly 0, on top of a law of sizes or of counts.

use std::borrow::Cow;

use rand::RngExt;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::independent::kernels;
use super::law::Law;
use super::update::{entries, linear_part};
use super::zero_kernels::ZeroKernels;
use crate::data::{Observations, Support, Units};
use crate::emission::evaluator::{Evaluator, Weighted};
use crate::emission::family::{Cumulative, Family, Sampler, Shape};
use crate::emission::mixing::share_of;
use crate::error::Result;
use crate::exec::Isa;
use crate::math::{Rng, Tails};
use crate::matrix::Matrix;
use crate::params::{Domain, Groups, Hyperparameter, Params, Setting, Spec, Tables, Update};

const MASSES: Spec =
    Spec { name: "zero_masses", kind: Params::PROBABILITIES, domain: Domain::Probability };
const PRIOR: Setting = Setting { name: "zero_prior", flat: 1.0 };

/// Each cell is 0 with the probability `zero_masses`, and otherwise comes from `law`.
///
/// A law of counts has zeros of its own as well. For a law of sizes, a fit that chooses its own start
/// leaves a mass only in the columns that hold a zero.
#[derive(Clone, Debug, PartialEq)]
pub struct WithZeros<L> {
    /// The law of the other cells. In a model file its fields stand beside the masses.
    pub law: L,
    /// States × columns. 0 and 1 stay fixed in training.
    pub zero_masses: Matrix,
    /// Both concentrations of a beta prior on each mass. The default, 1, is flat.
    pub zero_prior: Hyperparameter,
}

impl<L: Law> From<L> for WithZeros<L> {
    /// The law alone: every mass is 0.
    fn from(law: L) -> Self {
        let zero_masses = law.parameters()[0].1.map(|_| 0.0);
        Self::new(law, zero_masses)
    }
}

impl<L: Law> Default for WithZeros<L> {
    fn default() -> Self {
        L::default().into()
    }
}

impl<L: Law> WithZeros<L> {
    /// The law with these masses at zero, and a flat prior on them.
    pub fn new(law: L, zero_masses: Matrix) -> Self {
        Self { law, zero_masses, zero_prior: Hyperparameter::one() }
    }

    /// Valid tables of this size, for training to fill.
    pub fn blank(states: usize, columns: usize) -> Result<Self> {
        let mut blank = Self::default();
        blank.reset(Shape::new(states, columns)).map(|()| blank)
    }

    fn has_masses(&self) -> bool {
        self.zero_masses.values().iter().any(|&mass| mass != 0.0)
    }

    /// The features of a count of 0.
    fn features_of_zero() -> Vec<f64> {
        L::FEATURES.iter().map(|feature| feature.of(0.0)).collect()
    }

    /// For each state and column, the logarithm of the probability that the law itself gives 0.
    fn own_zeros(&self) -> Vec<f64> {
        let own = |values| match L::SUPPORT.is_discrete() {
            true => linear_part::<L>(values, &Self::features_of_zero()),
            false => f64::NEG_INFINITY,
        };
        entries(&self.law).into_iter().map(own).collect()
    }

    /// What the prior, or else smoothing, adds both to an entry's zeros and to its other cells.
    fn pseudocount(&self, index: usize, update: Update) -> f64 {
        let column = update.smoothing.and_then(|units| units.columns.get(index % self.width()));
        match self.zero_prior.is_one() && column.is_some_and(|column| column.has_zero) {
            true => update.pseudocount(2 * self.width()),
            false => self.zero_prior.at(index) - 1.0,
        }
    }

    /// The law's sums, and the expected cells that come from each mass and from each law.
    fn divided(&self, sums: &[f64]) -> [Vec<f64>; 3] {
        let size = self.zero_masses.values().len();
        let (own, counts) = sums.split_at(self.law.n_sums());
        let [mut own, mut zeros, mut others] =
            [own, &counts[..size], &counts[size..]].map(<[f64]>::to_vec);
        // The law takes its expected share of the zeros.
        let (masses, features) = (self.zero_masses.values(), Self::features_of_zero());
        for (index, log) in self.own_zeros().into_iter().enumerate() {
            let (mass, rest) = (masses[index], (1.0 - masses[index]) * log.exp());
            if L::SUPPORT.is_discrete() {
                let taken = zeros[index] * if mass > 0.0 { rest / (mass + rest) } else { 1.0 };
                (zeros[index], others[index]) = (zeros[index] - taken, others[index] + taken);
                let sums = own[index..].iter_mut().step_by(size);
                sums.zip(&features).for_each(|(sum, feature)| *sum += taken * feature);
            }
        }
        [own, zeros, others]
    }

    /// The update of the law's own tables.
    fn of_law(update: Update) -> Update {
        Update { free: &update.free[..update.free.len() - 1], ..update }
    }

    /// The states whose masses are free. Those are its last table.
    fn free_masses(update: Update<'_>) -> &Groups {
        &update.free[update.free.len() - 1]
    }

    /// The cells that the law describes, with the others missing.
    fn cells_of_law(rows: &Observations) -> Observations<'static> {
        rows.map(|cell| if L::SUPPORT.contains(cell) { cell } else { f64::NAN })
    }

    /// The means and the variances, given the law's.
    fn mixed(&self, (mut means, mut variances): (Matrix, Matrix)) -> (Matrix, Matrix) {
        let moments = means.values_mut().iter_mut().zip(variances.values_mut());
        for ((mean, variance), mass) in moments.zip(self.zero_masses.values()) {
            *variance = share_of(1.0 - mass, *variance + share_of(*mass, *mean * *mean));
            *mean = share_of(1.0 - mass, *mean);
        }
        (means, variances)
    }
}

impl<L: Law> Tables for WithZeros<L> {
    fn family(&self) -> &'static str {
        match self.law.family() {
            "poisson" => "zero_inflated_poisson",
            "negative_binomial" => "zero_inflated_negative_binomial",
            name => name,
        }
    }

    fn parameters(&self) -> Vec<(Spec, &Matrix)> {
        self.law.parameters().into_iter().chain([(MASSES, &self.zero_masses)]).collect()
    }

    fn parameters_mut(&mut self) -> Vec<(Spec, &mut Matrix)> {
        self.law.parameters_mut().into_iter().chain([(MASSES, &mut self.zero_masses)]).collect()
    }

    fn priors(&self) -> Vec<(Setting, &Hyperparameter)> {
        self.law.priors().into_iter().chain([(PRIOR, &self.zero_prior)]).collect()
    }

    fn priors_mut(&mut self) -> Vec<(Setting, &mut Hyperparameter)> {
        self.law.priors_mut().into_iter().chain([(PRIOR, &mut self.zero_prior)]).collect()
    }
}

/// The statistics are the law's on the cells that are not 0, then the zeros, and then those cells.
impl<L: Law> Family for WithZeros<L> {
    fn width(&self) -> usize {
        self.law.width()
    }

    fn support(&self) -> Support {
        let allows_zeros = L::SUPPORT == Support::Positive && self.has_masses();
        if allows_zeros { Support::NonNegative } else { L::SUPPORT }
    }

    fn evaluator(&self, isa: Isa) -> Box<dyn Evaluator + '_> {
        Box::new(ZeroKernels::new(kernels(&self.law, isa), &self.zero_masses, &self.own_zeros()))
    }

    fn n_sums(&self) -> usize {
        self.law.n_sums() + 2 * self.zero_masses.values().len()
    }

    fn centre(&self) -> Cow<'_, [f64]> {
        self.law.centre()
    }

    fn recentre(&self, sums: &mut [f64], from: &[f64]) {
        self.law.recentre(&mut sums[..self.law.n_sums()], from);
    }

    fn maximise(&mut self, sums: &[f64], update: Update) -> Vec<usize> {
        let ([own, zeros, others], width) = (self.divided(sums), self.width());
        for states in Self::free_masses(update) {
            for column in 0..width {
                let [zeros, others] = [&zeros, &others].map(|counts| {
                    let indices = states.iter().map(|state| state * width + column);
                    indices.map(|at| counts[at] + self.pseudocount(at, update)).sum::<f64>()
                });
                let mass = &mut self.zero_masses[states[0]][column];
                *mass = MASSES.domain.accept(*mass, zeros / (zeros + others));
            }
            self.zero_masses.copy_first_of(states);
        }
        self.law.maximise(&own, Self::of_law(update))
    }

    fn gradient(&self, sums: &[f64]) -> Vec<Matrix> {
        let ([own, zeros, others], masses) = (self.divided(sums), &self.zero_masses);
        let mut tables = self.law.gradient(&own);
        tables.push(Matrix::from_fn(masses.n_rows(), masses.n_columns(), |state, column| {
            let (at, mass) = (state * masses.n_columns() + column, masses[state][column]);
            zeros[at] / mass - others[at] / (1.0 - mass)
        }));
        tables
    }

    fn prune(&mut self, sums: &[f64], update: Update) {
        let (size, width) = (self.zero_masses.values().len(), self.width());
        let zeros = &sums[self.law.n_sums()..][..size];
        for column in 0..width {
            let mut indices = (column..size).step_by(width);
            if indices.all(|at| zeros[at] + self.pseudocount(at, update) == 0.0) {
                let states = Self::free_masses(update).iter().flatten();
                states.for_each(|&state| self.zero_masses[state][column] = 0.0);
            }
        }
    }

    fn constrain(&mut self, update: Update) {
        self.law.constrain(Self::of_law(update));
    }

    fn initialise(&mut self, rows: Weighted, which: Params, rng: &mut Rng) {
        self.law.initialise(Weighted { rows: &Self::cells_of_law(rows.rows), ..rows }, which, rng);
        if !which.contains(MASSES.kind) {
            return;
        }
        let cells = rows.rows.to_matrix();
        // Of counts, half the zeros go to the mass. One more row keeps every value possible.
        let share = if L::SUPPORT.is_discrete() { 0.5 } else { 1.0 };
        self.zero_masses = Matrix::from_fn(rows.shares.n_columns(), self.width(), |state, j| {
            let (mut zeros, mut all) = (0.5 / (cells.n_rows() + 1) as f64, 1.0);
            for (cells, shares) in cells.rows().zip(rows.shares.rows()) {
                zeros += shares[state] * f64::from(cells[j] == 0.0);
                all += shares[state] * f64::from(!cells[j].is_nan());
            }
            share * zeros / all
        });
    }

    fn log_prior(&self, update: Update) -> f64 {
        let width = self.width();
        let states = Self::free_masses(update).iter().flatten();
        let indices = states.flat_map(|state| state * width..(state + 1) * width);
        let masses = indices.map(|index| (index, self.zero_masses.values()[index]));
        let terms = masses
            .filter(|&(_, mass)| !MASSES.domain.is_structural(mass))
            .map(|(index, mass)| self.pseudocount(index, update) * (mass * (1.0 - mass)).ln());
        terms.sum::<f64>() + self.law.log_prior(Self::of_law(update))
    }

    fn imagine(&mut self, means: &[f64], rows: f64) -> bool {
        self.law.imagine(means, rows)
    }

    /// A law of sizes takes none, since it would gain a mass even where there are no zeros.
    fn concentrate(&mut self, concentration: f64) -> bool {
        if L::SUPPORT.is_discrete() {
            self.zero_prior = concentration.into();
        }
        L::SUPPORT.is_discrete()
    }

    fn units(&self, isa: Isa, rows: &Observations) -> Units {
        let mut units = self.law.units(isa, &Self::cells_of_law(rows));
        for (column, cells) in units.columns.iter_mut().zip(rows.to_matrix().transposed().rows()) {
            column.has_zero = cells.contains(&0.0);
        }
        units
    }

    fn luck(&self, visits: &[f64], update: Update) -> f64 {
        self.law.luck(visits, Self::of_law(update))
    }

    fn moments(&self) -> (Matrix, Matrix) {
        self.mixed(Family::moments(&self.law))
    }

    fn bulk(&self) -> (Matrix, Matrix) {
        self.mixed(Family::bulk(&self.law))
    }

    fn unit(&self, table: usize) -> Option<Matrix> {
        self.law.unit(table)
    }

    fn cumulative(&self) -> Option<Cumulative<'_>> {
        let law = self.law.cumulative()?;
        Some(Box::new(move |state, column, value, row| {
            law(state, column, value, row).towards(Tails::TOP, self.zero_masses[state][column])
        }))
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let law = Family::sampler(&self.law)?;
        Ok(Box::new(move |state, rng, out| {
            law(state, rng, out);
            for (out, &mass) in out.iter_mut().zip(&self.zero_masses[state]) {
                *out = if rng.random::<f64>() < mass { 0.0 } else { *out };
            }
        }))
    }
}

/// The fields of a model file, which leaves out masses that are all 0.
#[derive(Serialize, Deserialize)]
struct Fields<L> {
    #[serde(flatten)]
    law: L,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    zero_masses: Option<Matrix>,
    #[serde(default = "Hyperparameter::one", skip_serializing_if = "Hyperparameter::is_one")]
    zero_prior: Hyperparameter,
}

impl<L: Law> Serialize for WithZeros<L> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let zero_masses = self.has_masses().then(|| self.zero_masses.clone());
        Fields { law: &self.law, zero_masses, zero_prior: self.zero_prior.clone() }
            .serialize(serializer)
    }
}

impl<'de, L: Law> Deserialize<'de> for WithZeros<L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Flattened, the law would pass over an unknown key, so it reads the other keys afterwards.
        let Fields { law, zero_masses, zero_prior } =
            Fields::<serde_json::Map<_, _>>::deserialize(deserializer)?;
        let plain = Self::from(L::deserialize(law).map_err(de::Error::custom)?);
        Ok(Self { zero_masses: zero_masses.unwrap_or(plain.zero_masses), zero_prior, ..plain })
    }
}
