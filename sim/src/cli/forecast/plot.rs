//! A forecast as one page that needs nothing else. It holds numbers, and no text of a user's.

use std::time::Duration;

use stackwright_sim::Waits;

use super::COLUMNS;

/// The edges of the plot within its picture.
const LEFT: f64 = 60.0;
const RIGHT: f64 = 700.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 320.0;

pub(super) fn page(
    about: &str,
    rows: &[Waits],
    table: &[[String; 5]],
    check_time: Duration,
) -> String {
    let row = |tag: &str, cells: &[String]| {
        format!(
            "<tr>{}</tr>\n",
            String::from_iter(cells.iter().map(|cell| format!("<{tag}>{cell}</{tag}>")))
        )
    };
    let body = String::from_iter(table.iter().map(|cells| row("td", cells)));
    let table = row("th", &COLUMNS.map(String::from)) + &body;
    format!(include_str!("page.html"), about = about, plot = plot(rows, check_time), table = table)
}

/// Waits fall steeply with the first few slots, so their scale doubles at each line.
fn plot(rows: &[Waits], check_time: Duration) -> String {
    let doublings = |seconds: f64| (seconds / check_time.as_secs_f64()).max(1.0).log2();
    let lines =
        rows.iter().filter_map(|it| it.p95_seconds).map(doublings).fold(1.0, f64::max).ceil();
    let most = rows.last().map_or(1, |it| it.slots).max(2) as f64;
    let x = |slots: usize| LEFT + (RIGHT - LEFT) * (slots as f64 - 1.0) / (most - 1.0);
    let y = |doublings: f64| BOTTOM - (BOTTOM - TOP) * doublings / lines;

    let mut svg = String::new();
    for line in 0..=lines as u32 {
        let (y, checks, label) = (y(line.into()), 2_f64.powf(line.into()), LEFT - 10.0);
        svg += &format!(r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
        svg += &format!(r#"<text x="{label}" y="{y:.1}" dy="4" text-anchor="end">{checks}</text>"#);
    }
    for Waits { slots, .. } in rows {
        let (x, y) = (x(*slots), BOTTOM + 20.0);
        svg += &format!(r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{slots}</text>"#);
    }
    for (class, is_median) in [("p95", false), ("median", true)] {
        let wait = |it: &Waits| if is_median { it.median_seconds } else { it.p95_seconds };
        let points = Vec::from_iter(
            rows.iter().filter_map(|it| Some((x(it.slots), y(doublings(wait(it)?))))),
        );
        let line = String::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")));
        let dots = String::from_iter(
            points.iter().map(|(x, y)| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4"/>"#)),
        );
        svg += &format!(r#"<g class="{class}"><polyline points="{line}"/>{dots}</g>"#);
    }
    svg
}
