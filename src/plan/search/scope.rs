//! What one search is about.

use crate::knowledge::hardware::Device;
use crate::plan::study::{Study, WorkloadCase};

/// One workload on one kind of GPU.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub study: &'a Study,
    pub case: &'a WorkloadCase,
    pub device: &'a Device,
}

impl<'a> Search<'a> {
    /// The same search on another device.
    pub fn on(self, device: &'a Device) -> Self {
        Self { device, ..self }
    }

    /// The same search on each compared device that the engine runs on.
    pub fn on_each_device(self) -> impl Iterator<Item = Self> {
        let devices = self.study.devices.compared.iter();
        devices.filter(move |device| device.runs(self.study.engine)).map(move |device| self.on(device))
    }
}
