//! BinarizeSignal's rule, stated as plainly as possible.

use std::path::Path;

use crate::support::{cells, files_under, read_text};

/// The calls of a BinarizeSignal line, straight from the rule. With `faulty`, missing bins enter
/// the sums as they do in ChromHMM.
pub fn signal_calls(line: &str, root: &Path, faulty: bool) -> Vec<Vec<Vec<&'static str>>> {
    let words: Vec<_> = line.split(' ').collect();
    let value = |flag| words.iter().position(|word| *word == flag).map(|at| words[at + 1]);
    let read = |directory: &str| -> Vec<Vec<Vec<f64>>> {
        let numbers = |row: &Vec<&str>| row.iter().map(|cell| cell.parse().unwrap()).collect();
        let table = |name| {
            cells(&read_text(&root.join(directory).join(name)))[2..].iter().map(numbers).collect()
        };
        files_under(&root.join(directory)).into_iter().map(table).collect()
    };
    let (signal, control) = (read("binarize/signal"), value("-c").map(read));
    let weight = |file: usize, bin: usize, mark: usize| match &control {
        None => 1.0,
        Some(control) => {
            let window = control[file].iter().take(bin + 6).skip(bin.saturating_sub(5));
            window.map(|row| row[mark % row.len()] + 1.0).sum()
        }
    };
    let mut sums = vec![(0.0, 0.0); signal[0][0].len()];
    for (file, rows) in signal.iter().enumerate() {
        for (bin, row) in rows.iter().enumerate() {
            for (mark, count) in
                row.iter().enumerate().filter(|(_, count)| faulty || **count >= 0.0)
            {
                sums[mark] = (sums[mark].0 + count, sums[mark].1 + weight(file, bin, mark));
            }
        }
    }
    let tail: f64 = value("-p").map_or(1e-4, |text| text.parse().unwrap());
    let call = |file: usize, bin: usize, mark: usize| {
        let mean = weight(file, bin, mark) * sums[mark].0 / sums[mark].1;
        let (mut quantile, mut term, mut below) = (0.0, (-mean).exp(), (-mean).exp());
        while below <= 1.0 - tail {
            quantile += 1.0;
            term *= mean / quantile;
            below += term;
        }
        let threshold =
            if mean > 0.0 { quantile + f64::from(line.contains("-strict")) } else { 1.0 };
        match signal[file][bin][mark] {
            -1.0 => "2",
            count if count >= threshold.max(1.0) => "1",
            _ => "0",
        }
    };
    let row = |file, bin| (0..sums.len()).map(|mark| call(file, bin, mark)).collect();
    (0..signal.len())
        .map(|file| (0..signal[file].len()).map(|bin| row(file, bin)).collect())
        .collect()
}
