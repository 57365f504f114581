//! MakeBrowserFiles: segments as tracks for the UCSC genome browser.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::input::for_each_line;
use crate::files::output::{COLOUR, Outputs, Sink, parse_colour, suffixed};
use crate::files::segments::{Segment, Segmentation};
use crate::files::states::{MOST_STATES, parse_state, split_key};
use crate::flags::{Arguments, Command, Flag, GZIP, LABELS, LOW_MEMORY};
use crate::model::order::Neighbours;

pub(crate) const NO_HEADER: Flag = ("-nobrowserheader", "leave out the tracks' header lines");

pub(crate) const MAKE_BROWSER_FILES: Command = Command {
    name: "MakeBrowserFiles",
    summary: "Turn segments into tracks for a genome browser",
    flags: &[&[
        ("-c colorfile", "the states' colours, in rows like `3 255,69,0`"),
        LABELS,
        ("-l labelfile", "the same as -m"),
        ("-n states", "how many default colours to choose (the largest state)"),
        NO_HEADER,
        GZIP,
        LOW_MEMORY,
    ]],
    positionals: "segmentfile trackname outputprefix",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let (outputs, count) = (Outputs::new(arguments)?, arguments.number("-n", 1..=MOST_STATES)?);
    let segmentation = Segmentation::read(arguments.path(0), 1, false)?;
    let largest = segmentation.states.names.len();
    if count.is_some_and(|count| count < largest) {
        return Err(Error::in_file(arguments.path(0), format!("state {largest} is beyond -n")));
    }
    let mut colours = default_colours(count.unwrap_or(largest));
    if let Some(file) = arguments.file("-c") {
        read_colours(file, &mut colours)?;
    }
    let label_file = arguments.file("-m").or(arguments.file("-l"));
    let tracks = Tracks {
        name: arguments.positionals[1],
        labels: &segmentation.states.labelled(label_file, arguments.console)?,
        colours: &colours,
        headers: !arguments.has("-nobrowserheader"),
    };
    tracks.write(&segmentation, arguments.path(2), &outputs).map(drop)
}

fn read_colours(path: &Path, colours: &mut [[u8; 3]]) -> Result<()> {
    for_each_line(path, |line| {
        let row = split_key(line.text(line.bytes)?);
        let parsed = row.and_then(|(state, colour)| parse_state(state).zip(parse_colour(colour)));
        let ((_, state), colour) = parsed
            .ok_or_else(|| line.unexpected(line.bytes, &format!("a state, then {COLOUR}")))?;
        // The file may cover states that these segments lack.
        if let Some(slot) = colours.get_mut(state) {
            *slot = colour;
        }
        Ok(())
    })
}

/// ChromHMM's palette: web-safe colours far from each other, in an order that changes gradually.
pub(crate) fn default_colours(count: usize) -> Vec<[u8; 3]> {
    let distance =
        |a: [u8; 3], b: [u8; 3]| (0..3).map(|i| u32::from(a[i].abs_diff(b[i]))).sum::<u32>();
    let candidates = (1..215u8).map(|index| [index / 36, index / 6 % 6, index % 6].map(|l| 51 * l));
    let mut gaps: Vec<_> = candidates.map(|candidate| (candidate, u32::MAX)).collect();
    let mut chosen = vec![[0, 0, 255]];
    while chosen.len() < count.min(gaps.len()) {
        let last = chosen[chosen.len() - 1];
        gaps.iter_mut().for_each(|(colour, gap)| *gap = distance(*colour, last).min(*gap));
        chosen.extend(gaps.iter().min_by_key(|&&(_, gap)| Reverse(gap)).map(|&(colour, _)| colour));
    }
    let walk = Neighbours::new(chosen.len(), |a, b| distance(chosen[a], chosen[b]).into()).path(0);
    walk.iter().cycle().take(count).map(|&index| chosen[index]).collect()
}

/// How the tracks look. Labels and colours are by state.
pub(crate) struct Tracks<'a> {
    pub name: &'a str,
    pub labels: &'a [String],
    pub colours: &'a [[u8; 3]],
    pub headers: bool,
}

impl Tracks<'_> {
    /// Writes `prefix_dense.bed` and `prefix_expanded.bed`, and returns their paths.
    pub fn write(
        &self,
        segmentation: &Segmentation,
        prefix: &Path,
        outputs: &Outputs,
    ) -> Result<[PathBuf; 2]> {
        let colours: Vec<_> = self.colours.iter().map(|[r, g, b]| format!("{r},{g},{b}")).collect();
        let dense = outputs.bulk(&suffixed(prefix, "_dense.bed"), |sink| {
            self.write_header(sink, segmentation, "", 1)?;
            for (chromosome, segments) in &segmentation.chromosomes {
                for &Segment { start, end, state } in segments {
                    let (label, colour) = (&self.labels[state], &colours[state]);
                    let place = format_args!("{start}\t{end}");
                    writeln!(sink, "{chromosome}\t{place}\t{label}\t0\t.\t{place}\t{colour}")?;
                }
            }
            Ok(())
        })?;
        let expanded = outputs.bulk(&suffixed(prefix, "_expanded.bed"), |sink| {
            self.write_header(sink, segmentation, "Expanded_", 2)?;
            self.write_expanded(sink, segmentation, &colours)
        })?;
        Ok([dense, expanded])
    }

    fn write_header(
        &self,
        sink: &mut Sink,
        segmentation: &Segmentation,
        prefix: &str,
        visibility: u8,
    ) -> Result<()> {
        if !self.headers {
            return Ok(());
        }
        // A track line has no way to escape a quote.
        let name = self.name.replace('"', "'").replace(char::is_control, " ");
        let rule = segmentation.states.ordering.name();
        writeln!(
            sink,
            "track name=\"{prefix}{name}\" description=\"{name} ({rule} ordered)\" \
             visibility={visibility} itemRgb=\"On\""
        )
    }

    /// One row of blocks for each state and chromosome.
    fn write_expanded(
        &self,
        sink: &mut Sink,
        segmentation: &Segmentation,
        colours: &[String],
    ) -> Result<()> {
        let mut chromosomes: Vec<_> = segmentation.chromosomes.iter().collect();
        chromosomes.sort_by_key(|(name, _)| name);
        let length = |segments: &[Segment]| segments[segments.len() - 1].end;
        if self.headers {
            let (name, segments) = chromosomes[0];
            writeln!(sink, "browser position {name}:1-{}", length(segments) / 1000 + 1)?;
        }
        for (state, (label, colour)) in self.labels.iter().zip(colours).enumerate().rev() {
            for (name, segments) in &chromosomes {
                let blocks: Vec<_> = segments.iter().filter(|block| block.state == state).collect();
                let Some(Segment { start: first, .. }) = blocks.first() else { continue };
                let (end, count) = (length(segments), blocks.len() + 2);
                write!(sink, "{name}\t0\t{end}\t{label}\t0\t.\t")?;
                write!(sink, "{first}\t{end}\t{colour}\t{count}\t0,")?;
                blocks.iter().try_for_each(|block| write!(sink, "{},", block.end - block.start))?;
                sink.put(b"1\t0,")?;
                blocks.iter().try_for_each(|block| write!(sink, "{},", block.start))?;
                writeln!(sink, "{}", end - 1)?;
            }
        }
        Ok(())
    }
}
