//! Translates between ChromHMM's model and the library's.

use std::path::Path;

use baumwelch::emission::Bernoulli;
use baumwelch::{Chain, Emission, Hmm, Matrix};

use super::marks::Marks;
use super::{Model, normalise};
use crate::error::{Error, Result, quote};
use crate::files::bins::MOST_MARKS;
use crate::files::states::{MOST_STATES, Ordering};

/// A bin that no state can emit gets this probability in all. ChromHMM gives it to any bin that is
/// less likely, which with enough marks is every bin.
const FLOOR: f64 = 1e-300;

/// Keys of the library's metadata, which hold the rest of ChromHMM's header.
const ORDERING: &str = "chromhmm_ordering";
const LOG_LIKELIHOOD: &str = "chromhmm_log_likelihood";
const ITERATION: &str = "chromhmm_iteration";

impl Model {
    /// The model with ChromHMM's arithmetic: its own weights of absence and, if `floored`, its floor.
    pub fn for_engine(&self, floored: bool) -> Result<Hmm> {
        let [absent, present] = [0, 1].map(|outcome| self.table(|pair| pair[outcome]));
        let floor = self.table(|_| if floored { FLOOR } else { 0.0 });
        self.with_emission(Emission::custom(Marks::new(present, absent, floor)))
    }

    /// The model as the library saves it. A mark that a state never saw measured gets one half.
    pub fn for_saving(&self) -> Result<Hmm> {
        let presence = |mut pair: [f64; 2]| if normalise(&mut pair) { pair[1] } else { 0.5 };
        let mut hmm = self.with_emission(Bernoulli::new(self.table(presence)).into())?;
        let letter = self.ordering.letter();
        hmm.state_names =
            (1..=self.state_count()).map(|state| format!("{letter}{state}")).collect();
        hmm.column_names.clone_from(&self.marks);
        hmm.metadata.insert(ORDERING.into(), letter.into());
        hmm.metadata.insert(LOG_LIKELIHOOD.into(), self.log_likelihood.into());
        hmm.metadata.insert(ITERATION.into(), self.iteration.into());
        Ok(hmm)
    }

    fn table(&self, value: impl Fn([f64; 2]) -> f64) -> Matrix {
        let cell = |state, mark| value(self.emission(state, mark));
        Matrix::from_fn(self.state_count(), self.marks.len(), cell)
    }

    fn with_emission(&self, emission: Emission) -> Result<Hmm> {
        let states = self.state_count();
        let mut start = self.start.clone();
        let mut transitions = Matrix::from_fn(states, states, |from, to| self.transition(from, to));
        // A model that was typed by hand sums to 1 less closely than the library demands.
        for distribution in transitions.rows_mut().chain([&mut start[..]]) {
            normalise(distribution);
        }
        let hmm = Hmm::new(Chain::new(start, transitions), emission);
        hmm.map_err(|error| Error::Data(format!("the model is not valid: {error}")))
    }

    /// Reads the library's model file.
    pub(super) fn load(path: &Path) -> Result<Self> {
        let hmm = Hmm::load(path).map_err(|error| Error::Data(error.to_string()))?;
        let refuse = |cause: &str| Err(Error::in_file(path, cause));
        if !hmm.emissions.iter().all(|emission| matches!(emission, Emission::Bernoulli(_))) {
            return refuse("ChromHMM's models have Bernoulli emissions only");
        }
        if hmm.chain.end.is_some() {
            return refuse("ChromHMM's models have no end probabilities");
        }
        if hmm.n_states() > MOST_STATES || hmm.width() > MOST_MARKS {
            return refuse(&format!("the limits are {MOST_STATES} states and {MOST_MARKS} marks"));
        }
        let unfit = |name: &&String| name.trim().is_empty() || name.contains(char::is_control);
        if let Some(name) = hmm.column_names.iter().find(unfit) {
            return refuse(&format!("{} cannot name a mark", quote(name)));
        }

        let blocks: Vec<Matrix> = hmm.emissions.iter().map(Emission::means).collect();
        let row = |state: usize| blocks.iter().flat_map(move |block| &block[state]);
        let name = |mark: usize| {
            hmm.column_names.get(mark).cloned().unwrap_or(format!("mark{}", mark + 1))
        };
        let note = |key| hmm.metadata.get(key);
        let ordering = note(ORDERING).and_then(|letter| Ordering::from_letter(letter.as_str()?));
        Ok(Self {
            marks: (0..hmm.width()).map(name).collect(),
            emissions: (0..hmm.n_states()).flat_map(row).map(|&p| [1.0 - p, p]).collect(),
            ordering: ordering.unwrap_or(Ordering::Fixed),
            log_likelihood: note(LOG_LIKELIHOOD).and_then(|value| value.as_f64()).unwrap_or(0.0),
            iteration: note(ITERATION).and_then(|value| value.as_u64()).unwrap_or(0),
            start: hmm.chain.start.clone(),
            transitions: hmm.chain.transitions.values().to_vec(),
        })
    }
}

/// Whether `path` names the library's model file rather than ChromHMM's.
pub(crate) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}
