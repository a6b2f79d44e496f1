//! The MAT format of `-v7.3`, which is HDF5 with MATLAB's class names as attributes.

use std::collections::HashMap;
use std::path::Path;

use hdf5_pure::{AttrValue, DType, Dataset, File};
use rankfold_linalg::memory::reserved;

use super::Variable;
use crate::error::InFile;
use crate::matrix::choose_variable;
use crate::{Error, ReadOptions, Result, require_memory};

const NUMERIC_CLASSES: [&str; 11] =
    ["double", "single", "logical", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"];
/// The memory for each entry while it is read: stored, split into parts, and as a matrix.
const BYTES_PER_ENTRY: f64 = 32.0;
/// About how many entries are read at a time.
const WINDOW_ENTRIES: f64 = 2e5;

type Attributes = HashMap<String, AttrValue>;

fn class(attributes: &Attributes) -> Option<&str> {
    attributes.get("MATLAB_class")?.as_str().filter(|class| NUMERIC_CLASSES.contains(class))
}

/// A dataset's real parts, and its imaginary parts if it has any.
fn parts(path: &Path, dataset: &Dataset) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
    let shape = dataset.shape().in_file(path)?;
    let entries: f64 = shape.iter().map(|&side| side as f64).product();
    require_memory(path, BYTES_PER_ENTRY * entries, "an array", "")?;
    let DType::Compound(fields) = dataset.dtype().in_file(path)? else {
        // Whole chunks, a few at a time, so that the library's two copies stay in cache.
        let lines = shape.first().copied().unwrap_or(1);
        let chunk =
            dataset.chunk_shape().in_file(path)?.and_then(|sides| sides.first().copied()).unwrap_or(1);
        let window = ((WINDOW_ENTRIES * lines as f64 / entries).min(lines as f64) as u64)
            .max(1)
            .next_multiple_of(chunk.max(1));
        let mut real = reserved(entries as usize);
        for first in (0..lines).step_by(window as usize).take_while(|_| entries > 0.0) {
            real.extend(dataset.read_f64_rows(first, window).in_file(path)?);
        }
        return Ok((real, None));
    };
    let bytes = dataset.read_raw().in_file(path)?;
    let both: Vec<f64> = match &fields[..] {
        [(_, DType::F64), (_, DType::F64)] => {
            bytes.as_chunks().0.iter().map(|&part| f64::from_le_bytes(part)).collect()
        }
        [(_, DType::F32), (_, DType::F32)] => {
            bytes.as_chunks().0.iter().map(|&part| f32::from_le_bytes(part).into()).collect()
        }
        _ => return Err(Error::new(path, "complex integers cannot be read: save the array as double")),
    };
    let (real, imaginary) = both.as_chunks().0.iter().map(|&[re, im]| (re, im)).unzip();
    Ok((real, Some(imaginary)))
}

pub(super) fn read(path: &Path, options: &ReadOptions) -> Result<Variable> {
    let file = File::open_streaming(path).map_err(|cause| super::damaged(path, cause))?;
    let root = file.root();
    let mut variables = Vec::new();
    for name in root.datasets().in_file(path)? {
        variables.push((root.dataset(&name).and_then(|dataset| dataset.attrs()).in_file(path)?, name));
    }
    for name in root.groups().in_file(path)? {
        variables.push((root.group(&name).and_then(|group| group.attrs()).in_file(path)?, name));
    }
    variables.retain(|(attributes, _)| class(attributes).is_some());
    let name =
        choose_variable(path, &variables.iter().map(|(_, name)| name.clone()).collect::<Vec<_>>(), options)?;
    let attributes = &variables.iter().find(|(_, known)| *known == name).expect("it is listed").0;
    let is_single = class(attributes) == Some("single");

    if let Some(rows) = attributes.get("MATLAB_sparse").and_then(AttrValue::as_u64) {
        let group = root.group(&name).in_file(path)?;
        let stored = group.datasets().in_file(path)?;
        // An array with no entries stores only where its columns start.
        let member = |name: &str| match stored.iter().any(|known| known == name) {
            true => parts(path, &group.dataset(name).in_file(path)?),
            false => Ok((Vec::new(), None)),
        };
        let ((real, imaginary), starts) = (member("data")?, member("jc")?.0);
        let shape = vec![rows as usize, starts.len().saturating_sub(1)];
        return Ok(Variable { shape, is_single, real, imaginary, sparse: Some((member("ir")?.0, starts)) });
    }
    if attributes.contains_key("MATLAB_empty") {
        return Ok(Variable {
            shape: vec![0, 0],
            is_single,
            real: Vec::new(),
            imaginary: None,
            sparse: None,
        });
    }
    let dataset = root.dataset(&name).in_file(path)?;
    let (real, imaginary) = parts(path, &dataset)?;
    // HDF5 lists the sides from the slowest to the fastest, and MATLAB the other way.
    let shape = dataset.shape().in_file(path)?.iter().rev().map(|&side| side as usize).collect();
    Ok(Variable { shape, is_single, real, imaginary, sparse: None })
}
