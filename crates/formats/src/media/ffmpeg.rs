//! Video, through the ffmpeg and ffprobe programs.

use std::ffi::OsString;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use image::{DynamicImage, ImageBuffer};
use serde_json::Value;

use super::Clip;
use super::clip::{Reading, USUAL_RATE};
use crate::error::InFile;
use crate::{Error, Result};

/// The path as an argument that can be taken for neither a flag nor a network address.
fn file_url(path: &Path) -> OsString {
    let mut url = OsString::from("file:");
    url.push(path);
    url
}

/// Runs `program` while `talk` uses its pipes, and reports what it printed if it fails or complains.
fn run<R>(
    path: &Path,
    program: &str,
    setup: impl FnOnce(&mut Command),
    talk: impl FnOnce(&mut Child) -> Result<R>,
) -> Result<R> {
    let mut log = tempfile::tempfile().in_file(path)?;
    let mut command = Command::new(program);
    command
        .args(["-v", "error"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log.try_clone().in_file(path)?);
    // In a group of its own it outlives a Ctrl-C, after which the best answer so far is still written.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    setup(&mut command);
    let advice = "install ffmpeg, or use a GIF or a folder of frames";
    let mut child = command
        .spawn()
        .map_err(|cause| Error::new(path, format!("cannot run {program} ({cause}): {advice}")))?;
    let result = talk(&mut child);
    drop((child.stdin.take(), child.stdout.take()));
    let status = child.wait().in_file(path)?;
    let mut printed = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut printed)).in_file(path)?;
    let value = result?;
    match String::from_utf8_lossy(&printed).lines().next() {
        None if status.success() => Ok(value),
        complaint => {
            Err(Error::new(path, format!("{program} failed: {}", complaint.unwrap_or(&status.to_string()))))
        }
    }
}

fn output(path: &Path, child: &mut Child) -> Result<String> {
    io::read_to_string(child.stdout.as_mut().expect("the output is piped")).in_file(path)
}

pub(crate) fn require_ffmpeg(path: &Path) -> Result<()> {
    run(path, "ffmpeg", |command| _ = command.arg("-version"), |child| output(path, child).map(drop))
}

/// What a video's header says.
struct Probe {
    width: u32,
    height: u32,
    rate: f64,
    /// An estimate, or zero.
    frames: usize,
}

fn probe(path: &Path) -> Result<Probe> {
    let setup = |command: &mut Command| {
        command.args([
            "-protocol_whitelist",
            "file",
            "-select_streams",
            "v:0",
            "-show_streams",
            "-show_format",
        ]);
        command.args(["-of", "json"]).arg(file_url(path));
    };
    let report: Value =
        serde_json::from_str(&run(path, "ffprobe", setup, |child| output(path, child))?).in_file(path)?;
    let stream = &report["streams"][0];
    let side =
        |name: &str| stream[name].as_u64().and_then(|side| u32::try_from(side).ok()).filter(|&side| side > 0);
    let (width, height) =
        side("width").zip(side("height")).ok_or_else(|| Error::new(path, "it holds no video"))?;
    let turns = stream["side_data_list"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|data| data["rotation"].as_i64());
    let (width, height) = if turns.sum::<i64>() % 180 == 0 { (width, height) } else { (height, width) };

    let number = |text: &str| text.parse::<f64>().ok();
    let ratio = stream["avg_frame_rate"].as_str().and_then(|ratio| ratio.split_once('/'));
    let rate = ratio.and_then(|(frames, seconds)| Some(number(frames)? / number(seconds)?));
    let rate = rate.filter(|rate| rate.is_normal()).unwrap_or(USUAL_RATE);
    let timed = report["format"]["duration"].as_str().and_then(number).map(|seconds| seconds * rate);
    let frames = stream["nb_frames"].as_str().and_then(number).or(timed).unwrap_or(0.0) as usize;
    Ok(Probe { width, height, rate, frames })
}

pub(super) fn read(reading: &Reading) -> Result<Clip> {
    let Reading { path, options, .. } = *reading;
    let probe = probe(path)?;
    let (width, height) = reading.scaled(probe.width, probe.height)?;
    let expected = reading.kept(probe.frames);
    reading.require_memory((width, height), 1, expected.max(1))?;

    // Numbering the frames a second apart passes each on once, whatever their own timing.
    let filters =
        format!("trim=start_frame={},scale={width}:{height}:flags=area,settb=1,setpts=N", options.start);
    let threads = rayon::current_num_threads().to_string();
    let setup = |command: &mut Command| {
        command.args([
            "-nostdin",
            "-threads",
            &threads,
            "-filter_threads",
            &threads,
            "-protocol_whitelist",
            "file",
            "-i",
        ]);
        command.arg(file_url(path)).args(["-map", "0:v:0", "-vf", &filters, "-r", "1"]);
        command.args(options.frames.iter().flat_map(|count| ["-frames:v".to_owned(), count.to_string()]));
        command.args(["-f", "rawvideo", "-pix_fmt", if options.grey { "gray" } else { "rgb24" }, "-"]);
    };
    let frames = run(path, "ffmpeg", setup, |child| {
        let pipe = child.stdout.as_mut().expect("the output is piped");
        let next_frame = || {
            let mut bytes = vec![0; width as usize * height as usize * if options.grey { 1 } else { 3 }];
            pipe.read_exact(&mut bytes).ok()?;
            if options.grey {
                ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLuma8)
            } else {
                ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgb8)
            }
        };
        reading.collect(std::iter::from_fn(next_frame).map(Ok), expected, true)
    })?;
    Ok(Clip { frames, rate: probe.rate })
}

/// Writes `clip` to `temporary`, in the format of `path`. Matroska is lossless.
pub(super) fn write(path: &Path, temporary: &Path, clip: &Clip) -> Result<()> {
    let first = &clip.frames[0];
    let (size, rate) = (format!("{}x{}", first.width, first.height), clip.rate.to_string());
    let codec: &[&str] = match crate::format::extension(path).as_deref() {
        Some("mkv") => &["-c:v", "ffv1"],
        // Players expect halved chroma, which needs even sides.
        _ => &["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p", "-q:v", "2", "-crf", "16"],
    };
    let setup = |command: &mut Command| {
        command.args(["-f", "rawvideo", "-pix_fmt", if first.channels == 1 { "gray" } else { "rgb24" }]);
        command.args(["-video_size", &size, "-framerate", &rate, "-i", "-"]).args(codec);
        command.args(["-threads", &rayon::current_num_threads().to_string(), "-y"]).arg(file_url(temporary));
    };
    // A broken pipe means that ffmpeg has stopped, and its own message says why.
    let sent = run(path, "ffmpeg", setup, |child| {
        let pipe = child.stdin.as_mut().expect("the input is piped");
        Ok(clip.frames.iter().try_for_each(|frame| pipe.write_all(&frame.bytes())))
    })?;
    sent.in_file(path)
}
