//! doa.
