//! Vectors, special functions and small solvers.

mod arcs;
mod chance;
mod cholesky;
mod circle;
mod counts;
mod digamma;
mod elementary;
mod extended;
mod incomplete;
mod kmeans;
mod lanes;
mod products;
mod rising_factorial;
mod row_matrix;
mod scalars;
mod single;
mod special;
mod tails;

pub(crate) use arcs::Arcs;
pub(crate) use chance::Chance;
pub(crate) use cholesky::{Factor, combine, diagonal_matrix, shortfall, solve_scaled};
pub(crate) use circle::{cos, sin, wrapped};
pub(crate) use counts::{LARGE_COUNT, ln_growth, ln_multinomial, ln_negative_binomial, ln_poisson};
pub(crate) use digamma::{digamma, digamma_less_ln, gamma_divergence, shape_divergence};
pub(crate) use elementary::{exp, exp_all, exp_each, ln};
pub(crate) use extended::{Extended, Pair, ZERO_PAIR, logs_of, pairs, pairs_mut, split};
pub(crate) use fearless_simd::prelude::*;
pub(crate) use incomplete::{IncompleteBeta, IncompleteGamma};
pub(crate) use kmeans::{Points, add_scaled, cluster_centres, nearest};
pub use lanes::Vector;
pub(crate) use lanes::{
    Buffer, LANES, Lanes, is_wide, load_at, reserve, scalars, scalars_mut, splat, unrolls,
    with_states,
};
pub(crate) use products::{
    MaxPlus, Panels, Product, SumProduct, add_outer_products, transpose, transpose_into_rows,
    transpose_partial,
};
pub use rising_factorial::RisingFactorial;
pub(crate) use row_matrix::{RowMatrices, RowMatrix};
pub use scalars::Rng;
pub(crate) use scalars::{
    add, bisect, climb, ln_factorials, ln_sum, normalise, sum_of_logs, total,
};
pub(crate) use single::{SINGLE_LANES, Single, Singles, exp_single, ln_single, single};
pub(crate) use special::{moments_about, scaled_bessel, stirling_error};
pub use tails::Tails;
