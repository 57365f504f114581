//! The table of `--future`: the covariates of steps that have no observations.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use baumwelch::{Error, Hmm, Matrix};

use super::covariates::{Covariates, wanted_by};
use super::load;
use crate::options::{InputNotes, Kind, Reading};
use crate::output::text::{quoted, quoted_list};
use crate::read::input::{Input, Request};
use crate::read::lines::Lines;
use crate::read::rows::Sequences;
use crate::saved::Notes;
use crate::session::Session;

pub struct Future {
    pub sequences: Sequences,
    /// Whether a column names the sequences.
    pub is_grouped: bool,
    /// Steps × covariates.
    pub rows: Matrix,
    lines: Lines,
}

impl Future {
    /// Reads the file of `--future`, which a model needs if and only if it has covariates.
    /// `sequence_column` stands in for the model's.
    pub fn read(
        session: &Session,
        model: &Hmm,
        path: Option<&Path>,
        sequence_column: Option<&String>,
    ) -> Result<Option<Self>> {
        let names: Vec<_> = model.covariates.iter().map(|it| &it.name).collect();
        let Some(path) = path else {
            ensure!(
                names.is_empty(),
                "the model needs {} for each step; give a table of them with --future",
                quoted_list(&names)
            );
            return Ok(None);
        };
        ensure!(!names.is_empty(), "--future is for covariates, and the model has none");
        let notes = InputNotes::of(model).unwrap_or_default();
        let sequence_column = sequence_column.cloned().or(notes.sequence_column);
        let request = Request {
            reading: &Reading { files: vec![path.into()], ..Reading::default() },
            usual: &InputNotes { format: Some(Kind::Table), sequence_column, ..notes },
            columns: &[],
            cell_kind: &|_, _| None,
            covariates: &wanted_by(model),
            has_time: model.chain.time.is_some(),
            only_covariates: true,
            keep_rows: false,
        };
        let (Input { sequences, sequence_column, covariates, lines, .. }, binder) =
            load::read(session, &request)?;
        let read =
            Covariates::new(model.covariates.clone(), &covariates, sequences.steps(), &binder)?;
        let cells = read.map_or_else(Vec::new, |it| it.cells.to_vec());
        let rows = Matrix::new(sequences.steps(), names.len(), cells)?;
        let lines = lines.context("--future must be a table")?;
        Ok(Some(Self { sequences, is_grouped: sequence_column.is_some(), rows, lines }))
    }

    /// An error of the library, with the line of any covariate that it blames. `row` gives the row
    /// here from the error's position.
    pub fn explain(&self, error: Error, row: impl Fn(usize) -> usize) -> anyhow::Error {
        match error {
            Error::InvalidCovariate { position, name, reason, .. } => {
                let place = self.lines.place(row(position));
                anyhow!("{place}: the covariate {} {reason}", quoted(&name))
            }
            other => other.into(),
        }
    }
}
