//! What LearnModel makes of a segmentation: tracks, enrichments and the summary page.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use crate::browser::{Tracks, default_colours};
use crate::decode::{Cell, Settings};
use crate::enrich::Report;
use crate::enrich::annotation::Annotation;
use crate::enrich::intervals::{Counting, Intervals};
use crate::enrich::neighborhood::{Anchors, Layout, Window};
use crate::enrich::overlap::{Overlaps, read_sets};
use crate::error::{Error, Result};
use crate::files::home::{advice, in_home};
use crate::files::input::{file_name, files_containing};
use crate::files::output::{Figure, inside, suffixed};
use crate::files::segments::Segmentation;
use crate::files::sizes::{Sizes, read_sizes};
use crate::flags::{Arguments, Flag};
use crate::model::Model;

pub(super) const FLAGS: &[Flag] = &[
    ("-u coorddir", "holds ASSEMBLY/ with interval files ($CHROMHMM_HOME/COORDS)"),
    ("-v anchordir", "holds ASSEMBLY/ with anchor files ($CHROMHMM_HOME/ANCHORFILES)"),
    ("-noenrich", "compute no enrichments"),
    ("-nobrowser", "write no tracks"),
    ("-noautoopen", "accepted; the page is never opened"),
];

/// `path`, if it exists. Otherwise warns that `skipped`, and how to supply the `name`.
fn found(
    arguments: &Arguments,
    path: Option<PathBuf>,
    skipped: &str,
    (flag, name): (&str, &str),
) -> Option<PathBuf> {
    let missing = match path {
        Some(path) if path.exists() => return Some(path),
        Some(path) => format!(" (there is no {})", path.display()),
        None => String::new(),
    };
    arguments.console.warning(&format!("{skipped}{missing}: {}", advice(flag, name)));
    None
}

/// The chromosome lengths of the assembly, if they are needed and can be found.
pub(super) fn sizes(arguments: &Arguments) -> Result<Option<Sizes>> {
    let name = format!("CHROMSIZES/{}.txt", arguments.positionals[3]);
    let skipped = "last segments are not cut at the chromosomes' ends, and -b is not checked";
    let path = match arguments.file("-l") {
        _ if arguments.has("-nobed") => None,
        Some(path) => Some(path.to_owned()),
        None => found(arguments, in_home(&name), skipped, ("-l", &name)),
    };
    path.as_deref().map(read_sizes).transpose()
}

/// What each cell's segments are turned into, and compared with.
pub(super) struct Annotations {
    tracks: bool,
    track_headers: bool,
    intervals: Vec<Intervals>,
    anchors: Vec<Anchors>,
}

/// One cell's part of the page.
#[derive(Serialize)]
pub(super) struct Section {
    cell: String,
    files: Vec<String>,
    figures: Vec<Figure>,
}

impl Annotations {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let assembly = arguments.positionals[3];
        let files = |flag, folder: &str, skipped| {
            if arguments.has("-nobed") || arguments.has("-noenrich") {
                return Ok(Vec::new());
            }
            let root = arguments.file(flag).map(Path::to_owned).or_else(|| in_home(folder));
            let (directory, name) =
                (root.map(|root| root.join(assembly)), format!("{folder}/{assembly}"));
            let directory = found(arguments, directory, skipped, (flag, &name));
            directory.map_or(Ok(Vec::new()), |directory| files_containing(&directory, ""))
        };
        let intervals = files("-u", "COORDS", "overlap enrichments are skipped")?;
        let anchors = files("-v", "ANCHORFILES", "neighborhood enrichments are skipped")?;
        let read_anchors = |path: &PathBuf| Anchors::read(path, &Layout::USUAL);
        Ok(Self {
            tracks: !arguments.has("-nobrowser"),
            track_headers: !arguments.has("-nobrowserheader"),
            intervals: read_sets(intervals, &Counting::USUAL)?,
            anchors: anchors.par_iter().map(read_anchors).collect::<Result<_>>()?,
        })
    }

    /// Writes the tracks and enrichments of a cell, under names that begin with `name`.
    pub fn describe(
        &self,
        (segmentation, segment_file): (Segmentation, PathBuf),
        cell: &Cell,
        name: &str,
        settings: &Settings,
    ) -> Result<Section> {
        let (prefix, outputs) = (inside(settings.directory, name)?, settings.outputs);
        let labels = segmentation.states.names.clone();
        let mut files = vec![segment_file];
        if self.tracks {
            let colours = &default_colours(labels.len());
            let tracks = Tracks { name, labels: &labels, colours, headers: self.track_headers };
            files.extend(tracks.write(&segmentation, &prefix, &outputs)?);
        }

        let annotation = Annotation::of_segments(segmentation, settings.bin_size);
        let report = |suffix: &str, title: String| Report {
            prefix: suffixed(&prefix, suffix),
            title,
            labels: labels.clone(),
            outputs,
        };
        let mut figures = Vec::new();
        if !self.intervals.is_empty() {
            let report = report("_overlap", format!("Fold enrichment, {name}"));
            figures.push(Overlaps::new(&annotation, &self.intervals, false)?.write_folds(&report)?);
        }
        for anchors in &self.anchors {
            let file = file_name(&anchors.path);
            let set = file.split('.').next().unwrap_or_default();
            let report =
                report(&format!("_{set}_neighborhood"), format!("Fold enrichment, {name} {set}"));
            figures.push(anchors.write(&annotation, &Window::usual(settings.bin_size), &report)?);
        }
        let files = files.iter().map(|path| file_name(path)).collect();
        Ok(Section { cell: cell.name.to_owned(), files, figures })
    }
}

#[derive(Serialize)]
struct Page<'a> {
    command: String,
    stem: &'a str,
    states: usize,
    marks: usize,
    log_likelihood: String,
    iterations: u64,
    parameters: [Figure; 2],
    sections: Vec<Section>,
}

/// Writes `webpage_STEM.html`.
pub(super) fn write_page(
    arguments: &Arguments,
    settings: &Settings,
    model: &Model,
    stem: &str,
    parameters: [Figure; 2],
    sections: Vec<Section>,
) -> Result<()> {
    let page = Page {
        command: arguments.to_string(),
        stem,
        states: model.state_count(),
        marks: model.marks.len(),
        log_likelihood: format!("{:.3}", model.log_likelihood),
        iterations: model.iteration,
        parameters,
        sections,
    };
    let path = inside(settings.directory, &format!("webpage_{stem}.html"))?;
    let html = baumwelch_draw::page("Chromatin states", include_str!("page.html"), &page);
    settings.outputs.save(&path, html.map_err(|error| Error::in_file(&path, error))?)
}
