//! Streams the alignments of a BAM file, as section 4.2 of the SAM specification lays it out.
//!
//! Only the fixed fields and the CIGAR of a record are looked at, and no length in the file is
//! trusted with an allocation.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read as _, Seek, SeekFrom};
use std::num::NonZero;
use std::path::Path;

use flate2::bufread::GzDecoder;
use noodles_bgzf::io::{MultithreadedReader, Writer};

use super::alignment::{Alignment, Pairing};
use super::counts::{Counter, Genome, Read};
use super::sam;
use crate::error::{Error, Result};
use crate::files::input::Lines;

const MAGIC: [u8; 4] = *b"BAM\x01";
/// The first byte of gzip, with which no text begins.
const GZIP_MAGIC: [u8; 1] = [0x1f];
/// The CIGAR operations M, D, N, = and X, which advance along the reference.
const ON_REFERENCE: u32 = 0b1_1000_1101;
const FIXED_FIELDS: usize = 32;

/// Reads BAM or, as ChromHMM does whatever the file's name, SAM.
pub(super) fn count(path: &Path, pairing: Pairing, counter: &mut Counter) -> Result<()> {
    let fail = |error| Error::in_file(path, error);
    let mut file = BufReader::with_capacity(1 << 16, File::open(path).map_err(fail)?);
    let start = file.fill_buf().map_err(fail)?;
    let (compressed, mut content) = (start.starts_with(&GZIP_MAGIC), [0; 4]);
    // What cannot be decompressed is left to the reader of BAM, which says what is wrong.
    let is_text = match compressed {
        true => GzDecoder::new(start).read_exact(&mut content).is_ok() && content != MAGIC,
        false => !start.is_empty() && !start.starts_with(&MAGIC),
    };
    if start.starts_with(b"CRAM") && matches!(start.get(4), Some(1..=4)) {
        let advice = "convert it with `samtools view -b -T genome.fa`";
        return Err(Error::in_file(path, format!("this is CRAM, not BAM or SAM; {advice}")));
    }
    if is_text {
        return sam::count(Lines::new(path, file, compressed), pairing, counter);
    }
    let workers = NonZero::new(rayon::current_num_threads()).unwrap_or(NonZero::<usize>::MIN);
    let mut stream = MultithreadedReader::with_worker_count(workers, file);
    let counted = count_records(&mut stream, pairing, counter);
    // The stream ends quietly at a broken block; only `finish` tells.
    let finished = stream.finish().and_then(|file| check_end(file.into_inner()));
    let finished = finished.map_err(|error| format!("not a whole BAM file ({error})"));
    finished.and(counted).map_err(|cause| Error::in_file(path, cause))
}

/// A file that was cut between two blocks lacks the empty block that every writer ends with.
fn check_end(mut file: File) -> io::Result<()> {
    if !file.metadata()?.is_file() {
        return Ok(());
    }
    let (marker, mut end) = (Writer::new(Vec::new()).finish()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(marker.len() as u64)))?;
    file.read_to_end(&mut end)?;
    if end == marker { Ok(()) } else { Err(io::Error::other("it lacks the end-of-file marker")) }
}

fn count_records(
    stream: &mut impl BufRead,
    pairing: Pairing,
    counter: &mut Counter,
) -> std::result::Result<(), String> {
    let chromosomes = read_header(stream, counter.genome)
        .map_err(|error| format!("cannot read a BAM header ({error})"))?;
    let mut record = Vec::new();
    for number in 1u64.. {
        let fail = |error: io::Error| format!("record {number}: {error}");
        if stream.fill_buf().map_err(fail)?.is_empty() {
            break;
        }
        read_block(stream, &mut record).map_err(fail)?;
        if let Some(read) = parse(&record, &chromosomes, pairing).map_err(fail)? {
            counter.add(read);
        }
    }
    Ok(())
}

/// The place in `genome` of each reference sequence.
fn read_header(stream: &mut impl BufRead, genome: &Genome) -> io::Result<Vec<Option<usize>>> {
    if read_u32(stream)? != u32::from_le_bytes(MAGIC) {
        return Err(io::Error::other("the magic number is wrong"));
    }
    let mut block = Vec::new();
    read_block(stream, &mut block)?;
    let mut chromosomes = Vec::new();
    for _ in 0..read_u32(stream)? {
        read_block(stream, &mut block)?;
        chromosomes.push(genome.find(block.strip_suffix(b"\0").unwrap_or(&block)));
        read_u32(stream)?;
    }
    Ok(chromosomes)
}

#[inline]
fn read_u32(stream: &mut impl BufRead) -> io::Result<u32> {
    let mut bytes = [0; 4];
    stream.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

/// Reads a length, then that many bytes.
#[inline]
fn read_block(stream: &mut impl BufRead, block: &mut Vec<u8>) -> io::Result<()> {
    let length = read_u32(stream)? as usize;
    block.clear();
    if let Some(whole) = stream.fill_buf()?.get(..length) {
        block.extend_from_slice(whole);
        stream.consume(length);
    } else if stream.take(length as u64).read_to_end(block)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// The read that `record` stands for, if it counts.
#[inline]
fn parse(
    record: &[u8],
    chromosomes: &[Option<usize>],
    pairing: Pairing,
) -> io::Result<Option<Read>> {
    let short = || io::Error::other("the record is shorter than its fields");
    let (fixed, rest) = record.split_first_chunk::<FIXED_FIELDS>().ok_or_else(short)?;
    let integer = |index: usize| i32::from_le_bytes(fixed.as_chunks().0[index]);
    let half = |index: usize| u16::from_le_bytes(fixed.as_chunks().0[index]);
    let (reference, position, fragment) = (integer(0), integer(1), integer(7));
    let (name_length, operations, flags) = (usize::from(fixed[8]), usize::from(half(6)), half(7));

    if !pairing.counts(flags).map_err(io::Error::other)? || reference < 0 {
        return Ok(None);
    }
    let unlisted = || io::Error::other("its reference sequence is not in the header");
    let Some(chromosome) = *chromosomes.get(reference as usize).ok_or_else(unlisted)? else {
        return Ok(None);
    };
    let cigar = rest.get(name_length..name_length + 4 * operations).ok_or_else(short)?;
    let operations = cigar.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let span: i64 = operations
        .filter(|operation| ON_REFERENCE >> (operation & 0xf) & 1 == 1)
        .map(|operation| i64::from(operation >> 4))
        .sum();
    let alignment = Alignment { flags, start: position.into(), span, fragment: fragment.into() };
    Ok(Some(alignment.read(chromosome, pairing)))
}
