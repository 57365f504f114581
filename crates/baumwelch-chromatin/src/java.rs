//! The two habits of Java that ChromHMM's results depend on: its doubles and its generator.

/// Spells a number as `Double.toString` does: `0.25`, `1.0`, `1.5E-4`.
pub(crate) fn double(value: f64) -> String {
    if value.is_infinite() {
        return if value < 0.0 { "-Infinity" } else { "Infinity" }.to_owned();
    }
    if value == 0.0 || value.is_nan() || (1e-3..1e7).contains(&value.abs()) {
        return format!("{value:?}");
    }
    let scientific = format!("{value:E}");
    if scientific.contains('.') { scientific } else { scientific.replace('E', ".0E") }
}

/// The linear congruential generator that the Java specification gives for `java.util.Random`.
pub(crate) struct Random {
    state: u64,
}

impl Random {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    const MASK: u64 = (1 << 48) - 1;

    pub fn new(seed: i64) -> Self {
        Self { state: (seed as u64 ^ Self::MULTIPLIER) & Self::MASK }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state = self.state.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & Self::MASK;
        self.state >> (48 - count)
    }

    /// `nextDouble()`: uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1u64 << 53) as f64
    }

    /// `nextInt(bound)`: uniform on 0..bound, for a bound from 1 to 2³¹ − 1.
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = bound as u64;
        if bound.is_power_of_two() {
            return ((bound * self.bits(31)) >> 31) as usize;
        }
        loop {
            let draw = self.bits(31);
            // A draw from the last, incomplete block of `bound` values would be biased.
            if draw - draw % bound + bound <= 1 << 31 {
                return (draw % bound) as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_are_spelled_as_in_java() {
        let values = [0.0, 1.0, 0.001, 0.000_15, 1e-300, 9_999_999.5, 1e7, -1.25e8];
        let spelled =
            ["0.0", "1.0", "0.001", "1.5E-4", "1.0E-300", "9999999.5", "1.0E7", "-1.25E8"];
        assert_eq!(values.map(double), spelled);
    }

    #[test]
    fn seed_42_gives_javas_stream() {
        assert_eq!(Random::new(42).uniform(), 0.727_563_680_032_868_1);
        let mut random = Random::new(42);
        assert_eq!([10; 5].map(|bound| random.below(bound)), [0, 3, 8, 4, 0]);
        assert_eq!(Random::new(42).below(16), 11);
    }
}
