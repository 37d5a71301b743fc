//! The waits of the contest as an SVG: a row for each lock, on a logarithmic axis.

use crate::{
    contention::Outcome,
    report::{quantile, time},
};

const LEFT: f64 = 210.0;
const DECADE: f64 = 80.0;
const ROW: usize = 30;
const TOP: usize = 56;
const TICKS: [(f64, &str); 6] =
    [(1e-4, "0.1 ms"), (1e-3, "1 ms"), (1e-2, "10 ms"), (0.1, "100 ms"), (1.0, "1 s"), (10.0, "10 s")];

fn x(seconds: f64) -> f64 {
    (LEFT + DECADE * (seconds / TICKS[0].0).log10().max(0.0)).round()
}

pub fn waits(contest: &[Outcome]) -> String {
    let (bottom, height) = (TOP + ROW * contest.len() - ROW / 2, TOP + ROW * contest.len() + 12);
    let mut lines = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" font-family="sans-serif" font-size="13">"#),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="350" y="22" text-anchor="middle">Waits of 8 clients for one lock. Dot: median. Bar: the middle 90%. Line: shortest to longest.</text>"#.to_owned(),
    ];
    for (seconds, label) in TICKS {
        let (x, top, below) = (x(seconds), TOP - ROW / 2, bottom + 16);
        lines.push(format!(r#"<path d="M{x} {top}V{bottom}" stroke="gainsboro"/>"#));
        lines.push(format!(r#"<text x="{x}" y="{below}" text-anchor="middle">{label}</text>"#));
    }
    for (index, outcome) in contest.iter().enumerate() {
        let [least, low, median, high, most] =
            [0.0, 0.05, 0.5, 0.95, 1.0].map(|share| x(quantile(&outcome.waits, share)));
        let (y, colour) = (TOP + ROW * index, if index == 0 { "royalblue" } else { "gray" });
        lines.extend([
            format!(r#"<text x="{LEFT}" y="{y}" dx="-12" dy="4" text-anchor="end">{}</text>"#, outcome.name),
            format!(r#"<path d="M{least} {y}H{most}v-5v10" fill="none" stroke="{colour}"/>"#),
            format!(r#"<path d="M{low} {y}H{high}" stroke="{colour}" stroke-width="12"/>"#),
            format!(r#"<circle cx="{median}" cy="{y}" r="3.5" fill="white" stroke="black"/>"#),
            format!(r#"<text x="{most}" y="{y}" dx="6" dy="4">{}</text>"#, time(outcome.longest())),
        ]);
    }
    lines.join("\n") + "\n</svg>\n"
}
