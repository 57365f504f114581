//! The model that training starts from.

use std::path::Path;
use std::time::Instant;

use super::inputs::Inputs;
use super::visits::Visits;
use super::{information, search};
use crate::error::{Error, Result};
use crate::flags::{Arguments, Flag};
use crate::model::{Model, normalise};

pub(super) const FLAGS: &[Flag] = &[
    ("-init method", "information (the default), random, load, or search for the best of many"),
    ("-h smoothing", "smoothing of the information start (0.02)"),
    ("-m modelfile", "the model that -init load starts from"),
    ("-e smoothing", "smoothing of its emissions (0.02)"),
    ("-t smoothing", "smoothing of its transitions (0.5)"),
];

/// That of the information start, unless `-h` says otherwise.
const SMOOTHING: f64 = 0.02;

pub(super) enum Start<'a> {
    Information { smoothing: f64 },
    Random,
    Search,
    Load { path: &'a Path, emission_smoothing: f64, transition_smoothing: f64 },
}

impl<'a> Start<'a> {
    pub fn new(arguments: &Arguments<'a>) -> Result<Self> {
        let share = |flag, default| Ok(arguments.number(flag, 0.0..=1.0)?.unwrap_or(default));
        let start = match arguments.text("-init").unwrap_or("information") {
            "information" | "0" => Self::Information { smoothing: share("-h", SMOOTHING)? },
            "random" | "1" => Self::Random,
            "search" => Self::Search,
            "load" | "2" => Self::Load {
                path: arguments.file("-m").ok_or(arguments.refuse("-init load needs -m"))?,
                emission_smoothing: share("-e", 0.02)?,
                transition_smoothing: share("-t", 0.5)?,
            },
            other => {
                let cause =
                    format!("-init must be information, random, load or search, not {other}");
                return Err(arguments.refuse(cause));
            }
        };
        let informed = matches!(start, Self::Information { .. });
        let loaded = matches!(start, Self::Load { .. });
        arguments.idle(!loaded, &["-m", "-e", "-t"], "without -init load");
        arguments.idle(!informed, &["-h"], "on this start");
        let samples = informed || matches!(start, Self::Search);
        arguments.idle(!samples && !arguments.has("-p"), &["-n"], "on this start without -p");
        Ok(start)
    }

    /// A model with the marks of the first file. A search ends early at any `deadline`.
    pub fn model(
        &self,
        states: usize,
        inputs: &Inputs,
        visits: &mut Visits,
        deadline: Option<Instant>,
    ) -> Result<Model> {
        let first = inputs.file(0);
        let mut model = Model::zeros(states, first.header.marks.to_vec());
        match *self {
            Self::Search => {
                // The data may hold too few kinds of bins for the information start.
                let files = visits.sample();
                let rival = informed(model.clone(), inputs, &files, SMOOTHING).ok();
                search::estimate(&mut model, rival, inputs, &files, visits.seed, deadline)?;
            }
            Self::Information { smoothing } => {
                model = informed(model, inputs, &visits.sample(), smoothing)?;
            }
            Self::Random => {
                let distributions = std::iter::once(&mut model.start[..])
                    .chain(model.transitions.chunks_mut(states))
                    .chain(model.emissions.iter_mut().map(|pair| &mut pair[..]));
                for distribution in distributions {
                    distribution.fill_with(|| visits.random.uniform());
                    normalise(distribution);
                }
            }
            Self::Load { path, emission_smoothing, transition_smoothing } => {
                model = Model::read(path)?;
                if model.state_count() != states {
                    let cause =
                        format!("the model has {} states, not {states}", model.state_count());
                    return Err(Error::in_file(path, cause));
                }
                model.check_marks(first)?;
                smooth(&mut model.transitions, states, transition_smoothing);
                smooth(model.emissions.as_flattened_mut(), 2, emission_smoothing);
            }
        }
        Ok(model)
    }
}

/// The information start from `files`, in a `model` of zeros.
fn informed(mut model: Model, inputs: &Inputs, files: &[usize], smoothing: f64) -> Result<Model> {
    let states = model.state_count();
    information::estimate(&mut model, inputs, files)?;
    smooth(&mut model.start, states, smoothing);
    smooth(&mut model.transitions, states, smoothing);
    smooth(model.emissions.as_flattened_mut(), 2, smoothing);
    Ok(model)
}

/// Moves distributions over `outcomes` outcomes a `share` of the way to uniform.
pub(super) fn smooth(probabilities: &mut [f64], outcomes: usize, share: f64) {
    for probability in probabilities {
        *probability = (share / outcomes as f64 + (1.0 - share) * *probability).min(1.0);
    }
}
