//! The times of ranges, summed by group of names and by phase.

use foldhash::HashMap;

use super::names::{NameGroup, RangeClass, RangeNames};
use crate::report::ranges::{Launched, PhaseRow, RangeRow, RangeTotals, UNMAPPED};
use crate::stats::ranked;
use crate::trace::Ns;

/// Time that belongs to one range and to none inside it.
#[derive(Clone, Copy, Default)]
struct SelfTime {
    host: Ns,
    gpu: Ns,
}

impl SelfTime {
    fn add(&mut self, other: Self) {
        self.host += other.host;
        self.gpu += other.gpu;
    }
}

#[derive(Default)]
struct GroupSums {
    count: u64,
    host: Ns,
    gpu: Launched,
    self_time: SelfTime,
}

/// The time of ranges that have no phase is kept under `None`.
#[derive(Default)]
struct PhaseTimes<'a>(HashMap<Option<&'a str>, SelfTime>);

impl<'a> PhaseTimes<'a> {
    fn add(&mut self, phase: Option<&'a str>, time: SelfTime) {
        self.0.entry(phase).or_default().add(time);
    }

    fn merge(&mut self, other: &Self) {
        for (phase, time) in &other.0 {
            self.add(*phase, *time);
        }
    }

    /// By host time, with the time that has no phase last.
    fn rows(&self) -> Vec<PhaseRow> {
        let rows = self.0.iter().map(|(phase, time)| PhaseRow {
            phase: phase.unwrap_or(UNMAPPED).into(),
            host_ns: time.host,
            gpu_ns: time.gpu,
        });
        let size = |row: &PhaseRow| if row.phase == UNMAPPED { Ns::MIN } else { row.host_ns };
        ranked(rows, usize::MAX, size, |row| row.phase.clone())
    }
}

/// The sums of one process, or of all.
#[derive(Default)]
pub struct RangeSums<'a> {
    groups: HashMap<NameGroup, GroupSums>,
    mapped_phases: PhaseTimes<'a>,
    worded_phases: PhaseTimes<'a>,
    /// All kernels and whole graphs.
    all: Launched,
    /// Those that were launched inside any range.
    covered: Launched,
}

impl<'a> RangeSums<'a> {
    pub fn new(all: Launched) -> Self {
        Self { all, ..Self::default() }
    }

    pub fn has_ranges(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Counts one range, with all that lies inside it.
    pub fn add_inclusive(&mut self, group: NameGroup, host: Ns, gpu: Launched) {
        let sums = self.groups.entry(group).or_default();
        sums.count += 1;
        sums.host += host;
        sums.gpu.add(gpu);
    }

    pub fn add_host_self_time(&mut self, class: RangeClass<'a>, host: Ns) {
        self.add_self_time(class, SelfTime { host, gpu: Ns::ZERO });
    }

    /// Counts what some calls launched towards the innermost range around them.
    pub fn add_launches(&mut self, class: RangeClass<'a>, launched: Launched) {
        self.add_self_time(class, SelfTime { host: Ns::ZERO, gpu: launched.time_ns });
        self.covered.add(launched);
    }

    fn add_self_time(&mut self, class: RangeClass<'a>, time: SelfTime) {
        // A range outside the window has no time, and must not get a row.
        if time.host + time.gpu > Ns::ZERO {
            self.groups.entry(class.group).or_default().self_time.add(time);
            self.mapped_phases.add(class.mapped_phase, time);
            self.worded_phases.add(class.worded_phase, time);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (group, more) in &other.groups {
            let sums = self.groups.entry(*group).or_default();
            sums.count += more.count;
            sums.host += more.host;
            sums.gpu.add(more.gpu);
            sums.self_time.add(more.self_time);
        }
        self.mapped_phases.merge(&other.mapped_phases);
        self.worded_phases.merge(&other.worded_phases);
        self.all.add(other.all);
        self.covered.add(other.covered);
    }

    pub fn totals(&self, names: &RangeNames, most_rows: usize) -> RangeTotals {
        // A range earns its row by host time or by GPU time, though the rows are then in order of host time.
        let largest = ranked(
            &self.groups,
            most_rows,
            |(_, sums)| sums.host.max(sums.gpu.time_ns),
            |(group, _)| names.name_of(**group),
        );
        let has_kernels = self.all.count > 0;
        let rows = largest.into_iter().map(|(group, sums)| RangeRow {
            name: names.name_of(*group).into(),
            count: sums.count,
            host_ns: sums.host,
            host_self_ns: Some(sums.self_time.host),
            gpu: has_kernels.then_some(sums.gpu),
            gpu_self_ns: has_kernels.then_some(sums.self_time.gpu),
        });
        RangeTotals {
            rows: ranked(rows, most_rows, |row| row.host_ns, |row| row.name.clone()),
            all: self.all,
            covered: self.covered,
            phases: names.has_phase_map().then(|| self.mapped_phases.rows()),
            worded_phases: self.worded_phases.rows(),
        }
    }
}
