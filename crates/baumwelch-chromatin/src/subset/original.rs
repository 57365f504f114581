//! The segmentation that was made from all the marks, read bin by bin.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, quote};
use crate::files::bins::{BinFile, BinReader};
use crate::files::input::Line;
use crate::files::output::suffixed;
use crate::files::segments::{Segment, Segmentation};
use crate::flags::Arguments;
use crate::model::Model;
use crate::parallel;

/// Which of MakeSegmentation's outputs is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Segments,
    StatesByLine,
    Posteriors,
}

impl Form {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let by_line = arguments.has("-readstatesbyline") || arguments.has("-readstatebyline");
        match (arguments.has("-readposterior"), by_line) {
            (true, true) => Err(arguments.refuse("-readposterior excludes -readstatesbyline")),
            (true, false) => Ok(Self::Posteriors),
            (false, true) => Ok(Self::StatesByLine),
            (false, false) => Ok(Self::Segments),
        }
    }
}

pub(super) struct Originals<'a> {
    pub form: Form,
    directory: &'a Path,
    /// `K` or `K_TAG`.
    stem: String,
    states: usize,
    bin_size: i64,
    /// Each cell's segments by chromosome, if segments are the form.
    segments: BTreeMap<&'a str, HashMap<String, Vec<Segment>>>,
}

impl<'a> Originals<'a> {
    /// Those that `model` made of `files`, under the command's third argument.
    pub fn new(
        arguments: &Arguments<'a>,
        form: Form,
        model: &Model,
        files: &'a [BinFile],
    ) -> Result<Self> {
        let mut originals = Self {
            form,
            directory: arguments.path(2),
            stem: model.stem(arguments.text("-i")),
            states: model.state_count(),
            bin_size: arguments.bin_size()?,
            segments: BTreeMap::new(),
        };
        let read = |cell: &'a str| {
            let path = originals.path(cell, "");
            let Segmentation { states, chromosomes } = Segmentation::read(&path, 1, false)?;
            if states.names.len() > originals.states {
                let cause = format!("the model has no state {}", states.names.len());
                return Err(Error::in_file(&path, cause));
            }
            Ok((cell, chromosomes.into_iter().collect()))
        };
        if form == Form::Segments {
            let cells: BTreeSet<_> = files.iter().map(|file| file.key().0).collect();
            originals.segments = parallel::try_map(cells, read)?.into_iter().collect();
        }
        Ok(originals)
    }

    /// The file that holds a chromosome: the plain one, unless there is only a gzipped one.
    fn path(&self, cell: &str, chromosome: &str) -> PathBuf {
        let stem = &self.stem;
        let plain = self.directory.join(match self.form {
            Form::Segments => format!("{cell}_{stem}_segments.bed"),
            Form::StatesByLine => format!("STATEBYLINE/{cell}_{stem}_{chromosome}_statebyline.txt"),
            Form::Posteriors => format!("POSTERIOR/{cell}_{stem}_{chromosome}_posterior.txt"),
        });
        let gzipped = suffixed(&plain, ".gz");
        if !plain.exists() && gzipped.exists() { gzipped } else { plain }
    }

    pub fn has(&self, cell: &str, chromosome: &str) -> bool {
        match self.segments.get(cell) {
            Some(segments) => segments.contains_key(chromosome),
            None => self.path(cell, chromosome).exists(),
        }
    }

    pub fn open(&self, cell: &str, chromosome: &str) -> Result<Original<'_>> {
        let path = self.path(cell, chromosome);
        let source = match self.segments.get(cell) {
            Some(segments) => Source::Segments(segments.get(chromosome).map_or(&[], |it| it)),
            None => {
                let reader = BinReader::open(&path)?;
                let columns = reader.header.marks.len();
                if self.form == Form::Posteriors && columns != self.states {
                    let cause = format!("{columns} states, but the model has {}", self.states);
                    return Err(Error::at_line(&path, 2, cause));
                }
                Source::Rows(Box::new(reader))
            }
        };
        Ok(Original { of: self, path, source, bin: 0, row: Vec::new() })
    }
}

enum Source<'a> {
    /// From the one that holds the last bin read.
    Segments(&'a [Segment]),
    Rows(Box<BinReader>),
}

/// One chromosome. Its methods take the binary file whose bins they stand beside.
pub(super) struct Original<'a> {
    of: &'a Originals<'a>,
    path: PathBuf,
    source: Source<'a>,
    /// The bin to be read next.
    bin: i64,
    row: Vec<f64>,
}

impl Original<'_> {
    /// The 0-based state of the next bin.
    #[inline]
    pub fn next_state(&mut self, file: &BinFile) -> Result<usize> {
        let (bin_size, states) = (self.of.bin_size, self.of.states);
        let state = match &mut self.source {
            Source::Segments(segments) => {
                let after = (self.bin + 1) * bin_size;
                while segments.get(1).is_some_and(|next| next.start < after) {
                    *segments = &segments[1..];
                }
                let covers = |it: &&Segment| it.start < after && it.end > after - bin_size;
                segments.first().filter(covers).map(|segment| segment.state)
            }
            Source::Rows(reader) => {
                let parse =
                    |line: Line| line.number(line.bytes, 1..=states, "a state of the model");
                reader.lines.next()?.map(parse).transpose()?.map(|state| state - 1)
            }
        };
        self.advance(state, file)
    }

    /// The posteriors of the next bin.
    #[inline]
    pub fn next_row(&mut self, file: &BinFile) -> Result<&[f64]> {
        let parse = |line: &Line, field: &[u8]| match field {
            b"0" => Ok(0.0),
            _ => line.number(field, 0.0..=1.0, "a probability"),
        };
        let found = match &mut self.source {
            Source::Rows(reader) => reader.next_row(&mut self.row, parse)?,
            Source::Segments(_) => false,
        };
        self.advance(found.then_some(()), file)?;
        Ok(&self.row)
    }

    pub fn skip(&mut self, bins: usize, file: &BinFile) -> Result<()> {
        for _ in 0..bins {
            let found = match &mut self.source {
                Source::Rows(reader) => reader.lines.next()?.map(drop),
                Source::Segments(_) => Some(()),
            };
            self.advance(found, file)?;
        }
        Ok(())
    }

    /// Fails if the original goes on, except into the partial bin that binary files leave out.
    pub fn finish(mut self, file: &BinFile) -> Result<()> {
        let goes_on = match &mut self.source {
            Source::Segments(segments) => {
                segments.last().is_some_and(|last| last.end > (self.bin + 1) * self.of.bin_size)
            }
            Source::Rows(reader) => reader.lines.next()?.is_some(),
        };
        if goes_on { Err(self.mismatch("it goes on past the last bin", file)) } else { Ok(()) }
    }

    #[inline]
    fn advance<T>(&mut self, found: Option<T>, file: &BinFile) -> Result<T> {
        self.bin += 1;
        found.ok_or_else(|| {
            let (name, base) = (quote(&file.header.chromosome), (self.bin - 1) * self.of.bin_size);
            self.mismatch(&format!("it has no state for the bin at base {base} in {name}"), file)
        })
    }

    fn mismatch(&self, fault: &str, file: &BinFile) -> Error {
        let advice = if self.of.form == Form::Segments { "; check -b" } else { "" };
        Error::in_file(&self.path, format!("{fault} of {}{advice}", file.path.display()))
    }
}
