//! Puts the user's text and numbers on a terminal, where they stay text.

use std::fmt::Write;

/// Longer text is cut short in messages and summaries.
const LONGEST: usize = 60;

/// `text` with its control characters, which a terminal would obey, written as escapes.
pub fn plain(text: &str) -> String {
    let mut plain = String::new();
    for letter in text.chars() {
        let turns_direction = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || turns_direction {
            plain.extend(letter.escape_default());
        } else {
            plain.push(letter);
        }
    }
    plain
}

/// `text` made [`plain`], but for its tabs and line ends.
pub fn plain_lines(text: &str) -> String {
    let piece = |piece: &str| {
        let cell = piece.trim_end_matches(['\n', '\t']);
        plain(cell) + &piece[cell.len()..]
    };
    text.split_inclusive(['\n', '\t']).map(piece).collect()
}

/// `text` made [`plain`] and short. A lone space becomes visible.
pub fn label(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => plain(&text[..end]) + "…",
        None if text == " " => "␣".into(),
        None => plain(text),
    }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", if text == " " { text.into() } else { label(text) })
}

/// The first few of `texts`, quoted.
pub fn quoted_list(texts: &[impl AsRef<str>]) -> String {
    const MOST: usize = 20;
    let shown: Vec<_> = texts.iter().take(MOST).map(|text| quoted(text.as_ref())).collect();
    match texts.len().saturating_sub(MOST) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A count with its noun, such as "1 sequence" or "48,502 steps".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// A number to four significant digits.
pub fn brief(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        f64::INFINITY => if value < 0.0 { "-∞" } else { "∞" }.into(),
        size @ 1e-3..1e7 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}

/// A number of days since 1970 as a date, with its time in UTC to the millisecond unless that is 0.
pub fn date(days: f64) -> String {
    let moment = jiff::Timestamp::from_millisecond((days * 86_400_000.0).round() as i64);
    let format = if days.fract() == 0.0 { "%F" } else { "%F %T%.f" };
    moment.map_or_else(|_| days.to_string(), |moment| moment.strftime(format).to_string())
}

/// A probability to four places, with more where that would round it to 0 or 1.
pub fn probability(value: f64) -> String {
    match value {
        1e-9..1e-4 => format!("{value:.1e}"),
        0.99995..0.999_999_5 => format!("{value:.6}"),
        _ => format!("{value:.4}"),
    }
}

/// Rows of cells in columns. All but the first are aligned right, unless `wordy`.
pub fn aligned(rows: &[Vec<String>], wordy: bool) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let mut table = String::new();
    for row in rows {
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            let _ = if column == 0 || wordy {
                write!(table, "  {cell:<width$}")
            } else {
                write!(table, "  {cell:>width$}")
            };
        }
        table.truncate(table.trim_end_matches(' ').len());
        table.push('\n');
    }
    table
}
