//! Which topics each tab holds, and which of them a report cannot fill.

use crate::pages::Page;
use crate::trace::TraceFormat;
use crate::ui::analyzer::{Analyzer, Topic};
use crate::view::Unavailable;
use crate::worker::messages::Overview;

pub struct TabOutline {
    pub title: &'static str,
    /// What else is in it, in the words that people look for.
    pub hint: &'static str,
    /// The question that it and the tabs after it answer, as a heading in the list.
    pub heading: Option<&'static str>,
    /// The question that its own topics answer.
    pub question: &'static str,
    pub topics: &'static [Topic],
    pub arrangement: Arrangement,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arrangement {
    /// All its topics stand on one page, and one that is unavailable says why in its place.
    Stacked,
    /// One topic is shown at a time, and those that are unavailable say why under the first.
    Switched,
}

const fn single(title: &'static str, topics: &'static [Topic]) -> TabOutline {
    TabOutline { title, hint: "", heading: None, question: "", topics, arrangement: Arrangement::Switched }
}

pub const TABS: [TabOutline; 10] = [
    TabOutline { heading: Some("What do I change?"), ..single("Findings", &[Topic::Findings]) },
    single("What if", &[Topic::WhatIf]),
    TabOutline { heading: Some("Where does time go?"), ..single("Timeline", &[Topic::Timeline]) },
    TabOutline {
        question: "What is a step made of?",
        ..single("Steps", &[Topic::Page(Page::Steps), Topic::Page(Page::Ranges)])
    },
    TabOutline {
        hint: "Layers, roofline",
        question: "What does the busy GPU do?",
        ..single(
            "Kernels",
            &[
                Topic::Page(Page::Kernels),
                Topic::Page(Page::Layers),
                Topic::Page(Page::Roofline),
                Topic::Page(Page::Operators),
                Topic::Page(Page::Counters),
                Topic::Page(Page::Triage),
            ],
        )
    },
    TabOutline {
        title: "Idle time",
        hint: "Barriers, launches",
        heading: None,
        question: "Why does the GPU sit idle?",
        topics: &[
            Topic::Page(Page::Idle),
            Topic::Page(Page::Host),
            Topic::Page(Page::Barriers),
            Topic::Page(Page::Launches),
        ],
        arrangement: Arrangement::Stacked,
    },
    TabOutline {
        title: "Communication",
        hint: "NCCL, NVLink, copies",
        heading: None,
        question: "What does moving data cost?",
        topics: &[Topic::Page(Page::Collectives), Topic::Page(Page::Nvlink), Topic::Page(Page::Memory)],
        arrangement: Arrangement::Stacked,
    },
    TabOutline { heading: Some("Did it help?"), ..single("Compare", &[Topic::Compare]) },
    single("Report", &[Topic::Bundle]),
    TabOutline {
        hint: "Options, SQL",
        heading: Some("What was recorded?"),
        question: "What is in the trace?",
        ..single("Capture", &[Topic::Page(Page::Capture), Topic::Options, Topic::Sql])
    },
];

/// An index into `TABS`.
pub fn tab_of(topic: Topic) -> usize {
    TABS.iter().position(|tab| tab.topics.contains(&topic)).unwrap_or(0)
}

pub fn title_of(topic: Topic, overview: &Overview) -> &'static str {
    match topic {
        Topic::Findings => "Findings",
        Topic::WhatIf | Topic::Page(Page::Replay) => "What if",
        Topic::Timeline => "Timeline",
        Topic::Compare | Topic::Page(Page::Compare) => "Compare",
        Topic::Sql => "SQL",
        Topic::Bundle => "Report",
        Topic::Options => "Options",
        Topic::Page(Page::Steps) => "Steps",
        Topic::Page(Page::Ranges) if overview.format == Some(TraceFormat::Pytorch) => "Ranges",
        Topic::Page(Page::Ranges) => "NVTX ranges",
        Topic::Page(Page::Kernels) => "Kernels",
        Topic::Page(Page::Layers) => "Layers",
        Topic::Page(Page::Roofline) => "Roofline",
        Topic::Page(Page::Triage) => "Triage",
        Topic::Page(Page::Operators) => "Operators",
        Topic::Page(Page::Idle) => "Causes",
        Topic::Page(Page::Host) => "Host code",
        Topic::Page(Page::Barriers) => "Barriers",
        Topic::Page(Page::Launches) => "Launches",
        Topic::Page(Page::Collectives) => "NCCL and collectives",
        Topic::Page(Page::Counters) => "Counters",
        Topic::Page(Page::Nvlink) => "NVLink",
        Topic::Page(Page::Memory) => "Copies and memory",
        Topic::Page(Page::Capture) => "Capture",
        Topic::Page(Page::Budget) => "Time budget",
    }
}

/// Why a topic would have nothing to show, if that is so.
pub fn absence_of(topic: Topic, analyzer: Analyzer, overview: &Overview) -> Option<Unavailable> {
    let lacking = |reason: &str, remedy: &str| Unavailable { reason: reason.into(), remedy: Some(remedy.into()) };
    match topic {
        // The guide to capturing is there for any report.
        Topic::Page(Page::Capture) => None,
        // Where there are kernels, a correction can supply what the roofline lacks.
        Topic::Page(Page::Roofline) if overview.absence_of(Page::Kernels).is_none() => None,
        Topic::Page(page) => overview.absence_of(page),
        Topic::WhatIf => overview.absence_of(Page::Replay),
        Topic::Timeline if !overview.has_events && !analyzer.has_lost_events() => {
            Some(lacking("A saved report holds no events.", "Drop the trace itself to see its timeline."))
        }
        Topic::Sql if analyzer.databases().is_empty() => {
            Some(lacking("SQL needs an Nsight Systems export.", "PyTorch traces and saved reports hold no tables."))
        }
        _ => None,
    }
}

impl TabOutline {
    /// A tab with nothing to show is left out, but for those whose summaries people come looking for.
    pub fn is_listed(&self, analyzer: Analyzer, overview: &Overview) -> bool {
        !self.hint.is_empty() || self.first_filled(analyzer, overview).is_some()
    }

    pub fn first_filled(&self, analyzer: Analyzer, overview: &Overview) -> Option<Topic> {
        self.topics.iter().copied().find(|topic| absence_of(*topic, analyzer, overview).is_none())
    }
}
