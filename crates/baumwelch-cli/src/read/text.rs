//! Reads plain text: each line is a sequence of characters or of words.

use anyhow::{Result, anyhow, ensure};
use rustc_hash::FxHashSet;
use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::labels::LabelsBuilder;
use super::rows::Sequences;
use super::source::{NOT_UTF8, Place};
use super::stream::Text;
use crate::options::Unit;

/// Appends the lines of `text` to `labels` and `sequences`, whose names are `prefix` and
/// their line number.
///
/// Spaces at the ends of a line are dropped, and so are blank lines.
pub fn read(
    mut text: Text,
    file: usize,
    unit: Option<Unit>,
    prefix: &str,
    labels: &mut LabelsBuilder,
    sequences: &mut Sequences,
) -> Result<()> {
    let unit = unit.map_or_else(|| check_characters(text.head(0)?), Ok)?;
    let (cut, mut length) = (|line: &[u8]| last_symbol(line, unit), 0);
    text.for_each_line(cut, |piece, line, _| {
        let text = str::from_utf8(piece).map_err(|_| anyhow!("line {line}: {NOT_UTF8}"))?;
        let text = if length == 0 { text.trim_start() } else { text };
        let text = if piece.ends_with(b"\n") { text.trim_end() } else { text };
        let is_known = unit == Unit::Character && labels.push_known(text.as_bytes())?;
        let mut push = |symbol: &[u8]| {
            length += 1;
            labels.push(symbol, Place { file, line })
        };
        match unit {
            _ if is_known => length += text.len(),
            Unit::Word => text.split_whitespace().try_for_each(|word| push(word.as_bytes()))?,
            Unit::Character if text.is_ascii() => text.bytes().try_for_each(|it| push(&[it]))?,
            Unit::Character => {
                for letter in text.nfc().map(|it| if it == '\u{a0}' { ' ' } else { it }) {
                    push(letter.encode_utf8(&mut [0; 4]).as_bytes())?;
                }
            }
        }
        if piece.ends_with(b"\n") {
            sequences.extend([(format!("{prefix}{line}"), std::mem::take(&mut length))]);
        }
        Ok(())
    })
}

/// Where the last symbol starts in a part of a line, unless it is also the first.
fn last_symbol(line: &[u8], unit: Unit) -> Option<usize> {
    let valid = line.utf8_chunks().next()?.valid();
    let starts = |letter: char| match unit {
        Unit::Word => letter.is_whitespace(),
        // Neither a space that may end the line, nor anything that may join the letter before.
        Unit::Character => {
            !letter.is_whitespace()
                && canonical_combining_class(letter) == 0
                && is_nfc_quick([letter].into_iter()) == IsNormalized::Yes
        }
    };
    // More than one letter cut short is not UTF-8, and is handed out to be refused.
    let is_invalid = line.len() - valid.len() > 3;
    if is_invalid { Some(line.len()) } else { valid.rfind(starts).filter(|&start| start > 0) }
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
