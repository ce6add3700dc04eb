//! Finds the next event whose name holds some text.
//!
//! The page keeps no list of matches, so each search goes over all events once. It splits the matches into those before
//! the starting point and those after it, and keeps of each side only a count and the one that it would reach first.
//! The answer comes from the side that lies ahead. If that is empty, the search goes round to the other.

use serde::{Deserialize, Serialize};

use super::events::{EventSeries, NameId, TimelineEvents};
use super::index::Timeline;
use super::inspect::{Anchor, DrawnEvent, Hit};
use super::spelling::name_holds;
use crate::trace::{Id, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SearchDirection {
    Forward,
    Back,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matches {
    pub count: u64,
    /// Which of them `hit` is, in order of time and counted from 1.
    pub number: u64,
    pub hit: Option<Hit>,
}

/// Says for each of a trace's names whether it matches, so that no text is compared for an event.
struct MatchingNames {
    /// In lower case.
    text: String,
    work: Vec<bool>,
    host: Vec<bool>,
}

impl MatchingNames {
    fn new(trace: &Trace, text: &str) -> Self {
        let text = text.trim().to_lowercase();
        let holds_text = |name: &str| !text.is_empty() && name_holds(name, &text);
        Self {
            work: trace.work_names.iter().map(|(_, name)| holds_text(name)).collect(),
            host: trace.labels.iter().map(|(_, name)| holds_text(name)).collect(),
            text,
        }
    }

    #[inline]
    fn contains(&self, events: TimelineEvents, series: EventSeries, index: usize) -> bool {
        match events.name_id(series, index) {
            Some(NameId::Work(name)) => self.work[name.index()],
            Some(NameId::Host(label)) => self.host[label.index()],
            // Steps are few enough for their names to be made up here.
            None if matches!(series, EventSeries::Steps(_)) && !self.text.is_empty() => {
                name_holds(&events.name(series, index), &self.text)
            }
            None => false,
        }
    }
}

/// The matches on one side of the starting point.
#[derive(Default)]
struct Side {
    count: u64,
    /// The earliest of them for a search forward, and the latest for a search back.
    reached_first: Option<DrawnEvent>,
}

impl Side {
    fn add(&mut self, event: DrawnEvent, direction: SearchDirection) {
        self.count += 1;
        let is_reached_sooner = self.reached_first.is_none_or(|best| match direction {
            SearchDirection::Forward => event.at < best.at,
            SearchDirection::Back => event.at >= best.at,
        });
        if is_reached_sooner {
            self.reached_first = Some(event);
        }
    }
}

impl Timeline<'_> {
    pub fn search(&self, text: &str, from: Anchor, direction: SearchDirection) -> Matches {
        let names = MatchingNames::new(self.events.trace, text);
        let mut before = Side::default();
        let mut after = Side::default();
        for (row, track) in self.detail_tracks() {
            let series = track.series;
            for index in track.members() {
                if !names.contains(self.events, series, index) {
                    continue;
                }
                let at = Anchor { span: self.events.piece(series, index).span, row };
                // A match at the starting point itself counts as behind, or the search would never leave it.
                let is_before = match direction {
                    SearchDirection::Forward => at <= from,
                    SearchDirection::Back => at < from,
                };
                let side = if is_before { &mut before } else { &mut after };
                side.add(DrawnEvent { series, index, at }, direction);
            }
        }
        let count = before.count + after.count;
        let (number, event) = match direction {
            SearchDirection::Forward if after.count > 0 => (before.count + 1, after.reached_first),
            SearchDirection::Forward => (1, before.reached_first),
            SearchDirection::Back if before.count > 0 => (before.count, before.reached_first),
            SearchDirection::Back => (count, after.reached_first),
        };
        Matches { count, number, hit: event.map(|event| self.describe(event)) }
    }
}
