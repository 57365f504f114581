//! What a cell of a table means: a number, a label or nothing.

use std::hash::BuildHasher;

use anyhow::{Result, bail};
use rustc_hash::FxBuildHasher;

use crate::options::Decimal;
use crate::output::text::quoted;

/// A cell without the spaces around it, nor the quotes that spaces hid from the CSV reader.
#[inline(always)]
pub fn trim(cell: &[u8]) -> &[u8] {
    match cell {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] | [] => cell,
        _ => trim_spaces(cell),
    }
}

fn trim_spaces(mut cell: &[u8]) -> &[u8] {
    const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
    if let [b' ' | b'\t', ..] = cell
        && let [b'"', inner @ .., b'"'] = cell.trim_ascii()
    {
        cell = inner;
    }
    cell = cell.trim_ascii();
    cell = cell.strip_prefix(NO_BREAK_SPACE).unwrap_or(cell);
    cell.strip_suffix(NO_BREAK_SPACE).unwrap_or(cell).trim_ascii()
}

pub fn is_missing(cell: impl AsRef<[u8]>) -> bool {
    matches!(
        cell.as_ref(),
        b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"<NA>" | b"NaN" | b"nan" | b"NULL" | b"null"
    )
}

/// Whether a cell is missing among numbers or dates, though it could be a label.
fn is_placeholder(cell: impl AsRef<[u8]>) -> bool {
    matches!(cell.as_ref(), b"na" | b"NAN" | b"NaT" | b"None" | b"." | b"?")
}

/// Whether a cell says anything of what its column holds.
pub fn tells(cell: impl AsRef<[u8]>) -> bool {
    !is_missing(&cell) && !is_placeholder(&cell) && cell.as_ref() != b"-"
}

/// A number that tells a cell from others: its value, or else a hash. NaN if it is missing.
pub fn key(cell: &[u8]) -> f64 {
    let hash = || if is_missing(cell) { f64::NAN } else { FxBuildHasher.hash_one(cell) as f64 };
    parse(cell, Decimal::Point).unwrap_or_else(hash)
}

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: impl AsRef<[u8]>) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&mark| parse(cell.as_ref(), mark).is_some())
}

/// How many of `cells` are numbers, with a unit or not, and how many are words.
pub fn count_numbers<'a>(cells: impl Iterator<Item = &'a str>) -> (usize, usize) {
    let is_amount = |cell: &str| {
        let digits = cell.trim_end_matches(|letter: char| !letter.is_ascii_digit());
        is_number(cell.trim_matches(['%', '$', '€', '£', '¥', ' ']))
            || (digits.contains(['.', ',']) && is_number(digits))
    };
    let cells = cells.filter(|cell| tells(cell));
    cells.map(is_amount).fold((0, 0), |sum, it| (sum.0 + usize::from(it), sum.1 + usize::from(!it)))
}

/// The value of a cell in a column of numbers; NaN if it is missing.
///
/// Where the decimal mark is not known, only a cell with one reading is taken.
#[inline(always)]
pub fn number(cell: &[u8], decimal: Option<Decimal>) -> Result<f64> {
    let value = match decimal {
        Some(decimal) => parse(cell, decimal),
        None => match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
            (Some(one), Some(other)) if one != other => {
                let cell = quoted(&String::from_utf8_lossy(cell));
                bail!("{cell} may be {one} or {other}; say --decimal point or --decimal comma")
            }
            (one, other) => one.or(other),
        },
    };
    value.map_or_else(|| missing_number(cell), Ok)
}

#[cold]
fn missing_number(cell: &[u8]) -> Result<f64> {
    if is_missing(cell) || is_placeholder(cell) {
        return Ok(f64::NAN);
    }
    let shown = quoted(&String::from_utf8_lossy(cell));
    if is_number(cell) {
        bail!("{shown} has another decimal mark than the rest of the file");
    }
    bail!("{shown} is not a finite number (write no unit, and NA or nothing for a missing value)")
}

/// The decimal mark that `cells` show, if any of them has only one reading.
pub fn infer_decimal<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let reads = |cell: &str, decimal| i64::from(parse(cell.as_bytes(), decimal).is_some());
    let votes = cells.map(|cell| reads(cell, Decimal::Point) - reads(cell, Decimal::Comma));
    match votes.sum() {
        ..0 => Some(Decimal::Comma),
        0 => None,
        1.. => Some(Decimal::Point),
    }
}

#[inline(always)]
pub fn parse(cell: &[u8], decimal: Decimal) -> Option<f64> {
    let plain = match decimal {
        Decimal::Point => fast_float2::parse(cell).ok(),
        Decimal::Comma => None,
    };
    plain.or_else(|| parse_formatted(cell, decimal)).filter(|value: &f64| value.is_finite())
}

/// Reads a decimal comma, digits in groups of three, a typographic minus, `true` and `false`.
fn parse_formatted(cell: &[u8], decimal: Decimal) -> Option<f64> {
    let (mark, group_mark) = if decimal == Decimal::Point { (b'.', b',') } else { (b',', b'.') };
    let (sign, mut rest) = match cell {
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => (-1.0, rest),
        [b'+', rest @ ..] => (1.0, rest),
        b"true" | b"True" | b"TRUE" => return Some(1.0),
        b"false" | b"False" | b"FALSE" => return Some(0.0),
        _ => (1.0, cell),
    };
    if !rest.first().is_some_and(|&first| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (mut plain, mut length) = ([0; 64], 0);
    let mut grouped = false;
    loop {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        plain.get_mut(length..length + digits)?.copy_from_slice(&rest[..digits]);
        length += digits;
        if grouped && digits != 3 {
            return None;
        }
        rest = match &rest[digits..] {
            [byte, next @ ..] if [group_mark, b' ', b'\''].contains(byte) => next,
            // No-break spaces, wide and narrow.
            [0xc2, 0xa0, next @ ..] | [0xe2, 0x80, 0xaf, next @ ..] => next,
            tail => {
                plain.get_mut(length..length + tail.len())?.copy_from_slice(tail);
                match tail.first() {
                    Some(&first) if first == mark => plain[length] = b'.',
                    None | Some(b'e' | b'E') => {}
                    Some(_) => return None,
                }
                let value: f64 = fast_float2::parse(&plain[..length + tail.len()]).ok()?;
                return Some(sign * value);
            }
        };
        if digits > 3 || plain[0] == b'0' {
            return None;
        }
        grouped = true;
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};
    use super::*;

    #[test]
    fn each_spelling_has_its_readings() {
        let cases = [
            ("12", Some(12.0), Some(12.0)),
            ("-1.5e2", Some(-150.0), None),
            ("\u{2212}1,5e2", None, Some(-150.0)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.234,5", None, Some(1234.5)),
            ("1,234,567.5", Some(1_234_567.5), None),
            ("1\u{202f}234,5", None, Some(1234.5)),
            ("1234,567", None, Some(1234.567)),
            ("28.02.1950", None, None),
            ("1 2", None, None),
            ("--1", None, None),
            ("inf", None, None),
            ("1e999", None, None),
        ];
        for (cell, point, comma) in cases {
            let readings = (parse(cell.as_bytes(), Point), parse(cell.as_bytes(), Comma));
            assert_eq!(readings, (point, comma), "{cell}");
        }
    }
}
