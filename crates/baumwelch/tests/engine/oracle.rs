//! Every answer of the engine, worked out by the plain recursions from a categorical model.

use baumwelch::plain::{MaxPlus, Semiring, Trellis};
use baumwelch::{Dataset, Emission, Engine, Hmm, Isa, Matrix};

/// Relative to 1 or to the value.
const TOLERANCE: f64 = 1e-10;

/// `mantissa × 2^exponent`: the range of logarithms, without the digits that large ones lose.
#[derive(Clone, Copy)]
struct Wide(f64, i32);

impl Wide {
    fn new(value: f64, exponent: i32) -> Self {
        let (mantissa, more) = libm::frexp(value);
        Self(mantissa, if value == 0.0 { i32::MIN / 4 } else { exponent + more })
    }

    fn ln(&self) -> f64 {
        self.0.ln() + f64::from(self.1) * std::f64::consts::LN_2
    }

    /// The value over `2^exponent`, or zero if that is out of sight.
    fn below(&self, exponent: i32) -> f64 {
        if self.1 < exponent - 200 { 0.0 } else { libm::ldexp(self.0, self.1 - exponent) }
    }
}

impl Semiring for Wide {
    fn zero() -> Self {
        Self::new(0.0, 0)
    }

    fn one() -> Self {
        Self::new(1.0, 0)
    }

    fn plus(&self, other: &Self) -> Self {
        let exponent = self.1.max(other.1);
        Self::new(self.below(exponent) + other.below(exponent), exponent)
    }

    fn times(&self, other: &Self) -> Self {
        Self::new(self.0 * other.0, self.1 + other.1)
    }
}

#[track_caller]
pub fn assert_close(what: &str, got: &[f64], want: &[f64]) {
    assert_eq!(got.len(), want.len(), "{what}");
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let close = got == want || (got - want).abs() <= TOLERANCE * want.abs().max(1.0);
        assert!(
            close && got.is_finite() == want.is_finite(),
            "{what}[{index}]: {got} against {want}"
        );
    }
}

/// Each row's symbol, unless it is missing.
fn symbols(data: &Dataset) -> Vec<Option<usize>> {
    let symbol = |row| {
        let mut cell = [0.0];
        data.parts()[0].read_row(row, &mut cell);
        (!cell[0].is_nan()).then_some(cell[0] as usize)
    };
    (0..data.n_rows()).map(symbol).collect()
}

#[derive(Default)]
pub struct Oracle {
    trellises: Vec<Trellis<Wide>>,
    scores: Vec<f64>,
    posteriors: Vec<f64>,
    filtered: Vec<f64>,
    start: Vec<f64>,
    end: Vec<f64>,
    transitions: Vec<f64>,
    emissions: Vec<f64>,
}

/// Shares in proportion to weights.
fn shares(weights: &[Wide]) -> Vec<f64> {
    let total = weights.iter().fold(Wide::zero(), |total, weight| total.plus(weight));
    weights.iter().map(|weight| weight.below(total.1) / total.0).collect()
}

fn add(sums: &mut [f64], weight: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
}

impl Oracle {
    /// `factor(row, state)` multiplies the likelihoods, as known states and state priors do.
    pub fn new(model: &Hmm, data: &Dataset, factor: impl Fn(usize, usize) -> f64) -> Self {
        let Emission::Categorical(emission) = &model.emissions[0] else {
            panic!("not categorical")
        };
        let (states, n_symbols, symbols) =
            (model.n_states(), emission.probabilities.n_columns(), symbols(data));
        let wide =
            |values: &[f64]| values.iter().map(|&value| Wide::new(value, 0)).collect::<Vec<_>>();
        let zeros = |length| vec![0.0; length];
        let mut oracle = Self {
            start: zeros(states),
            end: zeros(states),
            transitions: zeros(states * states),
            emissions: zeros(states * n_symbols),
            ..Self::default()
        };
        for (sequence, rows) in data.sequences().enumerate() {
            let likelihoods = Matrix::from_fn(rows.len(), states, |step, state| {
                let row = rows.start + step;
                factor(row, state)
                    * symbols[row].map_or(1.0, |symbol| emission.probabilities[state][symbol])
            });
            let chain = &model.chain;
            let trellis = Trellis::new(
                wide(&chain.start),
                wide(chain.transitions.values()),
                wide(likelihoods.values()),
            )
            .unwrap();
            let trellis =
                trellis.with_end(wide(chain.end.as_ref().unwrap_or(&vec![1.0; states]))).unwrap();
            let weight = data.weight(sequence);
            let posteriors: Vec<f64> =
                trellis.state_marginals().chunks(states).flat_map(shares).collect();
            add(&mut oracle.start, weight, &posteriors[..states]);
            add(&mut oracle.end, weight, &posteriors[posteriors.len() - states..]);
            trellis
                .pair_marginals()
                .for_each(|pairs| add(&mut oracle.transitions, weight, &shares(&pairs)));
            for (symbol, posterior) in symbols[rows].iter().zip(posteriors.chunks(states)) {
                for (symbol, state) in
                    symbol.iter().flat_map(|&symbol| (0..states).map(move |state| (symbol, state)))
                {
                    oracle.emissions[state * n_symbols + symbol] += weight * posterior[state];
                }
            }
            oracle.scores.push(trellis.total().ln());
            oracle.posteriors.extend(posteriors);
            oracle.filtered.extend(trellis.forward().chunks(states).flat_map(shares));
            oracle.trellises.push(trellis);
        }
        oracle
    }

    /// Checks every call on every instruction set.
    pub fn check(&self, name: &str, model: &Hmm, data: &Dataset) {
        let weighted = |values: &[f64]| {
            (0..values.len()).map(|index| data.weight(index) * values[index]).sum::<f64>()
        };
        let best: Vec<f64> = self
            .trellises
            .iter()
            .map(|trellis| trellis.map(|weight| MaxPlus(weight.ln())).viterbi().unwrap().1)
            .collect();
        let states = model.n_states();
        for isa in Isa::available() {
            let engine = Engine::new().with_isa(isa);
            let close = |what: &str, got: &[f64], want: &[f64]| {
                assert_close(&format!("{name}, {}: {what}", isa.name()), got, want)
            };
            close("scores", &engine.scores(model, data).unwrap(), &self.scores);

            let counts = engine.e_step(model, data).unwrap();
            close("log-likelihood", &[counts.log_likelihood], &[weighted(&self.scores)]);
            close("start counts", &counts.start, &self.start);
            close("end counts", &counts.end, &self.end);
            close("transition counts", counts.transitions.values(), &self.transitions);
            close("emission counts", &counts.emissions[0], &self.emissions);

            close("posteriors", engine.posteriors(model, data).unwrap().values(), &self.posteriors);
            let mut filtered = vec![f64::NAN; self.filtered.len()];
            engine.filter_into(model, data, &mut filtered).unwrap();
            close("filter", &filtered, &self.filtered);
            let last: Vec<f64> = data
                .sequences()
                .flat_map(|rows| &self.filtered[(rows.end - 1) * states..][..states])
                .copied()
                .collect();
            close(
                "last filter",
                engine.last_log_filter(model, data).unwrap().map(f64::exp).values(),
                &last,
            );

            let mut likeliest = vec![usize::MAX; data.n_rows()];
            let log_peaks = engine.likeliest_states_into(model, data, &mut likeliest).unwrap();
            let peaks: Vec<f64> = self
                .posteriors
                .chunks(states)
                .map(|row| row.iter().copied().fold(0.0, f64::max))
                .collect();
            let chosen: Vec<f64> = self
                .posteriors
                .chunks(states)
                .zip(likeliest)
                .map(|(row, state)| row[state])
                .collect();
            close("likeliest states", &chosen, &peaks);
            let by_sequence: Vec<f64> = data
                .sequences()
                .map(|rows| peaks[rows].iter().map(|peak| peak.ln()).sum())
                .collect();
            close("log peaks", &[log_peaks], &[weighted(&by_sequence)]);

            // Rounding decides between equally good paths, so paths are compared by weight.
            let mut path = vec![usize::MAX; data.n_rows()];
            close(
                "best path",
                &[engine.viterbi_into(model, data, &mut path).unwrap()],
                &[weighted(&best)],
            );
            let weights: Vec<f64> = self
                .trellises
                .iter()
                .zip(data.sequences())
                .map(|(trellis, rows)| trellis.path_weight(&path[rows]).unwrap().ln())
                .collect();
            close("weight of the best path", &weights, &best);
        }
    }
}

/// Checks a model on data with no known states or state priors.
pub fn check(name: &str, model: &Hmm, data: &Dataset) {
    Oracle::new(model, data, |_, _| 1.0).check(name, model, data);
}
