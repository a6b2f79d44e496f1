//! Direction.
