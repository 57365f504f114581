//! Matches the symbols in the data with those of a model, new or given.

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use crate::options::{Alphabet, Case, Kind};
use crate::output::csv::unguarded;
use crate::output::text::quoted;
use crate::read::fasta;
use crate::read::labels::{Labels, MISSING, Symbol};
use crate::read::source::Place;

/// When two spellings are one symbol.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub kind: Kind,
    pub case: Option<Case>,
    pub alphabet: Option<Alphabet>,
}

impl Spelling {
    /// The spelling under which a symbol is kept.
    fn canonical(self, text: &str) -> String {
        // A column of whole numbers gains ".0" in many programs once a cell is missing.
        let whole = text
            .strip_suffix(".0")
            .filter(|whole| self.kind == Kind::Table && whole.parse::<i64>().is_ok());
        let text = whole.unwrap_or(if self.kind == Kind::Table { unguarded(text) } else { text });
        let text: String = if text.is_ascii() { text.into() } else { text.nfc().collect() };
        if self.case == Some(Case::Ignore) { text.to_lowercase() } else { text }
    }

    /// Whether labels that look alike may be one label typed in two ways.
    fn doubts_lookalikes(self) -> bool {
        self.kind == Kind::Table && self.case.is_none()
    }

    /// The symbols of a new model, in an order that does not depend on that of the data.
    pub fn vocabulary(self, labels: &Labels, at: impl Fn(Place) -> String) -> Result<Vec<String>> {
        if self.kind == Kind::Fasta {
            return fasta::alphabet(labels, self.alphabet);
        }
        if self.doubts_lookalikes() {
            let mut seen: FxHashMap<String, &Symbol> = FxHashMap::default();
            for symbol in &labels.symbols {
                let earlier = seen.entry(loose(&symbol.text)).or_insert(symbol);
                if self.canonical(&earlier.text) != self.canonical(&symbol.text) {
                    bail!(
                        "{}: {} looks like {} in line {}; correct it, or say --case keep (they \
                         differ) or --case ignore (letter case means nothing)",
                        at(symbol.first),
                        quoted(&symbol.text),
                        quoted(&earlier.text),
                        earlier.first.line
                    );
                }
            }
        }
        let mut symbols: Vec<_> =
            labels.symbols.iter().map(|symbol| self.canonical(&symbol.text)).collect();
        symbols.sort_unstable();
        symbols.dedup();
        if symbols.iter().all(|symbol| symbol.parse::<i64>().is_ok()) {
            symbols.sort_by_cached_key(|symbol| symbol.parse::<i64>().ok());
        }
        Ok(symbols)
    }

    /// The code in `vocabulary` of each of `symbols`, or what `unknown` makes of it.
    pub fn codes(
        self,
        symbols: &[Symbol],
        vocabulary: &[String],
        unknown: impl Fn(&Symbol) -> Result<()>,
    ) -> Result<Vec<u32>> {
        let exact: FxHashMap<_, _> =
            vocabulary.iter().map(|text| self.canonical(text)).zip(0..).collect();
        let alike = std::cell::LazyCell::new(|| {
            let mut alike = FxHashMap::default();
            for (text, code) in vocabulary.iter().zip(0..) {
                alike.entry(loose(text)).and_modify(|only| *only = None).or_insert(Some(code));
            }
            alike
        });
        let find = |text: &str| match exact.get(&self.canonical(text)) {
            Some(&code) => Some(code),
            None if self.kind == Kind::Fasta => fasta::code_in(vocabulary, text),
            None if self.doubts_lookalikes() => *alike.get(&loose(text))?,
            None => None,
        };
        let code = |symbol: &Symbol| {
            find(&symbol.text).map_or_else(|| unknown(symbol).map(|()| MISSING), Ok)
        };
        symbols.iter().map(code).collect()
    }
}

/// A label without its letter case, letter width and any final full stop.
fn loose(text: &str) -> String {
    let text = text.strip_suffix('.').filter(|rest| !rest.is_empty()).unwrap_or(text);
    text.nfkc().flat_map(char::to_lowercase).collect()
}
