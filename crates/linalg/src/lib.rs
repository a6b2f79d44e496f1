#![doc = include_str!("../README.md")]

mod backend;
mod cholesky;
mod columns;
mod decompose;
mod dense;
mod eigen;
mod error;
mod gram;
mod low_rank;
mod matrix;
pub mod memory;
mod observed;
mod pattern;
mod product;
pub mod random;
mod scalar;
pub mod simd;
pub mod statistics;
mod svd;
mod threads;

pub use cholesky::Cholesky;
pub use columns::{column_blocks, combine, update_columns};
pub use decompose::{orthonormalize, thin_qr, thin_svd};
pub use dense::{Dense, zeros};
pub use eigen::Eigen;
pub use error::{Error, Result, require_non_negative, require_positive};
pub use faer::{self, Accum, Mat, MatMut, MatRef, c32, c64};
pub use gram::{gram, lower_gram, mirror, spectral_bound, spectral_norm};
pub use low_rank::LowRank;
pub use matrix::{AnyMatrix, adjoint, cast, map, map_into, norm, scale_columns};
pub use observed::{MAX_LINES, Observed, Triplet};
pub use pattern::Pattern;
pub use product::{multiply, product};
pub use scalar::{Double, Real, Scalar};
pub use svd::{FullSvd, GramSvd, Operand, SubspaceSvd, SvdEngine, SvdMethod};
pub use threads::{in_parallel, in_pool, threads_for, threads_for_pass};
