//! Files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};

/// Writes a nameless file beside `path`, and puts it in the place of `path` once `write` has
/// succeeded. A failure or a signal before then leaves the folder as it was.
///
/// A read-only file is an error. A device, a pipe or a descriptor such as `/dev/stdout` is written
/// to as it is.
pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), E>,
) -> Result<(), E> {
    let draft = Draft::open(path)?;
    let mut writer = BufWriter::with_capacity(1 << 16, &draft.file);
    write(&mut writer)?;
    io::Write::flush(&mut writer)?;
    Ok(draft.finish()?)
}

/// An output that is being written. It is not generic, so it is compiled once for all callers.
struct Draft {
    file: File,
    /// The path that the finished file takes. A stream has none.
    destination: Option<PathBuf>,
    /// Those of the file that it replaces.
    permissions: Option<Permissions>,
}

impl Draft {
    fn open(path: &Path) -> io::Result<Self> {
        if let Some(stream) = open_stream(path) {
            return Ok(Self { file: stream?, destination: None, permissions: None });
        }
        // Through a symbolic link, replace what it points to.
        let path = std::path::absolute(path.canonicalize().unwrap_or_else(|_| path.to_owned()))?;
        let permissions = path.metadata().ok().map(|existing| existing.permissions());
        if let Some(permissions) = &permissions {
            // Renaming needs only the right to write to the folder, so the file's own is tested here.
            if permissions.readonly() {
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
            }
            File::options().append(true).open(&path)?;
        }
        let file = tempfile::tempfile_in(path.parent().unwrap_or(&path))?;
        Ok(Self { file, destination: Some(path), permissions })
    }

    fn finish(&self) -> io::Result<()> {
        let Some(path) = &self.destination else { return Ok(()) };
        let mut nameless = &self.file;
        let keep_permissions =
            |file: &File| self.permissions.clone().map_or(Ok(()), |it| file.set_permissions(it));
        keep_permissions(nameless)?;
        // A link cannot replace a file, so the finished one has a temporary name for a moment.
        let named = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |name| {
            link(nameless, name).or_else(|_| {
                let mut copy = File::create_new(name)?;
                let copied = keep_permissions(&copy).and_then(|()| nameless.rewind());
                let copied = copied.and_then(|()| io::copy(&mut nameless, &mut copy));
                copied.map(drop).inspect_err(|_| drop(std::fs::remove_file(name)))
            })
        })?;
        named.persist(path).map_err(|failure| failure.error)
    }
}

/// Opens `path` if it is something that must not be replaced.
fn open_stream(path: &Path) -> Option<io::Result<File>> {
    // A copy of the descriptor shares its position with whatever else the shell sends there.
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        let is = |names: [&str; 3]| names.map(Path::new).contains(&path);
        if is(["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]) {
            return Some(io::stdout().as_fd().try_clone_to_owned().map(File::from));
        } else if is(["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"]) {
            return Some(io::stderr().as_fd().try_clone_to_owned().map(File::from));
        }
    }
    let is_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc");
    (is_descriptor || (path.exists() && !path.is_file()))
        .then(|| File::options().append(true).open(path))
}

/// Gives a nameless file a name. Only Linux can, and not on every file system.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn link(file: &File, name: &Path) -> io::Result<()> {
    use std::ffi::{CString, c_char, c_int};
    use std::os::fd::AsRawFd;

    const AT_FDCWD: c_int = -100;
    const AT_SYMLINK_FOLLOW: c_int = 0x400;
    unsafe extern "C" {
        fn linkat(_: c_int, from: *const c_char, _: c_int, to: *const c_char, _: c_int) -> c_int;
    }
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let to = CString::new(name.as_os_str().as_encoded_bytes())?;
    // SAFETY: both pointers are to strings that end in NUL and outlive the call.
    match unsafe { linkat(AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
