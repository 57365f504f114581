//! `model_K.txt`.

use std::path::Path;

use super::Model;
use super::library::is_json;
use crate::error::{Error, Result, quote};
use crate::files::bins::MOST_MARKS;
use crate::files::input::{Line, Lines};
use crate::files::output::{Outputs, Sink};
use crate::files::states::{MOST_STATES, Ordering};
use crate::java::double;

/// Probabilities that someone typed with three decimals sum to 1 within this.
const SUM_TOLERANCE: f64 = 0.01;

impl Model {
    /// Reads ChromHMM's model file or, from `*.json`, the library's.
    pub fn read(path: &Path) -> Result<Self> {
        if is_json(path) {
            return Self::load(path);
        }
        let mut lines = Lines::open(path)?;
        let mut model = Self::read_header(&lines.expect("its header")?)?;
        // NaN marks what no line has set.
        model.start.fill(f64::NAN);
        model.transitions.fill(f64::NAN);
        model.emissions.fill([f64::NAN; 2]);
        while let Some(line) = lines.next()? {
            model.read_parameter(&line)?;
        }
        model.check().map_err(|cause| Error::in_file(path, cause))?;
        Ok(model)
    }

    fn read_header(line: &Line) -> Result<Self> {
        let cells = line.cells(3..=5, "states marks letter [loglikelihood iteration]")?;
        let states =
            line.number(cells[0], 1..=MOST_STATES, &format!("1 to {MOST_STATES} states"))?;
        let marks = line.number(cells[1], 1..=MOST_MARKS, &format!("1 to {MOST_MARKS} marks"))?;
        let mut model = Self::zeros(states, vec![String::new(); marks]);
        model.ordering = Ordering::from_letter(cells[2])
            .ok_or_else(|| line.unexpected(cells[2], "the letter E, T, U or F"))?;
        if let Some(value) = cells.get(3) {
            let range = f64::NEG_INFINITY..=f64::MAX;
            model.log_likelihood = line.number(value, range, "a log-likelihood")?;
        }
        if let Some(value) = cells.get(4) {
            model.iteration = line.number(value, 0..=u64::MAX, "an iteration")?;
        }
        Ok(model)
    }

    fn read_parameter(&mut self, line: &Line) -> Result<()> {
        let (states, marks) = (self.state_count(), self.marks.len());
        let state = |text| Ok(line.number(text, 1..=states, "a state of the header")? - 1);
        let (slot, value) = match line.words()?[..] {
            ["probinit", first, value] => (&mut self.start[state(first)?], value),
            ["transitionprobs", from, to, value] => {
                (&mut self.transitions[state(from)? * states + state(to)?], value)
            }
            ["emissionprobs", emitter, mark, name, outcome, value] => {
                let mark = line.number(mark, 0..=marks - 1, "a mark of the header, from 0")?;
                let known = &mut self.marks[mark];
                if known.is_empty() {
                    name.clone_into(known);
                } else if known != name {
                    return Err(line.error(format!("mark {mark} was {} before", quote(known))));
                }
                let outcome: usize = line.number(outcome, 0..=1, "the outcome 0 or 1")?;
                (&mut self.emissions[state(emitter)? * marks + mark][outcome], value)
            }
            _ => {
                let what = "a line of probinit, transitionprobs or emissionprobs";
                return Err(line.unexpected(line.bytes, what));
            }
        };
        if !slot.is_nan() {
            return Err(line.error("this parameter was given before"));
        }
        *slot = line.number(value, 0.0..=1.0 + 1e-9, "a probability").map(|p: f64| p.min(1.0))?;
        Ok(())
    }

    /// Every parameter must be given, and every distribution must be one.
    fn check(&self) -> std::result::Result<(), String> {
        let check = |values: &[f64], what: &dyn Fn() -> String| match values.iter().sum::<f64>() {
            sum if sum.is_nan() => Err(format!("some {} are missing", what())),
            sum if (sum - 1.0).abs() > SUM_TOLERANCE => Err(format!("the {} sum to {sum}", what())),
            _ => Ok(()),
        };
        check(&self.start, &|| "probinit values".into())?;
        for (state, row) in self.transitions.chunks(self.state_count()).enumerate() {
            check(row, &|| format!("transitionprobs of state {}", state + 1))?;
            for mark in 0..self.marks.len() {
                let pair = self.emission(state, mark);
                if pair != [0.0; 2] {
                    check(&pair, &|| format!("emissionprobs of state {}, mark {mark}", state + 1))?;
                }
            }
        }
        Ok(())
    }

    pub fn write(&self, path: &Path, outputs: &Outputs) -> Result<()> {
        let (states, marks) = (self.state_count(), self.marks.len());
        outputs.stream(path, false, |sink| {
            let (letter, score) = (self.ordering.letter(), double(self.log_likelihood));
            writeln!(sink, "{states}\t{marks}\t{letter}\t{score}\t{}", self.iteration)?;
            self.write_chain(sink)?;
            for (state, row) in (1..).zip(self.emissions.chunks(marks)) {
                for (mark, (name, pair)) in self.marks.iter().zip(row).enumerate() {
                    let key = format!("emissionprobs\t{state}\t{mark}\t{name}");
                    let [absent, present] = pair.map(double);
                    writeln!(sink, "{key}\t0\t{absent}\n{key}\t1\t{present}")?;
                }
            }
            Ok(())
        })
    }

    /// Writes the `probinit` and `transitionprobs` lines.
    pub fn write_chain(&self, sink: &mut Sink) -> Result<()> {
        for (state, &value) in (1..).zip(&self.start) {
            writeln!(sink, "probinit\t{state}\t{}", double(value))?;
        }
        for (from, row) in (1..).zip(self.transitions.chunks(self.state_count())) {
            for (to, &value) in (1..).zip(row) {
                writeln!(sink, "transitionprobs\t{from}\t{to}\t{}", double(value))?;
            }
        }
        Ok(())
    }
}
