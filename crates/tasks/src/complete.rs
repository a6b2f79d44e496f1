//! complete.
