//! The options of `baumwelch estimates`.

use clap::Args;

#[derive(Args)]
pub struct Uncertainty {
    /// The probability with which an interval should cover the truth
    #[arg(long, value_name = "P", default_value_t = 0.95)]
    pub level: f64,
    /// Also give the chain's probabilities at these values of a covariate; repeat it for others
    #[arg(long, value_name = "NAME=VALUE,...")]
    pub at: Vec<String>,
    /// Take the errors from fits to this many data sets drawn from the model
    #[arg(long, value_name = "N")]
    pub bootstrap: Option<usize>,
    /// One seed gives one bootstrap
    #[arg(long, value_name = "N", default_value_t = 0, requires = "bootstrap")]
    pub seed: u64,
    /// Print a table to read, with the log-likelihood, AIC and BIC
    #[arg(long)]
    pub summary: bool,
    /// Print the rows as JSON, one object a line
    #[arg(long, conflicts_with = "summary")]
    pub json: bool,
}
