//! Which format a path names.

use std::path::Path;

use crate::{Error, Result};

/// The formats, by extension in either letter case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// One NumPy array.
    Npy,
    /// Named NumPy arrays.
    Npz,
    /// Named MATLAB arrays.
    Matlab,
    /// Matrix Market.
    Market,
    /// A delimited text table.
    Text,
    /// A spreadsheet.
    Workbook,
    /// A still picture.
    Image,
    /// An animation, or a still picture.
    Gif,
    /// A video, read and written by ffmpeg.
    Video,
    /// A sound recording.
    Wav,
    /// A folder of pictures: a path that is a folder, or has no extension.
    Folder,
}

impl Format {
    /// The formats that a matrix can be written in.
    pub const MATRICES: &[Self] =
        &[Self::Npy, Self::Npz, Self::Matlab, Self::Market, Self::Text, Self::Workbook];
    /// The formats that hold several named arrays.
    pub const ARCHIVES: &[Self] = &[Self::Npz, Self::Matlab];
    /// The formats that hold a table.
    pub const TABLES: &[Self] = &[Self::Text, Self::Workbook];
    /// The formats that hold a sequence of frames.
    pub const CLIPS: &[Self] = &[Self::Video, Self::Gif, Self::Folder];
    const OTHERS: &[Self] = &[Self::Image, Self::Wav];

    /// The extensions that name this format.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Npy => &["npy"],
            Self::Npz => &["npz"],
            Self::Matlab => &["mat"],
            Self::Market => &["mtx", "mm"],
            Self::Text => &["csv", "tsv", "txt", "tab", "dat", "data"],
            Self::Workbook => &["xlsx"],
            Self::Image => &["png", "jpg", "jpeg", "bmp", "tif", "tiff", "pgm", "ppm"],
            Self::Gif => &["gif"],
            Self::Video => &["mp4", "mkv", "avi", "mov", "webm", "m4v", "mpg", "mpeg", "wmv", "y4m"],
            Self::Wav => &["wav"],
            Self::Folder => &[],
        }
    }

    /// The format that `path` names, if any.
    pub fn of(path: &Path) -> Option<Self> {
        let Some(extension) = extension(path).filter(|_| !path.is_dir()) else { return Some(Self::Folder) };
        let mut formats = [Self::MATRICES, Self::CLIPS, Self::OTHERS].into_iter().flatten().copied();
        formats.find(|format| format.extensions().contains(&extension.as_str()))
    }

    /// The format that `path` names, which must be one of `allowed`.
    pub fn among(path: &Path, allowed: &[Self]) -> Result<Self> {
        Self::of(path).filter(|format| allowed.contains(format)).ok_or_else(|| {
            let extensions: Vec<_> = allowed.iter().flat_map(|format| format.extensions()).copied().collect();
            let fault = if path.is_dir() { "this is a folder" } else { "the extension gives the format" };
            let folder = if allowed.contains(&Self::Folder) { ", or a folder with no extension" } else { "" };
            Error::new(
                path,
                format!("{fault}, and here it must be a file of type {}{folder}", extensions.join(", ")),
            )
        })
    }
}

pub(crate) fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_lowercase())
}
