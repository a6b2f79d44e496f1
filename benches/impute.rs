//! impute.

fn main() {}
