//! A chart for each metric: its limits, the new revision's measurements, and the primary's.

use maud::{Markup, html};

use super::widgets::{Icon, Tone, pill};
use crate::analysis::metric_log::{MOST_POINTS, Mark, MetricLog, Point};
use crate::analysis::plot::{Bound, Range};
use crate::base::time::age;
use crate::base::{Time, text};
use crate::release::history::report::Report;
use crate::release::overview::Overview;

/// The plot's edges in the SVG's own units.
const LEFT: f64 = 58.0;
const RIGHT: f64 = 372.0;
const TOP: f64 = 0.0;
const BOTTOM: f64 = 120.0;
/// Between an edge and the value that is nearest to it.
const MARGIN: f64 = 18.0;

pub fn card(view: &Overview, report: Option<&Report>, now: Time) -> Markup {
    // Only a comparison measures the primary. Any other metric has what that had in its own release.
    let earlier = report.and_then(|report| {
        let latest = report.history.rows().next().filter(|row| row.revision == view.revision)?;
        Some(report.item(report.before(latest)?))
    });
    html! {
        section #metrics .card {
            h2 { "Metrics" }
            div.charts {
                @for metric in &view.metrics {
                    @let logs = earlier.iter().flat_map(|it| it.metrics.iter().map(move |log| (it.number, log)));
                    (figure(metric, logs.into_iter().find(|(_, log)| log.name == metric.name), now))
                }
            }
        }
    }
}

/// `earlier` is the same metric in the release, by number, of the revision before.
fn figure(metric: &MetricLog, earlier: Option<(u32, &MetricLog)>, now: Time) -> Markup {
    let canary: Vec<_> = metric.recent.iter().map(Point::canary).collect();
    let measured: Vec<_> = metric.recent.iter().map(Point::primary).collect();
    let (primary, legend) = match earlier {
        Some((number, log)) if measured.iter().all(Option::is_none) => (
            log.recent.iter().map(Point::canary).collect(),
            format!("Primary, in release {number}"),
        ),
        _ => (measured, "Primary".to_owned()),
    };
    let has_primary = primary.iter().any(Option::is_some);
    let has_numbers = has_primary || canary.iter().any(Option::is_some);
    let measurement = |point: &Point| {
        let (tone, icon, word) = verdict(point.mark);
        html! { span.unseen { (word) ": " } (pill(tone, icon, &point.value)) }
    };
    let values = html! {
        ol.values aria-label="Measurements, oldest first" {
            @for point in &metric.recent { li title=(point.at.whole_seconds()) { (measurement(point)) } }
        }
    };
    html! {
        figure.chart {
            figcaption {
                div { strong { (metric.name) } small { "Limit: " (metric.limit) } }
                @if let Some(latest) = metric.recent.last().filter(|_| has_numbers) { (measurement(latest)) }
            }
            div {
                @if has_numbers {
                    (plot(metric, &canary, &primary, now))
                    p.legend { span { i.cell.new {} "New revision" } @if has_primary { span { i.cell.stable {} (legend) } } }
                } @else if metric.recent.is_empty() {
                    p.faint { "Not measured yet." }
                } @else {
                    (values)
                }
            }
            details {
                summary { "Measurements and query" }
                (values)
                @if !metric.query.is_empty() { pre { (metric.query) } }
            }
        }
    }
}

fn verdict(mark: Mark) -> (Tone, Icon, &'static str) {
    match mark {
        Mark::Passed => (Tone::Good, Icon::Check, "Passed"),
        Mark::Held => (Tone::Held, Icon::Question, "Undecided"),
        Mark::Failed => (Tone::Bad, Icon::Cross, "Failed"),
    }
}

/// From values to heights.
struct Scale(Range);

impl Scale {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let widen =
            |it: Range, value: f64| Range { least: it.least.min(value), most: it.most.max(value) };
        Self(values.fold(Range { least: f64::INFINITY, most: f64::NEG_INFINITY }, widen))
    }

    fn y(&self, value: f64) -> f64 {
        let Range { least, most } = self.0;
        let part =
            Some((value - least) / (most - least)).filter(|it| it.is_finite()).unwrap_or(0.5);
        (BOTTOM - MARGIN - part * (BOTTOM - TOP - 2.0 * MARGIN)).round()
    }
}

fn plot(
    metric: &MetricLog,
    canary: &[Option<Range>],
    primary: &[Option<Range>],
    now: Time,
) -> Markup {
    let (bounds, unit) = (metric.bounds(), metric.unit());
    let values = canary.iter().chain(primary).flatten().flat_map(|it| [it.least, it.most]);
    let scale = Scale::of(values.chain(bounds.iter().map(|it| it.value())));
    let slots = canary.len().max(primary.len()).max(MOST_POINTS);
    let x = |index: usize| (LEFT + (RIGHT - LEFT) * (index as f64 + 0.5) / slots as f64).round();
    let level = |value: f64| {
        html! {
            line x1=(LEFT) x2=(RIGHT) y1=(scale.y(value)) y2=(scale.y(value)) {}
            text x=(LEFT - 8.0) y=(scale.y(value) + 4.0) { (text::excerpt(&text::number(value), 7)) (unit) }
        }
    };
    let worst = |range: Range| {
        let is_low = |bound: &Bound| matches!(*bound, Bound::Least(least) if range.least < least || bounds.len() == 1);
        if bounds.iter().any(is_low) { range.least } else { range.most }
    };
    // Each side keeps to its own half of a slot, so that equal values do not hide each other.
    let series = |class: &str, ranges: &[Option<Range>], shift: f64| {
        let points = ranges
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, x(index) + shift, (*it)?)));
        let line: String =
            points.clone().map(|(_, x, it)| format!("{x},{} ", scale.y(worst(it)))).collect();
        html! {
            g class=(class) {
                polyline points=(line) {}
                @for (index, x, range) in points {
                    @let y = scale.y(worst(range));
                    @if range.least < range.most { line.range x1=(x) x2=(x) y1=(scale.y(range.most)) y2=(scale.y(range.least)) {} }
                    @match metric.recent.get(index).map(|it| it.mark) {
                        _ if class == "stable" => rect x=(x - 4.0) y=(y - 4.0) width="8" height="8" rx="1.5" {},
                        Some(Mark::Failed) => path.failed d={ "M" (x - 5.0) " " (y - 5.0) "l10 10m0 -10l-10 10" } {},
                        mark => circle.unready[mark == Some(Mark::Held)] cx=(x) cy=(y) r="4.5" {},
                    }
                }
            }
        }
    };
    let is_clear =
        |value: &f64| bounds.iter().all(|it| (scale.y(it.value()) - scale.y(*value)).abs() > 12.0);
    html! {
                    svg viewBox="0 0 380 140" aria-hidden="true" {
                rect.area x=(LEFT) y=(TOP) width=(RIGHT - LEFT) height=(BOTTOM - TOP) {}
                @for value in [scale.0.least, scale.0.most].into_iter().filter(is_clear) { g.grid { (level(value)) } }
                @for bound in &bounds {
                    @let (top, bottom) = match *bound {
                        Bound::Least(value) => (scale.y(value), BOTTOM),
                        Bound::Most(value) => (TOP, scale.y(value)),
                    };
                    g.limit { rect x=(LEFT) y=(top) width=(RIGHT - LEFT) height=(bottom - top) {} (level(bound.value())) }
                }
                @for (index, point) in metric.recent.iter().enumerate() {
                    text.time x=(x(index)) y=(BOTTOM + 16.0) { (age(now.since(point.at))) " ago" }
                }
    (series("stable", primary, -7.0))
                (series("new", canary, 7.0))
            }
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(limit: &str, value: &str, mark: Mark) -> MetricLog {
        let recent = vec![Point { at: Time::from_unix_millis(0), value: value.to_owned(), mark }];
        MetricLog { limit: limit.to_owned(), recent, ..MetricLog::default() }
    }

    fn drawn(metric: &MetricLog, earlier: Option<&MetricLog>) -> String {
        figure(metric, earlier.map(|it| (7, it)), Time::from_unix_millis(0)).into_string()
    }

    #[test]
    fn of_several_series_the_one_beyond_the_limit_is_marked() {
        let (top, bottom) = (TOP + MARGIN - 5.0, BOTTOM - MARGIN - 5.0);
        for (limit, y) in [("result >= 0.95", bottom), ("result <= 0.95", top)] {
            let html = drawn(&log(limit, "[0.99,0.80]", Mark::Failed), None);
            assert!(html.contains(&format!(" {y}l10 10")), "{html}");
        }
    }

    #[test]
    fn the_primary_is_shown_as_measured_now_or_else_as_in_its_own_release() {
        let earlier = log(">= 99%", "99.5%", Mark::Passed);
        let alone = log(">= 99%", "100%", Mark::Passed);
        assert!(drawn(&alone, Some(&earlier)).contains("Primary, in release 7"));
        assert!(!drawn(&alone, None).contains("Primary"));
        let compared = log(">= 99%", "99.10% vs 99.90%", Mark::Passed);
        assert!(drawn(&compared, Some(&earlier)).contains("Primary<"));
    }

    #[test]
    fn extreme_and_equal_values_stay_inside_the_chart() {
        for value in ["[1e308,-1e308]", "0", "[5,5]"] {
            let html = drawn(&log("any", value, Mark::Passed), None);
            assert!(
                html.contains("<circle") && !html.contains("NaN") && !html.contains("inf"),
                "{html}"
            );
        }
    }
}
