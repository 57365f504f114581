//! The stages that the searches for special chains share.
//!
//! A plain chain is much faster to search for, so that comes first. Its winner is *carried* over to the
//! full model, and races rivals round after round. The best of those is polished on the whole sample.

use super::report::{Control, Progress};
use super::search::arena::Arena;
use super::search::population::Finish;
use super::search::strategy::{Found, SearchData};
use super::settings::Training;
use crate::error::Result;
use crate::exec::Engine;
use crate::math::Rng;
use crate::model::{Hmm, Objective};

/// The share of a distribution that a start spreads evenly, so that EM can revive any outcome.
pub(super) const SOFTENING: f64 = 0.02;
pub(super) const MOST_ROUNDS: usize = 32;
/// A round in which every rival comes back to the leader goes this share of the way to the end.
const RETURN_WORTH: f64 = 0.5;

/// How long rivals are raced.
pub(super) struct Rounds {
    /// The rivals in a round, and the most passes that each gets.
    pub width: usize,
    pub passes: usize,
    /// The rounds in a row that may find nothing better, and the least in all.
    pub patience: usize,
    pub least: usize,
}

impl Rounds {
    /// Trains the `first` models, and races the best against each `rival(number, leader, rng)`.
    /// Returns the winner, and whether it is one of those rivals.
    pub fn run(
        &self,
        arena: &Arena,
        first: Vec<Hmm>,
        rng: &mut Rng,
        rival: impl Fn(usize, &Hmm, &mut Rng) -> Result<Hmm> + Sync,
    ) -> Result<(Hmm, bool)> {
        let finish = Finish { tolerance: arena.margin(), ..Finish::after(self.passes) };
        let mut leader = arena.race(first, finish)?.swap_remove(0);
        // The rounds since the last gain, of which some count for more than one.
        let (mut idle, patience, mut has_moved) = (0.0, self.patience as f64, false);
        for round in 0..MOST_ROUNDS.max(self.least) {
            if round >= self.least && (idle >= patience || !arena.can_afford(idle == 0.0)) {
                break;
            }
            let rivals = arena.make(self.width, rng, |index, rng| {
                rival(round * self.width + index, &leader.model, rng)
            })?;
            let bar = leader.standing;
            let mut contenders = arena.race(rivals, Finish { bar, ..finish })?;
            let have_returned = contenders.iter().all(|it| it.standing > bar - arena.margin());
            idle += if have_returned { (RETURN_WORTH * patience).max(1.0) } else { 1.0 };
            if contenders[0].standing > bar + arena.margin() {
                (leader, idle, has_moved) = (contenders.swap_remove(0), 0.0, true);
            }
        }
        Ok((leader.model, has_moved))
    }
}

impl Training {
    /// The search for a `plain` stand-in, under the smoothing of the full model's `objective`.
    /// `progress` sees each model as `carry` restates it.
    pub(super) fn search_plain(
        &self,
        engine: &Engine,
        plain: Hmm,
        carry: impl Fn(&Hmm) -> Result<Hmm>,
        data: SearchData,
        objective: &Objective,
        progress: &mut dyn FnMut(&Progress) -> Control,
    ) -> Result<Found> {
        let objective = Objective::new(&plain, self.update, objective.smoothing.as_ref())?;
        let mut report = |it: &Progress| match carry(it.model) {
            Ok(model) => progress(&Progress { model: &model, ..*it }),
            Err(_) => Control::Continue,
        };
        self.search(engine, plain, data, &objective, &mut report)
    }

    /// The best of the `finalists`, trained to convergence in the arena of the `whole` sample.
    pub(super) fn polish(&self, whole: &Arena, finalists: Vec<Hmm>) -> Result<Hmm> {
        Ok(whole.race(finalists, self.polishing(whole.data.n_rows()))?.swap_remove(0).model)
    }
}
