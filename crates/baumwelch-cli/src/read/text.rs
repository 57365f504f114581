//! Reads plain text: each line is a sequence of characters or of words.

use anyhow::{Result, anyhow, ensure};
use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;

use super::labels::{LabelsBuilder, MISSING};
use super::rows::Sequences;
use super::source::{NOT_UTF8, Place, Text};
use crate::options::Unit;

/// Appends the lines of `text` to `labels` and `sequences`, which `name` names by line number.
///
/// Spaces at the ends of a line are dropped, and so are blank lines.
pub fn read(
    mut text: Text,
    file: usize,
    unit: Option<Unit>,
    name: impl Fn(u64) -> String,
    labels: &mut LabelsBuilder,
    sequences: &mut Sequences,
) -> Result<()> {
    let unit = unit.map_or_else(|| check_characters(text.head()), Ok)?;
    let mut ascii_codes = [MISSING; 128];
    let mut codes = Vec::new();
    // Symbols of the current line so far: it may span blocks.
    let mut length = 0;
    while let Some(block) = text.next_block(|bytes| cut(bytes, unit))? {
        codes.clear();
        for (line, bytes) in (block.first_line..).zip(block.bytes.split_inclusive(|&b| b == b'\n'))
        {
            let (place, before) = (Place { file, line }, codes.len());
            let part = str::from_utf8(bytes).map_err(|_| anyhow!("line {line}: {NOT_UTF8}"))?;
            let part = if length == 0 { part.trim_start() } else { part };
            let part = if bytes.ends_with(b"\n") { part.trim_end() } else { part };
            let mut code = |symbol: &[u8]| labels.dictionary.code(symbol, place);
            match unit {
                Unit::Word => {
                    for word in part.split_whitespace() {
                        codes.push(code(word.as_bytes())?);
                    }
                }
                Unit::Character if part.is_ascii() => {
                    for byte in part.bytes() {
                        let known = &mut ascii_codes[usize::from(byte)];
                        if *known == MISSING {
                            *known = code(&[byte])?;
                        }
                        codes.push(*known);
                    }
                }
                Unit::Character => {
                    for letter in
                        part.nfc().map(|letter| if letter == '\u{a0}' { ' ' } else { letter })
                    {
                        codes.push(code(letter.encode_utf8(&mut [0; 4]).as_bytes())?);
                    }
                }
            }
            length += codes.len() - before;
            if bytes.ends_with(b"\n") && length > 0 {
                sequences.extend([(name(line), std::mem::take(&mut length))]);
            }
        }
        labels.extend(&codes)?;
    }
    Ok(())
}

/// Fails where the characters of a text that starts with `head` are hardly meant as its symbols.
fn check_characters(head: &[u8]) -> Result<Unit> {
    let head = String::from_utf8_lossy(&head[..head.len().min(1 << 14)]);
    let lines: Vec<_> = head.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let words: Vec<_> = head.split_whitespace().collect();
    // A run of digits on each line is a sequence of symbols, such as throws of a die.
    let is_mark = |letter: char| letter == ' ' || letter.is_ascii_punctuation() || letter == '\t';
    let (digits, letters) = (head.matches(char::is_numeric), head.matches(char::is_alphabetic));
    ensure!(
        digits.count() <= letters.count() || !lines.iter().any(|line| line.contains(is_mark)),
        "these are numbers; write one step on each line and say --separator ' ' or --format table, \
         or say --by word if each line is a sequence of them, or else --by character"
    );
    let is_column = words.len() == lines.len()
        && words.iter().all(|word| word.len() <= 20)
        && (2..=words.len() / 2).contains(&words.iter().collect::<FxHashSet<_>>().len());
    ensure!(
        !is_column,
        "this seems to be one column of labels; say --format table if each line is a step, or \
         else --by character"
    );
    Ok(Unit::Character)
}

/// A block ends with a line or, in a very long one, between two symbols.
fn cut(bytes: &[u8], unit: Unit) -> Option<usize> {
    let starts_symbol = |&byte: &u8| match unit {
        Unit::Word => byte.is_ascii_whitespace(),
        // Neither a space that may end the line, a continuation byte nor a combining accent.
        Unit::Character => {
            byte.is_ascii_graphic() || (byte >= 0xc3 && !matches!(byte, 0xcc | 0xcd))
        }
    };
    let line_end = memchr::memrchr(b'\n', bytes).map(|end| end + 1);
    line_end.or_else(|| bytes.iter().rposition(starts_symbol).filter(|&end| end > 0))
}
