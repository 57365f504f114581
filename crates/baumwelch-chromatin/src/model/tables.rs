//! The three files of a model: its parameters, and the tables of emissions and transitions.

use std::path::Path;

use baumwelch_draw::Scale;

use super::Model;
use crate::error::Result;
use crate::files::output::{Figure, LabelledMatrix, Outputs, inside};
use crate::files::states::Ordering;
use crate::java::double;

/// How the tables present a model.
pub(crate) struct View {
    /// The rule that the tables name. A loaded model keeps its letter whatever rule ordered it.
    pub rule: Ordering,
    pub state_names: Vec<String>,
    /// The marks, in the order of the emissions table.
    pub columns: Vec<usize>,
}

/// What was written of a model, for the summary page.
pub(crate) struct Tables {
    pub emissions: Figure,
    pub transitions: Figure,
    /// The numbers of `emissions`.
    pub presences: LabelledMatrix,
}

/// Writes the files named `*_STEM` to `directory`.
pub(crate) fn write_all(
    model: &Model,
    view: &View,
    directory: &Path,
    stem: &str,
    outputs: &Outputs,
) -> Result<Tables> {
    let figure = |name: &str, table: &LabelledMatrix, title, axes: (&str, &str)| {
        let map = table.heat_map(title, "").axes(axes.0, axes.1).scale(Scale::Probability);
        outputs.figure(&inside(directory, &format!("{name}_{stem}"))?, &table.to_text(double), map)
    };
    let rule = view.rule.name();
    let transitions = LabelledMatrix {
        corner: format!("State (from\\to) ({rule} order)"),
        rows: view.state_names.clone(),
        columns: view.state_names.clone(),
        values: model.transitions.clone(),
    };
    let shown = model.with_marks(&view.columns);
    let presences = LabelledMatrix {
        corner: view.rule.corner(),
        rows: view.state_names.clone(),
        values: shown.emissions.iter().map(|&[_, present]| present).collect(),
        columns: shown.marks,
    };
    let transitions =
        figure("transitions", &transitions, "Transition parameters", ("From state", "To state"))?;
    let emissions =
        figure("emissions", &presences, "Emission parameters", (&view.rule.corner(), "Mark"))?;
    model.write(&inside(directory, &format!("model_{stem}.txt"))?, outputs)?;
    Ok(Tables { emissions, transitions, presences })
}
