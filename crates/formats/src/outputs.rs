//! Writing files whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::error::InFile;
use crate::{Error, Format, Result};

/// A path that a command will write, and the formats that it may name. With no formats, any file name will do.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// The path, if the user asked for this output.
    pub path: Option<&'a Path>,
    /// The formats allowed.
    pub formats: &'a [Format],
}

impl<'a> Target<'a> {
    /// An output that the user may have asked for.
    pub fn new(path: &'a Option<PathBuf>, formats: &'a [Format]) -> Self {
        Self { path: path.as_deref(), formats }
    }
}

/// Files that are written beside their places, and moved there together by [`Outputs::commit`]. Dropping it
/// first leaves every place as it was.
#[derive(Debug, Default)]
pub struct Outputs {
    inputs: Vec<PathBuf>,
    staged: Vec<(TempPath, PathBuf)>,
}

/// The path with links followed as far as it exists, so that two names of one file compare equal.
fn resolved(path: &Path) -> PathBuf {
    let existing = |ancestor: &Path| {
        let real =
            if ancestor.as_os_str().is_empty() { Path::new(".") } else { ancestor }.canonicalize().ok()?;
        Some(real.components().chain(path.strip_prefix(ancestor).ok()?.components()).collect())
    };
    path.ancestors().find_map(existing).unwrap_or_else(|| path.to_owned())
}

/// A new file on the same file system as `place`, with the permissions that `place` has or would get.
fn temporary_beside(place: &Path) -> io::Result<NamedTempFile> {
    let folder = place.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let suffix = place.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
    let file = tempfile::Builder::new().prefix(".rankfold-").suffix(&suffix).make_in(folder, create)?;
    if let Ok(existing) = fs::metadata(place) {
        if !existing.is_file() || existing.permissions().readonly() {
            return Err(io::Error::other(if existing.is_file() {
                "it is read-only"
            } else {
                "it is not a file"
            }));
        }
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}

impl Outputs {
    /// Checks, before any work is done, that each target can be written and is neither an input nor another
    /// target. A folder is created when it is first written to; a file's folder must exist.
    pub fn checked(inputs: &[&Path], targets: &[Target]) -> Result<Self> {
        let outputs =
            Self { inputs: inputs.iter().map(|input| resolved(input)).collect(), staged: Vec::new() };
        let mut places = Vec::new();
        for (path, formats) in targets.iter().filter_map(|target| Some((target.path?, target.formats))) {
            let format = match formats {
                [] => None,
                [Format::Folder] => Some(Format::Folder),
                _ => Some(Format::among(path, formats)?),
            };
            let place = outputs.place(path)?;
            if places.contains(&place) {
                return Err(Error::new(path, "two outputs have this path"));
            }
            if format == Some(Format::Video) {
                crate::media::require_ffmpeg(path)?;
            }
            let probe = if format == Some(Format::Folder) {
                place.join("probe")
            } else if place.parent().is_some_and(Path::is_dir) {
                place.clone()
            } else {
                return Err(Error::new(path, "its folder does not exist"));
            };
            temporary_beside(&probe)
                .map_err(|cause| Error::new(path, format!("cannot write here: {cause}")))?;
            places.push(place);
        }
        Ok(outputs)
    }

    fn place(&self, path: &Path) -> Result<PathBuf> {
        let place = resolved(path);
        if self.inputs.contains(&place) {
            return Err(Error::new(path, "this is an input, and an input is never overwritten"));
        }
        Ok(place)
    }

    /// Stages a file that `fill` writes by its temporary path, as another program would.
    pub(crate) fn by_path(&mut self, path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let place = self.place(path)?;
        let file = temporary_beside(&place).in_file(path)?;
        fill(file.path())?;
        file.as_file().sync_all().in_file(path)?;
        self.staged.push((file.into_temp_path(), place));
        Ok(())
    }

    /// Stages a file that `fill` writes.
    pub fn write(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        self.by_path(path, |temporary| {
            let mut writer = BufWriter::with_capacity(1 << 18, File::create(temporary).in_file(path)?);
            fill(&mut writer).and_then(|()| writer.flush()).in_file(path)
        })
    }

    /// Stages a file that holds `bytes`.
    pub fn bytes(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write(path, |writer| writer.write_all(bytes.as_ref()))
    }

    /// Moves every staged file into its place.
    pub fn commit(self) -> Result<()> {
        for (temporary, place) in self.staged {
            place.parent().map_or(Ok(()), fs::create_dir_all).in_file(&place)?;
            temporary.persist(&place).in_file(&place)?;
        }
        Ok(())
    }
}
