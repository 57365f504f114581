//! StatePruning: starting models of every smaller size, from the best of several models.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::input::{Lines, entries, file_name};
use crate::files::output::{Outputs, create_directory};
use crate::flags::{Arguments, Command};
use crate::model::Model;
use crate::model::library::is_json;
use crate::model::order::Profile;
use crate::parallel;

pub(crate) const STATE_PRUNING: Command = Command {
    name: "StatePruning",
    summary: "Drop states from the best of several models, to start smaller ones from",
    flags: &[&[("-correlation", "compare states by correlation instead of Euclidean distance")]],
    positionals: "inputdir outputdir",
    run,
};

/// Scores this close differ by rounding alone, which must not choose between two states.
const TIE: f64 = 1e-9;

fn run(arguments: &Arguments) -> Result<()> {
    let mut models = read_models(arguments.path(0))?;
    let score = |index: usize| models[index].1.log_likelihood;
    let better = |best, index| if score(index) > score(best) { index } else { best };
    let best = (1..models.len()).fold(0, better);
    let (path, main) = models.remove(best);

    let (marks, states) = by_mark_name(&main);
    let mut targets = if models.is_empty() { states.clone() } else { Vec::new() };
    for (other_path, other) in &models {
        let (other_marks, other_states) = by_mark_name(other);
        if other_marks != marks {
            let cause = format!("its marks differ from those of {}", path.display());
            return Err(Error::in_file(other_path, cause));
        }
        targets.extend(other_states);
    }
    let similarities = similarities(&targets, &states, arguments.has("-correlation"));
    let emission_lines = emission_lines(&path, main.state_count())?;

    let (outputs, name) = (Outputs::new(arguments)?.quiet(), file_name(&path));
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    create_directory(arguments.path(1))?;
    let mut kept: Vec<_> = (0..main.state_count()).collect();
    if kept.len() <= 2 {
        let text = format!("the best model, {}, has no state to spare", path.display());
        arguments.console.warning(&text);
    }
    while kept.len() > 2 {
        kept.remove(least_missed(&similarities, &kept));
        let count = kept.len();
        outputs.stream(&arguments.path(1).join(format!("elim_{count}_{name}")), false, |sink| {
            writeln!(sink, "{count}\t{}\t{}", marks.len(), main.ordering.letter())?;
            restricted(&main, &kept).write_chain(sink)?;
            for (number, &state) in (1..).zip(&kept) {
                for line in &emission_lines[state] {
                    writeln!(sink, "emissionprobs\t{number}\t{line}")?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// The models of `directory`, by name. There is at least one, and each has a log-likelihood.
fn read_models(directory: &Path) -> Result<Vec<(PathBuf, Model)>> {
    let mut paths = entries(directory)?;
    paths.retain(|path| file_name(path).starts_with("model_") && !path.is_dir() && !is_json(path));
    if paths.is_empty() {
        return Err(Error::in_file(directory, "no file is named like model_10.txt"));
    }
    let read = |path: PathBuf| {
        let mut lines = Lines::open(&path)?;
        lines.expect("its header")?.cells(4..=5, "states marks letter loglikelihood")?;
        Model::read(&path).map(|model| (path, model))
    };
    paths.into_iter().map(read).collect()
}

/// The model's marks, sorted, and each state's probabilities of them.
fn by_mark_name(model: &Model) -> (Vec<&str>, Vec<Vec<f64>>) {
    let mut order: Vec<_> = (0..model.marks.len()).collect();
    order.sort_by_key(|&mark| &model.marks[mark]);
    let presence = |state| order.iter().map(|&mark| model.emission(state, mark)[1]).collect();
    let states = (0..model.state_count()).map(presence).collect();
    (order.iter().map(|&mark| model.marks[mark].as_str()).collect(), states)
}

/// A row for each of `targets`, with its similarity to each of `states`.
fn similarities(targets: &[Vec<f64>], states: &[Vec<f64>], correlate: bool) -> Vec<Vec<f64>> {
    let profile = |state: &Vec<f64>| Profile::new(state.iter().copied());
    let profiles: Vec<_> = states.iter().map(profile).collect();
    let row = |target: &Vec<f64>| {
        if correlate {
            let target = profile(target);
            return profiles.iter().map(|state| state.correlation(&target)).collect();
        }
        let squares = |state: &Vec<f64>| -> f64 {
            state.iter().zip(target).map(|(one, other)| (one - other).powi(2)).sum()
        };
        states.iter().map(|state| -squares(state).sqrt()).collect()
    };
    parallel::map(targets, row)
}

/// The place in `kept` of the state whose absence costs the targets least; of equals, the first.
fn least_missed(similarities: &[Vec<f64>], kept: &[usize]) -> usize {
    // A target misses only its nearest state, and then makes do with the second nearest.
    let mut costs = vec![0.0; kept.len()];
    for row in similarities {
        let (mut nearest, mut first, mut second) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (place, &state) in kept.iter().enumerate() {
            second = second.max(first.min(row[state]));
            if row[state] > first {
                (nearest, first) = (place, row[state]);
            }
        }
        costs[nearest] += first - second;
    }
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    costs.iter().position(|&cost| cost <= least + TIE).unwrap_or(0)
}

/// `main` with only the states `kept`, which ascend. They share out what led to the others.
fn restricted(main: &Model, kept: &[usize]) -> Model {
    let share_out = |part: &mut [f64], whole: &[f64]| {
        let dropped = (0..whole.len()).filter(|state| kept.binary_search(state).is_err());
        let gain = dropped.map(|state| whole[state]).sum::<f64>() / kept.len() as f64;
        part.iter_mut().for_each(|probability| *probability += gain);
    };
    let (mut model, count) = (main.with_states(kept), main.state_count());
    share_out(&mut model.start, &main.start);
    for (row, &from) in model.transitions.chunks_mut(kept.len()).zip(kept) {
        share_out(row, &main.transitions[from * count..][..count]);
    }
    model
}

/// For each state of a model file, its emission lines from the mark's number on, as spelled there.
fn emission_lines(path: &Path, states: usize) -> Result<Vec<Vec<String>>> {
    let (mut lines, mut by_state) = (Lines::open(path)?, vec![Vec::new(); states]);
    while let Some(line) = lines.next()? {
        if let ["emissionprobs", state, ref rest @ ..] = line.words()?[..] {
            let state = line.number(state, 1..=states, "a state of the header")?;
            by_state[state - 1].push(rest.join("\t"));
        }
    }
    Ok(by_state)
}
