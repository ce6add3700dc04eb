//! MLPerf's results for Wan 2.2.

use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Seconds;
use crate::plan::constants::Constants;
use crate::plan::sheet::{Sheet, SheetLine};
use crate::plan::step::Pricer;
use crate::plan::video::Video;

/// The time that a whole system took for one video.
pub struct VideoResult {
    pub device: &'static Device,
    video: Video,
    time: Seconds,
}

pub fn read(table: &str) -> Result<Vec<VideoResult>, String> {
    let sheet = Sheet::parse(table, &["gpu_id"])?;
    sheet.lines().filter(|line| line.text("scenario") == "SingleStream").map(VideoResult::read).collect()
}

impl VideoResult {
    fn read(line: SheetLine) -> Result<Self, String> {
        // Those that do not report BF16 are NVIDIA's implementation, which runs in FP8.
        let format = if line.text("precision_reported") == "bfloat16" { NumberFormat::Bf16 } else { NumberFormat::Fp8 };
        let video = Video::benchmark(format, line.number("accelerator_count")? as u32);
        let id = line.text("gpu_id");
        let device = Device::find(id).ok_or_else(|| format!("`{id}` is not a known GPU"))?;
        Ok(Self { device, video, time: Seconds(line.number("result")?) })
    }

    /// The predicted time over the measured one.
    pub fn ratio(&self, constants: &Constants) -> f64 {
        self.video.time(&Pricer::new(self.device, Engine::Trtllm, constants)) / self.time
    }
}
