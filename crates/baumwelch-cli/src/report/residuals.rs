//! Whether the model fits: the findings in words, and two charts of each column's residuals.

use baumwelch::{Diagnosis, ResidualCheck};
use baumwelch_draw::{Chart, Rgb, span};
use serde_json::{Value, json};

use super::feature::MOST_FEATURES;
use crate::output::text::{counted, label};

const SIZE: (u32, u32) = (552, 220);
const BAND_OPACITY: f64 = 0.45;

/// `names` has one for each column. Those that reject the model come first.
pub fn section(diagnosis: &Diagnosis, names: &[&String], steps: usize) -> Value {
    let mut checks = Vec::from_iter(names.iter().map(|name| label(name)).zip(&diagnosis.columns));
    checks.sort_by_key(|(_, check)| check.findings.is_empty());
    let rejecting = checks.iter().filter(|(_, check)| !check.findings.is_empty()).count();
    let shown = &checks[..checks.len().min(MOST_FEATURES)];
    // Columns with the same faults share a line.
    let mut findings: Vec<(Vec<&str>, Vec<&str>)> = Vec::new();
    for (name, check) in shown.iter().take(rejecting) {
        let texts = Vec::from_iter(check.findings.iter().map(|it| it.text.as_str()));
        match findings.iter_mut().find(|(_, others)| *others == texts) {
            Some((columns, _)) => columns.push(name),
            None => findings.push((vec![name], texts)),
        }
    }
    let drawn = shown.iter().filter(|(_, check)| check.count > 0);
    let charts = drawn.map(|(name, check)| {
        Vec::from_iter([quantiles(name, check)].into_iter().chain(autocorrelations(name, check)))
    });
    json!({
        "is_tested": checks.iter().any(|(_, check)| check.is_tested),
        "findings": findings,
        "more": rejecting.checked_sub(MOST_FEATURES + 1).map(|it| counted(it + 1, "more column")),
        "charts": Vec::from_iter(charts),
        "part": (diagnosis.rows < steps).then(|| counted(diagnosis.rows, "step")),
    })
}

fn quantiles(name: &str, check: &ResidualCheck) -> String {
    /// Points beyond this are drawn on the edge, so that they do not flatten the rest.
    const FARTHEST: f64 = 10.0;
    let points = &check.quantiles;
    let reach = points.iter().map(|it| it.expected.abs()).fold(1.0, f64::max) + 0.1;
    let band = Vec::from_iter(
        points.iter().map(|it| (it.expected, (it.expected - it.margin, it.expected + it.margin))),
    );
    let dots = points.iter().map(|it| (it.expected, it.observed.clamp(-FARTHEST, FARTHEST)));
    let values = span(
        dots.clone()
            .map(|it| it.1)
            .chain(band.iter().flat_map(|it| [it.1.0, it.1.1]))
            .chain([-reach, reach]),
    );
    let is_cut = points.iter().any(|it| it.observed.abs() > FARTHEST);
    let title =
        format!("{name}: residuals by normal quantile{}", if is_cut { ", cut at ±10" } else { "" });
    let mut chart = Chart::new(&title, SIZE, (-reach, reach), values).x_axis(0.0).y_axis();
    chart.band(&band, Rgb::GREY, BAND_OPACITY);
    chart.lines([[(-reach, -reach), (reach, reach)]], Rgb::GREY, 1.0);
    chart.lines(dots.map(|dot| [dot]), Rgb::INK, 3.5);
    chart.to_svg()
}

fn autocorrelations(name: &str, check: &ResidualCheck) -> Option<String> {
    let bars =
        Vec::from_iter((1_u32..).map(f64::from).zip(&check.autocorrelations).zip(&check.margins));
    let ((last, _), _) = *bars.last()?;
    let (least, most) =
        span(bars.iter().flat_map(|&((_, &value), margin)| [value, 1.5 * margin, -1.5 * margin]));
    let title = format!("{name}: autocorrelation of residuals, by lag");
    let values = (least.min(-0.1), most.max(0.1));
    let mut chart = Chart::new(&title, SIZE, (0.5, last + 0.5), values).x_axis(1.0).y_axis();
    let band = bars.iter().map(|&((lag, _), &margin)| ((lag - 0.5, lag + 0.5), (-margin, margin)));
    chart.boxes(&Vec::from_iter(band), Rgb::GREY, BAND_OPACITY);
    chart.lines(bars.iter().map(|&((lag, &value), _)| [(lag, 0.0), (lag, value)]), Rgb::INK, 3.0);
    Some(chart.to_svg())
}
