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
    pub symbols: Vec<Symbol>,
}

impl Dictionary {
    pub fn code(&mut self, text: &[u8], first: Place) -> Result<u32> {
        if let Some(&code) = self.codes.get(text) {
            return Ok(code);
        }
        let Ok(valid) = str::from_utf8(text) else { bail!(NOT_UTF8) };
        let code = self.symbols.len() as u32;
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

    /// The code at a step, unless it is missing.
    #[inline]
    pub fn get(&self, step: usize) -> Option<u32> {
        Some(with_array!(self, |codes| widen(codes[step]))).filter(|&code| code != MISSING)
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

    /// A copy whose element `i` is element `order[i]` of this one.
    pub fn gather(&self, order: &[usize]) -> Result<Self> {
        Ok(match self {
            Self::Bytes(codes) => Self::Bytes(codes.gather(order)?),
            Self::Shorts(codes) => Self::Shorts(codes.gather(order)?),
            Self::Words(codes) => Self::Words(codes.gather(order)?),
        })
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
}

impl LabelsBuilder {
    /// Appends codes that came from `self.dictionary`.
    pub fn extend(&mut self, codes: &[u32]) -> Result<()> {
        let symbols = self.dictionary.symbols.len();
        if let Some(symbol) = self.dictionary.symbols.get(MAX_SYMBOLS) {
            let (line, limit) = (symbol.first.line, MAX_SYMBOLS);
            bail!("line {line}: more than the limit of {limit} distinct symbols");
        }
        self.codes.extend(codes, symbols)
    }

    pub fn finish(self) -> Result<Labels> {
        Ok(Labels { codes: self.codes.finish()?, symbols: self.dictionary.symbols })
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
