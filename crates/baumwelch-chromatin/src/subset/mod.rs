//! EvalSubset: how much of a segmentation survives when some marks are withheld.

mod original;

use baumwelch::{Engine, Hmm, Matrix};
use baumwelch_draw::{HeatMap, Scale};
use indexmap::IndexMap;

use self::original::{Form, Original, Originals};
use crate::decode::{MANY, SCALE_BETA, split_piece};
use crate::error::{Error, Result};
use crate::files::bins::BinFile;
use crate::files::input::files_containing;
use crate::files::output::{Outputs, suffixed};
use crate::files::sequence::{FILE_LIST, Sequence, binary_files};
use crate::flags::{Arguments, BIN_SIZE, Command, IMAGES, LOW_MEMORY};
use crate::model::Model;
use crate::parallel;

pub(crate) const EVAL_SUBSET: Command = Command {
    name: "EvalSubset",
    summary: "Find how well each state is recovered from a subset of the marks",
    flags: &[
        &[
            BIN_SIZE,
            FILE_LIST,
            ("-i id", "the tag in the names of the files under segmentdir"),
            ("-readstatesbyline", "compare with the states in STATEBYLINE, not the segments"),
            ("-readstatebyline", "the same"),
            ("-readposterior", "compare with the posteriors in POSTERIOR"),
            ("-append", "add the table to the end of outputprefix.txt"),
            MANY,
            SCALE_BETA,
            LOW_MEMORY,
        ],
        IMAGES,
    ],
    positionals: "modelfile inputdir segmentdir outputprefix bits",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let (outputs, form) = (Outputs::new(arguments)?, Form::new(arguments)?);
    let (model, bits) = (Model::read(arguments.path(0))?, arguments.positionals[4]);
    let kept =
        kept_marks(bits, &model).map_err(|cause| Error::in_file(arguments.path(0), cause))?;
    let files = binary_files(arguments, arguments.path(1))?;
    files.iter().try_for_each(|file| model.check_marks(file))?;
    let originals = Originals::new(arguments, form, &model, &files)?;

    // Weights of 1 for both outcomes are what a mark gets where it was not measured.
    let mut blind = model.clone();
    for (pair, _) in blind.emissions.iter_mut().zip(kept.iter().cycle()).filter(|it| !it.1) {
        *pair = [1.0; 2];
    }
    let mut unlisted = Vec::new();
    let chromosomes = chromosomes(arguments, &files, &mut unlisted, &originals)?;
    let threads = rayon::current_num_threads();
    let comparison = Comparison {
        hmm: blind.for_engine(!arguments.has("-many"))?,
        engine: Engine::new().with_threads((threads / chromosomes.len()).max(1)),
        originals: &originals,
    };
    let mut confusion = Confusion::new(model.state_count());
    // Tables are added in the files' order, whatever the number of threads.
    for chromosomes in chromosomes.chunks(16 * threads) {
        for part in parallel::try_map(chromosomes, |chromosome| comparison.of(chromosome))? {
            confusion.bins.iter_mut().zip(part.bins).for_each(|(sum, bins)| *sum += bins);
        }
    }

    let marks = model.marks.iter().zip(&kept).filter(|it| *it.1).map(|it| it.0.as_str());
    let marks = marks.collect::<Vec<_>>().join(",");
    let letter = model.ordering.letter();
    let states: Vec<_> = model.states().names.iter().map(|n| format!("{letter}{n}")).collect();
    let shares = confusion.shares();
    let mut text = format!("EvalSubset\t{bits}\t{marks}\n\t{}\n", states.join("\t"));
    for (state, row) in states.iter().zip(shares.chunks(states.len())) {
        let row: Vec<_> = row.iter().copied().map(four_decimals).collect();
        text += &format!("{state}\t{}\n", row.join("\t"));
    }
    let (prefix, title) = (arguments.path(3), format!("States recovered from: {marks}"));
    match arguments.has("-append") {
        true => outputs.append(&suffixed(prefix, ".txt"), &text)?,
        false => outputs.save(&suffixed(prefix, ".txt"), &text)?,
    }
    let map = HeatMap::new(&title, &states, &states, &shares).scale(Scale::Probability);
    outputs.draw(prefix, map.axes("State from all marks", "State from the subset")).map(drop)
}

/// Whether `bits` keeps each mark of `model`.
fn kept_marks(bits: &str, model: &Model) -> std::result::Result<Vec<bool>, String> {
    let marks = model.marks.len();
    if bits.len() != marks || bits.contains(|bit| bit != '0' && bit != '1') {
        return Err(format!("{bits} is not a 0 or a 1 for each of this model's {marks} marks"));
    }
    Ok(bits.bytes().map(|bit| bit == b'1').collect())
}

/// Without trailing zeros.
fn four_decimals(share: f64) -> String {
    format!("{share:.4}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// The binary files that make up a chromosome of the original.
struct Chromosome<'a> {
    cell: &'a str,
    name: &'a str,
    /// In order, up to the last that is compared. One that `-f` leaves out is only passed over.
    pieces: Vec<(&'a BinFile, bool)>,
    /// The original must end where the pieces do.
    whole: bool,
}

/// Each of `files` alone or, if the original knows it only rejoined, among its fellow pieces.
/// `unlisted` receives the directory's other files, where `-f` has left out a piece.
fn chromosomes<'a>(
    arguments: &Arguments,
    files: &'a [BinFile],
    unlisted: &'a mut Vec<BinFile>,
    originals: &Originals,
) -> Result<Vec<Chromosome<'a>>> {
    let (mut chromosomes, mut split) = (Vec::new(), IndexMap::<_, IndexMap<_, _>>::new());
    for file in files {
        let (cell, name) = file.key();
        match split_piece(file) {
            Ok((whole, number)) if !originals.has(cell, name) && originals.has(cell, whole) => {
                if let Some(other) = split.entry((cell, whole)).or_default().insert(number, file) {
                    return Err(file.conflict("it holds the same cell and chromosome as", other));
                }
            }
            _ => {
                chromosomes.push(Chromosome { cell, name, pieces: vec![(file, true)], whole: true })
            }
        }
    }
    let whole = !arguments.has("-f");
    if !whole && !split.is_empty() {
        *unlisted = BinFile::scan(files_containing(arguments.path(1), "_binary")?)?;
    }
    let unlisted: IndexMap<_, _> = unlisted.iter().map(|file| (file.key(), file)).collect();
    for ((cell, name), listed) in split {
        let (&last, last_file) = listed.iter().max_by_key(|it| it.0).expect("a piece was added");
        let piece = |number| {
            let piece = format!("{name}.{number}");
            let passed = || unlisted.get(&(cell, piece.as_str())).map(|&file| (file, false));
            let cause = format!("the piece {piece} before it is missing");
            let found = listed.get(&number).map(|&file| (file, true)).or_else(passed);
            found.ok_or_else(|| Error::in_file(&last_file.path, cause))
        };
        let pieces = (0..=last).map(piece).collect::<Result<_>>()?;
        chromosomes.push(Chromosome { cell, name, pieces, whole });
    }
    Ok(chromosomes)
}

struct Comparison<'a> {
    /// The model, blind to the withheld marks.
    hmm: Hmm,
    engine: Engine,
    originals: &'a Originals<'a>,
}

impl Comparison<'_> {
    fn of(&self, chromosome: &Chromosome) -> Result<Confusion> {
        let mut confusion = Confusion::new(self.hmm.n_states());
        let mut original = self.originals.open(chromosome.cell, chromosome.name)?;
        for &(file, compared) in &chromosome.pieces {
            if compared {
                self.compare(file, &mut original, &mut confusion)?;
            } else {
                original.skip(file.count_bins()?, file)?;
            }
        }
        if chromosome.whole {
            original.finish(chromosome.pieces[chromosome.pieces.len() - 1].0)?;
        }
        Ok(confusion)
    }

    fn compare(
        &self,
        file: &BinFile,
        original: &mut Original,
        table: &mut Confusion,
    ) -> Result<()> {
        let sequence = Sequence::read(file)?;
        let (bins, failure) = (&sequence.bins, |error| sequence.failure(error));
        if self.originals.form == Form::Posteriors {
            let posteriors: Matrix = self.engine.posteriors(&self.hmm, bins).map_err(failure)?;
            for new in posteriors.rows() {
                table.add_posteriors(original.next_row(file)?, new);
            }
        } else {
            let mut states = vec![0u16; bins.n_rows()];
            self.engine.likeliest_states_into(&self.hmm, bins, &mut states).map_err(failure)?;
            for new in states {
                table.bins[original.next_state(file)? * table.states + usize::from(new)] += 1.0;
            }
        }
        Ok(())
    }
}

struct Confusion {
    states: usize,
    /// Original states × new states, by rows.
    bins: Vec<f64>,
}

impl Confusion {
    fn new(states: usize) -> Self {
        Self { states, bins: vec![0.0; states * states] }
    }

    /// A state keeps what both posteriors give it. What it lost goes to the states that gained,
    /// in proportion to their gains.
    fn add_posteriors(&mut self, old: &[f64], new: &[f64]) {
        let gains = || new.iter().zip(old).map(|(new, old)| (new - old).max(0.0));
        let gained: f64 = gains().sum();
        for (state, row) in self.bins.chunks_mut(self.states).enumerate() {
            row[state] += old[state].min(new[state]);
            let lost = old[state] - new[state];
            // The original is rounded, so a state may lose what no other gains.
            if lost > 0.0 && gained > 0.0 {
                row.iter_mut()
                    .zip(gains())
                    .for_each(|(bins, gain)| *bins += lost * (gain / gained));
            }
        }
    }

    /// Each row over its sum: NaN for a state that the original never uses.
    fn shares(mut self) -> Vec<f64> {
        for row in self.bins.chunks_mut(self.states) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|bins| *bins /= total);
        }
        self.bins
    }
}
