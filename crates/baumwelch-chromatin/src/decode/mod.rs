//! MakeSegmentation: gives each bin the state with the highest posterior.

mod bin_size;
mod chromosomes;
mod per_bin;

use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use baumwelch::{Engine, Hmm};

use self::chromosomes::Chromosome;
pub(crate) use self::chromosomes::{Cell, split_piece};
use crate::error::{Error, Result, quote};
use crate::files::bins::BinFile;
use crate::files::output::{Outputs, create_directory, inside};
use crate::files::segments::{Segment, Segmentation};
use crate::files::sequence::{FILE_LIST, Sequence, binary_files};
use crate::files::sizes::{Sizes, read_sizes};
use crate::flags::{Arguments, BIN_SIZE, Command, Flag, GZIP, LOW_MEMORY, TAG};
use crate::model::Model;
use crate::parallel;

pub(crate) const MANY: Flag =
    ("-many", "refuse a bin that no state can emit; many marks need no flag");
pub(crate) const SCALE_BETA: Flag = ("-scalebeta", "accepted; nothing underflows");
pub(crate) const FLAGS: &[Flag] = &[
    BIN_SIZE,
    FILE_LIST,
    TAG,
    ("-l sizesfile", "chromosome lengths, at which the last segments are cut"),
    ("-printposterior", "also write each bin's posteriors, to POSTERIOR"),
    ("-printstatebyline", "also write each bin's state, to STATEBYLINE"),
    ("-printstatesbyline", "the same"),
    ("-nobed", "write no segments, and nothing that is made from them"),
    ("-splitrows", "the inputs are pieces of chromosomes; rejoin them in the outputs"),
    MANY,
    SCALE_BETA,
    GZIP,
    LOW_MEMORY,
];

pub(crate) const MAKE_SEGMENTATION: Command = Command {
    name: "MakeSegmentation",
    summary: "Segment binary files with a model",
    flags: &[FLAGS],
    positionals: "modelfile inputdir outputdir",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let sizes = arguments.file("-l").map(read_sizes).transpose()?;
    let settings = Settings::new(arguments, arguments.path(2), sizes)?;
    if settings.writes_nothing() {
        return Err(arguments.refuse("-nobed needs -printposterior or -printstatebyline"));
    }
    let model = Model::read(arguments.path(0))?;
    let files = binary_files(arguments, arguments.path(1))?;
    files.iter().try_for_each(|file| model.check_marks(file))?;
    let cells = cells(&files, &settings)?;
    let decoder = Decoder::new(&settings, &model, model.stem(arguments.text("-i")), &cells)?;
    let read = |index: usize| Sequence::read(&files[index]);
    parallel::try_map(&cells, |cell| decoder.decode(cell, &read).map(drop)).map(drop)
}

/// Groups `files` into cells, and checks that their bins are of the size given.
pub(crate) fn cells<'a>(files: &'a [BinFile], settings: &Settings) -> Result<Vec<Cell<'a>>> {
    let cells = chromosomes::group(files, settings)?;
    bin_size::check(&cells, files, settings)?;
    Ok(cells)
}

/// What is written, and where.
pub(crate) struct Settings<'a> {
    pub outputs: Outputs<'a>,
    pub directory: &'a Path,
    pub bin_size: i64,
    /// Whether a bin that no state can emit gets the probability 1e-300.
    floored: bool,
    sizes: Option<Sizes>,
    pub segments: bool,
    posteriors: bool,
    states_by_line: bool,
    rejoin: bool,
}

impl<'a> Settings<'a> {
    pub fn new(
        arguments: &Arguments<'a>,
        directory: &'a Path,
        sizes: Option<Sizes>,
    ) -> Result<Self> {
        Ok(Self {
            outputs: Outputs::new(arguments)?,
            directory,
            bin_size: arguments.bin_size()?,
            floored: !arguments.has("-many"),
            sizes,
            segments: !arguments.has("-nobed"),
            posteriors: arguments.has("-printposterior"),
            states_by_line: arguments.has("-printstatebyline")
                || arguments.has("-printstatesbyline"),
            rejoin: arguments.has("-splitrows"),
        })
    }

    fn writes_per_bin(&self) -> bool {
        self.posteriors || self.states_by_line
    }

    pub fn writes_nothing(&self) -> bool {
        !self.segments && !self.writes_per_bin()
    }
}

pub(crate) struct Decoder<'a> {
    settings: &'a Settings<'a>,
    model: &'a Model,
    hmm: Hmm,
    engine: Engine,
    /// `K` or `K_TAG`.
    stem: String,
}

impl<'a> Decoder<'a> {
    /// The chromosomes of `cells` will be decoded side by side; they share out the threads.
    pub fn new(
        settings: &'a Settings,
        model: &'a Model,
        stem: String,
        cells: &[Cell],
    ) -> Result<Self> {
        create_directory(settings.directory)?;
        let chromosomes: usize = cells.iter().map(|cell| cell.chromosomes.len()).sum();
        let engine =
            Engine::new().with_threads((rayon::current_num_threads() / chromosomes).max(1));
        Ok(Self { settings, model, hmm: model.for_engine(settings.floored)?, engine, stem })
    }

    /// `CELL_K`, with which the names of a cell's outputs begin.
    pub fn prefix(&self, cell: &Cell) -> String {
        format!("{}_{}", cell.name, self.stem)
    }

    /// Writes the outputs of `cell`, whose files `read` gives by index. Returns any segments, and
    /// their file.
    pub fn decode<S: Borrow<Sequence>>(
        &self,
        cell: &Cell,
        read: &(impl Fn(usize) -> Result<S> + Sync),
    ) -> Result<Option<(Segmentation, PathBuf)>> {
        let decode = |chromosome: &Chromosome| {
            let states = self.decode_chromosome(cell, chromosome, read)?;
            Ok((chromosome.name.to_owned(), self.segments(chromosome, &states)?))
        };
        let chromosomes = parallel::try_map(&cell.chromosomes, decode)?;
        if !self.settings.segments {
            return Ok(None);
        }
        let segmentation = Segmentation { states: self.model.states(), chromosomes };
        let path = inside(self.settings.directory, &format!("{}_segments.bed", self.prefix(cell)))?;
        let path = segmentation.write(&path, &self.settings.outputs)?;
        Ok(Some((segmentation, path)))
    }

    /// Writes the files with a line per bin, and returns the state of each bin.
    fn decode_chromosome<S: Borrow<Sequence>>(
        &self,
        cell: &Cell,
        chromosome: &Chromosome,
        read: &impl Fn(usize) -> Result<S>,
    ) -> Result<Vec<u16>> {
        let Settings { outputs, directory, .. } = self.settings;
        let path = |kind: &str| {
            let directory = directory.join(kind.to_uppercase());
            create_directory(&directory)?;
            inside(&directory, &format!("{}_{}_{kind}.txt", self.prefix(cell), chromosome.name))
        };
        let (letter, count) = (self.model.ordering.letter(), self.model.state_count());
        let mut states = Vec::new();
        if self.settings.posteriors {
            // ChromHMM leaves the first piece's name here, unless it compresses.
            let name = if outputs.compresses() { chromosome.name } else { chromosome.first_piece };
            outputs.bulk(&path("posterior")?, |sink| {
                let columns: Vec<_> = (1..=count).map(|state| format!("{letter}{state}")).collect();
                writeln!(sink, "{}\t{name}\n{}", cell.name, columns.join("\t"))?;
                for &file in &chromosome.files {
                    let sequence = read(file)?;
                    let sequence = sequence.borrow();
                    let posteriors = self.engine.posteriors(&self.hmm, &sequence.bins);
                    let posteriors = posteriors.map_err(|error| sequence.failure(error))?;
                    states.extend(posteriors.rows().map(per_bin::likeliest));
                    per_bin::write_posteriors(sink, &posteriors)?;
                }
                Ok(())
            })?;
        } else {
            for &file in &chromosome.files {
                let sequence = read(file)?;
                let (sequence, done) = (sequence.borrow(), states.len());
                states.resize(done + sequence.bins.n_rows(), 0);
                self.engine
                    .likeliest_states_into(&self.hmm, &sequence.bins, &mut states[done..])
                    .map_err(|error| sequence.failure(error))?;
            }
        }
        if self.settings.states_by_line {
            outputs.bulk(&path("statebyline")?, |sink| {
                writeln!(sink, "{}\t{}\nMaxState {letter}", cell.name, chromosome.name)?;
                per_bin::write_states(sink, &states)
            })?;
        }
        Ok(states)
    }

    /// The runs of `states`, in bases.
    fn segments(&self, chromosome: &Chromosome, states: &[u16]) -> Result<Vec<Segment>> {
        let mut end = 0;
        let segment = |run: &[u16]| {
            let start = end;
            end += run.len() as i64 * self.settings.bin_size;
            Segment { start, end, state: run[0].into() }
        };
        let mut segments: Vec<_> = states.chunk_by(u16::eq).map(segment).collect();
        let sizes = self.settings.sizes.as_ref().filter(|_| self.settings.segments);
        let length = sizes.and_then(|sizes| sizes.get(chromosome.name));
        if let Some((&length, last)) = length.zip(segments.last_mut()) {
            if last.start >= length {
                let (name, start) = (quote(chromosome.name), last.start);
                let cause = format!(
                    "a segment starts at {start}, but {name} has {length} bases; \
                     check -b and the assembly"
                );
                return Err(Error::in_file(chromosome.path, cause));
            }
            last.end = last.end.min(length);
        }
        Ok(segments)
    }
}
