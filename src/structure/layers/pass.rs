//! The kernels of one step, each with its place in the model.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::knowledge::gemm_names::GemmName;
use crate::knowledge::kernel_signs::{self, Sign, Signs};
use crate::report::layers::LayerRole;
use crate::trace::{Batch, Category, GpuId, Ns, Span, StreamId, Trace, WorkId, WorkName};

#[derive(Clone, Copy)]
pub struct PassKernel {
    pub id: WorkId,
    pub name: WorkName,
    pub category: Category,
    pub signs: Signs,
    pub span: Span,
    stream: StreamId,
    /// A kernel may start early and wait for the one before it on its stream. This leaves that wait out.
    pub time: Ns,
    pub role: LayerRole,
    /// Counts through the step.
    pub layer: Option<u32>,
}

impl PassKernel {
    /// Whether it multiplies matrices, and does not only finish another kernel's product.
    pub fn is_gemm(&self) -> bool {
        self.category == Category::Gemm && !self.signs[Sign::Helper]
    }

    /// Kernels that do the heavy work also name their options, such as a fused activation, so those signs do not count.
    pub fn is_light_with(&self, sign: Sign) -> bool {
        self.signs[sign] && !matches!(self.category, Category::Gemm | Category::Attention | Category::Moe)
    }
}

pub struct ModelPass {
    pub batch: Batch,
    /// In order of their starts.
    pub kernels: Vec<PassKernel>,
    /// The layers in one pass through the model, or 0 where none were found.
    pub layers: u32,
}

impl ModelPass {
    /// Whether the step goes through the model once, so that all of its GEMMs work on the step's tokens.
    pub fn is_single(&self) -> bool {
        self.layers > 0 && self.kernels.iter().all(|kernel| kernel.layer < Some(self.layers))
    }

    /// The kernels of each layer.
    pub fn each_layer(&self) -> impl Iterator<Item = &[PassKernel]> {
        self.kernels.chunk_by(|a, b| a.layer == b.layer).filter(|run| run[0].layer.is_some())
    }

    /// From the label, or else from the grid of a norm between attention and the feed-forward layer.
    pub fn tokens(&self, trace: &Trace) -> Option<u32> {
        self.batch.tokens.or_else(|| {
            let after_attention =
                self.each_layer().next()?.iter().skip_while(|kernel| kernel.role != LayerRole::Output);
            let norm = after_attention.into_iter().find(|kernel| kernel.signs[Sign::BlockPerToken])?;
            u32::try_from(trace.launch_shape(trace.work(norm.id))?.grid.count()).ok()
        })
    }
}

/// Reads each name once.
pub struct KernelReader<'a> {
    trace: &'a Trace,
    signs: HashMap<WorkName, Signs>,
    pub gemms: HashMap<WorkName, GemmName>,
}

impl<'a> KernelReader<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, signs: HashMap::default(), gemms: HashMap::default() }
    }

    /// The kernels among some work of one GPU, with no role yet but their category.
    pub fn read(&mut self, gpu: GpuId, indices: std::ops::Range<usize>) -> Vec<PassKernel> {
        let mut stream_ends: HashMap<StreamId, Ns> = HashMap::default();
        let mut kernels = Vec::new();
        for (index, work) in indices.clone().zip(self.trace.gpu(gpu).work.slice(indices)) {
            let stream_end = stream_ends.entry(work.stream).or_insert(work.span.start);
            let time = (work.span.end - work.span.start.max(*stream_end)).max(Ns::ZERO);
            *stream_end = work.span.end.max(*stream_end);
            if work.category.is_kernel() {
                let name = &self.trace.work_names[work.name];
                if matches!(work.category, Category::Gemm | Category::Moe) {
                    self.gemms.entry(work.name).or_insert_with(|| GemmName::read(name));
                }
                kernels.push(PassKernel {
                    id: WorkId { gpu, index: index as u32 },
                    name: work.name,
                    category: work.category,
                    signs: *self.signs.entry(work.name).or_insert_with(|| kernel_signs::signs(name)),
                    span: work.span,
                    stream: work.stream,
                    time,
                    role: if work.category == Category::Attention {
                        LayerRole::Attention
                    } else {
                        LayerRole::Plain(work.category)
                    },
                    layer: None,
                });
            }
        }
        kernels
    }
}

/// Where several streams each run a pass, their kernels mix, and only one stream's order means anything.
pub fn keep_one_of_parallel_streams(kernels: &mut Vec<PassKernel>) {
    /// From this share of their time beside a GEMM of another stream. A side stream for shared experts gives less.
    const PARALLEL_SHARE: f64 = 0.15;
    let gemms: Vec<_> = kernels.iter().filter(|kernel| kernel.is_gemm()).collect();
    let mut by_stream: BTreeMap<StreamId, Ns> = BTreeMap::new();
    for gemm in &gemms {
        *by_stream.entry(gemm.stream).or_default() += gemm.time;
    }
    let apart = gemms.windows(2).filter(|pair| pair[0].stream != pair[1].stream);
    let overlap: Ns = apart.map(|pair| pair[0].span.clip(pair[1].span).duration()).sum();
    if overlap.share_of(by_stream.values().copied().sum()) >= PARALLEL_SHARE
        && let Some((busiest, _)) = by_stream.into_iter().max_by_key(|(_, time)| *time)
    {
        kernels.retain(|kernel| kernel.stream == busiest);
    }
}
