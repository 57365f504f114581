//! The information start: splits pairs of adjacent bins into groups by the marks both bins have.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::inputs::Inputs;
use super::shelf::Shelved;
use crate::error::{Error, Result};
use crate::files::calls::WORD;
use crate::files::sequence::Sequence;
use crate::model::{Model, normalise};
use crate::parallel;

fn contains(marks: &[u64], mark: usize) -> bool {
    marks[mark / WORD] >> (mark % WORD) & 1 == 1
}

/// Passes `visit` each run of like pairs of adjacent bins: their kind, which is the set of marks
/// that both bins have, and their number.
fn for_each_run(sequence: &Sequence, mut visit: impl FnMut(&[u64], u64)) {
    let mut bins = sequence.present();
    let Some(mut left) = bins.next() else { return };
    let (mut kind, mut count) = (left.to_vec(), 0);
    for right in bins {
        let shared = left.iter().zip(right).map(|(left, right)| left & right);
        if !shared.clone().eq(kind.iter().copied()) {
            if count > 0 {
                visit(&kind, count);
            }
            kind.iter_mut().zip(shared).for_each(|(word, shared)| *word = shared);
            count = 0;
        }
        (left, count) = (right, count + 1);
    }
    if count > 0 {
        visit(&kind, count);
    }
}

/// The pairs of a file as records: a number of pairs, and then the words of their kind.
/// A common kind has few records, however often it recurs.
fn records(sequence: &Sequence) -> Vec<u64> {
    const SLOTS: usize = 1 << 12;
    // By a kind's hash, where the latest record with that hash begins.
    let (mut records, mut latest) = (Vec::new(), vec![0; SLOTS]);
    for_each_run(sequence, |kind, count| {
        let at = &mut latest[FixedState::default().hash_one(kind) as usize % SLOTS];
        if records.get(*at + 1..*at + 1 + kind.len()) == Some(kind) {
            records[*at] += count;
        } else {
            *at = records.len();
            records.push(count);
            records.extend(kind);
        }
    });
    records
}

/// The splits so far. For each group, in order: a mark, and the group to which it moved pairs.
struct Splits(Vec<Vec<(usize, usize)>>);

impl Splits {
    fn group_of(&self, kind: &[u64]) -> usize {
        let mut group = 0;
        while let Some(split) = self.0[group].iter().find(|split| contains(kind, split.0)) {
            group = split.1;
        }
        group
    }
}

/// Pairs that will become a state.
struct Group {
    size: u64,
    /// How many of its pairs have each mark.
    with_mark: Vec<u64>,
    /// The marks that all its pairs have, and those that none has, because of the splits.
    required: Vec<u64>,
    excluded: Vec<u64>,
}

impl Group {
    /// Counts the pairs of `files` that have all of the `required` marks and none of the `excluded`.
    fn count(
        files: &[Shelved<u64>],
        marks: usize,
        required: Vec<u64>,
        excluded: Vec<u64>,
    ) -> Result<Self> {
        // Only the words that hold a condition are read, and those that require marks come first.
        let words = 0..required.len();
        let mut words: Vec<_> = words.filter(|&at| required[at] | excluded[at] != 0).collect();
        words.sort_by_key(|&at| required[at] == 0);
        let belongs = |kind: &[u64]| {
            words.iter().all(|&at| kind[at] & (required[at] | excluded[at]) == required[at])
        };
        let of_file = |records: &Shelved<u64>| {
            let mut counts = vec![0; marks + 1];
            let records = records.get()?;
            for record in records.chunks_exact(1 + required.len()).filter(|it| belongs(&it[1..])) {
                counts[marks] += record[0];
                for (mut word, first) in record[1..].iter().copied().zip((0..).step_by(WORD)) {
                    while word != 0 {
                        counts[first + word.trailing_zeros() as usize] += record[0];
                        word &= word - 1;
                    }
                }
            }
            Ok(counts)
        };
        let mut with_mark =
            files.par_iter().map(of_file).try_reduce(|| vec![0; marks + 1], added)?;
        Ok(Self { size: with_mark.swap_remove(marks), with_mark, required, excluded })
    }

    /// Takes out its pairs with `mark`, as a new group.
    fn split(&mut self, files: &[Shelved<u64>], mark: usize) -> Result<Self> {
        let (word, bit) = (mark / WORD, 1 << (mark % WORD));
        let mut required = self.required.clone();
        required[word] |= bit;
        let moved = Self::count(files, self.with_mark.len(), required, self.excluded.clone())?;
        self.excluded[word] |= bit;
        self.size -= moved.size;
        self.with_mark.iter_mut().zip(&moved.with_mark).for_each(|(count, moved)| *count -= moved);
        Ok(moved)
    }

    /// The gain in information from its best split among `total` pairs, and its mark; of equals,
    /// the first. The gain is 0 if it cannot be split.
    fn best_split(&self, total: u64) -> (f64, usize) {
        let term = |count: u64| count as f64 / total as f64 * (count as f64 / total as f64).ln();
        let splits = self.with_mark.iter().enumerate().filter(|it| (1..self.size).contains(it.1));
        let gain = |count: u64| term(self.size) - term(count) - term(self.size - count);
        first_best(splits.map(|(mark, &count)| (gain(count), mark)))
    }
}

fn added(mut counts: Vec<u64>, others: Vec<u64>) -> Result<Vec<u64>> {
    counts.iter_mut().zip(others).for_each(|(count, other)| *count += other);
    Ok(counts)
}

/// The first of the highest gains with what it belongs to, or a gain of 0.
fn first_best(gains: impl Iterator<Item = (f64, usize)>) -> (f64, usize) {
    gains.fold((0.0, 0), |best, next| if next.0 > best.0 { next } else { best })
}

/// How often a file's pairs move from one group to another, by rows, and then its first group.
fn moves(sequence: &Sequence, splits: &Splits) -> Vec<u64> {
    let states = splits.0.len();
    let (mut counts, mut previous) = (vec![0; (states + 1) * states], states);
    for_each_run(sequence, |kind, count| {
        let group = splits.group_of(kind);
        counts[previous * states + group] += 1;
        counts[group * states + group] += count - 1;
        previous = group;
    });
    counts
}

/// Sets the probabilities of `model`, which are all 0, to the unsmoothed estimates from `files`.
pub(super) fn estimate(model: &mut Model, inputs: &Inputs, files: &[usize]) -> Result<()> {
    let (states, marks, shelf) = (model.state_count(), model.marks.len(), inputs.shelf()?);
    let pairs = parallel::try_map(files, |&file| shelf.put(records(&*inputs.get(file)?)))?;
    let none = vec![0; marks.div_ceil(WORD)];
    let all = Group::count(&pairs, marks, none.clone(), none)?;
    let (total, mut splits) = (all.size, Splits(vec![Vec::new(); states]));
    let (mut best, mut groups) = (vec![all.best_split(total)], vec![all]);

    model.emissions[..marks].fill([1.0, 0.0]);
    for state in 1..states {
        let (gain, parent) = first_best(best.iter().map(|split| split.0).zip(0..));
        if gain == 0.0 {
            return Err(Error::Data(format!(
                "the information start finds only {state} kinds of adjacent bins in these files, \
                 too few for {states} states; ask for fewer, or use -init random"
            )));
        }
        let mark = best[parent].1;
        let group = groups[parent].split(&pairs, mark)?;
        // Now the group still holds all that will be split off it.
        for (emission, &count) in model.emissions[state * marks..].iter_mut().zip(&group.with_mark)
        {
            *emission = [group.size - count, count].map(|count| count as f64 / group.size as f64);
        }
        splits.0[parent].push((mark, state));
        best[parent] = groups[parent].best_split(total);
        best.push(group.best_split(total));
        groups.push(group);
    }

    let counts = files.par_iter().map(|&file| Ok(moves(&*inputs.get(file)?, &splits)));
    let counts = counts.try_reduce(|| vec![0; (states + 1) * states], added)?;
    let rows = model.transitions.chunks_mut(states).chain([&mut model.start[..]]);
    for (row, counts) in rows.zip(counts.chunks(states)) {
        row.iter_mut().zip(counts).for_each(|(entry, &count)| *entry = count as f64);
        if !normalise(row) {
            row.fill(1.0 / states as f64);
        }
    }
    Ok(())
}
