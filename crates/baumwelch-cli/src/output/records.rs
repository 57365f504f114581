//! Writes a small table as CSV, or as one JSON object a line.

use anyhow::Result;
use serde_json::{Map, Value};

use super::csv::{Dialect, end_row};
use super::{Sink, write_json};

pub struct Records<'a> {
    output: Sink<'a>,
    header: Vec<String>,
    as_json: bool,
}

impl<'a> Records<'a> {
    pub fn begin(output: Sink<'a>, header: Vec<String>, as_json: bool) -> Result<Self> {
        if !as_json {
            output.write_all(&Dialect::CSV.header(&header))?;
        }
        Ok(Self { output, header, as_json })
    }

    /// Writes a row of numbers and texts. In CSV a null is an empty cell.
    pub fn write(&mut self, cells: Vec<Value>) -> Result<()> {
        if self.as_json {
            let object = Map::from_iter(self.header.iter().cloned().zip(cells));
            return write_json(self.output, &object);
        }
        let mut row = Vec::new();
        for cell in cells {
            match cell.as_f64() {
                Some(number) => Dialect::CSV.push_number(&mut row, number),
                None => Dialect::CSV.push_text(&mut row, cell.as_str().unwrap_or("").as_bytes()),
            }
        }
        end_row(&mut row);
        Ok(self.output.write_all(&row)?)
    }
}

/// A cell for any number. JSON has no infinity, so that becomes the text `inf`, and NaN becomes null.
pub fn number(value: f64) -> Value {
    if value.is_infinite() { value.to_string().into() } else { value.into() }
}
