//! Filling holes in a picture.
