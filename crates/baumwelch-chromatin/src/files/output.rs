//! The one place where files are written. Each appears whole or not at all.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use baumwelch_draw::{HeatMap, Rgb};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use crate::Console;
use crate::error::{Error, Result, quote};
use crate::files::input::file_name;
use crate::flags::Arguments;

/// How a command's outputs are written and announced.
#[derive(Clone, Copy)]
pub(crate) struct Outputs<'a> {
    pub console: &'a dyn Console,
    gzip: bool,
    /// The colour of the heat maps, if any are drawn.
    colour: Option<Rgb>,
    announce: bool,
}

/// A table and its heat map, for the summary page.
#[derive(Default, Serialize)]
pub(crate) struct Figure {
    files: Vec<String>,
    svg: Option<String>,
}

/// Numbers with labelled rows and columns, stored row by row.
pub(crate) struct LabelledMatrix {
    pub corner: String,
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    pub values: Vec<f64>,
}

impl LabelledMatrix {
    pub fn heat_map<'a>(&'a self, title: &'a str, column_axis: &'a str) -> HeatMap<'a> {
        HeatMap::new(title, &self.rows, &self.columns, &self.values).axes(&self.corner, column_axis)
    }

    /// Tab-separated lines, with each value as `spell` gives it.
    pub fn to_text(&self, spell: fn(f64) -> String) -> String {
        let mut text = format!("{}\t{}\n", self.corner, self.columns.join("\t"));
        for (label, values) in self.rows.iter().zip(self.values.chunks(self.columns.len())) {
            let values: Vec<_> = values.iter().copied().map(spell).collect();
            text += &format!("{label}\t{}\n", values.join("\t"));
        }
        text
    }
}

pub(crate) fn five_decimals(value: f64) -> String {
    format!("{value:.5}")
}

impl<'a> Outputs<'a> {
    /// Follows `-gzip`, `-noimage` and `-color`.
    pub fn new(arguments: &Arguments<'a>) -> Result<Self> {
        let text = arguments.text("-color").unwrap_or("8,69,148");
        let refusal = || arguments.refuse(format!("-color must be {COLOUR}, not {text}"));
        let colour = Rgb(parse_colour(text).ok_or_else(refusal)?);
        Ok(Self {
            console: arguments.console,
            gzip: arguments.has("-gzip"),
            colour: (!arguments.has("-noimage")).then_some(colour),
            announce: true,
        })
    }

    /// The same outputs, unannounced and without heat maps.
    pub fn quiet(self) -> Self {
        Self { colour: None, announce: false, ..self }
    }

    /// That of the heat maps, unless there are to be no images.
    pub fn colour(&self) -> Option<Rgb> {
        self.colour
    }

    pub fn compresses(&self) -> bool {
        self.gzip
    }

    /// Writes a small file, which `-gzip` leaves alone.
    pub fn save(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.stream(path, false, |sink| sink.put(content.as_ref()))
    }

    /// Writes a large file, to `path` with `.gz` added under `-gzip`. Returns the path used.
    pub fn bulk(&self, path: &Path, fill: impl FnOnce(&mut Sink) -> Result<()>) -> Result<PathBuf> {
        let path = if self.gzip { suffixed(path, ".gz") } else { path.to_owned() };
        self.stream(&path, self.gzip, fill)?;
        Ok(path)
    }

    /// Writes `text` to `prefix.txt`, and draws `map` to `prefix.svg` and `prefix.png`.
    pub fn figure(&self, prefix: &Path, text: &str, map: HeatMap) -> Result<Figure> {
        let table = suffixed(prefix, ".txt");
        self.save(&table, text)?;
        let mut figure = self.draw(prefix, map)?;
        figure.files.insert(0, file_name(&table));
        Ok(figure)
    }

    /// Draws `map` to `prefix.svg` and `prefix.png`, unless there are to be no images.
    pub fn draw(&self, prefix: &Path, map: HeatMap) -> Result<Figure> {
        let Some(colour) = self.colour else { return Ok(Figure::default()) };
        let map = map.colour(colour);
        self.images(prefix, map.to_svg(), &map.to_png())
    }

    /// Writes one picture to `prefix.svg` and `prefix.png`.
    pub fn images(&self, prefix: &Path, svg: String, png: &[u8]) -> Result<Figure> {
        let paths = [".svg", ".png"].map(|extension| suffixed(prefix, extension));
        self.save(&paths[0], &svg)?;
        self.save(&paths[1], png)?;
        Ok(Figure { files: paths.iter().map(|path| file_name(path)).collect(), svg: Some(svg) })
    }

    /// Adds `text` to the end of a file in one write, so that several commands may do so at once.
    pub fn append(&self, path: &Path, text: &str) -> Result<()> {
        self.console.progress(&format!("Appending to file {}", path.display()));
        let file = fs::File::options().append(true).create(true).open(path);
        let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| Error::in_file(path, error))
    }

    pub fn stream(
        &self,
        path: &Path,
        compress: bool,
        fill: impl FnOnce(&mut Sink) -> Result<()>,
    ) -> Result<()> {
        if self.announce {
            self.console.progress(&format!("Writing to file {}", path.display()));
        }
        let run = |destination: &mut dyn Write| {
            let mut sink = Sink { path, writer: BufWriter::with_capacity(1 << 16, destination) };
            fill(&mut sink).map_err(io::Error::other)?;
            sink.writer.into_inner().map(drop).map_err(io::Error::from)
        };
        let written = baumwelch::write_atomically(path, |file| {
            if !compress {
                return run(file);
            }
            let mut encoder = GzEncoder::new(file, Compression::new(3));
            run(&mut encoder)?;
            encoder.try_finish()
        });
        written
            .map_err(|error| error.downcast().unwrap_or_else(|error| Error::in_file(path, error)))
    }
}

/// An open output, whose errors name it.
pub(crate) struct Sink<'a> {
    path: &'a Path,
    writer: BufWriter<&'a mut dyn Write>,
}

impl Sink<'_> {
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(|error| Error::in_file(self.path, error))
    }

    /// Lets `write!` fill the file.
    pub fn write_fmt(&mut self, text: std::fmt::Arguments) -> Result<()> {
        self.writer.write_fmt(text).map_err(|error| Error::in_file(self.path, error))
    }
}

/// What [`parse_colour`] reads.
pub(crate) const COLOUR: &str = "three numbers from 0 to 255, such as 255,69,0";

pub(crate) fn parse_colour(text: &str) -> Option<[u8; 3]> {
    let channels = text.split(',').map(|channel| channel.trim().parse().ok());
    channels.collect::<Option<Vec<u8>>>()?.try_into().ok()
}

pub(crate) fn create_directory(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory).map_err(|error| Error::in_file(directory, error))
}

pub(crate) fn suffixed(prefix: &Path, suffix: &str) -> PathBuf {
    let mut path = OsString::from(prefix);
    path.push(suffix);
    path.into()
}

/// The file `name` in `directory`. Names come from the data, and must not lead out of it.
pub(crate) fn inside(directory: &Path, name: &str) -> Result<PathBuf> {
    if name.contains(std::path::is_separator) {
        let cause = format!("cannot write {}: a cell, chromosome or tag has a slash", quote(name));
        return Err(Error::in_file(directory, cause));
    }
    Ok(directory.join(name))
}
