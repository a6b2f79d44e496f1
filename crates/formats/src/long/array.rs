//! Ratings in an array, whose IDs are whole numbers.

use std::fmt::Display;
use std::path::Path;

use super::{Columns, ROLES};
use crate::{Error, ReadOptions, Result, Stored, Triplets, read_stored};

/// A user, an item, a rating and a time. A wider array is more likely a matrix of ratings.
const USUAL_WIDTH: usize = 4;

/// Visits each listed entry of a sparse array, with its row and column from one as the user and the item; or each
/// row of a dense one.
pub(super) fn read<E: Display>(
    path: &Path,
    options: &ReadOptions,
    columns: &Columns,
    mut visit: impl FnMut(&str, &str, f64) -> Result<(), E>,
) -> Result<()> {
    let mut take = |index: usize, [user, item, rating]: [f64; 3]| {
        let refuse = |cause: String| Error::at(path, format!("rating {}", index + 1), cause);
        if user.fract() != 0.0 || item.fract() != 0.0 || rating.is_infinite() {
            return Err(refuse(format!(
                "{user}, {item}, {rating} is not a whole user and item with a finite rating"
            )));
        }
        match rating.is_nan() {
            true => Ok(()),
            false => {
                visit(&user.to_string(), &item.to_string(), rating).map_err(|cause| refuse(cause.to_string()))
            }
        }
    };
    let is_named = columns.iter().any(Option::is_some);
    match read_stored(path, options)?.matrix {
        Stored::Sparse(Triplets { rows, cols, real, imaginary: None, .. }) if !is_named => (0..real.len())
            .try_for_each(|at| take(at, [f64::from(rows[at]) + 1.0, f64::from(cols[at]) + 1.0, real[at]])),
        Stored::Dense(matrix) if !matrix.is_complex() => {
            let (matrix, mut indices) = (matrix.cast::<f64>(), [0, 1, 2]);
            let width = matrix.ncols();
            if width > USUAL_WIDTH && !is_named {
                let advice = "give the columns' numbers, or for a matrix of ratings use the command complete";
                return Err(Error::new(
                    path,
                    format!("it has {width} columns, not a user, an item and a rating: {advice}"),
                ));
            }
            for ((index, column), role) in indices.iter_mut().zip(columns).zip(ROLES) {
                let number = column.as_ref().map_or(Some(*index + 1), |column| column.parse().ok());
                let absent =
                    || Error::new(path, format!("none of its {width} numbered columns is the {role}'s"));
                *index = number.filter(|number| (1..=width).contains(number)).ok_or_else(absent)? - 1;
            }
            (0..matrix.nrows()).try_for_each(|row| take(row, indices.map(|index| matrix[(row, index)])))
        }
        _ => Err(Error::new(path, "ratings must be real, and a sparse array has no columns to choose")),
    }
}
