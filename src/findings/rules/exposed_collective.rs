//! The transfer itself, not hidden behind compute. Only collectives whose ranks were all seen can blame the link.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::report::analysis::Analysis;
use crate::report::collectives::{Collectives, OperationRow};
use crate::text::{bytes, counted, duration, listed, percent};
use crate::trace::Ns;

pub const RULE: Rule = Rule {
    id: "exposed-collective",
    nature: Nature::Loss,
    takes_from: &[],
    find,
    facts: &[ALLREDUCE, UNFUSED_ALLREDUCE, PLAIN_NCCL],
};

const ALLREDUCE: Fact = Fact("allreduce");
const UNFUSED_ALLREDUCE: Fact = Fact("unfused_allreduce");
/// NCCL runs without its symmetric-memory or NVLink SHARP kernels.
const PLAIN_NCCL: Fact = Fact("plain_nccl");
const MOST_PADDING: Ns = Ns::from_ms(10);

fn find(input: &RuleInput) -> Option<Draft> {
    let collectives = input.analysis.collectives.get()?;
    let lost = collectives.totals().exposed_transfer_ns;
    let known = collectives.operations.iter().filter(|row| row.totals.is_split());
    let main = known.max_by_key(|row| row.totals.exposed_transfer_ns)?;
    let mut evidence = vec![
        format!(
            "Data was moving and no compute ran for {}. Waiting for late ranks is not included.",
            input.with_share(lost)
        ),
        format!(
            "{} of it is {} ({}): {} with {} of transfer on average.",
            percent(main.totals.exposed_transfer_ns.pct_of(lost)),
            main.operation,
            listed(&main.backends),
            counted(main.instances, "instance"),
            duration(main.transfer_ns.per(main.instances))
        ),
    ];
    evidence.extend(bandwidth_evidence(collectives, main));
    let longest = main.longest_transfer;
    if main.instances > 1 && longest.duration().share_of(main.transfer_ns) > 0.5 {
        evidence.push(format!(
            "One instance takes {} of that. If it is the first, it is probably setting up connections.",
            duration(longest.duration())
        ));
    }
    evidence.extend(link_evidence(input.analysis));
    evidence.extend(collectives.assumption());
    let uses = |backend: &str| main.backends.iter().any(|used| used.starts_with(backend));
    let has_fast_nccl = input.has_kernel(|name| name.contains("ncclSymk") || name.contains("NVLS"));
    Some(Draft {
        title: format!("The transfer of {} is not hidden behind compute", main.operation),
        lost,
        // A replay would also shorten the collectives that lack a rank, whose time may be waiting.
        fix: (collectives.totals().incomplete == 0)
            .then(|| Fix::new("At most, with all transfer hidden", Change::Link(0.0))),
        place: longest.padded(longest.duration().scaled(4.0).min(MOST_PADDING)),
        evidence,
        facts: holding([
            (ALLREDUCE, main.operation == "allreduce"),
            (UNFUSED_ALLREDUCE, !uses("FlashInfer")),
            (PLAIN_NCCL, uses("NCCL") && !has_fast_nccl),
        ]),
        ..Draft::default()
    })
}

fn bandwidth_evidence(collectives: &Collectives, main: &OperationRow) -> Option<String> {
    let message = collectives.messages.iter().find(|row| row.operation == main.operation && !row.includes_waiting)?;
    let rate = bytes(message.bus_bytes_per_s()?);
    Some(format!("Its {} messages reach a bus bandwidth of {rate}/s.", bytes(message.bytes as f64)))
}

fn link_evidence(analysis: &Analysis) -> Option<String> {
    let links = analysis.nvlink.get()?.iter().filter(|row| row.is_percent);
    let busiest = links.filter_map(|row| row.mean_during).reduce(f64::max)?;
    Some(format!("NVLink carries up to {} of its peak during collectives, waiting included.", percent(busiest)))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{ALL_REDUCE, Export, GEMM};

    // GPU 0  ######====######====
    // GPU 1  ######====######====
    #[test]
    fn every_transfer_that_runs_alone_is_lost() {
        let export = Export::new();
        for rank in 0..2 {
            export.rank(rank);
            for round in 0..20 {
                let start = 100 + round * 1000;
                export.launch(round * 4, start..start + 600, GEMM);
                export.launch(round * 4 + 2, start + 600..start + 1000, ALL_REDUCE);
            }
        }
        assert_eq!(finding(&findings_of(&export), "exposed-collective").impact_ms, Some(20.0 * 400.0 / 1000.0));
    }
}
