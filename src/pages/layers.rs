//! What ran, one typical layer of each phase, and the rates of its parts.

use super::common::{blocks_of, choice, kernel_cell, share};
use super::setup;
use crate::knowledge::kernel_names::short_name;
use crate::report::Report;
use crate::report::layers::{LayerKernel, LayerRole, PhaseLayers, RolePart};
use crate::report::steps::group_name;
use crate::text::{bytes, capitalised, counted, duration, significant, truncated};
use crate::trace::Ns;
use crate::view::{Alternative, Bar, Block, Cell, Unit, bar, bars, part, table, tile};

/// A kernel with a smaller share of the layer shares its row of the picture with the small kernels beside it.
const OWN_ROW_SHARE: f64 = 0.015;
const MOST_NOTE_CHARS: usize = 36;

pub fn page(report: &Report) -> Vec<Block> {
    let mut blocks = blocks_of(&report.analysis.layers, |layers| {
        let alternative = |phase: &PhaseLayers| {
            Alternative::new(capitalised(&group_name(phase.phase, phase.requests)), phase_blocks(report, phase))
        };
        let mut blocks = choice(layers.phases.iter().map(alternative).collect());
        blocks.push(roles_table(&layers.phases));
        blocks
    });
    blocks.extend(setup::blocks(report));
    blocks
}

fn phase_blocks(report: &Report, phase: &PhaseLayers) -> Vec<Block> {
    let layer: Ns = phase.kernels.iter().map(|kernel| kernel.time_ns).sum();
    let steps = format!("{} on {}", counted(phase.steps, "step"), report.analysis.label(phase.gpu));
    let tiles = vec![
        tile("Layers", phase.count, setup::model_name(report).unwrap_or_else(|| "of an unknown model".into())),
        tile("One layer", layer, counted(phase.kernels.len() as u64, "kernel")),
        tile("Kernel time of a step", phase.step_ns(), steps),
        tile("Tokens in a step", phase.tokens, if phase.tokens.is_some() { "" } else { "not recorded" }),
    ];
    let mut about = "Its kernels in order, at their mean times. Gaps and early starts are left out.".to_owned();
    if report.analysis.collectives.is_present() {
        about += " A collective's time includes its wait for other ranks.";
    }
    vec![Block::Tiles(tiles), Block::Bars(bars("One typical layer", about, picture(phase, layer)))]
}

/// A waterfall: each row begins where the one above it ends.
fn picture(phase: &PhaseLayers, layer: Ns) -> Vec<Bar> {
    let is_small = |kernel: &LayerKernel| {
        matches!(kernel.role, LayerRole::Plain(_)) && kernel.time_ns.share_of(layer) < OWN_ROW_SHARE
    };
    let mut rows = Vec::new();
    let mut elapsed = Ns::ZERO;
    for run in phase.kernels.chunk_by(|a, b| a.role == b.role || is_small(a) && is_small(b)) {
        let time: Ns = run.iter().map(|kernel| kernel.time_ns).sum();
        let role = run[0].role;
        let is_one_role = run.iter().all(|kernel| kernel.role == role);
        let what = match run {
            [kernel] => truncated(&short_name(&kernel.name), MOST_NOTE_CHARS),
            _ => counted(run.len() as u64, "kernel"),
        };
        let whole = phase.parts.iter().find(|part| part.is_in_layer && part.role == role);
        let detail = match whole.and_then(rate) {
            Some(rate) if is_one_role => rate,
            _ => what,
        };
        let parts =
            run.iter().map(|kernel| part(kernel.role.category().title(), kernel.role.category(), kernel.time_ns));
        let label = if is_one_role { role.title() } else { "Small kernels" };
        rows.push(Bar { offset: elapsed.as_f64(), ..bar(label, parts, format!("{} · {detail}", duration(time))) });
        elapsed += time;
    }
    rows
}

fn rate(part: &RolePart) -> Option<String> {
    Some(format!("{}/s · {} TFLOP/s", bytes(1e12 * part.tb_per_s()?), significant(part.tflops_per_s()?)))
}

struct RoleRow<'a> {
    phase: &'a PhaseLayers,
    part: &'a RolePart,
}

fn roles_table(phases: &[PhaseLayers]) -> Block {
    let rows = phases.iter().flat_map(|phase| phase.parts.iter().map(move |part| RoleRow { phase, part }));
    let about =
        "All kernels of a role count together. Rates need the model and the batch, and for attention the context.";
    table(if phases.len() > 1 { "Roles in every phase" } else { "Roles" }, about, rows)
        .csv("layers")
        .keyed("phase", "Phase", |row| row.phase.phase)
        .keyed("role", "Role", |row| Cell::tag(row.part.role.title(), row.part.role.category()))
        .keyed("once_per", "Once per", |row| if row.part.is_in_layer { "layer" } else { "step" })
        .keyed("kernel", "Longest kernel", |row| kernel_cell(&row.part.kernel))
        .keyed("time_ns", "Time", |row| row.part.time_ns)
        .keyed("step_share_pct", "Of the step", |row| share(row.part.step_ns(), row.phase.step_ns()))
        .keyed("stored_bytes", "Weights or cache", |row| {
            Unit::Bytes.of(row.part.cost.map(|cost| cost.stored_bytes).filter(|bytes| *bytes > 0.0))
        })
        .keyed("tb_per_s", "TB/s", |row| Unit::Number.of(row.part.tb_per_s()))
        .keyed("tflops_per_s", "TFLOP/s", |row| Unit::Number.of(row.part.tflops_per_s()))
        .places(|row| row.part.place)
        .block()
}
