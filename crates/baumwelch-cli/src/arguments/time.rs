//! The options of `train` for continuous time.

use baumwelch::Panel;
use clap::Args;

use crate::options::trimmed;

#[derive(Args)]
#[command(next_help_heading = "Continuous time")]
pub struct Timing {
    /// The time of each row, as numbers or dates; the chain then has intensities, per unit or per day
    #[arg(long, value_name = "NAME", value_parser = trimmed, conflicts_with = "init")]
    pub time_column: Option<String>,
    /// The moves that can happen, such as 0-1,1-0,1-2 [default: all]
    #[arg(long, value_name = "FROM-TO", value_delimiter = ',', requires = "time_column")]
    pub moves: Vec<String>,
    /// A column that records the state; its values name the states
    #[arg(long, value_name = "NAME", value_parser = trimmed, requires = "time_column")]
    pub recorded_column: Option<String>,
    /// The errors that a record can have, such as 1-2,2-1, or all [default: none]
    #[arg(long, value_name = "TRUE-SEEN", value_delimiter = ',', requires = "recorded_column")]
    pub misclassified: Vec<String>,
    /// The record in each sequence's first row has no error
    #[arg(long, requires = "recorded_column")]
    pub exact_first: bool,
    /// A state of death, whose row gives the exact time of it: a recorded state, or COLUMN=VALUE to mark
    /// the rows of the last state
    #[arg(long, value_name = "STATE", value_delimiter = ',', requires = "time_column")]
    pub exact_death: Vec<String>,
    /// The state in which every sequence begins [default: a distribution that is learnt]
    #[arg(long, value_name = "STATE", requires = "time_column")]
    pub first_state: Option<String>,
}

impl Timing {
    /// These options, with each of their columns as `spelt`. `None` without a time.
    pub fn panel(&self, spelt: impl Fn(&str) -> String) -> Option<Panel> {
        let death = |word: &String| match word.split_once('=') {
            Some((column, value)) => format!("{}={value}", spelt(column)),
            None => word.clone(),
        };
        Some(Panel {
            time_column: self.time_column.clone()?,
            moves: self.moves.clone(),
            recorded_column: self.recorded_column.as_deref().map(&spelt),
            misclassified: self.misclassified.clone(),
            exact_death: self.exact_death.iter().map(death).collect(),
            first_state: self.first_state.clone(),
            exact_first: self.exact_first,
        })
    }

    /// The columns that record states or deaths.
    pub fn categorical_columns(&self) -> impl Iterator<Item = &str> {
        let of_deaths = self.exact_death.iter().filter_map(|it| Some(it.split_once('=')?.0.trim()));
        self.recorded_column.as_deref().into_iter().chain(of_deaths)
    }
}
