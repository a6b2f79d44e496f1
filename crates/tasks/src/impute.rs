//! impute.
