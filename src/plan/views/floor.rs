//! A trace's steps beside their roofline floor, and the scenario that is calibrated to them.

use super::{Answer, Screen, operators, words};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::precision::{Format, Precision};
use crate::knowledge::units::Seconds;
use crate::plan::constants::Preset;
use crate::plan::engine_key;
use crate::plan::form::{self, Reader};
use crate::plan::layout::Layout;
use crate::plan::scenario::{Scenario, View};
use crate::plan::step::pricing::{Operator, Pricer};
use crate::plan::step::{Batch, Replica};
use crate::plan::study::read_model;
use crate::report::Report;
use crate::report::steps::{StepGroup, group_name};
use crate::text::{count, significant};
use crate::trace::{Category, Ns, Phase};
use crate::view::*;

const MOST_GROUPS: usize = 8;

/// For a calibration, where neither the user nor the trace gives a context.
const ASSUMED_CONTEXT: f64 = 1000.0;

/// A step whose GPU works for less of its period than this is waiting for its host.
const BUSY_SHARE: f64 = 0.9;

/// A group of steps, and what one of them worked on.
struct Measured<'a> {
    group: &'a StepGroup,
    batch: Batch,
}

fn seconds(time: Ns) -> Seconds {
    Seconds(time.seconds())
}

impl<'a> Measured<'a> {
    /// None where the labels do not say enough. A mixed step is taken to hold one prompt.
    fn of(group: &'a StepGroup, typed_batch: Option<f64>, context: f64) -> Option<Self> {
        let requests = group.batch_size.map(f64::from);
        let (decodes, prompts, prompt_tokens) = match group.phase {
            // A labelled decode step with no count of tokens verifies drafts, and their number is unknown.
            Phase::Decode if requests.is_some() => (group.mean_tokens.and(requests)?, 1.0, 0.0),
            Phase::Decode | Phase::Unknown => (typed_batch.filter(|_| requests.is_none())?, 1.0, 0.0),
            Phase::Prefill => (0.0, requests?, group.mean_tokens?),
            Phase::Mixed => (requests? - 1.0, 1.0, group.mean_tokens? - (requests? - 1.0)),
        };
        let batch = Batch {
            decodes,
            decode_context: context,
            prompt_tokens,
            prompt_length: prompt_tokens / prompts,
            ..Batch::default()
        };
        let is_sound = decodes >= 0.0 && prompt_tokens >= 0.0 && prompts > 0.0 && batch.tokens() > 0.0;
        (is_sound && group.typical.period_ns > Ns::ZERO).then_some(Self { group, batch })
    }

    fn name(&self) -> String {
        group_name(self.group.phase, self.group.batch_size)
    }

    fn period(&self) -> Seconds {
        seconds(self.group.typical.period_ns)
    }

    /// Idle, or waiting for a late rank.
    fn lost(&self) -> Seconds {
        seconds(self.group.typical.budget.idle_ns + self.group.typical.exposed_wait_ns)
    }

    fn time_in(&self, category: Option<Category>) -> Seconds {
        let typical = &self.group.typical;
        match category {
            None => self.lost(),
            Some(Category::Collective) => seconds(typical.budget.exposed_collective_ns - typical.exposed_wait_ns),
            Some(Category::Copy) => seconds(typical.budget.exposed_copy_ns),
            Some(category) => {
                typical.compute.iter().filter(|part| part.category == category).map(|part| seconds(part.time)).sum()
            }
        }
    }

    fn has_prompts(&self) -> bool {
        self.batch.prompt_tokens > 0.0
    }
}

pub fn beside_trace(report: &Report, scenario: &Scenario) -> Screen {
    let gpus = &report.analysis.gpus;
    let device = gpus.first().and_then(|gpu| Device::reported_as(gpu.name.as_deref()?));
    let mut groups = form::groups(View::Floor, scenario);
    for field in groups.iter_mut().flat_map(|group| &mut group.fields) {
        match &*field.key {
            "device" => field.default = device.map(|device| device.id.clone()).unwrap_or_default(),
            "tp" => field.default = gpus.len().clamp(1, 128).to_string(),
            _ => {}
        }
    }
    let mut form = Reader::new(scenario, &groups);
    let answer = answer(report, &mut form);
    let problems = form.problems;
    Screen { answer: answer.filter(|_| problems.is_empty()), groups, problems }
}

fn absent(reason: &str, remedy: &str) -> Option<Answer> {
    let absence = crate::view::Unavailable { reason: reason.into(), remedy: Some(remedy.into()) };
    Some(Answer { blocks: vec![Block::Absent(absence)], ..Answer::default() })
}

fn answer(report: &Report, form: &mut Reader) -> Option<Answer> {
    let steps = match report.analysis.steps.as_result() {
        Ok(steps) => &steps.groups,
        Err(absence) => return Some(Answer { blocks: vec![absence.into()], ..Answer::default() }),
    };
    let Some(device) = Device::find(form.text("device")).filter(|_| !form.text("model").is_empty()) else {
        return absent(
            "Say which model and GPU ran.",
            "Each step then stands beside the least time that the data sheet allows it.",
        );
    };
    let [tp, dp, ep] = ["tp", "dp", "ep"].map(|key| form.number(key) as u32);
    let (model, layout) = (read_model(form)?, Layout { tp, dp, ep, pp: 1 });
    let [weights, kv] = ["weights", "kv"].map(|key| Format::from_key(form.text(key)));
    let precision = Precision { weights: weights.unwrap_or(model.format), kv: kv.unwrap_or_default() };
    let (context, typed_batch) = (form.optional("context"), form.optional("batch"));
    if let Some((key, objection)) = layout.objection(&model) {
        form.refuse(key, objection);
        return None;
    }
    let mut measured =
        Vec::from_iter(steps.iter().filter_map(|group| Measured::of(group, typed_batch, context.unwrap_or(1.0))));
    measured.sort_by_key(|own| (own.has_prompts(), std::cmp::Reverse(own.group.total_ns)));
    let Some(first) = measured.first() else {
        return absent(
            "The labels of these steps do not say how many tokens each had.",
            "If they are decode steps with no labels, enter their batch.",
        );
    };
    let engine = report.trace.engine.unwrap_or(Engine::Vllm);
    let replica = Replica::new(&model, layout, precision, Pricer::new(device, engine, Preset::Serving.constants()));
    let floor = |own: &Measured| operators::floor(&replica.operators(&own.batch));
    let mut warnings = Vec::new();
    let is_impossible = measured.iter().any(|own| own.period() < floor(own));
    let (actions, assumption) = match is_impossible {
        true => (
            Vec::new(),
            Some(
                "A step is faster than its floor, so the model, precision, layout, batch or context is not what ran."
                    .into(),
            ),
        ),
        false => {
            let (plan, assumption) = calibrated(form, replica, &measured, context);
            (vec![("Plan from this trace".into(), plan.to_fragment())], assumption)
        }
    };
    warnings.extend(assumption);
    if report.analysis.capture.get().is_some_and(|capture| capture.has_python_stacks) {
        warnings.push(
            "The profiler recorded Python stacks, which slows the host. A plan calibrated to this trace inherits that."
                .into(),
        );
    }
    let (decodes, prompts) = measured.split_at(measured.partition_point(|own| !own.has_prompts()));
    let shown = decodes.iter().take(MOST_GROUPS).chain(prompts.iter().take(MOST_GROUPS));
    Some(Answer {
        headline: format!(
            "A typical step ({}) takes {}, which is {} times its floor of {}.",
            first.name(),
            words::time(first.period()),
            significant(first.period() / floor(first)),
            words::time(floor(first))
        ),
        warnings,
        actions,
        blocks: vec![Block::Choice(
            shown.map(|own| (own.name(), comparison(own, &replica.operators(&own.batch)))).collect(),
        )],
        ..Answer::default()
    })
}

fn comparison(measured: &Measured, operators: &[Operator]) -> Vec<Block> {
    let floor =
        |category| operators.iter().filter(|own| own.category == category).map(|own| own.floor).sum::<Seconds>();
    let rows = Category::ALL
        .into_iter()
        .map(Some)
        .chain([None])
        .map(|category| (category, measured.time_in(category), floor(category)));
    let mut rows = Vec::from_iter(rows.filter(|(_, time, floor)| time.0 + floor.0 > 0.0));
    let name = |category: Option<Category>| category.map_or("Idle or waiting", Category::title);
    let tone = |category: Option<Category>| category.map_or("idle".into(), Tone::from);
    let part = |category, time: Seconds| Part { name: name(category).into(), tone: tone(category), value: time.ns() };
    let both = [
        bar("Measured", rows.iter().map(|row| part(row.0, row.1)), words::time(measured.period())),
        bar(
            "Floor",
            rows.iter().filter(|row| row.2 / measured.period() > 0.001).map(|row| part(row.0, row.2)),
            words::time(operators::floor(operators)),
        ),
    ];
    let about = format!(
        "{} tokens a step. The floor is each operator's time at the data sheet's rates. It takes experts to be chosen evenly.",
        count(measured.batch.tokens() as u64)
    );
    let chart = bars("A step beside its floor", about, both);
    rows.sort_by(|a, b| (b.1 - b.2).0.total_cmp(&(a.1 - a.2).0));
    let table = table(
        "By category",
        "Fused or overlapping kernels count in one category, so another may be below its floor.",
        rows,
    )
    .column("Category", |row| Cell::Tag(name(row.0).into(), tone(row.0)))
    .column("Measured", |row| row.1)
    .column("Floor", |row| row.2)
    .column("Above the floor", |row| Unit::TimeChange.of((row.1 - row.2).ns()))
    .column("As a share of the step", |row| {
        Unit::Percent.of((row.1 > row.2).then(|| 100.0 * ((row.1 - row.2) / measured.period())))
    });
    vec![Block::Bars(chart), table.block()]
}

/// The scenario, and what had to be assumed for it.
fn calibrated(
    form: &Reader,
    replica: Replica,
    measured: &[Measured],
    typed_context: Option<f64>,
) -> (Scenario, Option<String>) {
    let prompt = measured.iter().find(|own| own.group.phase == Phase::Prefill).map(|own| own.batch.prompt_length);
    let context = typed_context.or(prompt).unwrap_or(ASSUMED_CONTEXT).round().max(2.0);
    let predicted = |own: &Measured| replica.operators(&Batch { decode_context: context, ..own.batch });
    // Of the sums over all steps, so that the common ones count for most.
    let ratio = |has_prompts: bool, over: &dyn Fn(&Measured) -> Seconds, under: &dyn Fn(&[Operator]) -> Seconds| {
        let steps = || {
            measured
                .iter()
                .filter(|own| own.has_prompts() == has_prompts)
                .map(|own| (own, own.group.typical.count as f64))
        };
        let ratio = steps().map(|(own, count)| over(own) * count).sum::<Seconds>()
            / steps().map(|(own, count)| under(&predicted(own)) * count).sum::<Seconds>();
        if ratio.is_finite() { ratio.clamp(0.01, 1000.0) } else { 1.0 }
    };
    let on_gpu = |all: &[Operator]| operators::total(all, |own| own.category.is_some());
    let decode = ratio(false, &|own| own.period(), &|all| operators::total(all, |_| true));
    let (working, whole) =
        (ratio(true, &|own| own.period() - own.lost(), &on_gpu), ratio(true, &|own| own.period(), &on_gpu));
    let launch = ratio(true, &|own| own.period(), &|all| replica.launching(all.iter().map(|own| own.count).sum()));
    // A host that keeps up shows only that it is at least so fast.
    let (prefill, launch) = if working < BUSY_SHARE * whole { (working, launch) } else { (whole, launch.min(1.0)) };

    let (Layout { tp, dp, ep, .. }, device, engine) =
        (replica.layout, &replica.device().id, engine_key(replica.pricer.engine));
    let (model, gpus, half_output) = (form.text("model"), replica.layout.gpus(), (context / 4.0).ceil().min(250.0));
    let mut plan = Scenario::default().with(&format!(
        "view=size&mode=aggregated&device={device}&engine={engine}&tp={tp}&dp={dp}&ep={ep}&pp=1&gpus={gpus}&ttft=&tpot=\
         &input={}&output={}&weights={}&kv={}&decode_scale={decode:.3}&prefill_scale={prefill:.3}&launch_scale={launch:.3}",
        context - half_output,
        2.0 * half_output,
        replica.precision.weights.key(),
        replica.precision.kv.key()
    ));
    plan.set("model", model);
    plan.set("calibrated_for", format!("{device}/{model}/{engine}"));
    form.scenario.get("config").into_iter().for_each(|config| plan.set("config", config));
    if let Some(own) = measured.iter().find(|own| own.batch.decodes > 0.0) {
        plan.set("concurrency", (own.batch.decodes * f64::from(dp)).to_string());
    }
    let source = if prompt.is_some() { "the length of its prompts" } else { "a guess" };
    let assumption = format!(
        "The trace does not give the context, so the floor leaves out reading the KV cache, and a plan assumes {} tokens, {source}. Enter the mean context for a true figure.",
        count(context as u64)
    );
    (plan, typed_context.is_none().then_some(assumption))
}
