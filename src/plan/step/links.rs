//! The time of a collective: a latency for each doubling of its ranks, and its bytes over the links that it crosses.

use super::pricing::{Bound, Operator, Pricer};
use crate::knowledge::units::{Bytes, Flops, Seconds};
use crate::plan::constants::Constant;
use crate::trace::Category;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    AllReduce,
    /// Reduce-scatter too. The size is that of the whole.
    AllGather,
    /// The size is what each rank holds.
    AllToAll,
    /// To the next pipeline stage, of a replica with that many ranks.
    Send,
}

impl Pricer<'_> {
    pub fn collective(&self, name: &'static str, pattern: Pattern, ranks: u32, size: Bytes) -> Operator {
        let near_ranks = ranks.min(self.device.link_domain);
        let (all, near) = (f64::from(ranks), f64::from(near_ranks));
        let domains = (all / near).ceil();
        // Between domains, each rank carries its own part of the data on its own network port.
        let gather = ((near - 1.0) / near, (domains - 1.0) / domains / near);
        let (near_share, far_share) = match pattern {
            Pattern::AllReduce => (2.0 * gather.0, 2.0 * gather.1),
            Pattern::AllGather => gather,
            Pattern::AllToAll => ((near - 1.0) / all, (all - near) / all),
            Pattern::Send if domains > 1.0 => (0.0, 1.0),
            Pattern::Send => (1.0, 0.0),
        };
        let (inside, outside) =
            (size * near_share / self.device.link(near_ranks), size * far_share / self.device.network());
        let inside_share = if self.device.is_on_pcie() { Constant::PcieBandwidth } else { Constant::LinkBandwidth };
        let transfer = inside / self.constants[inside_share] + outside / self.constants[Constant::LinkBandwidth];
        let hops = if pattern == Pattern::Send { 1.0 } else { near.log2() };
        let latency = Seconds::from_us(
            self.constants[Constant::LinkLatency] * hops + self.constants[Constant::NetworkLatency] * domains.log2(),
        );
        Operator {
            name,
            category: Some(Category::Collective),
            count: 1.0,
            flops: Flops(0.0),
            bytes: size * (near_share + far_share),
            floor: inside.max(outside),
            time: transfer + latency,
            bound: if latency > transfer { Bound::Latency } else { Bound::Link },
        }
    }
}
