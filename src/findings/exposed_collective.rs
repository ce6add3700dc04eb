//! The transfer itself, not hidden behind compute. Only collectives whose ranks were all seen can blame the link.

use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::text::{bytes, counted, duration, listed, percent};
use crate::trace::Ns;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let analysis = case.analysis;
    let collectives = analysis.collectives.get()?;
    let totals = collectives.totals();
    let main = collectives.operations.iter().max_by_key(|row| row.totals.exposed_transfer_ns)?;
    let mut evidence = vec![
        format!(
            "With all ranks present, data was moving and no compute ran for {}. Waiting for late ranks is not included.",
            case.weigh(totals.exposed_transfer_ns)
        ),
        format!(
            "{} of it is {} ({}): {} with {} of transfer on average.",
            percent(main.totals.exposed_transfer_ns.pct_of(totals.exposed_transfer_ns)),
            main.operation,
            listed(&main.backends),
            counted(main.instances, "instance"),
            duration(main.transfer_ns.per(main.instances))
        ),
    ];
    let message = collectives.messages.iter().find(|row| row.operation == main.operation && !row.includes_waiting);
    evidence.extend(message.and_then(|row| {
        Some(format!(
            "Its {} messages reach a bus bandwidth of {}/s.",
            bytes(row.bytes as f64),
            bytes(row.bus_bytes_per_s()?)
        ))
    }));
    let longest = main.longest_transfer;
    if main.instances > 1 && longest.duration().share_of(main.transfer_ns) > 0.5 {
        evidence.push(format!(
            "One instance takes {} of that. If it is the first, it is probably setting up connections.",
            duration(longest.duration())
        ));
    }
    let links = analysis.nvlink.get().into_iter().flatten().filter(|row| row.is_percent);
    let busiest = links.filter_map(|row| row.mean_during).reduce(f64::max);
    evidence.extend(busiest.map(|mean| {
        format!("NVLink carries up to {} of its peak during collectives, waiting included.", percent(mean))
    }));
    let uses = |backend: &str| main.backends.iter().any(|own| own.starts_with(backend));
    let has_kernel = |part: &str| {
        analysis.kernels.get().is_some_and(|kernels| kernels.rows.iter().any(|row| row.name.contains(part)))
    };
    Some(Draft {
        title: format!("The transfer of {} is not hidden behind compute", main.operation),
        lost: totals.exposed_transfer_ns,
        place: longest.padded(longest.duration().scaled(4.0).min(Ns::from_ms(10))),
        evidence,
        facts: facts([
            (Fact::Allreduce, main.operation == "allreduce"),
            (Fact::UnfusedAllreduce, !uses("FlashInfer")),
            (Fact::PlainNccl, uses("NCCL") && !has_kernel("ncclSymk") && !has_kernel("NVLS")),
        ]),
        ..Draft::default()
    })
}
