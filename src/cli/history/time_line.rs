//! Holds, waits and freezes, drawn along one axis of time.

use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};
use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{FreezeRecord, HoldRecord, reason, text::printable},
    cli::width::Width,
    client::report::History,
    rules::history::before,
};

const MOST_LANES: usize = 12;
const WIDEST_LABEL: usize = 20;
const WIDEST_LINE: usize = 120;
/// With less room for the axis, nothing is drawn.
const NARROWEST_AXIS: usize = 30;

/// What a cell shows. Of several that share a cell, the last of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ink {
    Nothing,
    Waited,
    Frozen,
    Held,
    UnusualEnd,
}

impl Ink {
    const ALL: [Self; 4] = [Self::Held, Self::Waited, Self::Frozen, Self::UnusualEnd];

    fn look(self) -> (char, &'static str) {
        match self {
            Self::Nothing => ('·', ""),
            Self::Waited => ('░', "waited"),
            Self::Frozen => ('*', "frozen"),
            Self::Held => ('█', "held"),
            Self::UnusualEnd => ('x', "unusual end"),
        }
    }
}

struct Stroke {
    ink: Ink,
    from: Timestamp,
    to: Timestamp,
}

/// One line of the drawing.
pub struct Lane {
    label: String,
    strokes: Vec<Stroke>,
}

impl Lane {
    /// One for each holder, or in a pool for each item, in the order of their last holds. Then one for the freezes.
    pub fn by_holder(history: &History) -> Vec<Self> {
        let mut lanes: Vec<Self> = Vec::new();
        for hold in history.running.iter().rev().chain(&history.holds) {
            let own = hold.item.as_ref().unwrap_or(&hold.holder);
            let has_room = lanes.len() + 2 < MOST_LANES || lanes.iter().any(|lane| lane.label == *own);
            let label = if has_room { own } else { "(earlier ones)" };
            let place = lanes.iter().position(|lane| lane.label == label).unwrap_or_else(|| {
                lanes.push(Self { label: label.to_owned(), strokes: Vec::new() });
                lanes.len() - 1
            });
            lanes[place].strokes.extend(strokes_of_hold(hold, history.since));
        }
        lanes.reverse();
        let strokes = history.freezes.iter().map(|freeze| stroke_of_freeze(freeze, history.since)).collect();
        lanes.push(Self { label: "(freezes)".to_owned(), strokes });
        lanes
    }

    /// All of a lock in one.
    pub fn of_lock(history: &History) -> Self {
        let strokes = Self::by_holder(history).into_iter().flat_map(|lane| lane.strokes).collect();
        Self { label: history.lock.clone(), strokes }
    }
}

fn strokes_of_hold(hold: &HoldRecord, since: Timestamp) -> impl Iterator<Item = Stroke> {
    let stroke =
        |ink, from: Timestamp, to: Timestamp| Stroke { ink, from: from.max(since), to: to.max(from).max(since) };
    let arrival = before(hold.acquired_at, Duration::from_millis(hold.waited_ms));
    let is_unusual = hold.is_unusual() && hold.outcome != reason::HELD;
    [stroke(Ink::Waited, arrival, hold.acquired_at), stroke(Ink::Held, hold.acquired_at, hold.ended_at)]
        .into_iter()
        .chain(is_unusual.then(|| stroke(Ink::UnusualEnd, hold.ended_at, hold.ended_at)))
}

fn stroke_of_freeze(freeze: &FreezeRecord, since: Timestamp) -> Stroke {
    let from = freeze.frozen_at.max(since);
    Stroke { ink: Ink::Frozen, from, to: freeze.ended_at.unwrap_or_else(Timestamp::now).max(from) }
}

/// Nothing for a pipe or a file, whose reader wants the tables.
pub fn draw(lanes: &[Lane], width: Width) -> String {
    let lanes: Vec<_> = lanes.iter().filter(|lane| !lane.strokes.is_empty()).take(MOST_LANES).collect();
    let strokes = || lanes.iter().flat_map(|lane| &lane.strokes);
    let labels: Vec<_> = lanes.iter().map(|lane| printable(&lane.label)).collect();
    let indent = labels.iter().map(|label| measure_text_width(label)).max().unwrap_or(0).min(WIDEST_LABEL);
    let cells = width.0.min(WIDEST_LINE).saturating_sub(indent + 2);
    let (Some(start), Some(end)) = (strokes().map(|it| it.from).min(), strokes().map(|it| it.to).max()) else {
        return String::new();
    };
    if !width.is_of_terminal() || cells < NARROWEST_AXIS {
        return String::new();
    }
    let axis = Axis { start, length: end.duration_since(start).max(SignedDuration::from_secs(1)), cells };
    let line = |label: &str, rest: &str| format!("{}  {rest}", pad_str(label, indent, Alignment::Left, Some("…")));
    let used = Ink::ALL.into_iter().filter(|ink| strokes().any(|stroke| stroke.ink == *ink));
    let legend: Vec<_> = used.map(Ink::look).map(|(sign, meaning)| format!("{sign} {meaning}")).collect();
    let drawn = lanes.iter().zip(&labels).map(|(lane, label)| line(label, &axis.paint(&lane.strokes)));
    let lines =
        [line("", &axis.times())].into_iter().chain(drawn).chain([width.wrap(&line("", ""), &legend.join("   "))]);
    lines.collect::<Vec<_>>().join("\n")
}

struct Axis {
    start: Timestamp,
    length: SignedDuration,
    cells: usize,
}

impl Axis {
    fn cell(&self, time: Timestamp) -> usize {
        let share = time.duration_since(self.start).div_duration_f64(self.length);
        ((share * self.cells as f64) as usize).min(self.cells - 1)
    }

    fn paint(&self, strokes: &[Stroke]) -> String {
        let mut cells = vec![Ink::Nothing; self.cells];
        for Stroke { ink, from, to } in strokes {
            cells[self.cell(*from)..=self.cell(*to)].iter_mut().for_each(|cell| *cell = (*cell).max(*ink));
        }
        cells.into_iter().map(|ink| ink.look().0).collect()
    }

    /// Each time stands beside the tick that it belongs to.
    fn times(&self) -> String {
        let format = if self.length < SignedDuration::from_hours(1) { "%H:%M:%S" } else { "%b %d %H:%M" };
        let at = |cell: usize| (self.start + self.length.mul_f64(cell as f64 / self.cells as f64)).strftime(format);
        let last = format!("{}|", at(self.cells));
        let room = self.cells - last.len();
        let ticks = (room / (last.len() + 4)).max(1);
        let step = room / ticks;
        let others: String = (0..ticks).map(|tick| format!("{:<step$}", format!("|{}", at(tick * step)))).collect();
        format!("{others:<room$}{last}")
    }
}
