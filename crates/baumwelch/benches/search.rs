//! What default fits find and cost, on data drawn from known models. Fails on a missed target.
//!
//!     cargo bench -p baumwelch --bench search [-- memory|recovery|acceleration]

#[path = "../tests/training/models.rs"]
mod models;

use std::time::Instant;

use baumwelch::emission::Categorical;
use baumwelch::{Chain, Dataset, Engine, Hmm, Observations, Params, Result, Simulation, Training};
use models::{FAMILIES, Family, drawn};

const ROWS: usize = 10_000;
const STAYS: [f64; 4] = [0.0, 0.6, 0.9, 0.99];

fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let parts =
        [("memory", memory as fn() -> _), ("recovery", recovery), ("acceleration", acceleration)];
    for (name, part) in parts {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            part()?;
        }
    }
    Ok(())
}

/// The most memory that this process has held, in megabytes, where Linux reports it.
fn peak_memory() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1e3)
}

fn memory() -> Result<()> {
    let truth = Family::Categorical(4).model(4, 0.99, 0);
    let mut simulation = Simulation::new(&truth, 0)?;
    let mut symbols = vec![0; 50_000_000];
    symbols.fill_with(|| simulation.next_row().map_or(0, |(_, row)| row[0] as u8));
    let data = Dataset::new(Observations::symbols(symbols))?;
    let (before, began) = (peak_memory(), Instant::now());
    let blank = Hmm::new(Chain::uniform(4)?, Categorical::blank(4, 4)?)?;
    let fit = Training::default().fit(&Engine::new().with_threads(2), blank, &data)?;
    println!(
        "50 million symbols, 4 states: {:.2?}, {} iterations",
        began.elapsed(),
        fit.iterations
    );
    if let Some((before, after)) = before.zip(peak_memory()) {
        println!("the default fit added {:.1} MB", after - before);
        assert!(after - before < 10.0);
    }
    assert!(fit.log_likelihood >= Some(Engine::new().score(&truth, &data)?));
    Ok(())
}

fn recovery() -> Result<()> {
    println!("default fits at least as good as the true model: 2 to 10 states, 4 stays each");
    let engine = Engine::new();
    for family in FAMILIES {
        let cases = (2..=10).flat_map(|states| STAYS.map(|stay| (states, stay)));
        let (mut reached, mut tried, began) = (0, 0, Instant::now());
        for (seed, (states, stay)) in (7000..).zip(cases) {
            let truth = family.model(states, stay, seed);
            let data = drawn(&truth, ROWS, seed);
            let goal = engine.score(&truth, &data)?;
            let fit = Training { seed, ..Training::default() }.fit(&engine, truth, &data)?;
            reached += u32::from(fit.log_likelihood >= Some(goal));
            tried += 1;
        }
        let (name, each) = (format!("{family:?}"), began.elapsed() / tried);
        println!("{name:16}{reached}/{tried}  {each:.0?} a fit");
        assert!(10 * reached >= 9 * tried);
    }
    Ok(())
}

fn acceleration() -> Result<()> {
    println!("passes until within 0.01 of the optimum: plain, accelerated; 12 models each");
    let engine = Engine::new();
    for family in FAMILIES {
        let mut passes = [0, 0];
        let cases = [2, 4, 7].into_iter().flat_map(|states| STAYS.map(|stay| (states, stay)));
        for (seed, (states, stay)) in (0..).zip(cases) {
            let truth = family.model(states, stay, seed);
            let data = drawn(&truth, ROWS, seed);
            let start = Training::default().first_start(&engine, truth, &data)?;
            let mut climbs = [Vec::new(), Vec::new()];
            for (climb, accelerate) in climbs.iter_mut().zip([false, true]) {
                let initialise = Params::empty();
                let training = Training {
                    initialise,
                    accelerate,
                    max_iterations: 5000,
                    ..Training::default()
                };
                let source = |model: &Hmm| {
                    engine.e_step(model, &data).inspect(|counts| climb.push(counts.log_likelihood))
                };
                let go_on = |_: &baumwelch::Progress| baumwelch::Control::Continue;
                training.fit_from(&engine, start.clone(), None, source, go_on)?;
            }
            // Where the two end on different optima, the lower is the goal.
            let ends = climbs.iter().flat_map(|climb| climb.last());
            let goal = ends.fold(f64::INFINITY, |goal, &end| goal.min(end)) - 0.01;
            for (passes, climb) in passes.iter_mut().zip(&climbs) {
                *passes += 1 + climb.iter().take_while(|&&reached| reached < goal).count();
            }
        }
        let (name, [plain, fast]) = (format!("{family:?}"), passes);
        println!("{name:16}{plain:7}{fast:7}  {:.1} times fewer", plain as f64 / fast as f64);
    }
    Ok(())
}
