//! A chart for each metric: its limits, the new revision's measurements, and the primary's.

use maud::{Markup, html};

use super::widgets::{Icon, Tone, pill};
use crate::analysis::metric_log::{MOST_POINTS, Mark, MetricLog, Point};
use crate::analysis::plot::Range;
use crate::base::text;
use crate::release::history::report::Report;
use crate::release::overview::Overview;

/// The plot's edges in the SVG's own units.
const LEFT: f64 = 58.0;
const RIGHT: f64 = 372.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 112.0;

pub fn card(view: &Overview, report: Option<&Report>) -> Markup {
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
                    (figure(metric, logs.into_iter().find(|(_, log)| log.name == metric.name)))
                }
            }
        }
    }
}

/// `earlier` is the same metric in the release, by number, of the revision before.
fn figure(metric: &MetricLog, earlier: Option<(u32, &MetricLog)>) -> Markup {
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
    html! {
        figure.chart {
            figcaption { strong { (metric.name) } span.faint { "limit " (metric.limit) } }
            @if has_numbers {
                (plot(metric, &canary, &primary))
                p.legend { span { i.cell.new {} "New revision" } @if has_primary { span { i.cell.stable {} (legend) } } }
            }
            @if metric.recent.is_empty() { p.faint { "Not measured yet." } }
            ol.values aria-label="Measurements, oldest first" {
                @for point in &metric.recent {
                    @let (tone, icon, word) = verdict(point.mark);
                    li title={ (word) " at " (point.at.whole_seconds()) } { span.unseen { (word) ": " } (pill(tone, icon, &point.value)) }
                }
            }
            @if !metric.query.is_empty() { details { summary { "Query" } pre { (metric.query) } } }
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
        (BOTTOM - part * (BOTTOM - TOP)).round()
    }
}

fn plot(metric: &MetricLog, canary: &[Option<Range>], primary: &[Option<Range>]) -> Markup {
    let (bounds, unit) = (metric.bounds(), metric.unit());
    let values = canary.iter().chain(primary).flatten().flat_map(|it| [it.least, it.most]);
    let scale = Scale::of(values.chain(bounds.iter().copied()));
    let slots = canary.len().max(primary.len()).max(MOST_POINTS);
    let x = |index: usize| (LEFT + (RIGHT - LEFT) * (index as f64 + 0.5) / slots as f64).round();
    let label = |value: f64| {
        html! {
            text x=(LEFT - 8.0) y=(scale.y(value) + 4.0) { (text::excerpt(&text::number(value), 7)) (unit) }
        }
    };
    // Each side keeps to its own half of a slot, so that equal values do not hide each other.
    let series = |class: &str, ranges: &[Option<Range>], shift: f64| {
        let points = ranges
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, x(index) + shift, (*it)?)));
        let line: String =
            points.clone().map(|(_, x, it)| format!("{x},{} ", scale.y(it.most))).collect();
        html! {
            g class=(class) {
                polyline points=(line) {}
                @for (index, x, range) in points {
                    @let y = scale.y(range.most);
                    @if range.least < range.most { line.range x1=(x) x2=(x) y1=(y) y2=(scale.y(range.least)) {} }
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
        |value: &f64| bounds.iter().all(|it| (scale.y(*it) - scale.y(*value)).abs() > 12.0);
    html! {
        svg viewBox="0 0 380 124" aria-hidden="true" {
            @for value in [scale.0.least, scale.0.most].into_iter().filter(is_clear) {
                g.grid { line x1=(LEFT) x2=(RIGHT) y1=(scale.y(value)) y2=(scale.y(value)) {} (label(value)) }
            }
            @for bound in &bounds {
                g.limit { line x1=(LEFT) x2=(RIGHT) y1=(scale.y(*bound)) y2=(scale.y(*bound)) {} (label(*bound)) }
            }
            (series("stable", primary, -7.0))
            (series("new", canary, 7.0))
        }
    }
}
