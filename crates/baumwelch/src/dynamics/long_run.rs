//! What the chain does in the long run.

use super::chain::Chain;
use crate::error::Result;
use crate::matrix::Matrix;

impl Chain {
    /// The expected number of consecutive rows in each state: ∞ for one that is never left.
    /// Any covariates are held at their centres. In continuous time they are spans of time.
    pub fn mean_stays(&self) -> Result<Vec<f64>> {
        self.validate()?;
        if let Some(time) = &self.time {
            time.check_intensities(self.start.len())?;
            return Ok((0..self.start.len()).map(|state| time.exit_rate(state).recip()).collect());
        }
        if self.durations.is_some() {
            return self.geometric().mean_stays();
        }
        // Summing the ways out keeps the precision that 1 - stay would lose.
        let stay = |(state, row): (usize, &[f64])| {
            let leave: f64 = row[..state].iter().chain(&row[state + 1..]).sum();
            1.0 + row[state] / leave.abs()
        };
        Ok(self.moves().rows().enumerate().map(stay).collect())
    }

    /// The share of time spent in each state in the long run, which is a stationary distribution.
    ///
    /// Where the chain has several, as a reducible one may, it is the one reached from the start
    /// probabilities. With end probabilities, a new sequence begins whenever one ends. Any covariates
    /// are held at their centres.
    pub fn stationary(&self) -> Result<Vec<f64>> {
        self.validate()?;
        let states = self.start.len();
        if let Some(time) = &self.time {
            time.check_intensities(states)?;
            return Ok(long_run(time.intensities.clone(), self.start.clone()));
        }
        if self.durations.is_some() {
            return self.geometric().stationary();
        }
        let end = |state| self.end.as_ref().map_or(0.0, |end: &Vec<f64>| end[state]);
        let moves = Matrix::from_fn(states, states, |from, to| {
            self.transitions[from][to] + end(from) * self.start[to]
        });
        Ok(long_run(moves, self.start.clone()))
    }
}

/// The long-run distribution that these moves reach from this `mass` in each state.
pub(super) fn long_run(mut moves: Matrix, mut mass: Vec<f64>) -> Vec<f64> {
    let states = mass.len();
    // State reduction (Grassmann, Taksar and Heyman, 1985), which never subtracts. Removing
    // a state passes its moves and its mass on to the rest. One with no way out stays, as the
    // root of its closed class, and collects the mass that is absorbed there.
    let mut exits = vec![0.0; states];
    let mut remains = vec![true; states];
    for state in 0..states {
        let way_out = |to: usize| if remains[to] && to != state { moves[state][to] } else { 0.0 };
        let mut onward: Vec<f64> = (0..states).map(way_out).collect();
        exits[state] = onward.iter().sum();
        if exits[state] == 0.0 {
            continue;
        }
        remains[state] = false;
        onward.iter_mut().for_each(|share| *share /= exits[state]);
        let pass_on = |row: &mut [f64]| {
            let inflow = row[state];
            row.iter_mut().zip(&onward).for_each(|(to, share)| *to += inflow * share);
        };
        pass_on(&mut mass);
        (state + 1..states).for_each(|from| pass_on(&mut moves[from]));
    }

    // A root is the last state of its class, so the class is rebuilt downwards from it.
    let mut shares = vec![0.0; states];
    for root in (0..states).filter(|&root| remains[root] && mass[root] > 0.0) {
        let mut class = vec![(root, 1.0)];
        for state in (0..root).rev().filter(|&state| !remains[state]) {
            let inflow: f64 = class.iter().map(|&(from, share)| share * moves[from][state]).sum();
            if inflow > 0.0 {
                // The class goes on summing to 1, so that no ratio of shares can overflow.
                let total = inflow + exits[state];
                class.iter_mut().for_each(|(_, share)| *share *= exits[state] / total);
                class.push((state, inflow / total));
            }
        }
        class.into_iter().for_each(|(state, share)| shares[state] = mass[root] * share);
    }
    let total: f64 = shares.iter().sum();
    shares.into_iter().map(|share| share / total).collect()
}
