//! A trace's steps beside their roofline floor.

use std::cmp::Reverse;

use super::answer::{Action, Answer, Screen};
use super::calibrate::{self, MeanContext};
use super::measured_step::MeasuredStep;
use super::{operators, words};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::precision::{NumberFormat, Precision};
use crate::knowledge::units::Seconds;
use crate::plan::fitted::Preset;
use crate::plan::form::{self, FormReader};
use crate::plan::key::Key;
use crate::plan::layout::GpuLayout;
use crate::plan::scenario::{PlanView, Scenario};
use crate::plan::step::{Operator, Pricer, Replica, total_floor};
use crate::plan::study::read_model;
use crate::report::Report;
use crate::text::{count, significant};
use crate::trace::Category;
use crate::view::{Alternative, Block, Cell, Part, Unavailable, Unit, bar, bars, table};

/// So many groups of decode steps are shown, and so many with prompts.
const MOST_GROUPS: usize = 8;
/// The form accepts no more than this.
const MOST_TP: usize = 128;
/// A floor that is less of the step than this would not show in its bar.
const LEAST_CHARTED_SHARE: f64 = 0.001;

const UNDER_THE_FLOOR: &str =
    "A step is faster than its floor, so the model, precision, layout, batch or context is not what ran.";
const SLOWED_BY_STACKS: &str =
    "The profiler recorded Python stacks, which slows the host. A plan calibrated to this trace inherits that.";

/// The query of the answer's one action is the whole fragment of a calibrated scenario.
pub fn beside_trace(report: &Report, scenario: &Scenario) -> Screen {
    let gpus = &report.analysis.gpus;
    let device = gpus.first().and_then(|gpu| Device::reported_as(gpu.name.as_deref()?));
    let mut groups = form::groups(PlanView::Floor, scenario);
    for field in groups.iter_mut().flat_map(|group| &mut group.fields) {
        match field.key {
            Key::Device => field.default = device.map(|device| device.id.clone()).unwrap_or_default(),
            Key::Tp => field.default = gpus.len().clamp(1, MOST_TP).to_string(),
            _ => {}
        }
    }
    Screen::new(groups, scenario, |form| answer(report, form))
}

fn unavailable(reason: &str, remedy: &str) -> Answer {
    let absence = Unavailable { reason: reason.into(), remedy: Some(remedy.into()) };
    Answer { blocks: vec![Block::Absent(absence)], ..Answer::default() }
}

fn answer(report: &Report, form: &mut FormReader) -> Option<Answer> {
    let groups = match report.analysis.steps.as_result() {
        Ok(steps) => &steps.groups,
        Err(absence) => return Some(Answer { blocks: vec![absence.into()], ..Answer::default() }),
    };
    let device = match Device::find(form.text(Key::Device)) {
        Some(device) if !form.text(Key::Model).is_empty() => device,
        _ => {
            let remedy = "Each step then stands beside the least time that the data sheet allows it.";
            return Some(unavailable("Say which model and GPU ran.", remedy));
        }
    };
    let [tp, dp, ep] = [Key::Tp, Key::Dp, Key::Ep].map(|key| form.whole_number(key));
    let layout = GpuLayout { tp, dp, ep, pp: 1 };
    let model = read_model(form)?;
    let precision = Precision {
        weights: NumberFormat::from_key(form.text(Key::Weights)).unwrap_or(model.format),
        kv: NumberFormat::from_key(form.text(Key::Kv)).unwrap_or_default(),
    };
    let typed_context = form.optional(Key::Context);
    let typed_batch = form.optional(Key::Batch);
    if let Some(objection) = layout.objection(&model) {
        form.refuse(objection.key, objection.sentence);
        return None;
    }
    // A floor must hold whatever the context was, so an unknown one is taken as the least.
    let least_context = typed_context.unwrap_or(1.0);
    let mut steps: Vec<_> =
        groups.iter().filter_map(|group| MeasuredStep::of(group, typed_batch, least_context)).collect();
    steps.sort_by_key(|step| (step.has_prompts(), Reverse(step.group.total_ns)));
    let Some(main_step) = steps.first() else {
        let reason = "The labels of these steps do not say how many tokens each had.";
        return Some(unavailable(reason, "If they are decode steps with no labels, enter their batch."));
    };

    let engine = report.trace.engine.unwrap_or(Engine::Vllm);
    let replica = Replica::new(&model, layout, precision, Pricer::new(device, engine, Preset::Serving.constants()));
    let mut answer = Answer {
        headline: headline(&replica, main_step),
        blocks: vec![comparisons(&replica, &steps)],
        ..Answer::default()
    };
    if steps.iter().any(|step| step.period() < floor(&replica, step)) {
        answer.warnings.push(UNDER_THE_FLOOR.into());
    } else {
        let context = MeanContext::new(typed_context, &steps);
        let plan = calibrate::scenario(form, &replica, &steps, &context);
        answer.actions.push(Action { label: "Plan from this trace".into(), query: plan.to_fragment() });
        answer.warnings.extend(context.warning());
    }
    if report.analysis.capture.get().is_some_and(|capture| capture.has_python_stacks) {
        answer.warnings.push(SLOWED_BY_STACKS.into());
    }
    Some(answer)
}

fn floor(replica: &Replica, step: &MeasuredStep) -> Seconds {
    total_floor(&replica.operators(&step.batch))
}

fn headline(replica: &Replica, step: &MeasuredStep) -> String {
    let floor = floor(replica, step);
    format!(
        "A typical step ({}) takes {}, which is {} times its floor of {}.",
        step.name(),
        words::time(step.period()),
        significant(step.period() / floor),
        words::time(floor)
    )
}

fn comparisons(replica: &Replica, steps: &[MeasuredStep]) -> Block {
    let decodes = steps.iter().filter(|step| !step.has_prompts()).take(MOST_GROUPS);
    let prompts = steps.iter().filter(|step| step.has_prompts()).take(MOST_GROUPS);
    let option = |step: &MeasuredStep| {
        let predicted = replica.operators(&step.batch);
        let rows = category_rows(step, &predicted);
        Alternative::new(step.name(), vec![chart(step, total_floor(&predicted), &rows), category_table(step, rows)])
    };
    Block::Choice(decodes.chain(prompts).map(option).collect())
}

struct CategoryRow {
    category: Option<Category>,
    measured: Seconds,
    floor: Seconds,
}

impl CategoryRow {
    fn name(&self) -> &'static str {
        self.category.map_or("Idle or waiting", Category::title)
    }

    fn part(&self, time: Seconds) -> Part {
        Part { name: self.name().into(), tone: operators::category_tone(self.category), value: time.ns() }
    }

    fn above_floor(&self) -> Seconds {
        self.measured - self.floor
    }
}

fn category_rows(step: &MeasuredStep, predicted: &[Operator]) -> Vec<CategoryRow> {
    let row = |category| CategoryRow {
        category,
        measured: step.time_in(category),
        floor: predicted.iter().filter(|operator| operator.category == category).map(|operator| operator.floor).sum(),
    };
    operators::categories_and_idle().map(row).filter(|row| row.measured + row.floor > Seconds::ZERO).collect()
}

fn chart(step: &MeasuredStep, floor: Seconds, rows: &[CategoryRow]) -> Block {
    let visible_floors = rows.iter().filter(|row| row.floor / step.period() > LEAST_CHARTED_SHARE);
    let both = [
        bar("Measured", rows.iter().map(|row| row.part(row.measured)), words::time(step.period())),
        bar("Floor", visible_floors.map(|row| row.part(row.floor)), words::time(floor)),
    ];
    let about = format!(
        "{} tokens a step. The floor is each operator's time at the data sheet's rates. It takes experts to be chosen \
         evenly.",
        count(step.batch.tokens() as u64)
    );
    Block::Bars(bars("A step beside its floor", about, both))
}

fn category_table(step: &MeasuredStep, mut rows: Vec<CategoryRow>) -> Block {
    rows.sort_by(|a, b| b.above_floor().0.total_cmp(&a.above_floor().0));
    table("By category", "Fused or overlapping kernels count in one category, so another may be below its floor.", rows)
        .column("Category", |row| Cell::Tag(row.name().into(), operators::category_tone(row.category)))
        .column("Measured", |row| row.measured)
        .column("Floor", |row| row.floor)
        .column("Above the floor", |row| Unit::TimeChange.of(row.above_floor().ns()))
        .column("As a share of the step", |row| {
            if row.measured > row.floor {
                Unit::Percent.of(100.0 * (row.above_floor() / step.period()))
            } else {
                Cell::Empty
            }
        })
        .block()
}
