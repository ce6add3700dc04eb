//! What one search is about.

use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::plan::serving::Role;
use crate::plan::study::{Setup, Study, WorkloadCase};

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

    /// Why the engine would refuse to start this setup in this role.
    pub fn objection(self, setup: &Setup, role: Role) -> Option<&'static str> {
        match self.study.engine {
            _ if setup.layout.pp == 1 => None,
            Engine::Sglang if setup.drafts > 0.0 => Some("SGLang does not run PP with speculation."),
            Engine::Vllm if role == Role::Decode => Some("vLLM does not send a KV cache to a decode replica with PP."),
            Engine::Vllm | Engine::Sglang | Engine::Trtllm => None,
        }
    }

    /// A prefill instance drafts nothing, so for that role one number of drafts stands for all.
    pub fn setups_for(self, role: Role) -> impl Iterator<Item = &'a Setup> {
        let setups = &self.study.setups;
        let fewest_drafts = setups.iter().map(|setup| setup.drafts).fold(f64::INFINITY, f64::min);
        let is_distinct = move |setup: &Setup| role != Role::Prefill || setup.drafts == fewest_drafts;
        setups.iter().filter(move |setup| is_distinct(setup) && self.objection(setup, role).is_none())
    }

    /// The most tokens that one request has on a replica in this role.
    pub fn longest_context(self, role: Role) -> f64 {
        let traffic = self.study.traffic.as_ref().and_then(|settings| settings.at_peak(self.case));
        let workload = &self.case.workload;
        match role {
            Role::Prefill => traffic.map_or(workload.input, |traffic| traffic.longest_input()) + 1.0,
            Role::Both | Role::Decode => traffic.map_or(workload.full_length(), |traffic| traffic.longest_request()),
        }
    }

    /// The same search on each compared device that the engine runs on.
    pub fn on_each_device(self) -> impl Iterator<Item = Self> {
        let devices = self.study.devices.compared.iter();
        devices.filter(move |device| device.runs(self.study.engine)).map(move |device| self.on(device))
    }
}
