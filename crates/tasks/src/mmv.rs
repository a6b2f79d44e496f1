//! mmv.
