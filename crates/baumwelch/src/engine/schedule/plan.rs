//! Cutting sequences into pieces, and dealing the pieces into tasks.
//!
//! The plan depends on the data and the model, never on the number of threads, and
//! tasks are reduced in order: that is why results have the same bits.

use std::ops::Range;

use crate::engine::arithmetic::Arithmetic;
use crate::engine::direction::Direction;
use crate::error::Result;
use crate::math::LANES;

/// α or β at a seam, as logarithms whose largest is 0; `None` at either end of a sequence.
/// Both belong to the last row before the seam.
pub(crate) type Seam = Option<Box<[f64]>>;

/// Consecutive rows of one sequence, and what is known at their ends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    pub rows: Range<usize>,
    pub sequence: usize,
    /// What its counts are multiplied by: from 0 to 1.
    pub weight: f64,
    /// By direction: whether it enters where its sequence does.
    pub outermost: [bool; 2],
    /// By direction: the vector that it starts from, and the one that it ends on.
    pub entry: [Seam; 2],
    pub exit: [Seam; 2],
    /// Its term of the log-likelihood, given the entry vector.
    pub log_weight: f64,
    /// The sum over its rows of the logarithm of the highest posterior, where that is asked for.
    pub log_peaks: f64,
    /// Whether the floor of scaled arithmetic may have mattered.
    pub doubtful: bool,
    /// The least overlap of α and β in its rows, after both recursions in scaled arithmetic.
    pub overlap: f64,
    /// Whether its sequence is left to another arithmetic.
    pub withdrawn: bool,
}

/// Rows to sweep, and whether to end on a vector or to close a sequence.
pub(crate) struct Leg {
    pub rows: Range<usize>,
    pub closes: bool,
}

pub(crate) fn open_leg(rows: Range<usize>) -> Leg {
    Leg { rows, closes: false }
}

/// The seam vector that allows one state only.
pub(crate) fn one_hot(states: usize, state: usize) -> Box<[f64]> {
    (0..states).map(|other| if other == state { 0.0 } else { f64::NEG_INFINITY }).collect()
}

/// Where a sweep ends: the true weights are `vector + log_weight`, in logarithms.
#[derive(Clone, Default)]
pub(crate) struct Exit {
    pub vector: Seam,
    pub log_weight: f64,
    pub doubtful: bool,
}

/// Rough costs in vector operations, of which a core does about five a nanosecond.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    /// The likelihoods of one step of eight pieces.
    pub likelihoods: usize,
    /// One step of one recursion on eight pieces.
    pub recursion: usize,
    /// The longest piece that smoothing need not compute twice.
    pub window: usize,
    /// Whether the pieces of a group run side by side. If not, only threads gain from cutting.
    pub fills_lanes: bool,
}

/// What planning and seam repair need of a kernel.
pub(crate) trait Kernel: Sync {
    fn arithmetic(&self) -> Arithmetic;

    fn n_states(&self) -> usize;

    fn costs(&self) -> Costs;

    /// The logarithm of the weight of ending in each state.
    fn log_end(&self) -> Vec<f64>;

    /// Runs one recursion over up to eight legs, once for each `legs.len()` of the `entries`.
    fn sweep(
        &self,
        direction: Direction,
        legs: &[Leg],
        entries: &[Option<&[f64]>],
    ) -> Result<Vec<Exit>>;
}

/// Pieces are sorted by length within runs of this many, which keeps neighbours close in memory.
const SORTED_RUN: usize = 2048;

pub(crate) struct Plan {
    /// Each eight make a group of about equal lengths.
    pub pieces: Vec<Piece>,
    /// For each sequence that is cut: where its pieces are in `pieces`, first to last.
    pub pieces_by_sequence: Vec<Vec<usize>>,
    /// How many pieces each task takes.
    task_sizes: Vec<usize>,
}

impl Plan {
    /// Cuts whole sequences into equal pieces of at most `longest` rows, for about `tasks` tasks.
    pub fn new(mut pieces: Vec<Piece>, longest: usize, tasks: usize) -> Self {
        if pieces.len() == 1 && pieces[0].rows.len() <= longest {
            return Self { pieces, pieces_by_sequence: Vec::new(), task_sizes: vec![1] };
        }
        if pieces.iter().any(|whole| whole.rows.len() > longest) {
            pieces = pieces.iter().flat_map(|whole| cut(whole, longest)).collect();
        }
        for run in pieces.chunks_mut(SORTED_RUN) {
            run.sort_by_cached_key(|piece| std::cmp::Reverse(piece.rows.len()));
        }
        let steps: usize = pieces.chunks(LANES).map(|group| group[0].rows.len()).sum();
        let (mut task_sizes, mut done) = (vec![0; tasks], 0);
        for group in pieces.chunks(LANES) {
            task_sizes[(2 * done + group[0].rows.len()) * tasks / (2 * steps)] += group.len();
            done += group[0].rows.len();
        }
        task_sizes.retain(|&size| size > 0);
        let mut plan = Self { pieces, pieces_by_sequence: Vec::new(), task_sizes };
        plan.tasks().for_each(thread_through_lanes);

        let pieces = &plan.pieces;
        let mut parts: Vec<usize> =
            (0..pieces.len()).filter(|&index| pieces[index].outermost != [true; 2]).collect();
        parts.sort_unstable_by_key(|&index| pieces[index].rows.start);
        let pieces_by_sequence = parts.chunk_by(|&a, &b| pieces[a].sequence == pieces[b].sequence);
        plan.pieces_by_sequence = pieces_by_sequence.map(<[usize]>::to_vec).collect();
        plan
    }

    pub fn tasks(&mut self) -> impl Iterator<Item = &mut [Piece]> {
        let mut rest = &mut self.pieces[..];
        self.task_sizes.iter().filter_map(move |&size| rest.split_off_mut(..size))
    }

    /// Each seam as `(from, to)`: the piece that `direction` leaves and the one that it enters.
    pub fn seams(&self, direction: Direction) -> impl Iterator<Item = (usize, usize)> {
        self.pieces_by_sequence.iter().flat_map(|chain| chain.windows(2)).map(move |pair| {
            match direction {
                Direction::Forward => (pair[0], pair[1]),
                Direction::Backward => (pair[1], pair[0]),
            }
        })
    }
}

/// Where a task's pieces are about equally long, gives each lane a run of neighbours, so that
/// one group ends on the forward vectors that the next one needs.
fn thread_through_lanes(pieces: &mut [Piece]) {
    let alike =
        |piece: &Piece| piece.rows.len().abs_diff(pieces[0].rows.len()) <= piece.rows.len() / 16;
    let length =
        pieces.iter().take_while(|piece| piece.outermost != [true; 2] && alike(piece)).count()
            / LANES
            * LANES;
    let mut in_order = pieces[..length].to_vec();
    in_order.sort_unstable_by_key(|piece| piece.rows.start);
    for (index, piece) in in_order.into_iter().enumerate() {
        pieces[index % (length / LANES) * LANES + index / (length / LANES)] = piece;
    }
}

fn cut(whole: &Piece, longest: usize) -> impl Iterator<Item = Piece> {
    let count = whole.rows.len().div_ceil(longest);
    let (length, spare) = (whole.rows.len() / count, whole.rows.len() % count);
    let start = move |index: usize| whole.rows.start + index * length + index.min(spare);
    (0..count).map(move |index| Piece {
        rows: start(index)..start(index + 1),
        outermost: [index == 0, index + 1 == count],
        ..whole.clone()
    })
}
