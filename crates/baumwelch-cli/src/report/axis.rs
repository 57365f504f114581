//! The horizontal axis of the timeline: the data's own times where they have any, or else steps.

use baumwelch_draw::Chart;

use crate::output::text::label;
use crate::read::times::Times;

/// Labels the axis of a chart of the first `steps`, which is about `width` pixels wide.
pub fn draw(chart: Chart, times: Option<&Times>, steps: usize, width: u32) -> Chart {
    /// A label takes about this many pixels for each letter, and this many letters more to stand clear.
    const LETTER: usize = 8;
    const CLEARANCE: usize = 3;
    let Some(times) = times else { return chart.x_axis(1.0) };
    let letters = [0, steps / 2, steps - 1].map(|step| times.get(step).chars().count());
    let pixels = LETTER * (letters.into_iter().max().unwrap_or(0) + CLEARANCE);
    let (room, mut ticks, mut next) = ((steps * pixels).div_ceil(width as usize), Vec::new(), 0);
    while next < steps {
        let step = roundest(times, next..steps.min(next + room + 1));
        ticks.push((step as f64 + 1.0, brief(&times.get(step))));
        next = step + room;
    }
    chart.x_labels(ticks)
}

/// A time without a midnight after its date, or a long tail of decimals.
fn brief(time: &str) -> String {
    match (time.parse::<f64>(), time.split_once('.')) {
        (Ok(number), Some((_, decimals))) if decimals.len() > 6 && number.abs() >= 1.0 => {
            format!("{number:.3}")
        }
        _ => label(
            time.strip_suffix("00:00:00")
                .and_then(|it| it.strip_suffix([' ', 'T']))
                .unwrap_or(time),
        ),
    }
}

/// The first of these steps whose time differs soonest from the one before, as that of a new year does.
fn roundest(times: &Times, steps: std::ops::Range<usize>) -> usize {
    let in_common = |&step: &usize| {
        let Some(before) = step.checked_sub(1) else { return 0 };
        let (before, own) = (times.get(before), times.get(step));
        before.bytes().zip(own.bytes()).take_while(|(one, other)| one == other).count()
    };
    steps.clone().min_by_key(in_common).unwrap_or(steps.start)
}
