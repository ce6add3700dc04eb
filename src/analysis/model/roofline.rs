//! Holds each priced part of the work against two yardsticks: the data sheet, and the best that like work does here.
//!
//! Work is alike if memory bounds both, or if the same arithmetic bounds both in the same kind of kernel.

use std::cmp::Reverse;

use crate::knowledge::ceilings::Ceilings;
use crate::report::analysis::Analysis;
use crate::report::layers::{Cost, PhaseLayers, RolePart};
use crate::report::operators::{OperatorKind, OperatorRow, Operators};
use crate::report::roofline::{RoofSide, Roofline, RooflinePoint, Subject};
use crate::report::section::Section;
use crate::trace::{Category, Ns};

/// A kernel takes about this long to fill the GPU and to drain it, however little it does.
pub const KERNEL_START: Ns = Ns::from_us(3);

/// Those with the most time are kept.
const MOST_OPERATORS: usize = 60;

pub struct Floor {
    pub time: Ns,
    pub bound: RoofSide,
}

pub fn floor(cost: Cost, ceilings: &Ceilings) -> Option<Floor> {
    let memory = Ns::rounded(1e9 * cost.bytes / ceilings.bandwidth?.0);
    let compute = if cost.flops > 0.0 { Ns::rounded(1e9 * cost.flops / cost.peak_flops_per_s?) } else { Ns::ZERO };
    Some(if compute > memory {
        Floor { time: compute, bound: RoofSide::Compute }
    } else {
        Floor { time: memory, bound: RoofSide::Memory }
    })
}

pub fn analyse(phases: &[PhaseLayers], analysis: &Analysis, ceilings: &Ceilings) -> Section<Roofline> {
    let Some(bandwidth) = ceilings.bandwidth else {
        return Section::lacking("The file does not say what the GPU can do.", "Choose the GPU under Correct this.");
    };
    let roles = ranked(role_points(phases, ceilings));
    let operators = ranked(operator_points(analysis, ceilings));
    if roles.is_empty() && operators.is_empty() {
        return Section::lacking(
            "The sizes of the work are not known: the trace records no shapes, and no model could be priced.",
            "Give the model and the batch under Correct this, or capture with PyTorch's `record_shapes=True`.",
        );
    }
    Section::Present(Roofline { bytes_per_s: bandwidth.0, roles, operators })
}

fn role_points(phases: &[PhaseLayers], ceilings: &Ceilings) -> Vec<RooflinePoint> {
    let mut points = Vec::new();
    for phase in phases {
        for part in &phase.parts {
            let Some(cost) = part.cost else { continue };
            let Some(floor) = floor(cost, ceilings) else { continue };
            points.push(RooflinePoint {
                subject: Subject::Role { role: part.role, phase: phase.phase },
                kernel: part.kernel.clone(),
                category: part.role.category(),
                runs: part.runs_per_step * phase.steps as f64,
                time_ns: part.time_ns,
                floor_ns: floor.time,
                best_ns: KERNEL_START.scaled(fewest_kernels(part)),
                cost,
                bound: floor.bound,
                place: part.place,
            });
        }
    }
    points
}

/// A projection can be one kernel, however many it has now. Attention and experts have stages that need their own.
fn fewest_kernels(part: &RolePart) -> f64 {
    if part.role.category() == Category::Gemm { 1.0 } else { part.kernel_count }
}

fn operator_points(analysis: &Analysis, ceilings: &Ceilings) -> Vec<RooflinePoint> {
    let rows = analysis.operators.get().map(Operators::over_all_gpus).unwrap_or_default();
    let point = |row: &OperatorRow| {
        let calls = row.count as f64;
        // The few FLOPs of other operators run on the ordinary cores, and memory bounds them anyway.
        let multiplies = matches!(row.kind, OperatorKind::Gemm | OperatorKind::Attention | OperatorKind::Convolution);
        let cost = Cost {
            flops: if multiplies { row.flops? / calls } else { 0.0 },
            bytes: row.bytes? / calls,
            peak_flops_per_s: row
                .precision
                .and_then(|element| ceilings.peak_of(element, &row.kernel))
                .map(|peak| peak.0),
            ..Cost::default()
        };
        let floor = floor(cost, ceilings)?;
        Some(RooflinePoint {
            subject: Subject::Operator { name: row.name.clone(), shapes: row.shapes.brief.clone() },
            kernel: row.kernel.clone(),
            category: row.category,
            runs: calls / analysis.gpus.len() as f64,
            time_ns: row.time_ns.per(row.count),
            floor_ns: floor.time,
            best_ns: KERNEL_START,
            cost,
            bound: floor.bound,
            place: row.place,
        })
    };
    rows.iter().filter_map(point).take(MOST_OPERATORS).collect()
}

/// Each point comes with only its kernels' starts in `best_ns`.
fn ranked(mut points: Vec<RooflinePoint>) -> Vec<RooflinePoint> {
    let yardsticks: Vec<_> = points.iter().filter(|point| point.is_yardstick()).cloned().collect();
    for point in &mut points {
        let best =
            yardsticks.iter().filter(|other| are_alike(point, other)).map(RooflinePoint::efficiency).reduce(f64::max);
        point.best_ns = match best {
            Some(best) if best > 0.0 => (point.best_ns + point.floor_ns.scaled(1.0 / best)).min(point.time_ns),
            _ => point.time_ns,
        };
    }
    points.sort_by_key(|point| Reverse((point.to_win(), point.above_floor())));
    points
}

fn are_alike(one: &RooflinePoint, other: &RooflinePoint) -> bool {
    match (one.bound, other.bound) {
        (RoofSide::Memory, RoofSide::Memory) => true,
        (RoofSide::Compute, RoofSide::Compute) => {
            one.category == other.category && one.cost.peak_flops_per_s == other.cost.peak_flops_per_s
        }
        (RoofSide::Memory, RoofSide::Compute) | (RoofSide::Compute, RoofSide::Memory) => false,
    }
}
