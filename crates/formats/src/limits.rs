//! Refusing what cannot fit in memory, before it is allocated.

use std::path::Path;

use sysinfo::System;

use crate::{Error, Result};

/// The most rows or columns in a file.
pub const MAX_DIMENSION: usize = 2_000_000_000;
/// Below this many bytes it is not worth asking the system.
const ALWAYS_FITS: f64 = 64e6;

/// The bytes that this process may still use: the least of what the machine and its container have free.
pub fn available_memory() -> f64 {
    let Ok(mut system) = System::new() else { return f64::INFINITY };
    system.refresh_memory();
    let contained =
        system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    // Zero means that the system does not say.
    Some(system.available_memory()).filter(|&bytes| bytes > 0).unwrap_or(u64::MAX).min(contained) as f64
}

/// A size as people write it.
pub fn describe_bytes(bytes: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB")];
    let (unit, name) = units.into_iter().find(|(unit, _)| bytes >= *unit).unwrap_or((1e6, "MB"));
    format!("{:.1} {name}", bytes / unit)
}

/// Refuses work on `path` that needs more `bytes` than are free. `what` is the subject of the message, and
/// `advice`, if not empty, ends it.
pub fn require_memory(path: &Path, bytes: f64, what: &str, advice: &str) -> Result<()> {
    if bytes < ALWAYS_FITS {
        return Ok(());
    }
    let available = available_memory();
    // Reserving touches no page, and fails under a limit on address space that the system does not report.
    let shortage = if bytes > available {
        format!("only {} is free", describe_bytes(available))
    } else if std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_err() {
        "this process may not use that much".to_owned()
    } else {
        return Ok(());
    };
    let advice = if advice.is_empty() { String::new() } else { format!(": {advice}") };
    Err(Error::new(path, format!("{what} needs {} of memory, but {shortage}{advice}", describe_bytes(bytes))))
}

/// Refuses a dense matrix past the limits.
pub(crate) fn require_matrix(path: &Path, (rows, cols): (usize, usize), entry_bytes: usize) -> Result<()> {
    if rows.max(cols) > MAX_DIMENSION {
        return Err(Error::new(
            path,
            format!("it is {rows}×{cols}, and a side may be at most {MAX_DIMENSION}"),
        ));
    }
    // A column is padded to a cache line.
    let bytes = cols as f64 * (rows * entry_bytes).next_multiple_of(64) as f64;
    require_memory(path, bytes, &format!("a {rows}×{cols} matrix"), "")
}

/// Refuses a stored file whose format version is not from one to `newest`.
pub fn require_format(path: &Path, format: u32, newest: u32) -> Result<()> {
    let cause = || format!("its format is {format}, and this release reads up to {newest}: upgrade rankfold");
    if (1..=newest).contains(&format) { Ok(()) } else { Err(Error::new(path, cause())) }
}
