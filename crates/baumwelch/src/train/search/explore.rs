//! The rounds of a search, and when to stop them.
//!
//! A round races fresh starts, or variations on the leaders. The search stops when enough of them
//! have come back to the same best model, or when its budget is spent.

use super::arena::Arena;
use super::population::{Contender, Finish, SLICE, rank};
use super::resize::soften;
use super::starts::Starter;
use super::variation::{variations, with_new_components, with_traded_components};
use crate::error::{Error, Result};
use crate::math::Rng;
use crate::model::{Freedom, Hmm, Objective};
use crate::params::Params;
use crate::train::em::EmRun;
use crate::train::report::{Control, Progress, Stage};
use crate::train::source::Source;

/// The leaders that are kept, and those that go on to an exact race on more rows.
const LEADERS: usize = 6;
const EXACT_FINALISTS: usize = 3;
/// How far behind a leader may be, for each row, and still go on to more rows.
const MOST_BEHIND: f64 = 0.003;
/// With up to this many states, fresh starts that all disagree are followed by more, up to this many.
const FEW_STATES: usize = 12;
const ENOUGH_STARTS: usize = 12;
/// A state is rare if it has less than this much of an even share of the rows.
const RARE_SHARE: f64 = 0.1;
/// The other fresh starts that must agree with the best. An ensemble needs more of them for more
/// states, since a good optimum is then found more rarely than a fair one.
const ENSEMBLE_QUORUMS: [usize; 7] = [4, 4, 4, 4, 5, 8, 9];
const EXACT_QUORUM: usize = 2;
/// The fruitless rounds, for each state and at most, that settle a search by themselves.
const PATIENCE_PER_STATE: f64 = 0.4;
const MOST_PATIENCE: f64 = 8.0;
/// The confidence from a round of exact variations that all come near the leader, and what it adds
/// if they all arrive there.
const NEAR_WORTH: f64 = 0.1;
const RETURN_WORTH: f64 = 0.8;
/// The most passes for fresh starts and for variations, besides one for each of up to 30 states.
const START_PASSES: usize = 28;
const VARIATION_PASSES: usize = 24;
/// In margins: how far apart two contenders may be and still be alike, or identical.
const ALIKE: f64 = 3.0;
const IDENTICAL: f64 = 0.3;

/// How the rounds on one sample ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    /// Fresh starts agreed on the best model.
    Agreed,
    /// Nothing better turned up, or the budget is spent.
    Exhausted,
    /// The leader has a state that the sample holds too little of.
    NeedsRows,
}

/// A search in progress. Any answer to a report but "continue" interrupts it.
pub(crate) struct Search<'a> {
    pub model: &'a Hmm,
    pub blanks: &'a Freedom,
    pub objective: &'a Objective,
    pub starter: &'a Starter<'a>,
    pub progress: &'a mut dyn FnMut(&Progress) -> Control,
    pub rng: Rng,
    /// Whether states may be split and merged.
    pub can_resize: bool,
    pub record: Record,
}

/// What a search has done so far.
#[derive(Default)]
pub(crate) struct Record {
    /// The best contenders, best first, no two of them alike.
    pub leaders: Vec<Contender>,
    /// The start from which the first leader came.
    pub start: Option<Hmm>,
    /// The answer to the latest report.
    pub control: Option<Control>,
    rounds: usize,
    starts: usize,
    variations: usize,
}

impl Record {
    pub fn best(&self) -> f64 {
        self.leaders.first().map_or(f64::NEG_INFINITY, |leader| leader.standing)
    }

    /// Keeps the best of each run of leaders that are the same model.
    fn drop_repeats(&mut self, arena: &Arena) {
        self.leaders.dedup_by(|next, better| next.standing >= better.standing - arena.margin());
    }

    /// The leaders that more rows than those of `arena` might prefer.
    fn close(&self, arena: &Arena) -> impl Iterator<Item = &Contender> {
        let least = self.best() - MOST_BEHIND * arena.data.n_rows() as f64;
        self.leaders.iter().filter(move |leader| leader.standing > least)
    }
}

/// What one round says about the best model.
struct Verdict {
    /// Whether it found a clearly better one.
    improved: bool,
    /// The other contenders that are on their way to it, and those that have arrived.
    near: usize,
    identical: usize,
}

impl Verdict {
    fn new(contenders: &[Contender], best_before: f64, margin: f64) -> Self {
        let (top, alike) = (contenders[0].standing.max(best_before), ALIKE * margin);
        let improved = top > best_before + alike;
        let others = contenders[usize::from(improved)..].iter();
        let is_near = |it: &&Contender| it.standing + it.hope.min(ALIKE * alike) >= top - alike;
        Self {
            improved,
            near: others.clone().filter(is_near).count(),
            identical: others.filter(|it| it.standing >= top - IDENTICAL * margin).count(),
        }
    }
}

impl Search<'_> {
    /// Races at least `starts` fresh starts, and goes on while the best model is in doubt, or until
    /// it turns out to need more rows, if there are `more_rows`.
    pub fn explore(&mut self, arena: &Arena, starts: usize, more_rows: bool) -> Result<Outcome> {
        let states = self.model.n_states();
        let quorum = match arena.has_ensembles() {
            true => ENSEMBLE_QUORUMS[states.min(ENSEMBLE_QUORUMS.len() - 1)],
            false => EXACT_QUORUM,
        };
        // States of symbols may differ only in their moves, which a split finds by luck, so there
        // a return to the leader says nothing.
        let return_worth = if self.starter.has_symbols() { 0.0 } else { RETURN_WORTH };
        let patience = (PATIENCE_PER_STATE * states as f64).clamp(1.0, MOST_PATIENCE);
        // The search ends when this reaches 1.
        let (mut confidence, mut is_fresh) = (0.0, starts > 0);
        loop {
            let (best, owed) = (self.record.best(), starts.saturating_sub(self.record.starts));
            let contenders = match (is_fresh, owed) {
                (true, 0) => self.race_starts(arena, arena.width())?,
                (true, _) => self.race_starts(arena, arena.width().min(owed))?,
                (false, _) => self.race_variations(arena)?,
            };
            let Verdict { improved, near, identical } =
                Verdict::new(&contenders, best, arena.margin());
            confidence = match (improved, is_fresh && self.can_resize) {
                (true, _) => 0.0,
                (false, true) => confidence,
                (false, false) => confidence + 1.0 / patience,
            };
            // Variations share a parent, so their agreement says less, and exact rounds have only two.
            confidence += match (is_fresh, arena.has_ensembles()) {
                (true, _) => near as f64 / quorum as f64,
                (false, true) => near as f64 / contenders.len() as f64,
                (false, false) => {
                    (NEAR_WORTH * near as f64 + return_worth * identical as f64)
                        / contenders.len() as f64
                }
            };
            self.admit(arena, contenders)?;
            if self.record.starts < starts {
                continue;
            }
            // The starts of a mixture tend to share their faults, so their agreement settles nothing.
            let trusts_starts = !(self.has_mixtures() && self.can_resize);
            if is_fresh && !trusts_starts {
                confidence = 0.0;
            }

            // A state that is spare in a small sample may find work in a large one. Spare states
            // show in leaders that are near each other but not identical.
            let few_rows = RARE_SHARE * arena.data.weighted_rows() / states as f64;
            let needs_rows = more_rows
                && self.can_resize
                && self.record.leaders[0].visits.iter().any(|&rows| rows < few_rows);
            if self.record.starts == 1
                || (is_fresh
                    && trusts_starts
                    && if needs_rows { identical } else { near } >= quorum)
            {
                return Ok(Outcome::Agreed);
            } else if needs_rows {
                return Ok(Outcome::NeedsRows);
            } else if confidence >= 1.0 || !arena.can_afford(improved) {
                return Ok(Outcome::Exhausted);
            }
            let needs_starts = is_fresh
                && trusts_starts
                && near == 0
                && self.record.starts < ENOUGH_STARTS
                && states <= FEW_STATES;
            is_fresh = needs_starts || !self.can_resize || !self.record.best().is_finite();
        }
    }

    /// Races the leaders that are close to the best on a larger sample.
    pub fn move_to(&mut self, arena: &Arena, from: &Arena) -> Result<()> {
        let most = if arena.has_ensembles() { LEADERS } else { EXACT_FINALISTS };
        let finalists =
            Vec::from_iter(self.record.close(from).take(most).map(|it| it.model.clone()));
        // One finalist needs only a standing on the new rows.
        let passes = if finalists.len() > 1 { 3 * SLICE } else { SLICE };
        let finish = Finish { horizon: 4.0, tolerance: 1.0, ..Finish::after(passes) };
        self.record.leaders = arena.race(finalists, finish)?;
        self.report(arena)
    }

    /// Puts first the leader that does best on all the data, after two iterations there.
    pub fn consult(&mut self, source: &mut dyn Source, from: &Arena) -> Result<()> {
        self.record.drop_repeats(from);
        let finalists: Vec<_> = self.record.close(from).collect();
        if finalists.len() < 2 {
            return Ok(());
        }
        let mut best = (f64::NEG_INFINITY, 0);
        for (index, finalist) in finalists.iter().enumerate() {
            let mut run = EmRun::new(finalist.model.clone(), self.objective, false, Vec::new())?;
            for _ in 0..2 {
                let statistics = run.expect(source)?;
                run.maximise(statistics)?;
            }
            run.score(source)?;
            best = if run.height() > best.0 { (run.height(), index) } else { best };
        }
        self.record.leaders.swap(0, best.1);
        Ok(())
    }

    /// Races the leader against a softened copy of itself. In a large model, some probabilities have
    /// sunk too near zero for EM to bring them back.
    pub fn revive(&mut self, arena: &Arena) -> Result<()> {
        let mut models = vec![self.record.leaders[0].model.clone(); 2];
        soften(&mut models[1], 0.4);
        self.record.leaders = arena.race(models, Finish { tolerance: 0.1, ..Finish::after(40) })?;
        Ok(())
    }

    /// Trains the leader on, with acceleration, until a pass gains half the `tolerance` or less.
    pub fn polish(&mut self, arena: &Arena, finish: Finish) -> Result<()> {
        let finish = Finish { horizon: 0.5, ..finish };
        self.record.leaders = arena.race(vec![self.record.leaders[0].model.clone()], finish)?;
        Ok(())
    }

    fn race_starts(&mut self, arena: &Arena, count: usize) -> Result<Vec<Contender>> {
        let (model, blanks, starter, first) =
            (self.model, self.blanks, self.starter, self.record.starts);
        let starts = arena.make(count, &mut self.rng, |index, rng| {
            starter.start(model, blanks, first + index, rng)
        })?;
        let contenders = self.race(arena, starts.clone(), START_PASSES)?;
        if self.record.start.is_none() || contenders[0].standing > self.record.best() {
            self.record.start = Some(starts[contenders[0].index].clone());
        }
        self.record.starts += count;
        Ok(contenders)
    }

    fn race_variations(&mut self, arena: &Arena) -> Result<Vec<Contender>> {
        let (leaders, round) = (&self.record.leaders, self.record.variations);
        let mut starts = variations(
            arena,
            self.model,
            leaders,
            round,
            self.starter.has_symbols(),
            &mut self.rng,
        )?;
        if self.has_mixtures() {
            starts.extend(with_new_components(arena, &leaders[0].model, &mut self.rng)?);
            starts.extend(with_traded_components(&leaders[0].model, round));
        }
        self.record.variations += 1;
        self.race(arena, starts, VARIATION_PASSES)
    }

    fn has_mixtures(&self) -> bool {
        self.blanks.kinds(|_| true).contains(Params::WEIGHTS)
    }

    /// A race to beat the leader, with one more pass for each state.
    fn race(&self, arena: &Arena, starts: Vec<Hmm>, passes: usize) -> Result<Vec<Contender>> {
        let longest = Finish::after(passes + self.model.n_states().min(30));
        arena.race(starts, Finish { tolerance: arena.margin(), bar: self.record.best(), ..longest })
    }

    fn admit(&mut self, arena: &Arena, contenders: Vec<Contender>) -> Result<()> {
        self.record.leaders.extend(contenders);
        rank(&mut self.record.leaders);
        self.record.drop_repeats(arena);
        self.record.leaders.truncate(LEADERS);
        self.report(arena)
    }

    fn report(&mut self, arena: &Arena) -> Result<()> {
        let model = &self.record.leaders[0].model;
        let log_likelihood = arena.engine.score(model, arena.data)?;
        let control = (self.progress)(&Progress {
            stage: Stage::Search,
            iteration: self.record.rounds,
            objective: log_likelihood + self.objective.log_prior(model),
            log_likelihood,
            model,
            earlier: &[],
        });
        (self.record.control, self.record.rounds) = (Some(control), self.record.rounds + 1);
        if control == Control::Continue { Ok(()) } else { Err(Error::Interrupted) }
    }
}
