//! The time of a collective: a latency for each doubling of its ranks, and its bytes over the links that it crosses.

use super::operator::{Bound, Operator};
use super::pricing::Pricer;
use crate::knowledge::units::{Bytes, Flops, Seconds};
use crate::plan::constants::Constant;
use crate::trace::Category;

#[derive(Clone, Copy, PartialEq)]
pub enum Exchange {
    AllReduce,
    /// This stands for a reduce-scatter too. The size is that of the whole.
    AllGather,
    /// The size is what each rank holds.
    AllToAll,
    /// This goes to the next pipeline stage. The ranks are those of the whole replica.
    Send,
}

/// The shares of a collective's size that one rank sends inside its link domain, and over the network.
struct Traffic {
    near: f64,
    far: f64,
}

impl Exchange {
    fn traffic(self, ranks: f64, near_ranks: f64, domains: f64) -> Traffic {
        // Between domains, each rank carries its part of the data on a network port of its own.
        let gather = Traffic { near: (near_ranks - 1.0) / near_ranks, far: (domains - 1.0) / domains / near_ranks };
        match self {
            Self::AllReduce => Traffic { near: 2.0 * gather.near, far: 2.0 * gather.far },
            Self::AllGather => gather,
            Self::AllToAll => Traffic { near: (near_ranks - 1.0) / ranks, far: (ranks - near_ranks) / ranks },
            Self::Send if domains > 1.0 => Traffic { near: 0.0, far: 1.0 },
            Self::Send => Traffic { near: 1.0, far: 0.0 },
        }
    }
}

impl Pricer<'_> {
    pub fn collective(&self, name: &'static str, exchange: Exchange, ranks: u32, size: Bytes) -> Operator {
        let near_ranks = ranks.min(self.device.link_domain);
        let domains = (f64::from(ranks) / f64::from(near_ranks)).ceil();
        let traffic = exchange.traffic(ranks.into(), near_ranks.into(), domains);
        let inside = size * traffic.near / self.device.link(near_ranks);
        let outside = size * traffic.far / self.device.network();
        let inside_share = if self.device.is_on_pcie() { Constant::PcieBandwidth } else { Constant::LinkBandwidth };
        let transfer = inside / self.constants[inside_share] + outside / self.constants[Constant::LinkBandwidth];
        let hops = if exchange == Exchange::Send { 1.0 } else { f64::from(near_ranks).log2() };
        let latency = Seconds::from_us(
            self.constants[Constant::LinkLatencyUs] * hops
                + self.constants[Constant::NetworkLatencyUs] * domains.log2(),
        );
        Operator {
            name,
            category: Some(Category::Collective),
            count: 1.0,
            flops: Flops(0.0),
            bytes: size * (traffic.near + traffic.far),
            floor: inside.max(outside),
            time: transfer + latency,
            bound: if latency > transfer { Bound::Latency } else { Bound::Link },
        }
    }
}
