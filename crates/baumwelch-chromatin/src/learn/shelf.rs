//! Numbers that are kept for each file: in memory or, under `-lowmem`, in a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::files::output::create_directory;

/// The default is in memory.
#[derive(Default)]
pub(super) struct Shelf<'a>(Option<Disk<'a>>);

pub(super) struct Disk<'a> {
    directory: &'a Path,
    /// It has no name, so it goes when the process does.
    file: Mutex<File>,
}

/// A run of numbers on a [`Shelf`].
pub(super) enum Shelved<'a, T> {
    InMemory(Vec<T>),
    OnDisk { disk: &'a Disk<'a>, offset: u64, length: usize },
}

impl<'a> Shelf<'a> {
    pub fn on_disk(directory: &'a Path) -> Result<Self> {
        create_directory(directory)?;
        let file = tempfile::tempfile_in(directory).map_err(|error| failure(directory, error))?;
        Ok(Self(Some(Disk { directory, file: Mutex::new(file) })))
    }

    pub fn put<T: Pod>(&self, values: Vec<T>) -> Result<Shelved<'_, T>> {
        let Some(disk) = &self.0 else { return Ok(Shelved::InMemory(values)) };
        let offset =
            disk.at(SeekFrom::End(0), |file| file.write_all(bytemuck::cast_slice(&values)))?;
        Ok(Shelved::OnDisk { disk, offset, length: values.len() })
    }
}

impl<T: Pod> Shelved<'_, T> {
    pub fn get(&self) -> Result<Cow<'_, [T]>> {
        match *self {
            Self::InMemory(ref values) => Ok(values.into()),
            Self::OnDisk { disk, offset, length } => {
                let mut values = vec![T::zeroed(); length];
                let bytes = bytemuck::cast_slice_mut(&mut values);
                disk.at(SeekFrom::Start(offset), |file| file.read_exact(bytes))?;
                Ok(values.into())
            }
        }
    }

    /// Replaces the numbers by as many others.
    pub fn set(&mut self, others: &[T]) -> Result<()> {
        match self {
            Self::InMemory(values) => values.copy_from_slice(others),
            Self::OnDisk { disk, offset, length } => {
                assert_eq!(*length, others.len());
                let bytes = bytemuck::cast_slice(others);
                disk.at(SeekFrom::Start(*offset), |file| file.write_all(bytes))?;
            }
        }
        Ok(())
    }
}

impl Disk<'_> {
    /// Reads or writes at `place`, and returns its offset.
    fn at(&self, place: SeekFrom, work: impl FnOnce(&mut File) -> io::Result<()>) -> Result<u64> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let done = file.seek(place).and_then(|offset| work(&mut file).map(|()| offset));
        done.map_err(|error| failure(self.directory, error))
    }
}

fn failure(directory: &Path, error: io::Error) -> Error {
    Error::in_file(directory, format!("-lowmem cannot keep its temporary file here: {error}"))
}
