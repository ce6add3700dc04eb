//! The operator and source line that launched each hot kernel.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::knowledge::labels;
use crate::report::kernels::{KernelRow, Kernels};
use crate::report::triage::OriginRow;
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Id, Label, Ns, Origin, Process, Trace, Work};

const HOT_KERNELS: usize = 25;

/// About this many runs of each kernel are traced back, evenly spaced. Tracing all would walk every Python stack.
const SAMPLES: u64 = 2000;

/// The code that launched a kernel.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct LaunchSite<'a> {
    in_graph: bool,
    operator: Option<&'a str>,
    source: Option<&'a str>,
}

struct HotKernel<'a> {
    row: &'a KernelRow,
    /// One run in this many is traced back.
    stride: u64,
    time_by_site: BTreeMap<LaunchSite<'a>, Ns>,
}

impl<'a> HotKernel<'a> {
    fn new(row: &'a KernelRow) -> Self {
        // The stride is odd, since a kernel is often launched from two places in turn.
        let stride = (row.durations.tally.count / SAMPLES) | 1;
        Self { row, stride, time_by_site: BTreeMap::new() }
    }

    fn into_row(self) -> OriginRow {
        let sampled_time: Ns = self.time_by_site.values().copied().sum();
        let (site, time) = self.time_by_site.into_iter().max_by_key(|(_, time)| *time).unwrap_or_default();
        OriginRow {
            kernel: self.row.name.clone(),
            category: self.row.category,
            time_ns: self.row.durations.running_ns(),
            operator: site.operator.map(|name| labels::grouped(name).into()),
            source: site.source.map(Into::into),
            in_graph: site.in_graph,
            share_pct: time.pct_of(sampled_time),
        }
    }
}

#[inline(never)]
pub fn trace_back(scope: Scope, kernels: &Kernels) -> Vec<OriginRow> {
    let trace = scope.trace;
    let mut hot: Vec<_> = kernels.rows.iter().take(HOT_KERNELS).map(HotKernel::new).collect();
    let hot_index_of_name: Vec<_> =
        trace.work_names.iter().map(|(_, name)| hot.iter().position(|kernel| kernel.row.name == name)).collect();
    // Other names count down too, though never to zero. That spares each kernel a branch that no processor can predict.
    let mut runs_to_skip: Vec<_> = hot_index_of_name.iter().map(|index| index.map_or(u64::MAX, |_| 0)).collect();
    let mut sites = SiteFinder { trace, is_step_label: HashMap::default() };
    for gpu in &trace.gpus {
        let process = trace.process_of(gpu);
        scope.work(gpu).for_each(|work| {
            let to_skip = &mut runs_to_skip[work.name.index()];
            if *to_skip == 0
                && let Some(index) = hot_index_of_name[work.name.index()]
            {
                let kernel = &mut hot[index];
                *kernel.time_by_site.entry(sites.site_of(process, work)).or_default() += work.span.duration();
                *to_skip = kernel.stride;
            }
            *to_skip -= 1;
        });
    }
    hot.into_iter().map(HotKernel::into_row).collect()
}

struct SiteFinder<'a> {
    trace: &'a Trace,
    /// Each distinct name is parsed once.
    is_step_label: HashMap<Label, bool>,
}

impl<'a> SiteFinder<'a> {
    fn site_of(&mut self, process: &Process, work: &Work) -> LaunchSite<'a> {
        let Some(owner) = Owner::of(process, work) else { return LaunchSite::default() };
        let names = &self.trace.labels;
        // Under `emit_nvtx`, operators are NVTX ranges.
        let operator = owner.operator().or_else(|| owner.annotations().find(|range| !self.is_step(range.name)));
        LaunchSite {
            in_graph: work.origin != Origin::Single,
            operator: operator.map(|range| &names[range.name]),
            source: owner.frames().map(|frame| &names[frame.name]).find(|frame| labels::is_own_code(frame)),
        }
    }

    fn is_step(&mut self, name: Label) -> bool {
        *self.is_step_label.entry(name).or_insert_with(|| labels::step(&self.trace.labels[name]).is_some())
    }
}
