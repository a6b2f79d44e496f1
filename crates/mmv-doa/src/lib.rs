//! mmv-doa.
