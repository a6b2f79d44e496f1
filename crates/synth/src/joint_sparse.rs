//! Joint sparse.
