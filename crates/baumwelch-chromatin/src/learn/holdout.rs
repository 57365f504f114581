//! The bins that are kept from a training, so that they can judge its model.

use std::collections::BTreeSet;

use super::inputs::{Inputs, Portion};
use crate::decode::split_piece;
use crate::error::{Result, quote};
use crate::files::bins::BinFile;
use crate::flags::{Arguments, Flag};

pub(super) const FLAGS: &[Flag] = &[(
    "-holdout chromosomes",
    "such as chr1,chr8, or none: what the held-out likelihood is of (every fifth)",
)];

/// The chromosomes that are held out in every cell. With none, the last fifth of each file is.
pub(super) struct Holdout<'a>(BTreeSet<&'a str>);

/// The chromosome of a file, or the one that it is a piece of.
fn chromosome(file: &BinFile) -> &str {
    split_piece(file).map_or(&file.header.chromosome, |(whole, _)| whole)
}

impl<'a> Holdout<'a> {
    pub fn new(arguments: &Arguments<'a>, files: &'a [BinFile]) -> Result<Option<Self>> {
        let all: BTreeSet<_> = files.iter().map(chromosome).collect();
        let chosen: BTreeSet<_> = match arguments.text("-holdout") {
            Some("none") => return Ok(None),
            Some(names) => names.split(',').collect(),
            // The last of two to four, and otherwise the fifth, tenth and so on.
            None => all.iter().skip(all.len().clamp(2, 5) - 1).step_by(5).copied().collect(),
        };
        if let Some(name) = chosen.difference(&all).next() {
            let (name, example) = (quote(name), quote(chromosome(&files[0])));
            return Err(arguments.refuse(format!(
                "-holdout names {name}, but no file has that chromosome; the first has {example}"
            )));
        } else if chosen.len() == all.len() {
            return Err(arguments.refuse("-holdout leaves no chromosome to train on"));
        }
        Ok(Some(Self(chosen)))
    }

    pub fn description(&self) -> String {
        match self.0.is_empty() {
            true => "the last fifth of each file, since there is only one chromosome".to_owned(),
            false => Vec::from_iter(self.0.iter().copied()).join(", "),
        }
    }

    /// The bins to train on, and those that are held out.
    pub fn divide<'i>(&self, inputs: &Inputs<'i>) -> Result<[Inputs<'i>; 2]> {
        let all = Vec::from_iter(0..inputs.len());
        if self.0.is_empty() {
            return Ok([
                inputs.subset(&all, Portion::Head)?,
                inputs.subset(&all, Portion::LastFifth)?,
            ]);
        }
        let (held, rest): (Vec<_>, Vec<_>) =
            all.iter().partition(|&&file| self.0.contains(chromosome(inputs.file(file))));
        Ok([inputs.subset(&rest, Portion::Whole)?, inputs.subset(&held, Portion::Whole)?])
    }
}
