//! The time of each step as its file spells it, for the axes of charts.

use std::borrow::Cow;

use anyhow::Result;

use crate::store::{Store, StoreBuilder};

pub struct Times {
    /// The name of the column.
    pub name: String,
    text: Store<u8>,
    /// Where each step's cell begins and ends in `text`.
    spans: Store<[usize; 2]>,
}

impl Times {
    pub fn get(&self, step: usize) -> Cow<'_, str> {
        let [start, end] = self.spans[step];
        String::from_utf8_lossy(&self.text[start..end])
    }
}

#[derive(Default)]
pub struct TimesBuilder {
    pub name: String,
    text: StoreBuilder<u8>,
    spans: StoreBuilder<[usize; 2]>,
    length: usize,
}

impl TimesBuilder {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn push(&mut self, cell: &[u8]) -> Result<()> {
        self.spans.extend(&[[self.length, self.length + cell.len()]])?;
        self.length += cell.len();
        self.text.extend(cell)
    }

    /// `order` has the row of each step, where the two differ.
    pub fn finish(self, order: Option<&[usize]>) -> Result<Times> {
        let spans = self.spans.finish()?;
        let spans = match order {
            Some(order) => spans.gather(order)?,
            None => spans,
        };
        Ok(Times { name: self.name, text: self.text.finish()?, spans })
    }
}
