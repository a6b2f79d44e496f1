//! Long tables: one entry a row.
