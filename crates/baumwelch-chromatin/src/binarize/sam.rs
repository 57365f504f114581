//! Streams the alignments of a SAM file, as section 1.4 of its specification lays it out.

use super::alignment::{Alignment, Pairing};
use super::counts::Counter;
use crate::error::Result;
use crate::files::input::{Line, Lines, digits};

pub(super) fn count(mut lines: Lines, pairing: Pairing, counter: &mut Counter) -> Result<()> {
    while let Some(line) = lines.next()? {
        if line.bytes.starts_with(b"@") {
            continue;
        }
        let mut fields = line.bytes.split(|&byte| byte == b'\t');
        let [_, flags, reference, position, _, cigar, _, _, fragment, _, qualities] =
            std::array::from_fn(|_| fields.next());
        let (Some(flags), Some(reference), Some(position), Some(cigar), Some(fragment), Some(_)) =
            (flags, reference, position, cigar, fragment, qualities)
        else {
            let what = "a BAM file, or the 11 columns of SAM (BinarizeBed reads BED files)";
            return Err(line.unexpected(line.bytes, what));
        };
        let flags = line.number(flags, 0..=u16::MAX, "the flags, as a number")?;
        if !pairing.counts(flags).map_err(|cause| line.error(cause))? {
            continue;
        }
        if let Some(chromosome) = counter.genome.find(reference) {
            let (start, fragment) = (line.coordinate(position)? - 1, line.coordinate(fragment)?);
            let alignment = Alignment { flags, start, span: span(&line, cigar)?, fragment };
            counter.add(alignment.read(chromosome, pairing));
        }
    }
    Ok(())
}

/// The bases of the reference that a CIGAR string covers.
fn span(line: &Line, cigar: &[u8]) -> Result<i64> {
    if cigar == b"*" {
        return Ok(0);
    }
    let length = |operation: &[u8]| {
        let (kind, length) = operation.split_last()?;
        let length = digits(length).filter(|&length| length < 1 << 28)?;
        match kind {
            b'M' | b'D' | b'N' | b'=' | b'X' => Some(length),
            b'I' | b'S' | b'H' | b'P' => Some(0),
            _ => None,
        }
    };
    let span: Option<i64> = cigar.split_inclusive(|byte| !byte.is_ascii_digit()).map(length).sum();
    span.ok_or_else(|| line.unexpected(cigar, "a CIGAR string"))
}
