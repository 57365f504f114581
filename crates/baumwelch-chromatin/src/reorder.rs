//! Reorder.

use std::path::Path;

use crate::error::{Error, Result, quote};
use crate::files::input::{Lines, for_each_line, read_list};
use crate::files::output::{Outputs, create_directory};
use crate::files::states::{Ordering, parse_state};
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
        (None, rule) => (rule, order::states(&model, rule)),
    };
    let mut columns = match arguments.file("-f") {
        Some(file) => read_mark_order(file, &model.marks)?,
        None => order::marks(&model, arguments.has("-holdcolumnorder")),
    };
    let mut model = Model { ordering: rule, ..model.with_states(&states) };
    if arguments.has("-reordercolsmodelfile") {
        model = model.with_marks(&columns);
        columns.sort_unstable();
    }
    let state_names = model.states().labelled(arguments.file("-m"), arguments.console)?;

    let (directory, stem) = (arguments.path(1), model.stem(arguments.text("-i")));
    create_directory(directory)?;
    if let Some([input, output]) = arguments.values("-r") {
        renumber_segments(input.as_ref(), output.as_ref(), &states, &outputs)?;
    }
    tables::write_all(&model, &View { rule, state_names, columns }, directory, &stem, &outputs)?;
    Ok(())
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
            let name = line.text(line.field(3, "the state")?)?;
            let new = parse_state(name)
                .and_then(|(_, old)| order.iter().position(|&state| state == old))
                .ok_or_else(|| line.unexpected(name, "a state of the model"))?;
            let renamed = format!("{}{}", Ordering::User.letter(), new + 1);
            let mut fields: Vec<_> = line.fields().collect();
            fields[3] = renamed.as_bytes();
            sink.put(&fields.join(&b'\t'))?;
            sink.put(b"\n")?;
        }
        Ok(())
    })
}
