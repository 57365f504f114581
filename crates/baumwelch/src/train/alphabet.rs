//! Training on the symbols that occur, where an alphabet is mostly unused.

use rustc_hash::FxHashMap;

use crate::data::{Dataset, Observations};
use crate::emission::{Categorical, Emission};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::model::Hmm;
use crate::params::Hyperparameter;

/// Smaller alphabets are not worth examining.
const LEAST_SYMBOLS: usize = 1 << 14;

/// For each emission whose alphabet is cut down: the symbols that occur, in order of appearance.
/// One more symbol after them stands for all the others.
pub(crate) struct Alphabets(Vec<(usize, Vec<usize>)>);

impl Alphabets {
    /// The alphabets of `model` that are far larger than `data`, with the model and the data in
    /// their terms. `None` if there are none.
    pub fn compact<'a>(model: &Hmm, data: &'a Dataset) -> Result<Option<(Self, Hmm, Dataset<'a>)>> {
        let is_sparse = |emission: &Emission| {
            matches!(emission, Emission::Categorical(it)
                if matches!(it.prior, Hyperparameter::Same(_))
                    && it.probabilities.n_columns() > LEAST_SYMBOLS.max(2 * data.n_rows()))
        };
        if !model.emissions.iter().any(is_sparse) {
            return Ok(None);
        }
        let (mut alphabets, mut emissions, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (emission, part)) in model.emissions.iter().zip(data.parts()).enumerate() {
            let (Emission::Categorical(whole), true) = (emission, is_sparse(emission)) else {
                emissions.push(emission.clone());
                parts.push(part.view());
                continue;
            };
            let (codes, symbols) = renumbered(part);
            let probabilities =
                Matrix::from_rows(&Vec::from_iter(whole.probabilities.rows().map(|row| {
                    let mut kept: Vec<f64> = symbols.iter().map(|&symbol| row[symbol]).collect();
                    kept.push((1.0 - kept.iter().sum::<f64>()).max(f64::MIN_POSITIVE));
                    kept
                })))?;
            emissions.push(
                Categorical { prior: whole.prior.clone(), ..Categorical::new(probabilities) }
                    .into(),
            );
            parts.push(Observations::symbols(codes));
            alphabets.push((index, symbols));
        }
        let compact = Hmm {
            state_names: model.state_names.clone(),
            column_names: model.column_names.clone(),
            covariates: model.covariates.clone(),
            fixed: model.fixed.clone(),
            shared: model.shared.clone(),
            ..Hmm::unchecked(model.chain.clone(), emissions)
        };
        Ok(Some((Self(alphabets), compact, data.with_parts(parts))))
    }

    /// Gives `whole` the parameters of `compact`. The symbols that do not occur share evenly.
    pub fn expand(&self, compact: &Hmm, whole: &mut Hmm) {
        whole.chain.clone_from(&compact.chain);
        whole.covariates.clone_from(&compact.covariates);
        for (index, (compact, whole)) in
            compact.emissions.iter().zip(&mut whole.emissions).enumerate()
        {
            match (self.0.iter().find(|(emission, _)| *emission == index), compact, whole) {
                (
                    Some((_, symbols)),
                    Emission::Categorical(compact),
                    Emission::Categorical(whole),
                ) => {
                    for (kept, row) in
                        compact.probabilities.rows().zip(whole.probabilities.rows_mut())
                    {
                        row.fill(kept[symbols.len()] / (row.len() - symbols.len()) as f64);
                        symbols.iter().zip(kept).for_each(|(&symbol, &kept)| row[symbol] = kept);
                    }
                }
                (_, compact, whole) => whole.clone_from(compact),
            }
        }
    }
}

/// Each row's symbol, numbered by first appearance (`u32::MAX` if missing), and those symbols.
pub(crate) fn renumbered(part: &Observations) -> (Vec<u32>, Vec<usize>) {
    let (mut numbers, mut symbols, mut cell) = (FxHashMap::default(), Vec::new(), [0.0]);
    let codes = (0..part.n_rows()).map(|row| {
        part.read_row(row, &mut cell);
        if cell[0].is_nan() {
            return u32::MAX;
        }
        *numbers.entry(cell[0] as usize).or_insert_with(|| {
            symbols.push(cell[0] as usize);
            symbols.len() as u32 - 1
        })
    });
    (codes.collect(), symbols)
}
