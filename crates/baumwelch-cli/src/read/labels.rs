//! Columns of symbols: each distinct one gets a code, kept in the narrowest type that holds it.

use std::ops::Range;

use anyhow::{Result, bail};
use baumwelch::Integers;
use baumwelch::limits::MAX_SYMBOLS;
use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::source::{NOT_UTF8, Place};
use crate::store::{Store, StoreBuilder, batches};

/// The code of a missing observation. Narrower types use their own greatest value.
pub const MISSING: u32 = u32::MAX;

/// A distinct cell, word or letter, and where it first occurs.
#[derive(Clone)]
pub struct Symbol {
    pub text: String,
    pub first: Place,
}

/// Gives codes to symbols in order of appearance.
#[derive(Default)]
pub struct Dictionary {
    codes: FxHashMap<Box<[u8]>, u32>,
    /// The code of each byte that is a symbol, or [`MISSING`], since letters come by the billion.
    letters: Vec<u32>,
    pub symbols: Vec<Symbol>,
}

impl Dictionary {
    #[inline(always)]
    pub fn code(&mut self, text: &[u8], first: Place) -> Result<u32> {
        let known = match *text {
            [letter] => self.letters.get(usize::from(letter)).copied().filter(|&it| it != MISSING),
            _ => self.codes.get(text).copied(),
        };
        known.map_or_else(|| self.add(text, first), Ok)
    }

    #[cold]
    fn add(&mut self, text: &[u8], first: Place) -> Result<u32> {
        let Ok(valid) = str::from_utf8(text) else { bail!(NOT_UTF8) };
        let code = self.symbols.len() as u32;
        if let [letter] = *text {
            self.letters.resize(256, MISSING);
            self.letters[usize::from(letter)] = code;
        }
        self.codes.insert(text.into(), code);
        self.symbols.push(Symbol { text: valid.to_owned(), first });
        Ok(code)
    }

    /// The codes here of the `symbols` of another dictionary.
    pub fn merge(&mut self, symbols: &[Symbol]) -> Result<Vec<u32>> {
        symbols.iter().map(|symbol| self.code(symbol.text.as_bytes(), symbol.first)).collect()
    }
}

pub struct Labels {
    /// Indices into `symbols`.
    pub codes: Codes,
    pub symbols: Vec<Symbol>,
}

pub enum Codes {
    Bytes(Store<u8>),
    Shorts(Store<u16>),
    Words(Store<u32>),
}

/// Evaluates `$body` with `$codes` bound to the array, whatever its type.
macro_rules! with_array {
    ($self:expr, |$codes:ident| $body:expr) => {
        match $self {
            Codes::Bytes($codes) => $body,
            Codes::Shorts($codes) => $body,
            Codes::Words($codes) => $body,
        }
    };
}

fn widen<T: Copy + Into<u32>>(code: T) -> u32 {
    if code.into() == MISSING >> (32 - 8 * size_of::<T>()) { MISSING } else { code.into() }
}

impl Codes {
    pub fn len(&self) -> usize {
        with_array!(self, |codes| codes.len())
    }

    pub fn view(&self) -> Integers<'_> {
        with_array!(self, |codes| codes[..].into())
    }

    pub fn bytes(&self) -> &[u8] {
        with_array!(self, |codes| bytemuck::cast_slice(codes))
    }

    /// Appends the codes in `range` to `wide`, a missing one as [`MISSING`].
    pub fn widen(&self, range: Range<usize>, wide: &mut Vec<u32>) {
        with_array!(self, |codes| wide.extend(codes[range].iter().copied().map(widen)))
    }

    /// A copy in which `code` has become `new_codes[code]`.
    pub fn recode(&self, new_codes: &[u32]) -> Result<Self> {
        let symbols = bound(new_codes);
        let mut recoded = CodesBuilder::default();
        self.in_blocks(|block| {
            translate(block, new_codes);
            recoded.extend(block, symbols)
        })?;
        recoded.finish()
    }

    fn in_blocks(&self, mut visit: impl FnMut(&mut [u32]) -> Result<()>) -> Result<()> {
        let mut block = Vec::new();
        batches(self.len(), 1).try_for_each(|steps| {
            block.clear();
            self.widen(steps, &mut block);
            visit(&mut block)
        })
    }
}

/// One more than the greatest code that is not missing.
fn bound(codes: &[u32]) -> usize {
    codes.iter().map(|code| code.wrapping_add(1)).max().unwrap_or(0) as usize
}

/// Replaces each code by its entry in `new_codes`. Missing ones stay missing.
pub fn translate(codes: &mut [u32], new_codes: &[u32]) {
    for code in codes {
        *code = new_codes.get(*code as usize).copied().unwrap_or(MISSING);
    }
}

pub enum CodesBuilder {
    Bytes(StoreBuilder<u8>),
    Shorts(StoreBuilder<u16>),
    Words(StoreBuilder<u32>),
}

impl Default for CodesBuilder {
    fn default() -> Self {
        Self::Bytes(StoreBuilder::default())
    }
}

impl CodesBuilder {
    /// Appends `codes`, of which all but the missing are less than `symbols`.
    pub fn extend(&mut self, codes: &[u32], symbols: usize) -> Result<()> {
        fn narrow<T: Pod>(codes: &[u32], cast: impl Fn(u32) -> T) -> Vec<T> {
            codes.iter().map(|&code| cast(code)).collect()
        }
        // Truncation takes MISSING to the narrow type's greatest value.
        let wider = match self {
            Self::Bytes(store) if symbols <= u8::MAX.into() => {
                return store.extend(&narrow(codes, |code| code as u8));
            }
            Self::Shorts(store) if symbols <= u16::MAX.into() => {
                return store.extend(&narrow(codes, |code| code as u16));
            }
            Self::Words(store) => return store.extend(codes),
            Self::Bytes(_) => Self::Shorts(StoreBuilder::default()),
            Self::Shorts(_) => Self::Words(StoreBuilder::default()),
        };
        let earlier = std::mem::replace(self, wider).finish()?;
        earlier.in_blocks(|block| self.extend(block, symbols))?;
        self.extend(codes, symbols)
    }

    pub fn finish(self) -> Result<Codes> {
        Ok(match self {
            Self::Bytes(store) => Codes::Bytes(store.finish()?),
            Self::Shorts(store) => Codes::Shorts(store.finish()?),
            Self::Words(store) => Codes::Words(store.finish()?),
        })
    }
}

/// A column of symbols that is still growing.
#[derive(Default)]
pub struct LabelsBuilder {
    pub dictionary: Dictionary,
    codes: CodesBuilder,
    /// Codes that are not yet in `codes`.
    pending: Vec<u32>,
}

impl LabelsBuilder {
    #[inline(always)]
    pub fn push(&mut self, symbol: &[u8], place: Place) -> Result<()> {
        self.pending.push(self.dictionary.code(symbol, place)?);
        self.flush_if_full()
    }

    /// Appends `letter` in upper case, and gives it that code from now on.
    pub fn push_capital(&mut self, letter: u8, place: Place) -> Result<()> {
        let code = self.dictionary.code(&[letter.to_ascii_uppercase()], place)?;
        self.dictionary.letters[usize::from(letter)] = code;
        self.push(&[letter], place)
    }

    /// Appends all `letters` at once, or none if any of them has no code yet. Says which.
    #[inline(always)]
    pub fn push_known(&mut self, letters: &[u8]) -> Result<bool> {
        let Some(codes) = self.dictionary.letters.first_chunk::<256>() else { return Ok(false) };
        let before = self.pending.len();
        self.pending.extend(letters.iter().map(|&letter| codes[usize::from(letter)]));
        if self.pending[before..].contains(&MISSING) {
            self.pending.truncate(before);
            return Ok(false);
        }
        self.flush_if_full().map(|()| true)
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> Result<()> {
        if self.pending.len() < 1 << 14 { Ok(()) } else { self.extend(&[]) }
    }

    /// Appends codes that came from `self.dictionary`.
    pub fn extend(&mut self, codes: &[u32]) -> Result<()> {
        if let Some(symbol) = self.dictionary.symbols.get(MAX_SYMBOLS) {
            let (line, limit) = (symbol.first.line, MAX_SYMBOLS);
            bail!("line {line}: more than the limit of {limit} distinct symbols");
        }
        self.pending.extend(codes);
        self.codes.extend(self.pending.drain(..).as_slice(), self.dictionary.symbols.len())
    }

    /// `order` has the position of each step among the symbols, where the two differ.
    pub fn finish(mut self, order: Option<&[usize]>) -> Result<Labels> {
        self.extend(&[])?;
        let codes = match (self.codes.finish()?, order) {
            (codes, None) => codes,
            (Codes::Bytes(codes), Some(order)) => Codes::Bytes(codes.gather(order)?),
            (Codes::Shorts(codes), Some(order)) => Codes::Shorts(codes.gather(order)?),
            (Codes::Words(codes), Some(order)) => Codes::Words(codes.gather(order)?),
        };
        Ok(Labels { codes, symbols: self.dictionary.symbols })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_survive_each_widening() {
        let mut builder = CodesBuilder::default();
        let steps = [(255, 254), (256, 255), (65_535, 65_534), (65_536, 65_535)];
        for (symbols, code) in steps {
            builder.extend(&[code, MISSING], symbols).unwrap();
        }
        let mut wide = Vec::new();
        builder.finish().unwrap().widen(0..8, &mut wide);
        assert_eq!(wide, steps.map(|(_, code)| [code, MISSING]).concat());
    }
}
