//! Reads FASTA: each record is a sequence of letters, in either case.

use anyhow::{Result, bail};

use super::labels::{Labels, LabelsBuilder, MISSING};
use super::rows::Sequences;
use super::source::Place;
use super::stream::Text;
use crate::options::Alphabet;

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
    text: Text,
    file: usize,
    labels: &mut LabelsBuilder,
    sequences: &mut Sequences,
) -> Result<()> {
    let mut record: Option<(String, usize)> = None;
    // A whole chromosome may be on one line, which is cut anywhere. A title or a comment is not.
    let cut = |line: &[u8]| match line.trim_ascii_start() {
        [] | [b'>' | b';' | b'#', ..] => None,
        _ => Some(line.len()),
    };
    text.for_each_line(cut, |piece, line, offset| {
        match (piece.trim_ascii(), offset, &mut record) {
            ([], ..) | ([b';' | b'#', ..], 0, _) => {}
            ([b'>', title @ ..], 0, _) => {
                let word =
                    String::from_utf8_lossy(title).split_whitespace().next().map(String::from);
                sequences
                    .extend(record.replace((word.unwrap_or_else(|| format!("line{line}")), 0)));
            }
            (.., None) => bail!("line {line}: expected a title that starts with >"),
            (letters, _, Some((_, length))) => {
                if labels.push_known(letters)? {
                    *length += letters.len();
                    return Ok(());
                }
                for (column, byte) in (offset + 1..).zip(piece) {
                    if byte.is_ascii_alphabetic() || b"*-.".contains(byte) {
                        labels.push_capital(*byte, Place { file, line })?;
                        *length += 1;
                    } else if !byte.is_ascii_whitespace() {
                        let shown = byte.escape_ascii();
                        bail!("line {line}, column {column}: \"{shown}\" is no base or amino acid");
                    }
                }
            }
        }
        Ok(())
    })?;
    sequences.extend(record);
    Ok(())
}
