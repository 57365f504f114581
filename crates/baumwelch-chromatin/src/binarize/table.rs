//! The cell-mark table, which says what each file of reads is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::bins::MOST_MARKS;
use crate::files::input::for_each_line;

pub(super) struct Row {
    cell: String,
    mark: String,
    pub reads: PathBuf,
    control: Option<PathBuf>,
}

/// Reads rows of `cell mark file [controlfile]`. With `stacked` all cells become marks of one.
pub(super) fn read_rows(
    path: &Path,
    read_directory: &Path,
    control_directory: &Path,
    stacked: bool,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for_each_line(path, |line| {
        let cells = line.cells(3..=4, "cell mark file [controlfile]")?;
        let locate = |directory: &Path, name: &str| match directory.join(name) {
            file if file.exists() => Ok(file),
            file => Err(line.error(format!("there is no file {}", file.display()))),
        };
        let (cell, mark) = match stacked {
            true => ("genome".to_owned(), format!("{}_{}", cells[0], cells[1])),
            false => (cells[0].to_owned(), cells[1].to_owned()),
        };
        let reads = locate(read_directory, cells[2])?;
        let control = cells.get(3).map(|name| locate(control_directory, name)).transpose()?;
        rows.push(Row { cell, mark, reads, control });
        Ok(())
    })?;
    match marks(&rows).len() {
        0 => Err(Error::in_file(path, "the table has no rows")),
        1..=MOST_MARKS => Ok(rows),
        _ => Err(Error::in_file(path, format!("the table has more than {MOST_MARKS} marks"))),
    }
}

/// The marks of all cells, sorted.
pub(super) fn marks(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| &row.mark).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Files whose reads are counted together.
pub(super) type Pool<'a> = BTreeSet<&'a Path>;

/// The files of one cell, with an entry per mark. The pools of a mark that it lacks are empty.
pub(super) struct Cell<'a> {
    pub name: &'a str,
    pub reads: Vec<Pool<'a>>,
    pub controls: Vec<Pool<'a>>,
    /// Every row names the same control.
    pub shares_control: bool,
}

pub(super) fn cells<'a>(rows: &'a [Row], marks: &[String]) -> Vec<Cell<'a>> {
    let mut by_cell = BTreeMap::<&str, Vec<&Row>>::new();
    for row in rows {
        by_cell.entry(&row.cell).or_default().push(row);
    }
    let cell = |(name, rows): (&'a str, Vec<&'a Row>)| {
        let mut reads = vec![Pool::new(); marks.len()];
        let mut controls = reads.clone();
        for row in &rows {
            let column = marks.partition_point(|mark| *mark < row.mark);
            reads[column].insert(&row.reads);
            controls[column].extend(row.control.as_deref());
        }
        let first = &rows[0].control;
        let shares_control = first.is_some() && rows.iter().all(|row| row.control == *first);
        Cell { name, reads, controls, shares_control }
    };
    by_cell.into_iter().map(cell).collect()
}
