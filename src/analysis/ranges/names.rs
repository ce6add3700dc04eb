//! What the name of a range counts towards: a row of the table, and a phase.

use crate::analysis::phase_map::PhaseMap;
use crate::knowledge::labels;
use crate::trace::{Id, Label, Names, Trace};

/// The names that differ only in counters, such as `layer_1` and `layer_2`, and so share a row.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct NameGroup(u32);

impl Id for NameGroup {
    fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct RangeClass<'a> {
    pub group: NameGroup,
    /// By the user's phase map.
    pub mapped_phase: Option<&'a str>,
    /// By the words prefill, decode and sampling.
    pub worded_phase: Option<&'a str>,
}

impl RangeClass<'_> {
    /// A range with no phase of its own has that of the range around it.
    pub fn inside(self, outer: Self) -> Self {
        Self {
            group: self.group,
            mapped_phase: self.mapped_phase.or(outer.mapped_phase),
            worded_phase: self.worded_phase.or(outer.worded_phase),
        }
    }
}

/// Classifies each distinct name once.
pub struct RangeNames<'a> {
    trace: &'a Trace,
    phase_map: Option<&'a PhaseMap>,
    by_label: Vec<Option<RangeClass<'a>>>,
    groups: Names<NameGroup>,
}

impl<'a> RangeNames<'a> {
    pub fn new(trace: &'a Trace, phase_map: Option<&'a PhaseMap>) -> Self {
        Self { trace, phase_map, by_label: vec![None; trace.labels.len()], groups: Names::default() }
    }

    pub fn classify(&mut self, label: Label) -> RangeClass<'a> {
        *self.by_label[label.index()].get_or_insert_with(|| {
            let text = &self.trace.labels[label];
            RangeClass {
                group: self.groups.intern(&labels::grouped(text)),
                mapped_phase: self.phase_map.and_then(|map| map.phase(text)),
                worded_phase: labels::phase_word(text),
            }
        })
    }

    pub fn name_of(&self, group: NameGroup) -> &str {
        &self.groups[group]
    }

    pub fn has_phase_map(&self) -> bool {
        self.phase_map.is_some()
    }
}
