#![doc = include_str!("../README.md")]

mod binary;
mod error;
mod format;
mod labels;
mod limits;
pub mod long;
mod market;
mod matlab;
mod matrix;
pub mod media;
mod model;
mod numpy;
mod options;
mod outputs;
mod sparse;
mod table;
pub mod text;
pub mod wav;
pub mod workbook;

pub use error::{Error, Result};
pub use format::Format;
pub use labels::Labels;
pub use limits::{MAX_DIMENSION, available_memory, describe_bytes, require_format, require_memory};
pub use matrix::{MatrixFile, Stored, read_matrix, read_stored};
pub use model::Model;
pub use numpy::Array;
pub use options::ReadOptions;
pub use outputs::{Outputs, Target};
pub use sparse::Triplets;
pub use table::{TableFile, read_array_table, read_table, require_numbers};
