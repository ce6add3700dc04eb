//! Joins the passes of one round of speculative decoding into one step.
//!
//! In a round the draft model proposes tokens, in one pass or several, and the target model verifies them. Most draft
//! models then catch up with the target in one more pass, as they also do after a prefill. So:
//!
//! 1. Each pass of the draft model is settled as proposing or catching up, where its label does not say which.
//! 2. Proposals join the verify pass that follows them, and a catch-up joins the step before it.

use super::marks::{Mark, outermost};
use crate::knowledge::labels::{LabelSource, Pass};
use crate::stats::median_count;
use crate::trace::Phase;

/// The steps that an engine marks on one thread.
pub(super) fn of_engine(marks: &[Mark]) -> Vec<Mark> {
    let of_engine = |mark: &Mark| mark.is_from(LabelSource::Engine);
    let speculates = marks.iter().any(|mark| of_engine(mark) && mark.label.pass != Pass::Whole);
    let counts = |mark: &Mark| of_engine(mark) || (speculates && mark.label.pass != Pass::Whole);
    let mut passes = outermost(marks.iter().copied().filter(counts));
    let has_target_pass = passes.iter().any(|mark| matches!(mark.label.pass, Pass::Whole | Pass::Verify));
    if !speculates || !has_target_pass {
        return passes;
    }
    settle_drafts(&mut passes);
    settle_decodes(&mut passes);
    join(passes)
}

/// A capture ends with a whole round, so the last pass shows whether this draft model catches up.
fn settle_drafts(passes: &mut [Mark]) {
    let catches_up = passes.last().is_some_and(|last| last.label.pass == Pass::Draft)
        || passes.iter().any(|mark| mark.label.pass == Pass::CatchUp);
    for index in 0..passes.len() {
        // The pass of the target model that this one may catch up with.
        let target = match passes[..index].last() {
            Some(last) if catches_up && matches!(last.label.pass, Pass::Whole | Pass::Verify) => Some(last.label),
            _ => None,
        };
        let mark = &mut passes[index];
        // Older labels give the draft model's prefill the very name of the target's.
        let repeats_prefill =
            mark.phase() == Phase::Prefill && target.is_some_and(|target| target.batch == mark.label.batch);
        if repeats_prefill || (mark.label.pass == Pass::Draft && target.is_some()) {
            mark.label.pass = Pass::CatchUp;
        } else if mark.label.pass == Pass::Draft {
            mark.label.pass = Pass::Propose;
        }
    }
}

/// Older labels call each proposal a decode. An engine may also decode without speculation for a while, so a verify
/// pass takes no more of those before it than is usual.
fn settle_decodes(passes: &mut [Mark]) {
    let is_decode = |mark: &Mark| mark.label.pass == Pass::Whole && mark.phase() == Phase::Decode;
    let is_verify = |mark: &Mark| mark.label.pass == Pass::Verify;
    let decodes_before_verify = |round: &[Mark]| {
        let (last, before) = round.split_last()?;
        is_verify(last).then(|| before.iter().rev().take_while(|mark| is_decode(mark)).count() as u64)
    };
    let Some(usual) = median_count(passes.split_inclusive(is_verify).filter_map(decodes_before_verify)) else { return };
    // This includes the proposals of a last round that the capture cut.
    for before_verify in passes.split_mut(is_verify) {
        for mark in before_verify.iter_mut().rev().take(usual as usize).take_while(|mark| is_decode(mark)) {
            mark.label.pass = Pass::Propose;
        }
    }
}

/// A draft pass whose round has no pass of the target model was cut by the capture, and is left out.
fn join(passes: Vec<Mark>) -> Vec<Mark> {
    let mut steps: Vec<Mark> = Vec::new();
    let mut first_proposal = None;
    for mut mark in passes {
        match mark.label.pass {
            Pass::Propose | Pass::Draft => {
                first_proposal.get_or_insert(mark.span);
            }
            Pass::CatchUp => {
                if let Some(step) = steps.last_mut()
                    && first_proposal.is_none()
                {
                    step.span = step.span.hull(mark.span);
                }
            }
            Pass::Whole | Pass::Verify => {
                if let Some(proposal) = first_proposal.take() {
                    mark.span = mark.span.hull(proposal);
                }
                steps.push(mark);
            }
        }
    }
    steps
}
