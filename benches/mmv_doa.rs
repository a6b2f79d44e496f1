//! mmv_doa.

fn main() {}
