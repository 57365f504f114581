//! Which alignments count, and as what read: the rules that BAM and SAM files share.

use super::counts::Read;

const PAIRED: u16 = 0x1;
const PROPER_PAIR: u16 = 0x2;
const UNMAPPED: u16 = 0x4;
const REVERSE: u16 = 0x10;
const FIRST_MATE: u16 = 0x40;

/// Which records count as half of a fragment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pairing {
    None,
    All,
    /// Those flagged as paired.
    Flagged,
}

impl Pairing {
    /// Whether a record with these flags counts.
    #[inline]
    pub fn counts(self, flags: u16) -> Result<bool, &'static str> {
        if self == Self::All && flags & PAIRED == 0 {
            return Err("the read is not paired; use -mixed instead of -paired");
        }
        let stands_for_pair = flags & PROPER_PAIR != 0 && flags & FIRST_MATE != 0;
        Ok(flags & UNMAPPED == 0 && (stands_for_pair || !self.pairs(flags)))
    }

    #[inline]
    fn pairs(self, flags: u16) -> bool {
        self != Self::None && flags & PAIRED != 0
    }
}

pub(super) struct Alignment {
    pub flags: u16,
    /// Counted from 0.
    pub start: i64,
    /// The bases of the reference that it covers.
    pub span: i64,
    /// The signed length of its fragment.
    pub fragment: i64,
}

impl Alignment {
    #[inline]
    pub fn read(self, chromosome: usize, pairing: Pairing) -> Read {
        let Self { flags, start, span, fragment } = self;
        let fragment = pairing.pairs(flags).then_some(fragment);
        Read { chromosome, start, end: start + span, reverse: flags & REVERSE != 0, fragment }
    }
}
