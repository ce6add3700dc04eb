//! The questions that a capture is made for.

/// What the user wants to examine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Focus {
    pub cpu: bool,
    pub compute: bool,
    pub memory: bool,
    pub interconnect: bool,
}

impl Focus {
    pub const INTERCONNECT: Self = Self { interconnect: true, ..Self::BASICS };
    pub const BASICS: Self = Self { cpu: false, compute: false, memory: false, interconnect: false };

    pub(super) fn needs_counters(self) -> bool {
        self.compute || self.interconnect
    }
}
