//! Scrolls the window to where the reader is going, and remembers where each topic was left.

use leptos::ev;
use leptos::prelude::*;

use super::outline::{Arrangement, TABS, tab_of};
use crate::ui::analyzer::{Analyzer, Topic};
use crate::ui::dom;

/// A section is the one in view once its top is within this share of the window's height.
const READING_LINE: f64 = 0.35;

#[derive(Clone, Copy)]
struct LeftAt {
    topic: Topic,
    top_px: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Scrolls(StoredValue<Vec<LeftAt>>);

impl Scrolls {
    fn of(self, topic: Topic) -> Option<f64> {
        self.0.read_value().iter().find(|left| left.topic == topic).map(|left| left.top_px)
    }

    fn remember(self, topic: Topic, top_px: f64) {
        let mut all = self.0.write_value();
        all.retain(|left| left.topic != topic);
        all.push(LeftAt { topic, top_px });
    }
}

pub fn section_id(topic: Topic) -> String {
    let name = match topic {
        Topic::Page(page) => format!("{page:?}"),
        _ => format!("{topic:?}"),
    };
    format!("topic-{}", name.to_lowercase())
}

#[derive(Clone, Copy)]
struct Follower {
    analyzer: Analyzer,
    scrolls: Scrolls,
    in_view: RwSignal<Topic>,
    /// While a view fills in, the window scrolls by itself, and that is not the reader's doing.
    is_on_its_way: StoredValue<bool>,
}

/// Gives the topic that is in view, which in a stacked tab changes with the scroll.
pub fn follow(analyzer: Analyzer, scrolls: Scrolls) -> RwSignal<Topic> {
    let in_view = RwSignal::new(Topic::default());
    let follower = Follower { analyzer, scrolls, in_view, is_on_its_way: StoredValue::new(false) };
    Effect::new(move |earlier: Option<()>| {
        let destination = analyzer.destination.get();
        // The first run is a return from Plan.
        if !destination.is_return && earlier.is_some() {
            scrolls.0.write_value().retain(|left| left.topic != destination.topic);
        }
        in_view.set(destination.topic);
        follower.set_out();
    });
    // A changed report is drawn anew, and is short for a moment.
    Effect::new(move || {
        analyzer.overview.track();
        follower.set_out();
    });
    dom::on_window(ev::scroll, move |_| follower.note_scroll());
    in_view
}

fn scroll_top() -> f64 {
    window().scroll_y().unwrap_or(0.0)
}

impl Follower {
    fn topic(self) -> Topic {
        self.analyzer.destination.get_untracked().topic
    }

    fn set_out(self) {
        if !self.is_on_its_way.get_value() {
            self.is_on_its_way.set_value(true);
            request_animation_frame(move || self.arrive_once_filled());
        }
    }

    fn arrive_once_filled(self) {
        if self.is_on_its_way.is_disposed() {
            return;
        }
        let topic = self.topic();
        let is_first = TABS[tab_of(topic)].topics[0] == topic;
        let section = document().get_element_by_id(&section_id(topic));
        let top_px = self.scrolls.of(topic).or((is_first || section.is_none()).then_some(0.0));
        if top_px != Some(0.0) && self.analyzer.fetches_due.get_untracked() > 0 {
            return request_animation_frame(move || self.arrive_once_filled());
        }
        match (top_px, section) {
            (None, Some(section)) => section.scroll_into_view(),
            _ => window().scroll_to_with_x_and_y(0.0, top_px.unwrap_or(0.0)),
        }
        self.scrolls.remember(topic, scroll_top());
        self.is_on_its_way.set_value(false);
    }

    fn note_scroll(self) {
        let topic = self.topic();
        if self.is_on_its_way.get_value() || self.scrolls.of(topic) == Some(scroll_top()) {
            return;
        }
        self.scrolls.remember(topic, scroll_top());
        let tab = &TABS[tab_of(topic)];
        if tab.arrangement == Arrangement::Stacked {
            let line = READING_LINE * window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(0.0);
            let has_begun = |topic: &Topic| {
                let section = document().get_element_by_id(&section_id(*topic));
                scroll_top() > 0.0 && section.is_some_and(|section| section.get_bounding_client_rect().top() < line)
            };
            self.in_view.set(tab.topics.iter().copied().rfind(has_begun).unwrap_or(tab.topics[0]));
        }
    }
}
