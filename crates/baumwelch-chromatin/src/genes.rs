//! ConvertGeneTable: a table of genes as the intervals and anchors that LearnModel looks for.

use std::fmt::Display;
use std::path::{Path, is_separator};

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::Console;
use crate::error::{Error, Result, quote};
use crate::files::home::{advice, in_home};
use crate::files::input::{Line, Lines};
use crate::files::output::{Outputs, create_directory};
use crate::files::sizes::{Sizes, read_sizes};
use crate::flags::{Arguments, Command, MOST_BASES};
use crate::parallel;

pub(crate) const CONVERT_GENE_TABLE: Command = Command {
    name: "ConvertGeneTable",
    summary: "Turn a table of genes into files of intervals and anchors",
    flags: &[&[
        ("-l sizesfile", "chromosome lengths ($CHROMHMM_HOME/CHROMSIZES/ASSEMBLY.txt)"),
        ("-u coorddir", "intervals go to ASSEMBLY/ here ($CHROMHMM_HOME/COORDS)"),
        ("-v anchordir", "anchors go to ASSEMBLY/ here ($CHROMHMM_HOME/ANCHORFILES)"),
        ("-w bases", "half the width of the window about a transcription start (2000)"),
        ("-nobin", "the table is genePred without the leading bin column"),
        ("-biggenepred", "the table is bigGenePred text or BED12"),
        ("-noheader", "the first line is a gene; otherwise it is discarded"),
        ("-gzip", "compress the outputs"),
    ]],
    positionals: "genetable prefix assembly",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let (prefix, assembly) = (arguments.positionals[1], arguments.positionals[2]);
    if let Some(name) = [prefix, assembly].iter().find(|name| name.contains(is_separator)) {
        let cause =
            format!("{name} is to be part of the files' names; -u and -v say where they go");
        return Err(arguments.refuse(cause));
    }
    let layout = match (arguments.has("-biggenepred"), arguments.has("-nobin")) {
        (true, true) => return Err(arguments.refuse("-biggenepred excludes -nobin")),
        (true, false) => Layout::BED12,
        (false, no_bin) => Layout::gene_pred(usize::from(!no_bin)),
    };
    let reach = arguments.number("-w", 0..=MOST_BASES)?.unwrap_or(2000);
    let locate = |flag, name: &str| {
        let path = arguments.file(flag).map(Path::to_owned).or_else(|| in_home(name));
        path.ok_or_else(|| arguments.refuse(advice(flag, name)))
    };
    let sizes = locate("-l", &format!("CHROMSIZES/{assembly}.txt"))?;
    let intervals = locate("-u", "COORDS")?.join(assembly);
    let anchors = locate("-v", "ANCHORFILES")?.join(assembly);

    let table = Table { layout, sizes: read_sizes(&sizes)?, sizes_path: &sizes };
    let genes = table.read(arguments.path(0), !arguments.has("-noheader"), arguments.console)?;
    let window = match reach % 1000 {
        0 => format!("TSS{}kb", reach / 1000),
        _ => format!("TSS{reach}bp"),
    };
    let about_start = |gene: &Gene| {
        let length = table.sizes[&gene.chromosome];
        vec![((gene.tss() - reach).max(0), (gene.tss() + reach + 1).min(length))]
    };
    create_directory(&intervals)?;
    create_directory(&anchors)?;
    let outputs = Outputs::new(arguments)?.quiet();
    let interval_sets: [(&str, Rows<i64>); 5] = [
        ("TSS", &|gene| vec![(gene.tss(), gene.tss() + 1)]),
        ("TES", &|gene| vec![(gene.tes(), gene.tes() + 1)]),
        ("Gene", &|gene| vec![(gene.start, gene.end)]),
        ("Exon", &|gene| gene.exons.clone()),
        (&window, &about_start),
    ];
    parallel::try_map(interval_sets, |(set, rows)| {
        write(&intervals.join(format!("{prefix}{set}.{assembly}.bed")), &genes, rows, &outputs)
    })?;
    let anchor_sets: [(&str, Rows<char>); 2] = [
        ("TSS", &|gene| vec![(gene.tss(), gene.strand())]),
        ("TES", &|gene| vec![(gene.tes(), gene.strand())]),
    ];
    parallel::try_map(anchor_sets, |(set, rows)| {
        write(&anchors.join(format!("{prefix}{set}.{assembly}.txt")), &genes, rows, &outputs)
    })?;
    Ok(())
}

/// The second and third cells of the rows that a gene gives a file.
type Rows<'a, T> = &'a (dyn Fn(&Gene) -> Vec<(i64, T)> + Sync);

/// Writes each distinct row of `genes` where it first comes.
fn write<T>(path: &Path, genes: &[Gene], rows: Rows<T>, outputs: &Outputs) -> Result<()>
where
    T: Display + Eq + std::hash::Hash,
{
    let rows = genes.iter().flat_map(|gene| rows(gene).into_iter().map(|r| (&gene.chromosome, r)));
    let rows: IndexSet<_, RandomState> = rows.collect();
    let written = outputs.bulk(path, |sink| {
        rows.iter().try_for_each(|(name, (at, last))| writeln!(sink, "{name}\t{at}\t{last}"))
    });
    written.map(drop)
}

/// Coordinates count from 0, and leave out their ends.
struct Gene {
    chromosome: String,
    reverse: bool,
    start: i64,
    end: i64,
    exons: Vec<(i64, i64)>,
}

impl Gene {
    /// The first base that is transcribed.
    fn tss(&self) -> i64 {
        if self.reverse { self.end - 1 } else { self.start }
    }

    /// The last.
    fn tes(&self) -> i64 {
        if self.reverse { self.start } else { self.end - 1 }
    }

    fn strand(&self) -> char {
        if self.reverse { '-' } else { '+' }
    }
}

/// The columns of a table, counted from 0. A gene's end follows its start.
struct Layout {
    chromosome: usize,
    strand: usize,
    start: usize,
    exon_starts: usize,
    exon_ends: usize,
    /// Exons start relative to the gene, and have sizes in place of ends.
    relative: bool,
}

impl Layout {
    const BED12: Self =
        Self { chromosome: 0, strand: 5, start: 1, exon_starts: 11, exon_ends: 10, relative: true };

    /// UCSC's genePred, with the gene's name in column `name`.
    fn gene_pred(name: usize) -> Self {
        Self {
            chromosome: name + 1,
            strand: name + 2,
            start: name + 3,
            exon_starts: name + 8,
            exon_ends: name + 9,
            relative: false,
        }
    }

    fn parse(&self, line: &Line) -> Result<Gene> {
        let fields: Vec<_> = line.fields().collect();
        let field = |column: usize, what| {
            fields.get(column).copied().ok_or_else(|| line.lacks(column, what))
        };
        let list = |column| -> Result<Vec<i64>> {
            let items = field(column, "the exons")?.split(|byte| b",\" ".contains(byte));
            items.filter(|item| !item.is_empty()).map(|item| line.coordinate(item)).collect()
        };
        let reverse = line.is_reverse(field(self.strand, "the strand")?).map_err(|error| {
            Error::Data(format!("{error}; -nobin and -biggenepred read other layouts"))
        })?;
        let start = line.coordinate(field(self.start, "the start")?)?;
        let end = line.coordinate(field(self.start + 1, "the end")?)?;
        if start < 0 || end < start {
            return Err(line.error(format!("{start} to {end} is no stretch of a chromosome")));
        }
        let (starts, ends) = (list(self.exon_starts)?, list(self.exon_ends)?);
        if ends.len() < starts.len() {
            let (starts, ends) = (starts.len(), ends.len());
            return Err(line.error(format!("{starts} exons start, but only {ends} end")));
        }
        let exon = |(first, second): (i64, i64)| match self.relative {
            true => (start + first, start + first + second),
            false => (first, second),
        };
        let chromosome = line.text(field(self.chromosome, "the chromosome")?)?.to_owned();
        let exons = starts.into_iter().zip(ends).map(exon).collect();
        Ok(Gene { chromosome, reverse, start, end, exons })
    }
}

struct Table<'a> {
    layout: Layout,
    sizes: Sizes,
    sizes_path: &'a Path,
}

impl Table<'_> {
    /// The genes of `path`, of which there is at least one. All lie on listed chromosomes.
    fn read(&self, path: &Path, has_header: bool, console: &dyn Console) -> Result<Vec<Gene>> {
        let (mut lines, mut genes) = (Lines::open(path)?, Vec::new());
        while let Some(line) = lines.next()? {
            if line.bytes.starts_with(b"#") || line.is_browser_header() {
                continue;
            }
            let gene = self.layout.parse(&line);
            if has_header && line.is_first() {
                if gene.is_ok() {
                    let text = "this gene is discarded as a header; add -noheader to keep it";
                    console.warning(&line.error(text).to_string());
                }
                continue;
            }
            let gene = gene?;
            if !self.sizes.contains_key(&gene.chromosome) {
                let (name, sizes) = (quote(&gene.chromosome), self.sizes_path.display());
                return Err(line.error(format!("the chromosome {name} is not in {sizes}")));
            }
            genes.push(gene);
        }
        if genes.is_empty() {
            return Err(Error::in_file(path, "the table has no genes"));
        }
        Ok(genes)
    }
}
