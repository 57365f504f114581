//! Each cell's tracks and enrichments, and the files of the assembly that they need.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::census::{Census, Enrichment};
use super::names;
use crate::browser::{Tracks, default_colours};
use crate::decode::{Cell, Settings};
use crate::enrich::Report;
use crate::enrich::annotation::Annotation;
use crate::enrich::intervals::{Counting, Intervals};
use crate::enrich::neighborhood::{Anchors, Layout, Window};
use crate::enrich::overlap::{Overlaps, read_sets};
use crate::error::Result;
use crate::files::home::{advice, in_home};
use crate::files::input::{file_name, files_containing};
use crate::files::output::{Figure, inside, suffixed};
use crate::files::segments::Segmentation;
use crate::files::sizes::{Sizes, read_sizes};
use crate::flags::{Arguments, Flag};
use crate::parallel;

pub(crate) const FLAGS: &[Flag] = &[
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
pub(crate) fn sizes(arguments: &Arguments) -> Result<Option<Sizes>> {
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
pub(crate) struct Annotations {
    tracks: bool,
    track_headers: bool,
    intervals: Vec<Intervals>,
    /// Each with its readable name.
    anchors: Vec<(Anchors, String)>,
}

/// One cell's part of the page.
#[derive(Serialize)]
pub(crate) struct Section {
    cell: String,
    /// What each file holds, and its name.
    files: Vec<(&'static str, String)>,
    /// Each with its caption.
    figures: Vec<(String, Figure)>,
    #[serde(skip)]
    pub(super) census: Census,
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
        let readable = |paths: &[PathBuf]| {
            names::of_files(&paths.iter().map(|path| file_name(path)).collect::<Vec<_>>(), assembly)
        };
        let labels = readable(&intervals);
        let mut intervals = read_sets(intervals, &Counting::USUAL)?;
        intervals.iter_mut().zip(labels).for_each(|(set, label)| set.label = label);
        let read_anchors =
            |(path, name): (&PathBuf, _)| Anchors::read(path, &Layout::USUAL).map(|it| (it, name));
        let anchors = parallel::try_map(anchors.iter().zip(readable(&anchors)), read_anchors)?;
        Ok(Self {
            tracks: !arguments.has("-nobrowser"),
            track_headers: !arguments.has("-nobrowserheader"),
            intervals,
            anchors,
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

        let mut census = Census::new(&segmentation);
        let annotation = Annotation::of_segments(segmentation, settings.bin_size);
        let report = |suffix: &str, title: String| Report {
            prefix: suffixed(&prefix, suffix),
            title,
            labels: labels.clone(),
            outputs,
        };
        let mut figures = Vec::new();
        if !self.intervals.is_empty() {
            let overlaps = Overlaps::new(&annotation, &self.intervals, false)?;
            let report = report("_overlap", format!("Fold enrichment, {}", cell.name));
            figures.push(("Overlaps".to_owned(), overlaps.write_folds(&report)?));
            census.overlaps = Some(Enrichment {
                title: "Fold enrichment".to_owned(),
                columns: self.intervals.iter().map(|set| set.label.clone()).collect(),
                tallies: overlaps.tallies,
            });
        }
        let window = Window::usual(settings.bin_size);
        for (anchors, label) in &self.anchors {
            let file = file_name(&anchors.path);
            let suffix = format!("_{}_neighborhood", file.split('.').next().unwrap_or_default());
            let report = report(&suffix, format!("Fold enrichment around {label}, {}", cell.name));
            let (figure, tallies) = anchors.write(&annotation, &window, &report)?;
            let title = format!("Around {label}");
            figures.push((title.clone(), figure));
            let distances =
                window.offsets().into_iter().map(|bases| names::of_length(bases as f64));
            census.neighborhoods.push(Enrichment { title, columns: distances.collect(), tallies });
        }
        let kinds = ["Segments", "Dense track", "Expanded track"];
        let files = kinds.into_iter().zip(files.iter().map(|path| file_name(path))).collect();
        Ok(Section { cell: cell.name.to_owned(), files, figures, census })
    }
}
