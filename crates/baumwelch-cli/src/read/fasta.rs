//! Reads FASTA: each record is a sequence of letters, in either case.

use anyhow::{Result, bail};

use super::labels::{Labels, LabelsBuilder, MISSING};
use super::rows::Sequences;
use super::source::{Place, Text};
use crate::options::Alphabet;

/// Entries of the table from bytes to codes that stand for no code.
const UNSEEN: u8 = 255;
const SKIPPED: u8 = 254;

const NUCLEOTIDES: &str = "ACGTU";
const AMINO_ACIDS: &str = "ACDEFGHIKLMNPQRSTVWY";
/// IUPAC's codes for bases that are not known exactly, masks and gaps.
const UNKNOWN_BASES: &str = "NRYSWKMBDHVX-.";
const UNKNOWN_RESIDUES: &str = "XBZJUO*-.";

/// The alphabet that the extension of a file's name stands for.
pub fn named_alphabet(extension: &str) -> Option<Alphabet> {
    match extension {
        "faa" => Some(Alphabet::Protein),
        "fna" | "ffn" => Some(Alphabet::Nucleotide),
        _ => None,
    }
}

/// The symbols of a new model for these letters.
pub fn alphabet(letters: &Labels, given: Option<Alphabet>) -> Result<Vec<String>> {
    let mut counts = [0_usize; 256];
    letters.codes.bytes().iter().for_each(|&code| counts[usize::from(code)] += 1);
    let count = |set: &str| -> usize {
        let counts = letters.symbols.iter().zip(counts);
        counts.filter(|(symbol, _)| set.contains(&symbol.text)).map(|pair| pair.1).sum()
    };
    let mostly_bases = 10 * count("ACGTUN") >= 9 * (letters.codes.len() - count("-.X"));
    let alphabet = match given {
        Some(Alphabet::Protein) => AMINO_ACIDS,
        Some(Alphabet::Dna) => "ACGT",
        Some(Alphabet::Rna) => "ACGU",
        None if !mostly_bases && count("EFIJLOPQZ*") > 0 => AMINO_ACIDS,
        None if !mostly_bases => {
            bail!("the letters may be bases or amino acids; say --alphabet dna, rna or protein")
        }
        _ if count("U") > 0 && count("T") == 0 => "ACGU",
        _ => "ACGT",
    };
    Ok(alphabet.chars().map(String::from).collect())
}

/// The code of an upper-case `letter` in `alphabet`, or `None` if it has no meaning there.
pub fn code_in(alphabet: &[String], letter: &str) -> Option<u32> {
    let find = |letter: &str| alphabet.iter().position(|own| own.eq_ignore_ascii_case(letter));
    let bases = alphabet.iter().all(|own| NUCLEOTIDES.contains(&own.to_ascii_uppercase()));
    let twin = match letter {
        "T" if bases => "U",
        "U" if bases => "T",
        _ => letter,
    };
    let unknown = if bases { UNKNOWN_BASES } else { UNKNOWN_RESIDUES };
    let code = find(letter).or_else(|| find(twin)).map(|code| code as u32);
    code.or_else(|| unknown.contains(letter).then_some(MISSING))
}

/// Whether a text that starts with `head` is FASTA.
pub fn is_fasta(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !matches!(line.first(), None | Some(b';' | b'#')));
    first.is_some_and(|line| line.starts_with(b">"))
}

/// Appends the records of `text` to `labels` and `sequences`.
pub fn read(
    mut text: Text,
    file: usize,
    labels: &mut LabelsBuilder,
    sequences: &mut Sequences,
) -> Result<()> {
    let mut table = [UNSEEN; 256];
    for &space in b" \t\n" {
        table[usize::from(space)] = SKIPPED;
    }
    let mut record: Option<(String, usize)> = None;
    let mut codes = Vec::new();
    // Letters of the current line in earlier blocks: a whole chromosome may be on one line.
    let mut offset = 0;
    while let Some(block) = text.next_block(cut_outside_titles)? {
        codes.clear();
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &block.bytes).map(|end| end + 1);
        for (line, end) in (block.first_line..).zip(ends.chain([block.bytes.len()])) {
            let letters = &block.bytes[std::mem::replace(&mut start, end)..end];
            match (letters.trim_ascii().split_first(), &mut record) {
                (None, _) => {}
                (Some((b';' | b'#', _)), _) if offset == 0 => {}
                (Some((b'>', title)), _) if offset == 0 => {
                    sequences.extend(record.replace((name(title, line), 0)));
                }
                (Some(_), None) => bail!("line {line}: expected a title that starts with >"),
                (Some(_), Some((_, length))) => {
                    let before = codes.len();
                    codes.extend(letters.trim_ascii().iter().map(|&b| table[usize::from(b)]));
                    if codes[before..].iter().fold(0, |most, &code| code.max(most)) >= SKIPPED {
                        codes.truncate(before);
                        learn(&mut table, letters, offset, Place { file, line }, labels)?;
                        let known = letters.iter().map(|&byte| table[usize::from(byte)]);
                        codes.extend(known.filter(|&code| code != SKIPPED));
                    }
                    *length += codes.len() - before;
                }
            }
            offset = if letters.ends_with(b"\n") { 0 } else { offset + letters.len() };
        }
        labels.extend(&codes.iter().map(|&code| code.into()).collect::<Vec<_>>())?;
    }
    sequences.extend(record);
    Ok(())
}

/// A block may end anywhere among letters, but not within a title or a comment.
fn cut_outside_titles(bytes: &[u8]) -> Option<usize> {
    match memchr::memrchr(b'\n', bytes) {
        Some(end) => Some(end + 1),
        None => (!matches!(bytes[0], b'>' | b';' | b'#')).then_some(bytes.len()),
    }
}

/// The first word of a title.
fn name(title: &[u8], line: u64) -> String {
    let title = String::from_utf8_lossy(title);
    title.split_whitespace().next().map_or_else(|| format!("line{line}"), str::to_owned)
}

/// Enters the new letters of one line into `table`.
fn learn(
    table: &mut [u8; 256],
    letters: &[u8],
    offset: usize,
    place: Place,
    labels: &mut LabelsBuilder,
) -> Result<()> {
    for (column, &byte) in (offset + 1..).zip(letters) {
        if table[usize::from(byte)] != UNSEEN {
            continue;
        }
        if !byte.is_ascii_alphabetic() && !b"*-.".contains(&byte) {
            let (line, shown) = (place.line, byte.escape_ascii());
            bail!("line {line}, column {column}: \"{shown}\" is no base or amino acid");
        }
        table[usize::from(byte)] =
            labels.dictionary.code(&[byte.to_ascii_uppercase()], place)? as u8;
    }
    Ok(())
}
