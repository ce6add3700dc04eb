//! A deployment under a fixed number of clients, each of which sends a request as its last one ends.

use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::Precision;
use crate::knowledge::units::Seconds;
use crate::plan::constants::Constants;
use crate::plan::layout::GpuLayout;
use crate::plan::serving::{Service, largest};
use crate::plan::step::{Pricer, Replica};
use crate::plan::workload::Workload;

pub struct Benchmark {
    pub model: &'static Model,
    pub device: &'static Device,
    pub engine: Engine,
    pub precision: Precision,
    pub workload: Workload,
    pub topology: Topology,
    pub clients: f64,
}

pub enum Topology {
    Aggregated(GpuLayout),
    Disaggregated { prefill: Workers, decode: Workers },
}

#[derive(Clone, Copy)]
pub struct Workers {
    pub layout: GpuLayout,
    pub count: f64,
}

impl Benchmark {
    pub fn predict(&self, constants: &Constants) -> Service {
        let pricer = Pricer::new(self.device, self.engine, constants);
        match self.topology {
            Topology::Aggregated(layout) => self.replica(layout, pricer).aggregated(&self.workload, self.clients),
            Topology::Disaggregated { prefill, decode } => self.predict_disaggregated(prefill, decode, pricer),
        }
    }

    pub fn replica<'a>(&self, layout: GpuLayout, pricer: Pricer<'a>) -> Replica<'a> {
        Replica::new(self.model, layout, self.precision, pricer)
    }

    /// As many clients decode as the prefill workers can keep supplied. The others wait for those workers.
    fn predict_disaggregated(&self, prefill: Workers, decode: Workers, pricer: Pricer) -> Service {
        let workload = &self.workload;
        let prefiller = self.replica(prefill.layout, pricer);
        let decoder = self.replica(decode.layout, pricer);
        let full_batch = (workload.token_budget / workload.uncached()).max(1.0) * prefill.layout.lanes();
        let most_prefills_per_s = prefiller.prefill_only(workload, full_batch).requests_per_s * prefill.count;

        let one_decoder = |decoding: f64| decoder.decode_only(workload, decoding / decode.count);
        let requests_per_s = |decoding: f64| one_decoder(decoding).requests_per_s * decode.count;
        let decoding = largest(self.clients, |decoding| requests_per_s(decoding) <= most_prefills_per_s).unwrap_or(1.0);

        let ahead = prefiller.requests_ahead(decoding / prefill.count) * prefill.count;
        let waiting = Seconds((self.clients - decoding + ahead) / most_prefills_per_s);
        let unloaded_ttft = prefiller.prefill_only(workload, 1.0).ttft + prefiller.handover(workload);
        Service {
            ttft: unloaded_ttft + waiting,
            tpot: one_decoder(decoding).tpot,
            requests_per_s: requests_per_s(decoding),
        }
    }
}
