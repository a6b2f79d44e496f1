//! completion.

fn main() {}
