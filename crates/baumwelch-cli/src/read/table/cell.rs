//! What a cell of a table means: a number, a label or nothing.

use anyhow::{Result, bail};
use clap::ValueEnum;

use crate::output::text::quoted;

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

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

pub fn is_missing(cell: &[u8]) -> bool {
    matches!(
        cell,
        b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"<NA>" | b"NaN" | b"nan" | b"NULL" | b"null"
    )
}

/// Whether a cell is missing if its column holds numbers, though it could be a label.
pub fn is_gap(cell: &[u8]) -> bool {
    matches!(cell, b"na" | b"NAN" | b"None" | b"." | b"?")
}

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: &[u8]) -> bool {
    parse(cell, Decimal::Point).or_else(|| parse(cell, Decimal::Comma)).is_some()
}

/// Whether a cell is made of numbers joined as in a date or a time of day.
pub fn is_date(cell: &str) -> bool {
    let numbers = cell.split(|letter: char| !letter.is_ascii_digit()).filter(|run| !run.is_empty());
    let has_year = numbers.clone().any(|run| run.len() == 4);
    !is_number(cell.as_bytes())
        && (numbers.count() >= if has_year || cell.contains(':') { 2 } else { 3 })
}

/// The value of a cell in a column of numbers; NaN if it is missing.
///
/// Where the decimal mark is not known, only a cell with one reading is taken.
#[inline(always)]
pub fn number(cell: &[u8], decimal: Option<Decimal>) -> Result<f64> {
    short_number(cell, decimal).map_or_else(|| any_number(cell, decimal), Ok)
}

/// The usual cell: up to 15 digits, so that one division rounds it correctly.
#[inline(always)]
fn short_number(cell: &[u8], decimal: Option<Decimal>) -> Option<f64> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let mark = decimal.map(|decimal| if decimal == Decimal::Point { b'.' } else { b',' });
    let negative = *cell.first()? == b'-';
    let digits = &cell[usize::from(negative)..];
    if digits.len() > 15 || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let (mut whole, mut places) = (0_i64, 0);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = 10 * whole + i64::from(byte - b'0'),
            _ if Some(byte) == mark && places == 0 => places = digits.len() - 1 - index,
            _ => return None,
        }
    }
    let size = whole as f64 / POWERS[places];
    Some(if negative { -size } else { size })
}

fn any_number(cell: &[u8], decimal: Option<Decimal>) -> Result<f64> {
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
    if is_missing(cell) || is_gap(cell) {
        return Ok(f64::NAN);
    }
    let shown = quoted(&String::from_utf8_lossy(cell));
    if is_number(cell) {
        bail!("{shown} has another decimal mark than the rest of the file");
    }
    bail!("{shown} is not a finite number (write no unit, and NA or nothing for a missing value)")
}

/// The decimal mark that `cells` show, if any of them has only one reading.
pub fn infer_decimal<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Option<Decimal> {
    let reads = |cell, decimal| i64::from(parse(cell, decimal).is_some());
    let votes = cells.map(|cell| reads(cell, Decimal::Point) - reads(cell, Decimal::Comma));
    match votes.sum() {
        ..0 => Some(Decimal::Comma),
        0 => None,
        1.. => Some(Decimal::Point),
    }
}

#[inline]
fn parse(cell: &[u8], decimal: Decimal) -> Option<f64> {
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
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::Decimal::{Comma, Point};
    use super::*;

    #[test]
    fn short_numbers_are_rounded_as_the_standard_library_rounds_them() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..100_000 {
            let letters = (0..rng.random_range(0..18))
                .map(|_| *b"01234567890123456789.-".choose(&mut rng).unwrap());
            let cell = String::from_utf8(letters.collect()).unwrap();
            let found = number(cell.as_bytes(), Some(Point)).ok().filter(|value| !value.is_nan());
            assert_eq!(found.map(f64::to_bits), cell.parse().ok().map(f64::to_bits), "{cell}");
        }
    }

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
