//! The bins that a model is trained on: read once or, under `-lowmem`, whenever they are needed.

use std::path::Path;
use std::sync::Arc;

use baumwelch::{Dataset, Engine};

use super::shelf::Shelf;
use crate::error::Result;
use crate::files::bins::BinFile;
use crate::files::sequence::Sequence;
use crate::parallel;

/// The most bytes of results that wait to be added, if the threads have a few files each.
const WAITING_BYTES: usize = 8 << 20;
/// The most files to a thread that are worked on between two additions.
const FILES_PER_THREAD: usize = 64;
/// Each file gets one thread if none has more than this share of a thread's bins.
const BALANCED_SHARE: f64 = 0.26;

/// The bins of a file that are used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Portion {
    Whole,
    /// All but the last fifth.
    Head,
    LastFifth,
}

impl Portion {
    fn of(self, whole: Arc<Sequence>) -> Result<Arc<Sequence>> {
        let bins = whole.bins.n_rows();
        let cut = bins - bins.div_ceil(5);
        match self {
            Self::Whole => Ok(whole),
            Self::Head => whole.part(0..cut.max(1)).map(Arc::new),
            Self::LastFifth => whole.part(cut..bins).map(Arc::new),
        }
    }
}

pub(super) struct Inputs<'a> {
    files: Vec<&'a BinFile>,
    portion: Portion,
    /// The bins of each file; none under `-lowmem`.
    kept: Vec<Arc<Sequence>>,
    /// Under `-lowmem`, the directory for temporary files.
    overflow: Option<&'a Path>,
}

impl<'a> Inputs<'a> {
    /// Reads `files` now, unless there is a directory for the `overflow` of `-lowmem`.
    pub fn new(files: &'a [BinFile], overflow: Option<&'a Path>) -> Result<Self> {
        let unread =
            Self { files: files.iter().collect(), portion: Portion::Whole, kept: vec![], overflow };
        unread.subset(&Vec::from_iter(0..files.len()), Portion::Whole)
    }

    /// A `portion` of some of these `files`, which are whole.
    pub fn subset(&self, files: &[usize], portion: Portion) -> Result<Self> {
        let kept = if self.overflow.is_some() { &[] } else { files };
        Ok(Self {
            files: files.iter().map(|&file| self.files[file]).collect(),
            kept: parallel::try_map(kept, |&file| portion.of(self.get(file)?))?,
            portion,
            overflow: self.overflow,
        })
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn file(&self, file: usize) -> &'a BinFile {
        self.files[file]
    }

    pub fn get(&self, file: usize) -> Result<Arc<Sequence>> {
        match self.kept.get(file) {
            Some(kept) => Ok(kept.clone()),
            None => self.portion.of(Sequence::read(self.files[file])?.into()),
        }
    }

    /// A place for whatever else grows with the number of files.
    pub fn shelf(&self) -> Result<Shelf<'a>> {
        self.overflow.map_or(Ok(Shelf::default()), Shelf::on_disk)
    }

    pub fn on_all_threads<R>(
        &self,
        file: usize,
        work: impl Fn(&Engine, &Dataset) -> baumwelch::Result<R>,
    ) -> Result<R> {
        self.on_threads(rayon::current_num_threads(), file, work)
    }

    fn on_threads<R>(
        &self,
        threads: usize,
        file: usize,
        work: impl Fn(&Engine, &Dataset) -> baumwelch::Result<R>,
    ) -> Result<R> {
        let sequence = self.get(file)?;
        work(&Engine::new().with_threads(threads), &sequence.bins)
            .map_err(|it| sequence.failure(it))
    }

    /// Does `work` on each of `files`, and passes its results of so many `bytes` to `sink` in order.
    /// How the threads share the work changes no bit.
    pub fn for_each<R: Send>(
        &self,
        files: &[usize],
        bytes: usize,
        work: impl Fn(&Engine, &Dataset) -> baumwelch::Result<R> + Sync,
        mut sink: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let threads = rayon::current_num_threads();
        let per_thread = (WAITING_BYTES / bytes / threads).clamp(4, FILES_PER_THREAD);
        for chunk in files.chunks(per_thread * threads) {
            if self.keeps_threads_busy(chunk, threads) {
                let results = parallel::map(chunk, |&file| self.on_threads(1, file, &work));
                results.into_iter().try_for_each(|result| sink(result?))?;
            } else {
                chunk.iter().try_for_each(|&file| sink(self.on_all_threads(file, &work)?))?;
            }
        }
        Ok(())
    }

    /// Whether it is best to give each of `files` one thread. Reading a file takes only one anyway.
    fn keeps_threads_busy(&self, files: &[usize], threads: usize) -> bool {
        if self.kept.is_empty() {
            return files.len() >= threads;
        }
        let sizes = || files.iter().map(|&file| self.kept[file].bins.n_rows() as f64);
        sizes().fold(0.0, f64::max) <= BALANCED_SHARE * sizes().sum::<f64>() / threads as f64
    }
}
