//! Decompresses gzip files of several members, with or without zeros after them.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

/// Tapes and some transfers pad a file with zeros to a whole block, which `gzip` passes over.
pub(super) struct Members<R> {
    /// None once the input has ended.
    member: Option<GzDecoder<R>>,
}

impl<R: BufRead> Members<R> {
    pub fn new(input: R) -> Self {
        Self { member: Some(GzDecoder::new(input)) }
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let more = skip_zeros(member.get_mut())?;
            let input = self.member.take().filter(|_| more).map(GzDecoder::into_inner);
            self.member = input.map(GzDecoder::new);
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}
