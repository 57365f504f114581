//! The likelihoods of single rows, with no recursion.

use crate::engine::emissions::likelihoods::{Likelihoods, ROW_BLOCK};
use crate::engine::problem::Problem;
use crate::math::*;
use crate::matrix::Matrix;

impl Problem<'_> {
    /// Rows × states: the logarithm of each row's likelihood in each state.
    pub fn log_likelihoods(&self) -> Matrix {
        let likelihoods = Likelihoods::in_logs(self);
        let (states, data) = (self.n_states(), self.data);
        let (mut out, mut buffers) =
            (Matrix::filled(data.n_rows(), states, 0.0), Default::default());
        for (block, out) in out.values_mut().chunks_mut(ROW_BLOCK * states).enumerate() {
            let rows = block * ROW_BLOCK..data.n_rows().min((block + 1) * ROW_BLOCK);
            let (logs, _) = likelihoods.fill_rows(rows, &mut buffers);
            for (out, logs) in
                out.chunks_exact_mut(states).zip(logs.chunks_exact(states.div_ceil(LANES)))
            {
                out.copy_from_slice(&scalars(logs)[..states]);
            }
        }
        for (index, constant) in likelihoods.constants() {
            let mut cells = vec![0.0; data.parts()[index].width()];
            for (row, logs) in out.rows_mut().enumerate() {
                data.parts()[index].read_row(row, &mut cells);
                let constant = constant(&cells);
                logs.iter_mut().for_each(|log| *log += constant);
            }
        }
        out
    }
}
