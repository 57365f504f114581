//! What `train` prints at its end.

use std::path::Path;

use anyhow::Result;
use baumwelch::{Candidate, Comparison, Criterion, Fit, Hmm, Stop};
use serde_json::json;

use crate::arguments::Train;
use crate::output::text::{aligned, plain, quoted_list};
use crate::output::{tell, write_json, write_to};
use crate::saved::{Notes, TrainingNotes, state_names};
use crate::summary::summary;

pub fn print(
    model: &Hmm,
    path: &Path,
    comparison: Option<&Comparison>,
    criterion: Criterion,
    json: bool,
) -> Result<()> {
    write_to(None, |output| {
        if json {
            return write_json(output, &as_json(model, path, comparison));
        }
        if let Some(comparison) = comparison.filter(|comparison| comparison.candidates.len() > 1) {
            writeln!(output, "{}", table(comparison, criterion))?;
        }
        Ok(output.write_all(summary(model)?.as_bytes())?)
    })
}

/// Says what is wrong with a fit, and what to do about it.
pub fn warn(fit: &Fit, options: &Train) {
    if fit.stop != Stop::Converged && options.effort.tolerance != Some(0.0) {
        tell("warning: training stopped before it converged; raise --iterations");
    }
    let (against_unvisited, against_collapse) = if options.shape.init.is_some() {
        ("start them nearer to the data in the model of --init", "add --sd-prior, or drop --init")
    } else if options.priors.no_smoothing {
        ("lower --states", "add --sd-prior, or drop --no-smoothing")
    } else {
        ("lower --states", "the data never vary, so choose other --columns")
    };
    let names = state_names(&fit.model);
    // A variational fit is meant to leave states empty.
    let unvisited = if fit.model.variational.is_some() { &Vec::new() } else { &fit.unvisited };
    let faults = [
        (unvisited, "no step is in these states", against_unvisited),
        (&fit.collapsed, "these states collapsed onto tied values", against_collapse),
    ];
    for (states, fault, remedy) in faults.into_iter().filter(|(states, ..)| !states.is_empty()) {
        let states: Vec<_> = states.iter().map(|&state| &names[state]).collect();
        tell(format_args!("warning: {fault}: {}; {remedy}", quoted_list(&states)));
    }
    for sentence in fit.runaway_warnings() {
        tell(format_args!("warning: {}", plain(&sentence)));
    }
}

fn as_json(model: &Hmm, path: &Path, comparison: Option<&Comparison>) -> serde_json::Value {
    let candidate = |candidate: &Candidate| {
        let mut fields = json!({
            "states": candidate.fit.model.n_states(),
            "log_likelihood": candidate.log_likelihood,
            "parameters": candidate.parameters,
            "aic": candidate.aic,
            "bic": candidate.bic,
            "held_out": candidate.held_out,
            "unvisited": candidate.fit.unvisited,
            "collapsed": candidate.fit.collapsed,
        });
        if let Some(lower_bound) = candidate.fit.lower_bound() {
            fields["lower_bound"] = lower_bound.into();
        }
        fields
    };
    let mut result = json!(TrainingNotes::of(model));
    result["model"] = path.to_string_lossy().into();
    result["states"] = model.n_states().into();
    if model.variational.is_some() {
        result["empty_states"] = model.empty_states().into();
    }
    result["candidates"] = comparison.iter().flat_map(|it| &it.candidates).map(candidate).collect();
    result
}

fn table(comparison: &Comparison, criterion: Criterion) -> String {
    let mut header = vec!["states", "log-likelihood", "parameters", "AIC", "BIC"];
    header.extend(comparison.candidates[0].fit.lower_bound().map(|_| "lower bound"));
    let name = match criterion {
        Criterion::Aic => "AIC",
        Criterion::Bic => "BIC",
        Criterion::LowerBound => "the lower bound",
        Criterion::HeldOut(_) => {
            header.push("held-out");
            "held-out log-likelihood"
        }
    };
    let row = |(index, candidate): (usize, &Candidate)| {
        let mut row = vec![
            candidate.fit.model.n_states().to_string(),
            format!("{:.4}", candidate.log_likelihood),
            candidate.parameters.to_string(),
        ];
        let scores = [candidate.aic, candidate.bic].into_iter();
        let scores = scores.chain(candidate.fit.lower_bound()).chain(candidate.held_out);
        row.extend(scores.map(|score| format!("{score:.2}")));
        row.extend((!candidate.fit.collapsed.is_empty()).then(|| "collapsed".into()));
        row.extend((index == comparison.best).then(|| "chosen".into()));
        row
    };
    let header = header.into_iter().map(String::from).collect();
    let rows: Vec<_> =
        [header].into_iter().chain(comparison.candidates.iter().enumerate().map(row)).collect();
    format!("The number of states, by {name}\n{}", aligned(&rows, false))
}
