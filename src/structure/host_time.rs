//! Time that a host caused to be lost, by cause.

use std::ops::{AddAssign, Index};

use crate::report::idle::Cause;
use crate::trace::Ns;

/// One time for each of `Cause::BY_HOST`.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostTime {
    pub late_launch: Ns,
    pub host_work: Ns,
    pub sync: Ns,
}

impl HostTime {
    pub fn total(self) -> Ns {
        self.late_launch + self.host_work + self.sync
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self {
            late_launch: self.late_launch.scaled(factor),
            host_work: self.host_work.scaled(factor),
            sync: self.sync.scaled(factor),
        }
    }
}

impl Index<Cause> for HostTime {
    type Output = Ns;

    fn index(&self, cause: Cause) -> &Ns {
        match cause {
            Cause::LateLaunch => &self.late_launch,
            Cause::HostWork => &self.host_work,
            Cause::Sync => &self.sync,
            Cause::Dispatch | Cause::Dependency | Cause::UnrecordedGraph | Cause::Edge | Cause::Unknown => &Ns::ZERO,
        }
    }
}

impl AddAssign for HostTime {
    fn add_assign(&mut self, other: Self) {
        self.late_launch += other.late_launch;
        self.host_work += other.host_work;
        self.sync += other.sync;
    }
}
