//! The phase of a step that has no label, from its kernels.

use enum_map::EnumMap;

use crate::knowledge::kernels;
use crate::trace::{Category, Id, Ns, Origin, Phase, Trace, Work};

/// cuBLAS takes a tile this narrow only for a product with about as few rows, which are tokens.
const WIDEST_NARROW_TILE: u32 = 16;

/// What a kernel's name says.
pub(super) struct NameHint {
    phase: Option<Phase>,
    has_few_rows: bool,
}

/// Indexed by name.
pub(super) fn hints(trace: &Trace) -> Vec<NameHint> {
    let hint = |(_, name)| NameHint { phase: kernels::phase(name), has_few_rows: has_few_rows(name) };
    trace.work_names.iter().map(hint).collect()
}

/// Whether it multiplies a matrix by a vector, or by a narrow tile such as the `64x8` of `nvjet_tst_64x8_64x16`.
fn has_few_rows(name: &str) -> bool {
    let narrow_side = |part: &str| {
        let (rows, columns) = part.split_once('x')?;
        Some(rows.parse::<u32>().ok()?.min(columns.parse().ok()?))
    };
    let tile = name.strip_prefix("nvjet").and_then(|rest| rest.split('_').find_map(narrow_side));
    name.contains("gemv") || tile.is_some_and(|side| side <= WIDEST_NARROW_TILE)
}

#[derive(Default)]
pub(super) struct PhaseEvidence {
    has_kernel_of: EnumMap<Phase, bool>,
    in_graphs: Ns,
    gemms: u32,
    gemms_with_few_rows: u32,
}

impl PhaseEvidence {
    #[inline]
    pub fn add(&mut self, work: &Work, hints: &[NameHint]) {
        let hint = &hints[work.name.index()];
        if let Some(phase) = hint.phase {
            self.has_kernel_of[phase] = true;
        }
        if work.origin != Origin::Single {
            self.in_graphs += work.span.duration();
        }
        if work.category == Category::Gemm {
            self.gemms += 1;
            self.gemms_with_few_rows += u32::from(hint.has_few_rows);
        }
    }

    pub fn phase(&self, samples_tokens: bool, graph_launches: u32) -> Phase {
        // Engines put the whole model in one graph only for decode.
        let is_one_graph = graph_launches == 1 && self.in_graphs > Ns::ZERO;
        // A prefill's head has few rows too, but its layers do not.
        let has_few_tokens = 2 * self.gemms_with_few_rows > self.gemms;
        match (self.has_kernel_of[Phase::Prefill], self.has_kernel_of[Phase::Decode]) {
            (true, true) => Phase::Mixed,
            (true, false) => Phase::Prefill,
            (false, true) => Phase::Decode,
            (false, false) if samples_tokens && (is_one_graph || has_few_tokens) => Phase::Decode,
            (false, false) => Phase::Unknown,
        }
    }
}
