//! `baumwelch steps`: from the positions of tracks to their steps and turning angles.

use anyhow::{Context, Result};
use baumwelch::{Coordinates, steps_and_angles};

use super::header::extend_header;
use crate::arguments::Steps;
use crate::bind::load;
use crate::output::csv::{end_row, write_rows};
use crate::output::{check_target, write_to};
use crate::session::Session;

pub fn run(session: &Session, options: &Steps) -> Result<()> {
    if let Some(path) = &options.output {
        check_target(path, &options.reading.files)?;
    }
    let coordinates =
        if options.lonlat { Coordinates::LongitudeLatitude } else { Coordinates::Planar };
    let (input, positions) = load::positions(session, &options.reading, coordinates)?;
    let moves = steps_and_angles(&positions, &input.sequences.lengths, coordinates)?;
    let rows = input.rows.context("the positions must be in a table")?;
    let (dialect, mut header) = (rows.dialect, rows.header.clone());
    extend_header(&mut header, ["step", "angle"].map(String::from));
    write_to(options.output.as_deref(), |output| {
        output.write_all(&dialect.header(&header))?;
        Ok(write_rows(output, moves.n_rows(), header.len(), |range, row| {
            for (text, step) in range.map(|index| rows.get(index)) {
                row.extend_from_slice(text);
                row.push(dialect.separator);
                for &value in &moves[step] {
                    match value.is_nan() {
                        true => dialect.push_text(row, b"NA"),
                        false => dialect.push_number(row, value),
                    }
                }
                end_row(row);
            }
        })?)
    })
}
