//! Repeated runs of small kernels that could be one.

use super::{Draft, RuleInput};
use crate::knowledge::engines::Engine;
use crate::knowledge::fusions;
use crate::knowledge::kernel_names::short_name;
use crate::text::{count, counted, duration, listed, quoted};

const NAMED: usize = 4;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let runs = &case.analysis.triage.get()?.fusions;
    let (main, lost) = (runs.first()?, runs.iter().map(|run| run.saving_ns).sum());
    let mut names: Vec<_> = main.kernels.iter().take(NAMED).map(|name| quoted(&short_name(name))).collect();
    names.extend((main.kernels.len() > NAMED).then(|| format!("{} more", main.kernels.len() - NAMED)));
    let mut evidence = vec![
        format!(
            "If each of {} took only as long as its longest kernel, that would save {}.",
            counted(runs.len() as u64, "repeated run"),
            case.weigh(lost)
        ),
        format!(
            "The costliest comes {} times and takes {} each: {}.",
            count(main.count),
            duration(main.time_ns.per(main.count)),
            listed(&names)
        ),
    ];
    let mut known: Vec<_> = runs.iter().take(3).flat_map(|run| fusions::within(&run.kernels)).collect();
    known.sort_by_key(|fusion| &fusion.name);
    known.dedup_by_key(|fusion| &fusion.name);
    let names: Vec<_> = known.iter().map(|fusion| fusion.name.clone()).collect();
    evidence.extend((!names.is_empty()).then(|| format!("Fused kernels are known for {}.", listed(&names))));
    let switches =
        known.iter().filter_map(|fusion| fusion.vllm.as_ref()).filter(|_| case.adviser.engine == Some(Engine::Vllm));
    Some(Draft {
        title: "Runs of small kernels could be fused".into(),
        lost,
        place: main.first.padded(main.first.duration()),
        evidence,
        advice: switches
            .filter(|switch| !case.adviser.mentions(switch))
            .map(|switch| format!("Set `{switch}` in `pass_config`."))
            .collect(),
        ..Draft::default()
    })
}
