//! The information start: splits pairs of adjacent bins into groups by the marks both bins have.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::files::sequence::Sequence;
use crate::model::{Model, normalise};

/// A set of marks, 64 to a word.
type Marks = Box<[u64]>;

fn contains(marks: &[u64], mark: usize) -> bool {
    marks[mark / 64] >> (mark % 64) & 1 == 1
}

/// The pairs of adjacent bins. A pair's kind is the set of marks that both its bins have.
#[derive(Default)]
struct Pairs {
    kinds: IndexSet<Marks, RandomState>,
    /// The kind of each sequence's first pair.
    firsts: Vec<usize>,
    /// How often a pair of one kind is followed by one of another.
    steps: IndexMap<(usize, usize), u64, RandomState>,
}

impl Pairs {
    fn of(sequence: &Sequence) -> Self {
        let mut cells = vec![0.0; sequence.rows.width()];
        let present = |row| -> Marks {
            sequence.rows.read_row(row, &mut cells);
            let word = |cells: &[f64]| {
                cells.iter().rfold(0, |word, &cell| word << 1 | u64::from(cell == 1.0))
            };
            cells.chunks(64).map(word).collect()
        };
        let rows: Vec<Marks> = (0..sequence.rows.n_rows()).map(present).collect();

        let mut pairs = Self::default();
        let mut known = foldhash::HashMap::default();
        let mut codes = (0..).map_while(|bin| sequence.codes.get(bin)).peekable();
        let (Some(mut left), mut previous) = (codes.next(), None) else { return pairs };
        while let Some(right) = codes.next() {
            let kind = *known.entry((left, right)).or_insert_with(|| {
                let shared = rows[left].iter().zip(&rows[right]).map(|(a, b)| a & b);
                pairs.kinds.insert_full(shared.collect()).0
            });
            match previous {
                Some(previous) => *pairs.steps.entry((previous, kind)).or_default() += 1,
                None => pairs.firsts.push(kind),
            }
            let repeats =
                std::iter::from_fn(|| codes.next_if(|&next| left == right && next == right));
            if let repeats @ 1.. = repeats.count() {
                *pairs.steps.entry((kind, kind)).or_default() += repeats as u64;
            }
            (left, previous) = (right, Some(kind));
        }
        pairs
    }

    fn merge(mut self, other: Self) -> Self {
        let kinds: Vec<_> =
            other.kinds.into_iter().map(|kind| self.kinds.insert_full(kind).0).collect();
        self.firsts.extend(other.firsts.iter().map(|&kind| kinds[kind]));
        for ((from, to), count) in other.steps {
            *self.steps.entry((kinds[from], kinds[to])).or_default() += count;
        }
        self
    }

    /// How many pairs are of each kind.
    fn sizes(&self) -> Vec<u64> {
        let mut sizes = vec![0; self.kinds.len()];
        self.firsts.iter().for_each(|&kind| sizes[kind] += 1);
        self.steps.iter().for_each(|(&(_, kind), count)| sizes[kind] += count);
        sizes
    }
}

/// Pairs that will become a state.
struct Group {
    kinds: Vec<usize>,
    size: u64,
    /// How many of its pairs have each mark.
    with_mark: Vec<u64>,
}

impl Group {
    fn new(kinds: Vec<usize>, pairs: &Pairs, sizes: &[u64], marks: usize) -> Self {
        let mut with_mark = vec![0; marks];
        for &kind in &kinds {
            for (mark, count) in with_mark.iter_mut().enumerate() {
                *count += sizes[kind] * u64::from(contains(&pairs.kinds[kind], mark));
            }
        }
        Self { size: kinds.iter().map(|&kind| sizes[kind]).sum(), kinds, with_mark }
    }
}

/// The group and mark whose split gains the most information; of equals, the first.
fn best_split(groups: &[Group], total: u64) -> Option<(usize, usize)> {
    let term = |count: u64| count as f64 / total as f64 * (count as f64 / total as f64).ln();
    let (mut best, mut best_gain) = (None, 0.0);
    for (index, Group { size, with_mark, .. }) in groups.iter().enumerate() {
        for (mark, &count) in with_mark.iter().enumerate().filter(|&(_, n)| (1..*size).contains(n))
        {
            let gain = term(*size) - term(count) - term(size - count);
            if gain > best_gain {
                (best, best_gain) = (Some((index, mark)), gain);
            }
        }
    }
    best
}

/// Sets the probabilities of `model`, which are all 0, to the unsmoothed estimates.
pub(super) fn estimate(model: &mut Model, sequences: &[&Sequence]) -> Result<()> {
    let (states, marks) = (model.state_count(), model.marks.len());
    let pairs = sequences.par_iter().map(|sequence| Pairs::of(sequence)).reduce_with(Pairs::merge);
    let pairs = pairs.unwrap_or_default();
    let sizes = pairs.sizes();
    let mut groups = vec![Group::new((0..sizes.len()).collect(), &pairs, &sizes, marks)];
    let (total, mut state_of) = (groups[0].size, vec![0; sizes.len()]);

    model.emissions[..marks].fill([1.0, 0.0]);
    for state in 1..states {
        let (parent, mark) = best_split(&groups, total).ok_or_else(|| {
            Error::Data(format!(
                "the information start finds only {state} kinds of adjacent bins in these files, \
                 too few for {states} states; ask for fewer, or use -init random"
            ))
        })?;
        let parent = &mut groups[parent];
        let moved = parent.kinds.extract_if(.., |&mut kind| contains(&pairs.kinds[kind], mark));
        let group = Group::new(moved.collect(), &pairs, &sizes, marks);
        parent.size -= group.size;
        parent
            .with_mark
            .iter_mut()
            .zip(&group.with_mark)
            .for_each(|(count, moved)| *count -= moved);
        // Now the group still holds all that will be split off it.
        for (emission, &count) in model.emissions[state * marks..].iter_mut().zip(&group.with_mark)
        {
            *emission = [group.size - count, count].map(|count| count as f64 / group.size as f64);
        }
        group.kinds.iter().for_each(|&kind| state_of[kind] = state);
        groups.push(group);
    }

    pairs.firsts.iter().for_each(|&kind| model.start[state_of[kind]] += 1.0);
    for (&(from, to), &count) in &pairs.steps {
        model.transitions[state_of[from] * states + state_of[to]] += count as f64;
    }
    for row in model.transitions.chunks_mut(states).chain([&mut model.start[..]]) {
        if !normalise(row) {
            row.fill(1.0 / states as f64);
        }
    }
    Ok(())
}
