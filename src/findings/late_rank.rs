//! Ranks wait for one whose GPU work is slower.

use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::knowledge::kernel_names::short_name;
use crate::report::kernels::KernelRow;
use crate::text::{count, duration, percent, quoted};
use crate::trace::{Category, Column, GpuId, Ns};

pub fn find(case: &RuleInput) -> Option<Draft> {
    let analysis = case.analysis;
    let collectives = analysis.collectives.get()?;
    let lost: Ns = collectives.ranks.iter().map(|rank| rank.lateness.by_gpu_ns).sum();
    let worst = collectives.ranks.iter().max_by_key(|rank| rank.lateness.by_gpu_ns)?;
    let (label, share) = (analysis.label(worst.gpu), worst.lateness.by_gpu_ns.share_of(lost));
    // Clearly more than its turn: 75% of two ranks' waiting, 62% of four's.
    let is_one_rank = share >= 0.5 + 0.5 / collectives.ranks.len() as f64;
    let mut evidence = vec![
        format!(
            "Ranks wait inside collectives for one that had work queued but finished it later: {}.",
            case.weigh(lost)
        ),
        format!(
            "{label} causes {} of that, and was the last to arrive in {} of {} collectives.",
            percent(100.0 * share),
            count(worst.lateness.times_late),
            count(collectives.instances)
        ),
    ];
    let kernels = &analysis.kernels.get()?.rows;
    let slowest = kernels
        .iter()
        .filter(|row| row.category.is_compute())
        .map(|row| (excess(row, worst.gpu), row))
        .max_by_key(|(excess, _)| *excess);
    if let Some((excess, row)) = slowest.filter(|(excess, _)| is_one_rank && *excess > Ns::ZERO) {
        evidence.push(format!(
            "The largest difference is in {}: {} more than on the others.",
            quoted(&short_name(&row.name)),
            duration(excess)
        ));
    }
    let longest = case
        .structure
        .waits
        .iter()
        .flat_map(Column::iter)
        .filter(|wait| wait.late == worst.gpu)
        .max_by_key(|wait| wait.by_gpu)?;
    Some(Draft {
        title: if is_one_rank {
            format!("Other ranks wait for {label}, whose GPU work is slower")
        } else {
            "Ranks wait for each other: their GPU work is uneven".into()
        },
        lost,
        place: longest.span.padded(longest.span.duration().scaled(4.0)),
        evidence,
        facts: facts([(Fact::Moe, kernels.iter().any(|row| row.category == Category::Moe))]),
        ..Draft::default()
    })
}

/// Over the mean of the other GPUs that run it.
fn excess(row: &KernelRow, gpu: GpuId) -> Ns {
    let own: Ns = row.gpus.iter().filter(|row| row.gpu == gpu).map(|row| row.durations.tally.total_ns).sum();
    own - (row.durations.tally.total_ns - own).per(row.gpus.len() as u64 - u64::from(own > Ns::ZERO))
}
