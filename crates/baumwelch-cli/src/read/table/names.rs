//! What the name of a column says about its content.

/// Last words of names for a point in time, whatever comes before them.
const MOMENTS: &str = "date datetime timestamp";
/// Names for a point in time when they stand alone: "response time" is a measurement.
const CLOCKS: &str = "time year yr month week weekday day hour minute quarter period datum epoch";
const ROWS: &str = "index idx row rownames rowid unnamed step position trial frame";
/// Last words of names for whatever a sequence belongs to.
const OWNERS: &str = "id uid uuid sequence seq series subject patient participant user session \
    customer station ticker";

/// The lower-case words of a name such as `user_id`, `User ID` or `userId`.
pub struct Name(Vec<String>);

impl Name {
    pub fn new(name: &str) -> Self {
        let mut spaced = String::new();
        for letter in name.chars() {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(letter);
        }
        let words = spaced.split(|letter: char| !letter.is_alphanumeric());
        Self(words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Any measure of time, even one that starts again, such as "day of week".
    pub fn is_clock(&self) -> bool {
        match &self.0[..] {
            [.., last] if among(MOMENTS, last) => true,
            [only] => among(CLOCKS, only),
            [unit, of, whole] => of == "of" && among(CLOCKS, unit) && among(CLOCKS, whole),
            _ => false,
        }
    }

    /// A measure of time that never starts again.
    pub fn is_calendar(&self) -> bool {
        self.ends_in(MOMENTS) || (self.0.len() == 1 && self.ends_in("year yr"))
    }

    pub fn is_row_number(&self) -> bool {
        match &self.0[..] {
            [only] => among(ROWS, only),
            [first, second] => among(ROWS, first) && among("0 no number", second),
            _ => false,
        }
    }

    pub fn is_owner(&self) -> bool {
        match &self.0[..] {
            [.., owner, last] if among("no nr number code", last) => among(OWNERS, owner),
            _ => self.ends_in(OWNERS),
        }
    }

    pub fn is_id(&self) -> bool {
        self.is_owner() || self.ends_in("key name")
    }

    pub fn ends_in(&self, words: &str) -> bool {
        self.0.last().is_some_and(|last| among(words, last))
    }
}

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
