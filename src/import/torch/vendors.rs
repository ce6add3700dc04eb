//! Devices other than NVIDIA's and AMD's: which are read, and how their events differ.

use super::record::KinetoEvent;
use crate::trace::CallKind;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OtherVendor {
    /// Any backend that plugs into PyTorch from outside.
    PlugIn,
    Xpu,
    Gaudi,
    Ascend,
    Mtia,
}

impl OtherVendor {
    /// The vendor that an event gives away.
    pub fn of(event: &KinetoEvent) -> Option<Self> {
        match event.category.bytes() {
            b"privateuse1_runtime" | b"privateuse1_driver" => Some(Self::PlugIn),
            b"xpu_runtime" | b"xpu_driver" => Some(Self::Xpu),
            b"hpu_op" => Some(Self::Gaudi),
            b"mtia_runtime" | b"mtia_ccp_events" => Some(Self::Mtia),
            b"async_npu" => Some(Self::Ascend),
            // Ascend's device events have no category, only a process with this name and a type of task.
            _ if event.args.name.bytes() == b"Ascend Hardware" || !event.args.task_type.bytes().is_empty() => {
                Some(Self::Ascend)
            }
            _ => None,
        }
    }

    pub fn device(self) -> &'static str {
        match self {
            Self::PlugIn => "a PyTorch plug-in device (PrivateUse1)",
            Self::Xpu => "an Intel GPU (XPU)",
            Self::Gaudi => "an Intel Gaudi (HPU)",
            Self::Ascend => "a Huawei Ascend NPU",
            Self::Mtia => "a Meta MTIA",
        }
    }

    /// These two record tasks, waits and whole programs on the device, where the analyses need kernels on streams.
    pub fn is_refused(self) -> bool {
        matches!(self, Self::Ascend | Self::Mtia)
    }

    pub fn caveat(self) -> String {
        format!(
            "This trace is of {}. Its times are read as recorded, but kernel categories and advice are made for CUDA \
             and ROCm, and may not apply.",
            self.device()
        )
    }
}

/// Intel's runtime and driver, where their names would mislead a reader of CUDA's. All their copies are queued.
pub fn call_kind(name: &str) -> Option<CallKind> {
    if name.starts_with("urEnqueueUSMMemcpy") || name.starts_with("zeCommandListAppendMemoryCopy") {
        Some(CallKind::AsyncCopy)
    } else if matches!(name, "urQueueFinish" | "urEventWait") {
        Some(CallKind::Sync)
    } else {
        None
    }
}
