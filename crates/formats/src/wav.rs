//! WAV recordings.
