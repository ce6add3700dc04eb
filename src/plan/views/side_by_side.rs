//! The same step on several GPUs.

use super::answer::Basis;
use super::trust::range;
use super::{operators, words};
use crate::knowledge::hardware::Device;
use crate::knowledge::units::Seconds;
use crate::plan::fitted::ErrorBand;
use crate::plan::step::{Memory, Operator, total_floor, total_time, total_time_where};
use crate::view::{Alternative, Bar, Block, Unit, bar, bars, table};

const MOST_BARS: usize = 12;
const MOST_COLUMNS: usize = 6;
const ABOUT: &str = "The form's list of GPUs to compare decides which are here.";

/// A predicted step on one GPU.
pub struct DeviceStep<'a> {
    pub device: &'a Device,
    pub basis: Basis,
    pub band: Option<ErrorBand>,
    pub operators: Vec<Operator>,
    pub memory: Memory,
}

impl DeviceStep<'_> {
    pub fn time(&self) -> Seconds {
        total_time(&self.operators)
    }

    pub fn likely_range(&self) -> Option<String> {
        range(self.band, Unit::Time, self.time().ns())
    }

    fn bar(&self) -> Bar {
        let time = words::time(self.time());
        let note = if self.memory.fits() { time } else { format!("does not fit, {time}") };
        bar(&*self.device.name, operators::parts(&self.operators), note)
    }
}

/// The first step is the main device's, and stays first. Then come those that fit in memory, from the quickest on.
pub fn block(mut steps: Vec<DeviceStep>) -> Block {
    if let [_, others @ ..] = &mut steps[..] {
        others.sort_by(|a, b| b.memory.fits().cmp(&a.memory.fits()).then(a.time().0.total_cmp(&b.time().0)));
    }
    let chart = bars("The same step on other GPUs", ABOUT, steps.iter().take(MOST_BARS).map(DeviceStep::bar));
    Block::Choice(vec![
        Alternative::new("By GPU", vec![Block::Bars(chart), step_times(&steps)]),
        Alternative::new("By GPU and operator", vec![operator_times(&steps)]),
    ])
}

fn step_times(steps: &[DeviceStep]) -> Block {
    table("Step times", "", steps)
        .keyed("gpu", "GPU", |step| &*step.device.name)
        .keyed("basis", "Basis", |step| step.basis)
        .keyed("time", "Time", |step| step.time())
        .keyed("likely_range", "Likely range", |step| step.likely_range())
        .keyed("floor", "Floor", |step| total_floor(&step.operators))
        .keyed("free_memory", "Free memory", |step| Unit::Memory.of(step.memory.free().0))
        .keyed("verdict", "Verdict", |step| operators::verdict(&step.operators))
        .csv("step_times")
        .block()
}

fn operator_times(steps: &[DeviceStep]) -> Block {
    let mut names = Vec::new();
    for operator in steps.iter().flat_map(|step| &step.operators) {
        if !names.contains(&operator.name) {
            names.push(operator.name);
        }
    }
    let mut times = table("Operator times", ABOUT, names).column("Operator", |name| *name);
    for step in steps.iter().take(MOST_COLUMNS) {
        times = times
            .column(&step.device.name, |name| total_time_where(&step.operators, |operator| operator.name == *name));
    }
    times.block()
}
