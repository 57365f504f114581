//! Tells a file's format by its first bytes, and names the well-known ones that are not read.

use anyhow::{Result, bail, ensure};
use serde::de::IgnoredAny;

/// What a file is, and the bytes with which it may start.
const SIGNATURES: [(&str, &[&[u8]]); 12] = [
    ("an Excel workbook, a NumPy .npz file or another zip archive", &[b"PK\x03\x04"]),
    ("an Excel workbook", &[b"\xd0\xcf\x11\xe0"]),
    ("an Arrow or Feather file", &[b"ARROW1\0", b"FEA1\0", b"\xff\xff\xff\xff"]),
    ("an HDF5 or NetCDF file", &[b"\x89HDF", b"CDF\x01", b"CDF\x02"]),
    ("a MATLAB .mat file", &[b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"]),
    ("an SQLite database", &[b"SQLite format 3\0"]),
    ("a Python pickle", &[b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"]),
    ("an R data file (RDS or RData)", &[b"RDX2\n", b"RDX3\n", b"X\n\0\0"]),
    ("a Stata, SPSS or SAS file", &[b"<stata_dta>", b"$FL2@", b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea"]),
    ("an Avro file", &[b"Obj\x01"]),
    ("a BAM file", &[b"BAM\x01"]),
    ("a PDF document", &[b"%PDF-"]),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Gzip,
    Parquet,
    Npy,
    Text,
}

pub fn of(bytes: &[u8]) -> Result<Format> {
    let magic = &bytes[..bytes.len().min(16)];
    let has = |signatures: &[&[u8]]| signatures.iter().any(|start| magic.starts_with(start));
    if let Some((name, _)) = SIGNATURES.iter().find(|format| has(format.1)) {
        bail!("this is {name}; save the data as CSV, Parquet or .npy");
    }
    ensure!(
        !has(&[b"BZh91", b"\xfd7zX", b"\x28\xb5\x2f\xfd"]),
        "this is bzip2, xz or Zstandard, and only gzip is read; decompress it into a pipe"
    );
    Ok(match magic {
        _ if has(&[b"\x1f\x8b"]) => Format::Gzip,
        _ if has(&[b"PAR1"]) => Format::Parquet,
        _ if has(&[b"\x93NUMPY"]) => Format::Npy,
        _ if !magic.contains(&0) || has(&[b"\xff\xfe", b"\xfe\xff"]) => Format::Text,
        _ => bail!("this is binary data, or UTF-16 without a byte-order mark"),
    })
}

/// Fails where a text that starts with `head` has a syntax of its own.
pub fn refuse_structured_text(head: &[u8]) -> Result<()> {
    let head = head.trim_ascii_start();
    let starts = |start: &str| head.starts_with(start.as_bytes());
    // The head may end within a value, and Python writes NaN, which JSON does not have.
    let is_json = || {
        let text = String::from_utf8_lossy(head).replace("NaN", "0");
        let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
        values.find_map(Result::err).is_none_or(|error| error.is_eof())
    };
    let (name, advice) = match head.split(|&byte| byte == b'\n').take(4).collect::<Vec<_>>()[..] {
        [[b'@', ..], bases, [b'+', ..], qualities] if bases.len() == qualities.len() => {
            ("FASTQ", "convert it to FASTA, as `seqtk seq -a` does")
        }
        _ if starts("LOCUS   ") => ("GenBank", "convert it to FASTA"),
        [[b'[' | b'{', ..], ..] if is_json() => ("JSON", "save the data as CSV"),
        _ if ["<?xml", "<!DOCTYPE", "<html", "<table"].into_iter().any(starts) => {
            ("XML or HTML", "save the data as CSV")
        }
        _ => return Ok(()),
    };
    bail!("this is {name}; {advice}, or say --format text to model its characters")
}
