//! WAV recordings.
//!
//! The reader is our own, since hound refuses the 64-bit samples that SciPy writes by default, and the
//! unfinished headers that a program writes to a pipe.

use std::fs;
use std::io;
use std::path::Path;

use rankfold_linalg::{Mat, MatRef};

use crate::error::InFile;
use crate::{Error, Outputs, Result, require_memory};

const PCM: u64 = 1;
const FLOAT: u64 = 3;
const EXTENSIBLE: u64 = 0xFFFE;
/// A length of at least this is a writer's way to say "to the end of the file".
const UNKNOWN_LENGTH: usize = 0x7FFF_F000;

/// Sound on one or more channels.
#[derive(Debug, Clone, PartialEq)]
pub struct Recording {
    /// Channels × samples. Full scale is ±1.
    pub samples: Mat<f64>,
    /// Samples a second.
    pub rate: u32,
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Reads 8-, 16-, 24- or 32-bit integer samples, or 32- or 64-bit floating-point ones.
pub fn read(path: &Path) -> Result<Recording> {
    // A sample of one byte becomes eight, in a column that is padded.
    require_memory(path, 17.0 * path.metadata().in_file(path)?.len() as f64, "reading this recording", "")?;
    let bytes = fs::read(path).in_file(path)?;
    let (format, data) = chunks(&bytes).map_err(|cause| Error::new(path, cause))?;
    let field = |start: usize, length: usize| format.get(start..start + length).map_or(0, little_endian);
    let encoding = if field(0, 2) == EXTENSIBLE { field(24, 2) } else { field(0, 2) };
    let (channels, rate, frame) = (field(2, 2) as usize, field(4, 4) as u32, field(12, 2) as usize);
    if channels == 0 || rate == 0 || frame == 0 {
        return Err(Error::new(path, "its header gives no channels, no sample rate or no sample size"));
    }
    let width = if frame % channels == 0 { frame / channels } else { 0 };
    let decode: fn(&[u8]) -> f64 = match (encoding, width) {
        (PCM, 1) => |bytes| (f64::from(bytes[0]) - 128.0) / 128.0,
        (PCM, 2..=4) => {
            |bytes| (little_endian(bytes) << (64 - 8 * bytes.len())) as i64 as f64 / 2f64.powi(63)
        }
        (FLOAT, 4) => |bytes| f32::from_bits(little_endian(bytes) as u32).into(),
        (FLOAT, 8) => |bytes| f64::from_bits(little_endian(bytes)),
        _ => {
            let cause =
                format!("its samples are compressed or unusual (format {encoding}): save it as PCM or float");
            return Err(Error::new(path, cause));
        }
    };
    let length = data.len() / frame;
    if length == 0 {
        return Err(Error::new(path, "it holds no samples"));
    }
    crate::limits::require_matrix(path, (channels, length), 8)?;
    let samples = Mat::from_fn(channels, length, |c, t| decode(&data[t * frame + c * width..][..width]));
    Ok(Recording { samples, rate })
}

/// The contents of the format chunk and the data chunk.
fn chunks(bytes: &[u8]) -> Result<(&[u8], &[u8]), &'static str> {
    if !matches!(bytes.get(..4), Some(b"RIFF")) || !matches!(bytes.get(8..12), Some(b"WAVE")) {
        return Err("it is not a plain WAV file, which starts with RIFF and WAVE");
    }
    let (mut rest, mut format) = (&bytes[12..], None);
    while let Some((header, body)) = rest.split_at_checked(8) {
        let length = little_endian(&header[4..]) as usize;
        match &header[..4] {
            b"fmt " => format = body.get(..length),
            b"data" => {
                let data = body.get(..length).or((length >= UNKNOWN_LENGTH).then_some(body));
                let data = data.ok_or("it is cut short: its header promises more samples than it holds")?;
                return Ok((format.ok_or("it has no format chunk before its samples")?, data));
            }
            _ => {}
        }
        // Chunks are padded to an even length.
        rest = body.get(length.saturating_add(length % 2)..).unwrap_or_default();
    }
    Err("it is cut short: it ends before its samples begin")
}

impl Outputs {
    /// Stages channels × samples as 32-bit floating point, which does not clip.
    pub fn wav(&mut self, path: &Path, samples: MatRef<f64>, rate: u32) -> Result<()> {
        let frame = 4 * samples.nrows() as u64;
        let fits = frame <= u16::MAX.into()
            && frame * u64::from(rate).max(samples.ncols() as u64 + 32) <= u32::MAX.into();
        if !fits {
            return Err(Error::new(path, "this is too much for a WAV file: write an .npy file"));
        }
        let (channels, sample_format) = (samples.nrows() as u16, hound::SampleFormat::Float);
        let spec = hound::WavSpec { channels, sample_rate: rate, bits_per_sample: 32, sample_format };
        self.write(path, |out| {
            let mut writer = hound::WavWriter::new(out, spec).map_err(io::Error::other)?;
            let mut interleaved = samples.col_iter().flat_map(|column| column.iter());
            let written = interleaved.try_for_each(|&sample| writer.write_sample(sample as f32));
            written.and_then(|()| writer.finalize()).map_err(io::Error::other)
        })
    }
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::faer::mat;

    use super::*;

    /// Two channels at 8 kHz, with a chunk of odd length before the samples.
    fn file(encoding: u8, width: u8, length: u32, data: &[u8]) -> Vec<u8> {
        let format = [encoding, 0, 2, 0, 0x40, 0x1F, 0, 0, 0, 0, 0, 0, 2 * width, 0, 8 * width, 0];
        [
            &b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0"[..],
            &format,
            b"LIST\x01\0\0\0x\0data",
            &length.to_le_bytes(),
            data,
        ]
        .concat()
    }

    fn parse(bytes: &[u8]) -> Result<Recording> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn every_sample_type_gives_the_same_sound() {
        let cases = [
            (1, vec![192, 0]),
            (1, vec![0, 0x40, 0, 0x80]),
            (1, vec![0, 0, 0x40, 0, 0, 0x80]),
            (1, vec![0, 0, 0, 0x40, 0, 0, 0, 0x80]),
            (3, [0.5f32, -1.0].map(f32::to_le_bytes).concat()),
            (3, [0.5f64, -1.0].map(f64::to_le_bytes).concat()),
        ];
        for (encoding, data) in cases {
            for length in [data.len() as u32, u32::MAX] {
                let found = parse(&file(encoding, data.len() as u8 / 2, length, &data)).unwrap();
                assert_eq!(found, Recording { samples: mat![[0.5], [-1.0]], rate: 8000 });
            }
        }
    }

    #[test]
    fn a_damaged_file_is_refused_and_never_panics() {
        let whole = file(1, 2, 4, &[0; 4]);
        assert!((0..whole.len()).all(|length| parse(&whole[..length]).is_err()));
        assert!(parse(&whole[..whole.len() - 1]).unwrap_err().cause.contains("cut short"));
        assert!(parse(&file(7, 1, 2, &[0; 2])).unwrap_err().cause.contains("compressed"));
        for (place, byte) in (0..whole.len()).flat_map(|place| [0, 1, 0xFF].map(|byte| (place, byte))) {
            let mut damaged = whole.clone();
            damaged[place] = byte;
            assert!(
                parse(&damaged).ok().is_none_or(|found| found.samples.nrows() * found.samples.ncols() <= 4)
            );
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let (folder, mut outputs) = (tempfile::tempdir().unwrap(), Outputs::default());
        let (path, samples) = (folder.path().join("a.wav"), mat![[0.5, 2.0], [-0.25, 0.0], [1.0, -3.0]]);
        outputs.wav(&path, samples.as_ref(), 44_100).unwrap();
        outputs.commit().unwrap();
        assert_eq!(read(&path).unwrap(), Recording { samples, rate: 44_100 });
    }
}
