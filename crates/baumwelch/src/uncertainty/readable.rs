//! A table of estimates, for people to read.

use std::fmt;

use super::listing::Quantity;
use super::table::{Estimate, Estimates, Status};

/// [`Estimates`] in words and rounded numbers. Users' names have their control characters escaped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// What is known of the whole fit, such as its AIC: a name and a value.
    pub facts: Vec<[String; 2]>,
    /// A row of names, and then one for each estimate. The last five columns have the results.
    pub rows: Vec<Vec<String>>,
    /// What the marks mean, and any warnings.
    pub notes: Vec<String>,
}

impl Estimates {
    /// The readable version.
    pub fn summary(&self) -> Summary {
        let method = match self.replicates {
            Some([kept, _]) => format!("parametric bootstrap of {kept} fits"),
            None => "observed information".into(),
        };
        let facts = [
            ("States", self.states.len().to_string()),
            ("Steps", self.merit.rows.to_string()),
            ("Sequences", self.sequences.to_string()),
            ("Log-likelihood", format!("{:.3}", self.merit.log_likelihood)),
            ("Free parameters", self.merit.parameters.to_string()),
            ("AIC", format!("{:.3}", self.merit.aic())),
            ("BIC", format!("{:.3}", self.merit.bic())),
            ("Standard errors", method),
        ];
        let end = |sign: f64| format!("{}%", (50.0 + sign * 50.0 * self.level) as f32);
        let header = ["parameter", "column", "state", "term", "at", "estimate", "std. error"];
        let header =
            header.into_iter().map(String::from).chain([end(-1.0), end(1.0), String::new()]);
        let mut rows = vec![Vec::from_iter(header)];
        rows.extend(self.rows.iter().map(|row| self.cells(row)));
        for column in (1..5).rev() {
            if rows[1..].iter().all(|row| row[column].is_empty()) {
                rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        let meanings = [
            (Status::Boundary, "the likelihood is highest at an end of a parameter's range"),
            (Status::NotIdentified, "other values fit the data about as well"),
        ];
        let used = meanings.iter().filter(|it| self.rows.iter().any(|row| row.status == it.0));
        let notes = used.map(|(status, meaning)| format!("{}: {meaning}", status.name()));
        let warnings = self.warnings().into_iter().map(|it| format!("warning: {it}"));
        let facts = facts.into_iter().map(|(name, value)| [name.into(), value]).collect();
        Summary { facts, rows, notes: notes.chain(warnings).collect() }
    }

    fn cells(&self, row: &Estimate) -> Vec<String> {
        let Quantity { parameter, column, state, to, term, at, point } = &row.quantity;
        let states = Vec::from_iter(state.iter().chain(to).map(|&it| &self.states[it][..]));
        let at = at.iter().map(|&(place, value)| {
            let covariate = &self.covariates[place];
            let level = covariate.levels.get(value as usize).cloned();
            let number = || point.map_or_else(|| rounded(value, 0.0), |_| value.to_string());
            format!("{}={}", covariate.name, level.unwrap_or_else(number))
        });
        let names = [
            parameter.to_string(),
            column.clone().unwrap_or_default(),
            states.join(" to "),
            term.as_deref().map_or("", |it| if it == " " { "␣" } else { it }).into(),
            Vec::from_iter(at).join(", "),
        ];
        let escaped = |name: String| name.escape_debug().to_string().replace("\\'", "'");
        let numbers = [row.estimate, row.standard_error, row.lower, row.upper];
        let mark = if row.status == Status::Estimated { "" } else { row.status.name() };
        let numbers = numbers.map(|it| rounded(it, row.standard_error));
        names.map(escaped).into_iter().chain(numbers).chain([mark.into()]).collect()
    }
}

/// `value` to four significant digits, or to more where its `error` needs them for two.
fn rounded(value: f64, error: f64) -> String {
    let order = |size: f64| size.abs().log10().floor();
    let digits =
        (order(value) - order(error) + 2.0).max(4.0).min(if error > 0.0 { 12.0 } else { 4.0 });
    match value.abs() {
        size if size.is_nan() => String::new(),
        0.0 | f64::INFINITY => value.to_string(),
        1e-4..1e9 => format!("{value:.*}", (digits - 1.0 - order(value)) as usize),
        _ => format!("{value:.*e}", digits as usize - 1),
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.facts.iter().try_for_each(|[name, value]| writeln!(out, "{name:<17}{value}"))?;
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths = Vec::from_iter((0..self.rows.first().map_or(0, Vec::len)).filter_map(width));
        for row in &self.rows {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let is_number = (2..=5).contains(&(row.len() - column));
                if is_number { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
            });
            write!(out, "\n{}", Vec::from_iter(cells).join("  ").trim_end())?;
        }
        if !self.notes.is_empty() {
            write!(out, "\n\n{}", self.notes.join("\n"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Estimates {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(out)
    }
}
