//! Starting models: give some rows a state, then estimate the emissions from those labels.

use std::ops::Range;

use rand::RngExt;

use super::features::{Features, View};
use super::labelled::{Labelled, random_shares};
use crate::data::{Channel, Dataset, Observations};
use crate::emission::Weighted;
use crate::error::Result;
use crate::exec::{Engine, Isa};
use crate::math::{Points, Rng, normalise};
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm};
use crate::params::Params;

/// The rows for each state from which a start is estimated, besides two for each statistic.
const ROWS_PER_STATE: usize = 16;

/// One way to label rows.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Recipe {
    /// k-means on blocks of this many rows.
    Clusters(View, usize),
    /// k-means on the ranks of single rows, which tell regimes apart at any scale.
    Ranks,
    /// Equal stretches of each sequence, in order.
    Segments,
    /// The cells around scattered rows, under a random chain.
    Random,
    /// The same, under a chain that goes round this many of the states.
    Cycle(usize),
}

/// Makes starts from one sample.
pub(crate) struct Starter<'a> {
    data: &'a Dataset<'a>,
    isa: Isa,
    features: Features,
    /// The rows that known states or state priors say something about.
    hinted: Vec<Range<usize>>,
}

impl<'a> Starter<'a> {
    pub fn new(engine: &Engine, model: &Hmm, data: &'a Dataset<'a>, rng: &mut Rng) -> Self {
        Self {
            data,
            isa: engine.isa(),
            features: Features::new(model, data, rng),
            hinted: data.hinted_runs(0..data.n_rows()).collect(),
        }
    }

    pub fn has_symbols(&self) -> bool {
        self.features.has_symbols()
    }

    /// The `index`th start for the `blanks` of `model`. Early ones cover the most kinds of data:
    /// states that differ in single rows, in their averages over some span of time, or in their
    /// place in the sequence.
    pub fn start(&self, model: &Hmm, blanks: &Freedom, index: usize, rng: &mut Rng) -> Result<Hmm> {
        use Recipe::*;
        use View::*;
        let (own, spread) = if self.has_symbols() { (Usage, Level) } else { (Level, Spread) };
        let ranks = if self.has_symbols() { Random } else { Ranks };
        let by_place = index < 16
            && (model.chain.end.is_some()
                || blanks.held_kinds().contains(Params::TRANSITIONS)
                || self.data.n_sequences() > 8 && !self.features.has_symbols());
        let recipes = [
            Clusters(own, 1),
            if self.features.has_symbols() { Clusters(Neighbours, 1) } else { Clusters(Level, 16) },
            Clusters(Level, 6),
            if by_place { Segments } else { ranks },
            Clusters(spread, 32),
            if self.has_symbols() {
                Clusters(own, 1)
            } else if by_place {
                Ranks
            } else {
                Random
            },
            Clusters(Level, 3),
            Random,
            Clusters(Level, 12),
            Clusters(Neighbours, 1),
            Clusters(Level, 256),
            if by_place || index >= 16 { Random } else { Segments },
            Cycle(model.n_states()),
            Clusters(spread, 6),
            Clusters(Level, 80),
            if model.n_states() > 2 { Cycle(model.n_states() - 1) } else { Cycle(2) },
        ];
        // Labels of single rows say nothing of stays, so every other such start assumes long ones.
        self.by_recipe(model, blanks, recipes[index % recipes.len()], index % 2 == 1, rng)
    }

    pub fn by_recipe(
        &self,
        model: &Hmm,
        blanks: &Freedom,
        recipe: Recipe,
        sticky: bool,
        rng: &mut Rng,
    ) -> Result<Hmm> {
        let (states, rows) = (model.n_states(), self.data.n_rows());
        // Enough rows for each state's statistics, and more where they come in blocks.
        let wanted = ROWS_PER_STATE * states
            + 2 * model.emissions.iter().map(|it| it.family().n_sums()).sum::<usize>();
        let (mut labelled, blur, stay) = match recipe {
            Recipe::Clusters(view, span) => {
                // Blocks must outnumber the states.
                let most = (rows / (4 * states)).max(1);
                let span = if span > most { rng.random_range(1..=most) } else { span };
                let blocks = self.blocks(span, (2 * wanted / span).clamp(4 * states, wanted), rng);
                // Clusters of single symbols would leave all others nearly impossible.
                let blur = if span == 1 && self.features.has_symbols() { 0.3 } else { 0.0 };
                (self.cluster(blocks, view, states, true, rng), blur, 1.0 - 0.5 / span as f64)
            }
            Recipe::Ranks => {
                let blocks = self.blocks(1, wanted, rng);
                let mut points = self.points(&blocks, View::Level);
                points.rank();
                (Labelled::clustered(blocks, &points, states, true, rng), 0.0, 0.9)
            }
            Recipe::Segments => {
                let blocks = self.blocks(1, 2 * wanted, rng);
                let place =
                    |row| (self.data.locate(row).1, self.data.rows(self.data.locate(row).0).len());
                let labels = blocks
                    .iter()
                    .map(|block| place(block.start))
                    .map(|(at, length)| at * states / length)
                    .collect();
                (Labelled { blocks, labels }, 0.0, 0.9)
            }
            Recipe::Random | Recipe::Cycle(_) => (
                self.cluster(self.blocks(1, wanted, rng), View::Level, states, false, rng),
                0.5,
                0.9,
            ),
        };
        let by_single_rows = matches!(recipe, Recipe::Random | Recipe::Clusters(_, 1));
        let stay = if by_single_rows { 0.8 * f64::from(sticky) } else { stay };

        let data = self.data.select(&labelled.blocks)?;
        let hints = hints(&data, states);
        if let Some(hints) = &hints {
            labelled.follow_hints(hints);
        } else if blanks.kinds(|_| true).intersects(blanks.held_kinds() - Params::CHAIN) {
            let all =
                Freedom::new(&Hmm { fixed: Vec::new(), ..model.clone() }, Params::all(), &[])?;
            let mut clusters = model.clone();
            self.estimate(
                &mut clusters,
                &all,
                &data,
                &labelled.shares(states, 0.0, None, rng),
                rng,
            );
            labelled.follow_supplied(&clusters, model, blanks);
        }
        let mut start = model.clone();
        self.estimate(
            &mut start,
            blanks,
            &data,
            &labelled.shares(states, blur, hints.as_ref(), rng),
            rng,
        );
        start.chain.start.fill(1.0 / states as f64);
        start.chain.edit_moves(|moves| {
            let (spread, ending) = (
                if matches!(recipe, Recipe::Random) { 0.1 } else { 2.0 },
                self.data.n_sequences() as f64 / rows as f64,
            );
            for (state, row) in moves.rows_mut().enumerate() {
                random_shares(&mut row[..states], spread, rng);
                row.iter_mut().for_each(|weight| *weight *= 1.0 - stay);
                row[match recipe {
                    Recipe::Cycle(length) if state < length => (state + 1) % length,
                    _ => state,
                }] += stay;
                row[states..].fill(ending);
                normalise(row);
            }
        });
        if !blanks.held_kinds().is_empty() {
            blanks.restore(&mut start, model);
        }
        Ok(start)
    }

    /// Up to `count` blocks of `span` rows, spread over the data, and some among the hinted rows.
    fn blocks(&self, span: usize, count: usize, rng: &mut Rng) -> Vec<Range<usize>> {
        let (rows, count) = (self.data.n_rows(), count.min(self.data.n_rows().div_ceil(span)));
        let anywhere = (0..count).map(|index| index * rows / count..(index + 1) * rows / count);
        let hinted = self
            .hinted
            .iter()
            .cycle()
            .step_by(self.hinted.len().div_ceil(count).max(1))
            .take(count)
            .cloned();
        let block = |within: Range<usize>| {
            let first = within.start + rng.random_range(0..=within.len().saturating_sub(span));
            first..(first + span).min(if span > 1 {
                self.data.rows(self.data.locate(first).0).end
            } else {
                rows
            })
        };
        anywhere.chain(hinted).map(block).collect()
    }

    fn cluster(
        &self,
        blocks: Vec<Range<usize>>,
        view: View,
        states: usize,
        tight: bool,
        rng: &mut Rng,
    ) -> Labelled {
        let points = self.points(&blocks, view);
        Labelled::clustered(blocks, &points, states, tight, rng)
    }

    fn points(&self, blocks: &[Range<usize>], view: View) -> Points {
        let mut points = Points::zeros(blocks.len(), self.features.width(view));
        for (index, block) in blocks.iter().enumerate() {
            self.features.describe(block, view, points.at_mut(index));
        }
        points
    }

    /// Initialises the blank emissions from the rows of `data` and their `shares` in the states.
    pub fn estimate(
        &self,
        model: &mut Hmm,
        blanks: &Freedom,
        data: &Dataset,
        shares: &Matrix,
        rng: &mut Rng,
    ) {
        for (index, (emission, rows)) in model.emissions.iter_mut().zip(data.parts()).enumerate() {
            let (which, isa) = (blanks.kinds(|emission| emission == Some(index)), self.isa);
            if which.intersects(Params::LOCATIONS) {
                emission.family_mut().initialise(Weighted { isa, rows, shares }, which, rng);
            } else if !which.is_empty() {
                // The labels know nothing of supplied means, so every state gets the whole spread.
                let shares = &shares.map(|_| 1.0 / shares.n_columns() as f64);
                emission.family_mut().initialise(Weighted { isa, rows, shares }, which, rng);
            }
        }
    }
}

/// Rows × states: what any known states and state priors say of each row, as a distribution.
fn hints(data: &Dataset, states: usize) -> Option<Matrix> {
    let [known, priors] = [Channel::KnownStates, Channel::StatePriors]
        .map(|it| data.channels().get(&it).map(Observations::to_matrix));
    known.as_ref().or(priors.as_ref())?;
    let mut hints = Matrix::from_fn(data.n_rows(), states, |row, state| {
        match known.as_ref().map(|known| known[row][0]) {
            Some(known) if !known.is_nan() => f64::from(known == state as f64),
            _ => priors
                .as_ref()
                .map(|priors| priors[row][state])
                .filter(|prior| !prior.is_nan())
                .unwrap_or(1.0),
        }
    });
    hints.rows_mut().for_each(normalise);
    Some(hints)
}
