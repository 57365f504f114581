//! BinarizeSignal. Each signal file is streamed twice: for its cell's totals, then for the calls.

use std::collections::BTreeMap;

use super::shares::{self, Share};
use super::threshold::{self, Caller, Rule, Totals};
use crate::error::{Error, Result};
use crate::files::bins::{
    BinFile, BinReader, BinWriter, LAYOUT_FLAGS, MISSING, MISSING_SIGNAL, by_key, end_row,
    parse_signal,
};
use crate::files::input::{Line, files_containing};
use crate::flags::{Arguments, Command};
use crate::parallel;

pub(crate) const BINARIZE_SIGNAL: Command = Command {
    name: "BinarizeSignal",
    summary: "Call the marks present in each bin from files of counts",
    flags: &[
        &[("-c controldir", "where the `_controlsignal` files are (no control)")],
        threshold::FLAGS,
        LAYOUT_FLAGS,
    ],
    positionals: "signaldir outputdir",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    arguments.only_with("-c", &["-u", "-w"]);
    let (rule, writer) = (Rule::new(arguments)?, BinWriter::new(arguments)?);
    let signals = BinFile::scan(files_containing(arguments.path(0), "_signal")?)?;
    let controls = match arguments.file("-c") {
        Some(directory) => BinFile::scan(files_containing(directory, "_controlsignal")?)?,
        None => Vec::new(),
    };
    let controls = by_key(&controls)?;
    let mut cells = BTreeMap::<&str, Vec<_>>::new();
    for (key, signal) in by_key(&signals)? {
        let control = controls.get(&key).copied();
        if control.is_none() && !controls.is_empty() {
            return Err(Error::in_file(&signal.path, "no control file has the same first line"));
        }
        cells.entry(key.0).or_default().push((signal, control));
    }

    for (cell, files) in &cells {
        let first = files[0].0;
        files.iter().try_for_each(|(signal, _)| signal.check_marks(first))?;
        let sums = parallel::try_map(files, |&(signal, control)| {
            Bins::open(signal, control, &rule)?.sum()
        })?;
        let mut totals = vec![Totals::default(); first.header.marks.len()];
        for sums in sums {
            for (total, sum) in totals.iter_mut().zip(sums) {
                total.count += sum.count;
                total.weight += sum.weight;
            }
        }
        let shares = parallel::try_map(files, |&(signal, control)| -> Result<_> {
            let mut bins = Bins::open(signal, control, &rule)?;
            let mut callers: Vec<_> = totals.iter().map(|&sums| Caller::new(&rule, sums)).collect();
            let calls = |rows, text: &mut Vec<u8>| bins.call(rows, &mut callers, text);
            writer.write(arguments.path(1), "binary", &signal.header, calls)?;
            Ok(bins.shares)
        })?;
        shares::report(cell, &first.header.marks, &shares, "", arguments.console);
    }
    Ok(())
}

/// A signal file that is being read, beside the weights that its control gives.
struct Bins<'a> {
    signal: &'a BinFile,
    reader: BinReader,
    /// The control, and the weights of the bins to come in each of its columns.
    control: Option<(&'a BinFile, Vec<std::vec::IntoIter<u64>>)>,
    /// The current bin, by mark.
    counts: Vec<f64>,
    weights: Vec<u64>,
    /// The calls so far, by mark.
    shares: Vec<Share>,
}

impl<'a> Bins<'a> {
    fn open(signal: &'a BinFile, control: Option<&'a BinFile>, rule: &Rule) -> Result<Self> {
        let marks = signal.header.marks.len();
        if let Some(control) = control.filter(|c| ![1, marks].contains(&c.header.marks.len())) {
            return Err(control.conflict("it needs one column, or one for each mark of", signal));
        }
        let control = control.map(|file| Ok((file, read_weights(file, rule)?))).transpose()?;
        let reader = signal.open()?;
        let (weights, shares) = (vec![1; marks], vec![Share::default(); marks]);
        Ok(Self { signal, reader, control, counts: Vec::new(), weights, shares })
    }

    /// Moves to the next bin, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        let Some((control, columns)) = &mut self.control else {
            return self.reader.next_row(&mut self.counts, parse_signal);
        };
        let more = self.reader.next_row(&mut self.counts, parse_count)?;
        if more == (columns[0].len() == 0) {
            return Err(control.conflict("its number of bins differs from that of", self.signal));
        }
        for (weight, column) in self.weights.iter_mut().zip(columns.iter_mut()) {
            *weight = column.next().unwrap_or(0);
        }
        if let ([_], [shared, others @ ..]) = (&columns[..], &mut self.weights[..]) {
            others.fill(*shared);
        }
        Ok(more)
    }

    /// The current count of each mark, unless it is missing, and its weight.
    fn marks(&self) -> impl Iterator<Item = (Option<f64>, u64)> {
        let counts = self.counts.iter().map(|&count| (count != MISSING_SIGNAL).then_some(count));
        counts.zip(self.weights.iter().copied())
    }

    /// The totals of each mark over the bins where it is not missing.
    fn sum(mut self) -> Result<Vec<Totals>> {
        let mut totals = vec![Totals::default(); self.weights.len()];
        while self.advance()? {
            for (total, (count, weight)) in totals.iter_mut().zip(self.marks()) {
                if let Some(count) = count {
                    total.count += count;
                    total.weight += weight as f64;
                }
            }
        }
        Ok(totals)
    }

    /// Appends the calls of up to `rows` bins to `text`, and counts them.
    fn call(&mut self, rows: usize, callers: &mut [Caller], text: &mut Vec<u8>) -> Result<usize> {
        for row in 0..rows {
            if !self.advance()? {
                return Ok(row);
            }
            for (caller, (count, weight)) in callers.iter_mut().zip(self.marks()) {
                let call = count.map_or(MISSING, |count| caller.call(count, weight));
                text.extend([b'0' + call, b'\t']);
            }
            let calls = text[text.len() - 2 * callers.len()..].iter().step_by(2);
            self.shares.iter_mut().zip(calls).for_each(|(share, call)| share.count(call - b'0'));
            end_row(text);
        }
        Ok(rows)
    }
}

/// The weight of each bin, for each column of a control. A missing control counts as 0.
fn read_weights(control: &BinFile, rule: &Rule) -> Result<Vec<std::vec::IntoIter<u64>>> {
    let (mut reader, mut row) = (control.open()?, Vec::new());
    let mut columns = vec![Vec::<u32>::new(); control.header.marks.len()];
    while reader.next_row(&mut row, parse_count)? {
        columns.iter_mut().zip(&row).for_each(|(column, &count)| column.push(count as u32));
    }
    let weigh = |counts: Vec<u32>| {
        let weights = rule.weights(|bin| counts[bin].into(), counts.len(), 0..counts.len());
        weights.collect::<Vec<_>>().into_iter()
    };
    Ok(columns.into_iter().map(weigh).collect())
}

#[inline]
fn parse_count(line: &Line, field: &[u8]) -> Result<f64> {
    match parse_signal(line, field)? {
        count if count >= MISSING_SIGNAL && count as i64 as f64 == count => Ok(count),
        _ => Err(line.unexpected(field, "a whole count or -1, as a control requires")),
    }
}
