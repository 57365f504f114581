//! Starting models: give each row a state, then estimate the parameters from those labels.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::features::{Features, View};
use crate::data::{Channel, Dataset};
use crate::emission::Weighted;
use crate::error::Result;
use crate::exec::{Engine, Isa};
use crate::math::{Points, Rng, cluster_centres, nearest, normalise};
use crate::matrix::Matrix;
use crate::model::{Freedom, Hmm};
use crate::params::Params;
use crate::train::settings::Training;
use crate::train::subsample::Subsample;

/// The share of each row that goes to states which would otherwise have none.
const LEAST_BLUR: f64 = 0.002;

/// One way to label rows.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Recipe {
    /// k-means on blocks of this many rows.
    Clusters(View, usize),
    /// Equal stretches of each sequence, in order.
    Segments,
    /// The cells around scattered rows, under a random chain.
    Random,
}

/// Makes starts for one model from one sample.
pub(crate) struct Starter<'a> {
    model: &'a Hmm,
    pub data: &'a Dataset<'a>,
    isa: Isa,
    /// The parameters to initialise.
    blanks: &'a Freedom,
    features: Features,
    /// Rows × states: what known states and state priors say of each row, as a distribution.
    hints: Option<Matrix>,
}

impl<'a> Starter<'a> {
    pub fn new(
        engine: &Engine,
        model: &'a Hmm,
        data: &'a Dataset<'a>,
        blanks: &'a Freedom,
        rng: &mut Rng,
    ) -> Self {
        let features = Features::new(model, data, rng);
        Self {
            model,
            data,
            isa: engine.isa(),
            blanks,
            features,
            hints: hints(data, model.n_states()),
        }
    }

    /// The `index`th start. Early ones cover the most kinds of data: states that differ in
    /// single rows, in their averages over some span of time, or in their place in the sequence.
    pub fn start(&self, index: usize, rng: &mut Rng) -> Hmm {
        use {Recipe::*, View::*};
        let (own, spread) = match self.features.has_symbols() {
            true => (Usage, Level),
            false => (Level, Spread),
        };
        let recipes = [
            Clusters(own, 1),
            Clusters(Level, 8),
            Clusters(spread, 32),
            if index < 12 { Segments } else { Clusters(own, 1) },
            Clusters(Level, 3),
            Clusters(Level, 256),
            Random,
            Clusters(Neighbours, 1),
            Clusters(Level, 16),
            Clusters(spread, 6),
            Clusters(Level, 80),
            Random,
        ];
        self.by_recipe(recipes[index % recipes.len()], index, rng)
    }

    fn by_recipe(&self, recipe: Recipe, index: usize, rng: &mut Rng) -> Hmm {
        let (states, rows) = (self.model.n_states(), self.data.n_rows());
        let mut labels = vec![0; rows];
        let sequences: Vec<_> = self.data.sequences().collect();
        let names: Vec<u16> = (0..states as u16).collect();
        let (blur, chain_blur) = match recipe {
            Recipe::Clusters(view, span) => {
                // Blocks must outnumber the states.
                let most = (rows / (4 * states)).max(1);
                let span = if span > most { rng.random_range(1..=most) } else { span };
                self.cluster(&sequences, (view, span), &names, true, &mut labels, rng);
                // Clusters of single symbols would leave all others nearly impossible.
                let blur = if span == 1 && self.features.has_symbols() { 0.3 } else { 0.0 };
                (blur, 0.1 / span as f64)
            }
            Recipe::Segments => {
                for rows in sequences {
                    let length = rows.len();
                    let positions = labels[rows].iter_mut().enumerate();
                    positions.for_each(|(at, label)| *label = (at * states / length) as u16);
                }
                (0.0, 0.01)
            }
            Recipe::Random => {
                self.cluster(&sequences, (View::Level, 1), &names, false, &mut labels, rng);
                (0.5, 1.0)
            }
        };
        self.follow_hints(&mut labels);
        self.follow_supplied(&mut labels, rng);
        let mut model = self.estimate(&labels, blur, chain_blur, rng);
        // Labels of single rows change often even where the true states last, so every other start
        // from such labels is given a chain that mostly stays.
        let by_single_rows = matches!(recipe, Recipe::Random | Recipe::Clusters(_, 1));
        if by_single_rows && (index + index / 12) % 2 == 1 {
            model.chain.edit_moves(|moves| {
                *moves = moves.map(|probability| 0.2 * probability);
                (0..states).for_each(|state| moves[state][state] += 0.8);
            });
            self.blanks.restore(&mut model, self.model);
        }
        model
    }

    /// A start like the model that drew `path`, with the rows of state `parent` shared between it
    /// and the unused state `spare`.
    pub fn split(&self, path: &[u16], parent: u16, spare: u16, rng: &mut Rng) -> Hmm {
        let mut stays = Vec::new();
        for rows in self.data.sequences() {
            let mut first = rows.start;
            for stay in path[rows].chunk_by(|a, b| a == b) {
                stays.extend((stay[0] == parent).then_some(first..first + stay.len()));
                first += stay.len();
            }
        }
        let mean_stay = stays.iter().map(Range::len).sum::<usize>() / stays.len().max(1);
        let span = rng.random_range(mean_stay / 3..=mean_stay).max(1);
        let ways = [
            (View::Level, span),
            (View::Level, 1),
            (View::Level, span),
            (View::Spread, span),
            (View::Neighbours, 1),
        ];
        let way = *ways.choose(rng).unwrap_or(&ways[0]);
        let mut labels = path.to_vec();
        self.cluster(&stays, way, &[parent, spare], true, &mut labels, rng);
        if way.1 == 1 && self.features.has_symbols() {
            for label in labels.iter_mut().filter(|label| [parent, spare].contains(label)) {
                *label = if rng.random_bool(0.15) { parent + spare - *label } else { *label };
            }
        }
        self.estimate(&labels, 0.0, 0.002, rng)
    }

    /// A start like the model that drew `path`, with these `rows` in the unused state `spare`.
    pub fn seed(&self, path: &[u16], rows: &[usize], spare: u16, rng: &mut Rng) -> Hmm {
        let mut labels = path.to_vec();
        rows.iter().for_each(|&row| labels[row] = spare);
        self.estimate(&labels, 0.0, 0.002, rng)
    }

    /// Cuts `runs` of rows into blocks of `span`, and labels each with the name of its cluster.
    fn cluster(
        &self,
        runs: &[Range<usize>],
        (view, span): (View, usize),
        names: &[u16],
        tight: bool,
        labels: &mut [u16],
        rng: &mut Rng,
    ) {
        let blocks = runs.iter().flat_map(|run| {
            let count = run.len().div_ceil(span);
            let edge = move |index| run.start + index * run.len() / count;
            (0..count).map(move |index| edge(index)..edge(index + 1))
        });
        let blocks: Vec<Range<usize>> = blocks.collect();
        if blocks.is_empty() {
            return;
        }
        let count = blocks.len().min(256 + 48 * names.len());
        let mut points = Points::zeros(count, self.features.width(view));
        for (index, block) in blocks.sample(rng, count).enumerate() {
            self.features.describe(block, view, points.at_mut(index));
        }
        let centres = cluster_centres(&points, names.len(), tight, rng);
        let mut point = vec![0.0; points.width];
        for block in blocks {
            self.features.describe(&block, view, &mut point);
            labels[block].fill(names[nearest(&centres, &point)]);
        }
    }

    /// Renames clusters after the states that the hints favour in them.
    fn follow_hints(&self, labels: &mut [u16]) {
        let Some(hints) = &self.hints else { return };
        let states = hints.n_columns();
        let mut agreement = Matrix::filled(states, states, 0.0);
        for (&label, hint) in labels.iter().zip(hints.rows()) {
            let sums = agreement[usize::from(label)].iter_mut().zip(hint);
            sums.for_each(|(sum, hint)| *sum += hint - 1.0 / states as f64);
        }
        rename(labels, &agreement);
    }

    /// Where only some states or emissions are supplied, renames the clusters after the states whose
    /// supplied parameters they resemble.
    fn follow_supplied(&self, labels: &mut [u16], rng: &mut Rng) {
        let (held, states) = (self.blanks.held_kinds() - Params::CHAIN, self.model.n_states());
        let free =
            Freedom::new(&Hmm { fixed: Vec::new(), ..self.model.clone() }, Params::all(), &[]);
        let (Ok(free), None, true) =
            (free, &self.hints, self.blanks.kinds(|_| true).intersects(held))
        else {
            return;
        };
        let clusters = self.estimate_where(&free, labels, (0.0, 0.1), rng);
        let mut likeness = Matrix::filled(states, states, 0.0);
        for (table, (found, given)) in
            clusters.parameters().iter().zip(self.model.parameters()).enumerate()
        {
            let (values, run) = (found.values.transposed(), found.values.n_rows() / states);
            let ranges: Vec<f64> = values
                .rows()
                .map(|it| it.iter().fold(0.0, |range, value| (value - it[0]).abs().max(range)))
                .collect();
            for row in self
                .blanks
                .held_rows(table)
                .into_iter()
                .filter(|_| found.emission.is_some() && run > 0)
            {
                for cluster in 0..states {
                    let pairs = found.values[cluster * run + row % run]
                        .iter()
                        .zip(&given.values[row])
                        .zip(&ranges);
                    let distances = pairs
                        .filter(|(_, range)| **range > 0.0)
                        .map(|((found, given), range)| ((found - given) / range).powi(2));
                    likeness[cluster][row / run] -= distances.sum::<f64>();
                }
            }
        }
        // States with supplied parameters choose first.
        likeness = likeness.map(|likeness| if likeness == 0.0 { f64::MIN } else { likeness });
        rename(labels, &likeness);
    }

    /// The model under which rows have these labels, but for a share `blur` that is spread at
    /// random. That keeps every state alive, and no two alike.
    fn estimate(&self, labels: &[u16], blur: f64, chain_blur: f64, rng: &mut Rng) -> Hmm {
        self.estimate_where(self.blanks, labels, (blur, chain_blur), rng)
    }

    fn estimate_where(
        &self,
        blanks: &Freedom,
        labels: &[u16],
        (blur, chain_blur): (f64, f64),
        rng: &mut Rng,
    ) -> Hmm {
        let mut model = self.model.clone();
        let states = model.n_states();
        let mut by_label = Matrix::from_fn(states, states, |i, j| f64::from(i == j));
        blur_rows(&mut by_label, blur.max(LEAST_BLUR), rng);
        if blur == 0.0 && self.hints.is_none() {
            // Far rows would widen a state and mislead its mixture, so only empty states get them.
            let mut is_used = vec![false; states];
            labels.iter().for_each(|&label| is_used[usize::from(label)] = true);
            let share = |i, j| if i != j && is_used[j] { 0.0 } else { by_label[i][j] };
            by_label = Matrix::from_fn(states, states, share);
        }
        let mut shares = Matrix::filled(labels.len(), states, 0.0);
        for (row, (shares, &label)) in shares.rows_mut().zip(labels).enumerate() {
            shares.copy_from_slice(&by_label[usize::from(label)]);
            if let Some(hints) = &self.hints {
                shares.iter_mut().zip(&hints[row]).for_each(|(share, hint)| *share *= hint);
                normalise(shares);
            }
        }
        for (index, (emission, rows)) in
            model.emissions.iter_mut().zip(self.data.parts()).enumerate()
        {
            let (which, isa) = (blanks.kinds(|emission| emission == Some(index)), self.isa);
            if which.intersects(Params::LOCATIONS) {
                emission.family_mut().initialise(
                    Weighted { isa, rows, shares: &shares },
                    which,
                    rng,
                );
            } else if !which.is_empty() {
                // The labels know nothing of supplied means, so every state gets the whole spread.
                let shares = &Matrix::filled(labels.len(), states, 1.0 / states as f64);
                emission.family_mut().initialise(Weighted { isa, rows, shares }, which, rng);
            }
        }

        model.chain.start.fill(1.0 / states as f64);
        model.chain.edit_moves(|moves| {
            moves.values_mut().fill(0.0);
            for path in self.data.sequences().map(|rows| &labels[rows]) {
                for pair in path.windows(2) {
                    moves[usize::from(pair[0])][usize::from(pair[1])] += 1.0;
                }
                if let Some(end) = moves[usize::from(path[path.len() - 1])].get_mut(states) {
                    *end += 1.0;
                }
            }
            blur_rows(moves, chain_blur, rng);
        });
        blanks.restore(&mut model, self.model);
        model
    }
}

/// Gives each cluster the name of a state, taking the pairs in order of `affinity[cluster][state]`.
fn rename(labels: &mut [u16], affinity: &Matrix) {
    let states = affinity.n_rows();
    let mut pairs: Vec<usize> = (0..states * states).collect();
    pairs.sort_by(|&a, &b| affinity.values()[b].total_cmp(&affinity.values()[a]));
    let (mut names, mut taken) = (vec![None; states], vec![false; states]);
    for (cluster, state) in pairs.into_iter().map(|pair| (pair / states, pair % states)) {
        if names[cluster].is_none() && !taken[state] {
            (names[cluster], taken[state]) = (Some(state as u16), true);
        }
    }
    labels.iter_mut().for_each(|label| *label = names[usize::from(*label)].unwrap_or(*label));
}

/// Turns each row of counts into a distribution, a share `blur` of which is random.
fn blur_rows(counts: &mut Matrix, blur: f64, rng: &mut Rng) {
    let mut noise = vec![0.0; counts.n_columns()];
    for row in counts.rows_mut() {
        noise.fill_with(|| 0.1 + rng.sample::<f64, _>(Exp1));
        normalise(&mut noise);
        normalise(row);
        row.iter_mut().zip(&noise).for_each(|(share, noise)| *share += blur * (noise - *share));
        normalise(row);
    }
}

fn hints(data: &Dataset, states: usize) -> Option<Matrix> {
    data.channels().first_key_value()?;
    let mut hints = Matrix::filled(data.n_rows(), states, 1.0);
    for (row, hint) in hints.rows_mut().enumerate() {
        if let Some(priors) = data.channels().get(&Channel::StatePriors) {
            priors.read_row(row, hint);
            hint.iter_mut().filter(|weight| weight.is_nan()).for_each(|weight| *weight = 1.0);
        }
        let mut known = [f64::NAN];
        data.channels()
            .get(&Channel::KnownStates)
            .inspect(|states| states.read_row(row, &mut known));
        if !known[0].is_nan() {
            hint.fill(0.0);
            hint[known[0] as usize] = 1.0;
        }
        normalise(hint);
    }
    Some(hints)
}

impl Training {
    /// One start from clusters of the rows, with no search and no iterations.
    pub fn first_start(&self, engine: &Engine, model: Hmm, data: &Dataset) -> Result<Hmm> {
        self.one_start(engine, &model, data, |starter, rng| starter.start(0, rng))
    }

    /// One random start, with no search and no iterations.
    pub fn random_start(&self, engine: &Engine, model: Hmm, data: &Dataset) -> Result<Hmm> {
        self.one_start(engine, &model, data, |starter, rng| {
            starter.by_recipe(Recipe::Random, 0, rng)
        })
    }

    fn one_start(
        &self,
        engine: &Engine,
        model: &Hmm,
        data: &Dataset,
        make: impl Fn(&Starter, &mut Rng) -> Hmm,
    ) -> Result<Hmm> {
        model.validate()?;
        data.check(model, engine)?;
        let sample = self.trial_sample(model).of(data)?;
        let mut rng = Rng::seed_from_u64(self.seed);
        let blanks = self.blanks(model)?;
        let starter =
            Starter::new(engine, model, sample.as_ref().unwrap_or(data), &blanks, &mut rng);
        Ok(make(&starter, &mut rng))
    }

    /// The smaller sample on which starts are made and first tried.
    pub(crate) fn trial_sample(&self, model: &Hmm) -> Subsample {
        // Sticky states that emit much the same need many rows; a start takes rows × states numbers.
        let states = model.n_states();
        let rows = (8192 * states).min(1 << 15).min((1 << 25) / states);
        Subsample::of_size(self, model, rows.max(1 << 12))
    }
}
