//! Reorder.

use std::path::Path;

use crate::error::{Error, Result, quote};
use crate::files::input::{Line, Lines, for_each_line, read_list};
use crate::files::output::{Outputs, create_directory};
use crate::files::states::{Labels, Ordering, States, parse_state};
use crate::flags::{Arguments, Command, IMAGES, LABELS, TAG};
use crate::model::tables::{self, View};
use crate::model::{Model, order};

pub(crate) const REORDER: Command = Command {
    name: "Reorder",
    summary: "Renumber or label a model's states, and reorder its marks",
    flags: &[
        &[
            ("-o orderfile", "the states' new numbers, in rows of `old new`"),
            ("-r bedin bedout", "with -o, also renumber these segments"),
            ("-f columnfile", "the marks in their new order, one on each line"),
            ("-reordercolsmodelfile", "reorder the marks in the model file too"),
            LABELS,
            TAG,
        ],
        order::FLAGS,
        IMAGES,
    ],
    positionals: "modelfile outputdir",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    arguments.idle(arguments.has("-o"), &["-stateordering"], "with -o");
    arguments.idle(arguments.has("-f"), &["-holdcolumnorder"], "with -f");
    if arguments.has("-r") && !arguments.has("-o") {
        return Err(arguments.refuse("-r needs -o"));
    }
    let (outputs, requested) = (Outputs::new(arguments)?, order::requested(arguments)?);
    let model = Model::read(arguments.path(0))?;
    let (rule, states) = match (arguments.file("-o"), requested.unwrap_or(model.ordering)) {
        (Some(file), _) => (Ordering::User, read_state_order(file, model.state_count())?),
        // The labels name the states by these numbers, as the model's segments do.
        (None, rule) if requested.is_none() && arguments.has("-m") => {
            (rule, (0..model.state_count()).collect())
        }
        (None, rule) => (rule, order::states(&model, rule)),
    };
    let mut columns = match arguments.file("-f") {
        Some(file) => read_mark_order(file, &model.marks)?,
        None => order::marks(&model, arguments.has("-holdcolumnorder")),
    };
    let state_names = state_names(arguments, [model.ordering, rule], &states)?;
    let mut model = Model { ordering: rule, ..model.with_states(&states) };
    if arguments.has("-reordercolsmodelfile") {
        model = model.with_marks(&columns);
        columns.sort_unstable();
    }

    let (directory, stem) = (arguments.path(1), model.stem(arguments.text("-i")));
    create_directory(directory)?;
    if let Some([input, output]) = arguments.values("-r") {
        renumber_segments(input.as_ref(), output.as_ref(), &states, &outputs)?;
    }
    tables::write_all(&model, &View { rule, state_names, columns }, directory, &stem, &outputs)?;
    Ok(())
}

/// The new numbers with their labels. `order` has the old state of each new one.
///
/// A key with the new letter is a new number, as in ChromHMM, and one with the old letter an old
/// one. A bare key is an old number too, unless the user chose the new ones with `-o`.
fn state_names(
    arguments: &Arguments,
    [old_rule, new_rule]: [Ordering; 2],
    order: &[usize],
) -> Result<Vec<String>> {
    let names = States::numbered(new_rule, order.len()).names;
    let Some(file) = arguments.file("-m") else { return Ok(names) };
    let keys = |state: usize| {
        let (old, new) = (order[state] + 1, state + 1);
        let mut keys = vec![format!("{}{new}", new_rule.letter())];
        keys.extend((old_rule != new_rule).then(|| format!("{}{old}", old_rule.letter())));
        keys.push(if arguments.has("-o") { new } else { old }.to_string());
        keys
    };
    Ok(Labels::read(file)?.label(&names, keys, arguments.console))
}

/// For each new state, the old one.
fn read_state_order(path: &Path, count: usize) -> Result<Vec<usize>> {
    let mut order = vec![None; count];
    for_each_line(path, |line| {
        let cells = line.cells(2..=2, "old new")?;
        let state = |name| match parse_state(name) {
            Some((_, state)) if state < count => Ok(state),
            _ => Err(line.unexpected(name, &format!("a state from 1 to {count}"))),
        };
        let (old, new) = (Some(state(cells[0])?), state(cells[1])?);
        if order.contains(&old) || order[new].is_some() {
            return Err(line.error("the old or the new number was used before"));
        }
        order[new] = old;
        Ok(())
    })?;
    let missing =
        |new: usize| Error::in_file(path, format!("no state gets the number {}", new + 1));
    order.iter().enumerate().map(|(new, old)| old.ok_or_else(|| missing(new))).collect()
}

fn read_mark_order(path: &Path, marks: &[String]) -> Result<Vec<usize>> {
    let mut order = Vec::new();
    for name in read_list(path)? {
        let unused = (0..marks.len()).find(|mark| marks[*mark] == name && !order.contains(mark));
        let cause = || format!("{} is not a mark of the model, or is listed twice", quote(&name));
        order.push(unused.ok_or_else(|| Error::in_file(path, cause()))?);
    }
    match (0..marks.len()).find(|mark| !order.contains(mark)) {
        Some(mark) => Err(Error::in_file(path, format!("{} is not listed", quote(&marks[mark])))),
        None => Ok(order),
    }
}

/// Copies a BED file, with the state in its fourth column renumbered by `order`.
fn renumber_segments(
    input: &Path,
    output: &Path,
    order: &[usize],
    outputs: &Outputs,
) -> Result<()> {
    let mut lines = Lines::open(input)?;
    outputs.stream(output, output.extension().is_some_and(|extension| extension == "gz"), |sink| {
        while let Some(line) = lines.next()? {
            if line.is_browser_header() || line.bytes.starts_with(b"#") {
                sink.put(&[line.bytes, b"\n"].concat())?;
                continue;
            }
            sink.put(&line.either_way(0, |line| renumbered(line, order))?)?;
            sink.put(b"\n")?;
        }
        Ok(())
    })
}

fn renumbered(line: &Line, order: &[usize]) -> Result<Vec<u8>> {
    let name = line.text(line.field(3, "the state")?)?;
    let new = parse_state(name)
        .and_then(|(_, old)| order.iter().position(|&state| state == old))
        .ok_or_else(|| line.unexpected(name, "a state of the model"))?;
    let renamed = format!("{}{}", Ordering::User.letter(), new + 1);
    let mut fields: Vec<_> = line.fields().collect();
    fields[3] = renamed.as_bytes();
    Ok(fields.join(&b'\t'))
}
