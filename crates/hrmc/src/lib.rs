//! hrmc.
