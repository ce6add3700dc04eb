//! What the three rules about a late host share.

use std::collections::BTreeMap;

use super::RuleInput;
use crate::report::collectives::LateReason;
use crate::report::idle::{ActivityRow, Cause};
use crate::report::steps::LateStep;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::text::{duration, listed, percent};
use crate::trace::{Column, GpuId, Id, Ns, Phase, Span};

const CANDIDATE_STRETCHES: usize = 16;

/// What one cause cost, summed over GPUs.
pub struct Loss<'a> {
    pub cause: Cause,
    pub gaps: Tally,
    /// Other ranks' waiting for the GPUs that had these gaps.
    pub waiting: Ns,
    pub culprits: Vec<&'a ActivityRow>,
}

impl<'a> Loss<'a> {
    pub fn of(case: &RuleInput<'a>, cause: Cause) -> Option<Self> {
        let idle = case.analysis.idle.get()?;
        let waiting = case.structure.waits.iter().flat_map(Column::iter).map(|wait| wait.by_host[cause]).sum();
        let culprits: Vec<_> = idle.culprits.iter().filter(|culprit| culprit.cause == cause).collect();
        (!culprits.is_empty()).then(|| Self { cause, gaps: idle.of(cause), waiting, culprits })
    }

    pub fn total(&self) -> Ns {
        self.gaps.total_ns + self.waiting
    }

    /// "`a` (60%), `b` (25%) and untraced code (10%)".
    pub fn top_culprits(&self) -> String {
        let mut subjects = BTreeMap::<_, Ns>::new();
        self.culprits
            .iter()
            .for_each(|culprit| *subjects.entry(culprit.doing.subject()).or_default() += culprit.gaps.total_ns);
        let top = ranked(subjects, 3, |(_, time)| *time, |(subject, _)| subject.clone());
        let shares = top.into_iter().map(|(subject, time)| (subject, time.pct_of(self.gaps.total_ns)));
        let notable = shares.enumerate().filter(|(place, (_, share))| *place == 0 || *share >= 5.0);
        listed(&notable.map(|(_, (subject, share))| format!("{subject} ({})", percent(share))).collect::<Vec<_>>())
    }

    /// The evidence about other ranks, when their waiting is a real part of the loss.
    pub fn waiting_evidence(&self, case: &RuleInput, phase: Option<Phase>) -> Vec<String> {
        if self.waiting.share_of(self.total()) < 0.05 {
            return Vec::new();
        }
        let waits = format!(
            "On top of that, the other ranks wait for the late one inside collectives for {}. That looks like communication, but it is counted here, as a faster link would not shorten it.",
            case.weigh(self.waiting)
        );
        [Some(waits), late_ranks(case, self.cause, phase)].into_iter().flatten().collect()
    }

    /// A stretch of some dozens of gaps in which one GPU is starved most, and holds the others up if any wait.
    pub fn worst_stretch(&self, case: &RuleInput) -> Span {
        let length = self.gaps.mean().scaled(40.0).clamp(Ns::from_us(200), Ns::from_ms(20));
        let mut losses = foldhash::HashMap::<(i64, GpuId), Ns>::default();
        let mut add = |gpu, span: Span, time| {
            *losses.entry(((span.start - case.window.start).0 / length.0, gpu)).or_default() += time
        };
        for (gpu, gaps) in case.structure.gaps.iter().enumerate() {
            gaps.all
                .iter()
                .filter(|gap| gap.cause == self.cause)
                .for_each(|gap| add(GpuId::from_index(gpu), gap.span, gap.span.duration()));
        }
        case.structure
            .waits
            .iter()
            .flat_map(Column::iter)
            .filter(|wait| wait.by_host[self.cause] > Ns::ZERO)
            .for_each(|wait| add(wait.late, wait.span, wait.by_host[self.cause]));
        let stretch = |index: i64| Span::new(Ns::ZERO, length).shifted(case.window.start + Ns(index * length.0));
        // Of the costliest, the one in which other causes and other late hosts blur the picture least.
        let clarity = |(index, gpu): &(i64, GpuId)| {
            let late: Vec<_> = case.structure.gaps.iter().map(|gaps| gaps.within(stretch(*index), &mut 0).0).collect();
            let own = late[gpu.index()][self.cause];
            own + own - late.iter().map(|time| time.total()).sum()
        };
        let costliest = ranked(losses, CANDIDATE_STRETCHES, |(_, time)| *time, |(key, _)| *key);
        stretch(costliest.into_iter().rev().map(|(key, _)| key).max_by_key(clarity).map_or(0, |(index, _)| index))
    }
}

/// Names the late rank, step by step where it changes.
fn late_ranks(case: &RuleInput, cause: Cause, phase: Option<Phase>) -> Option<String> {
    const LISTED_RUNS: usize = 6;
    let analysis = case.analysis;
    if analysis.capture.get()?.missing_ranks.is_some() {
        return None;
    }
    let steps = analysis.steps.get().into_iter().flat_map(|steps| &steps.late);
    let steps: Vec<_> = steps
        .filter(|step| {
            phase.is_none_or(|phase| step.phase == phase) && step.lateness.reason() == Some(LateReason::Host)
        })
        .collect();
    let runs: Vec<_> = steps.chunk_by(|a, b| a.gpu == b.gpu).collect();
    // Late launches run through whole steps; the other causes strike here and there.
    if cause == Cause::LateLaunch && (2..=LISTED_RUNS).contains(&runs.len()) {
        let describe = |run: &&[&LateStep]| match (run[0].number, run[run.len() - 1].number) {
            (first, last) if first == last => format!("{} in step {first}", analysis.label(run[0].gpu)),
            (first, last) => format!("{} in steps {first} to {last}", analysis.label(run[0].gpu)),
        };
        return Some(format!(
            "The late rank changes: {}. Its host is the reason, not its GPU.",
            listed(&runs.iter().map(describe).collect::<Vec<_>>())
        ));
    }
    let mut caused = BTreeMap::<GpuId, Ns>::new();
    case.structure
        .waits
        .iter()
        .flat_map(Column::iter)
        .for_each(|wait| *caused.entry(wait.late).or_default() += wait.by_host[cause]);
    let total: Ns = caused.values().copied().sum();
    let (label, time) =
        caused.into_iter().max_by_key(|(_, time)| *time).map(|(gpu, time)| (analysis.label(gpu), time))?;
    let lead = if time.share_of(total) >= 0.6 {
        format!("The late rank is {label}")
    } else {
        format!("The ranks take turns being late, {label} most")
    };
    Some(format!(
        "{lead}: its host causes {} of that waiting ({} over all ranks).",
        percent(time.pct_of(total)),
        duration(time)
    ))
}
