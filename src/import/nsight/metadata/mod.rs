//! The small tables: versions, capture settings, diagnostics, and which device is which.

mod streams;

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::export::OpenExport;
use crate::import::builder::ShardBuilder;
use crate::knowledge::engines::settings::VARIABLES;
use crate::text::truncated;
use crate::trace::{
    ComputeCapability, Counter, Defect, Diagnostic, DiagnosticSeverity, Hardware, Ns, SmLimits, TraceFile,
};

const SETTINGS_TABLES: [&str; 4] =
    ["META_DATA_EXPORT", "EXPORT_META_DATA", "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"];

/// The settings that name a user or a machine.
const IDENTITIES: [&str; 5] = ["USER_NAME", "DEVICE_DISPLAY_NAME", "EXPORT_HOST", "EXPORT_USER", "Hostname"];

const VERSION_CHARS: usize = 20;
const VARIABLE_CHARS: usize = 80;
const DIAGNOSTIC_CHARS: usize = 400;

const SEVERITY_WARNING: i64 = 2;
const SEVERITY_ERROR: i64 = 3;

/// The low byte of a counter's source is Nsight's number for its GPU.
const GPU_OF_SOURCE: i64 = 0xff;

pub fn read_settings(export: &OpenExport, file: &mut TraceFile) {
    for table in SETTINGS_TABLES {
        let names = [table];
        let Some(mut query) = export.query(&names) else { continue };
        let name = query.column("name");
        let value = query.column("value");
        export.each_row(&query, |row| {
            if let (Some(name), Some(value)) = (row.text(name), row.text(value)) {
                apply_setting(file, &name, value);
            }
        });
    }
    let start = read_start(export);
    file.epoch = start.epoch;
    file.local_start = start.local;
    file.log = streams::read_log(export, file.local_start.as_deref());
    file.diagnostics = read_diagnostics(export);
}

#[derive(Default)]
pub struct SessionStart {
    pub epoch: Option<Ns>,
    local: Option<String>,
}

pub fn read_start(export: &OpenExport) -> SessionStart {
    let mut start = SessionStart::default();
    if let Some(mut query) = export.query(&["TARGET_INFO_SESSION_START_TIME"]) {
        let epoch = query.column("utcEpochNs");
        let local = query.column("localTime");
        export.each_row(&query, |row| start = SessionStart { epoch: row.int(epoch).map(Ns), local: row.text(local) });
    }
    start
}

fn apply_setting(file: &mut TraceFile, name: &str, value: String) {
    // A name may have a prefix, as `PROCESS_0:COMMAND` has.
    match name.rsplit(':').next().unwrap_or_default() {
        "EXPORT_SCHEMA_VERSION" => file.version = Some(format!("schema {}", truncated(&value, VERSION_CHARS))),
        "EXPORT_PRODUCT_NAME" => file.is_synthetic = value.starts_with("Stallscope"),
        key if key == "COMMAND" || key.starts_with("ARGUMENT_") => file.command.push(value),
        "ENVIRONMENT_VARIABLE" if value.split_once('=').is_some_and(|(name, _)| VARIABLES.contains(&name)) => {
            file.environment.push(truncated(&value, VARIABLE_CHARS));
        }
        key if IDENTITIES.contains(&key) => {
            if key == "Hostname" {
                file.host = Some(value.clone());
            }
            let without_domain = value.split('.').next().unwrap_or_default().to_owned();
            file.identities.extend([value, without_domain]);
        }
        _ => {}
    }
}

fn read_diagnostics(export: &OpenExport) -> Vec<Diagnostic> {
    let Some(mut query) = export.query(&["DIAGNOSTIC_EVENT"]) else { return Vec::new() };
    let severity = query.column("severity");
    let text = query.column("text");
    let mut counts = BTreeMap::new();
    export.each_row(&query, |row| {
        let text = truncated(&row.text(text).unwrap_or_default(), DIAGNOSTIC_CHARS);
        let severity = match row.int(severity) {
            Some(SEVERITY_ERROR) => DiagnosticSeverity::Error,
            Some(SEVERITY_WARNING) => DiagnosticSeverity::Warning,
            _ if text.contains("dropped") => DiagnosticSeverity::Warning,
            _ => DiagnosticSeverity::Info,
        };
        *counts.entry((severity, text)).or_insert(0) += 1;
    });
    counts.into_iter().map(|((severity, text), count)| Diagnostic { severity, text, count }).collect()
}

/// Gives each GPU its physical device, and each device its counters.
pub fn attach_hardware(export: &OpenExport, builder: &mut ShardBuilder, counters: Vec<Counter>) {
    let mut devices = Devices::default();
    devices.read_properties(export);
    devices.read_visibility(export);
    for counter in counters {
        devices.by_number.entry(counter.source_id & GPU_OF_SOURCE).or_default().counters.push(counter);
    }
    let mut added = HashMap::default();
    for id in builder.trace().gpu_ids() {
        let trace = builder.trace();
        let gpu = trace.gpu(id);
        let number = devices.number_of(trace.process_of(gpu).pid, gpu.device);
        if let Some(hardware) = devices.by_number.remove(&number) {
            added.insert(number, builder.add_hardware(hardware));
        }
        builder.gpu_mut(id).hardware = added.get(&number).copied();
    }
    let has_samples = |device: &&Hardware| device.counters.iter().any(|counter| !counter.samples.is_empty());
    let unmapped = devices.by_number.values().filter(has_samples).count();
    builder.trace().defects.count(Defect::UnmappedCounter, unmapped as u64);
}

/// Nsight numbers GPUs in bus order, which need not be the order of the CUDA ordinals that a process sees.
#[derive(Default)]
struct Devices {
    by_number: HashMap<i64, Hardware>,
    number_by_ordinal: HashMap<i64, i64>,
    number_by_pid_and_ordinal: HashMap<(i64, i64), i64>,
}

impl Devices {
    fn read_properties(&mut self, export: &OpenExport) {
        let Some(mut query) = export.query(&["TARGET_INFO_GPU"]) else { return };
        let number = query.first_of(&["id", "deviceId"]);
        let name = query.column("name");
        let memory = query.column("totalMemory");
        let bandwidth = query.column("memoryBandwidth");
        let ordinal = query.column("cuDevice");
        let sm_count = query.column("smCount");
        let major = query.column("computeMajor");
        let minor = query.column("computeMinor");
        let clock = query.column("clockRate");
        let warp_size = query.column("threadsPerWarp");
        let warps = query.column("maxWarpsPerSm");
        let blocks = query.column("maxBlocksPerSm");
        let registers = query.column("maxRegistersPerSm");
        let shared = query.column("maxShmemPerSm");
        export.each_row(&query, |row| {
            let Some(number) = row.int(number) else { return };
            let unsigned = |column| row.int(column).and_then(|value| u64::try_from(value).ok());
            // Nsight writes 0 for what it does not know.
            let amount = |column| unsigned(column).filter(|value| *value > 0);
            let count = |column| u32::try_from(amount(column)?).ok();
            let hardware = Hardware {
                name: row.text(name),
                memory_bytes: unsigned(memory),
                memory_bytes_per_s: unsigned(bandwidth),
                sm_count: count(sm_count),
                capability: count(major).map(|major| ComputeCapability { major, minor: count(minor).unwrap_or(0) }),
                peak_clock_hz: amount(clock),
                sm_limits: SmLimits {
                    threads_per_warp: count(warp_size),
                    threads: count(warps).zip(count(warp_size)).and_then(|(warps, size)| warps.checked_mul(size)),
                    blocks: count(blocks),
                    registers: count(registers),
                    shared_bytes: count(shared),
                },
                ..Hardware::default()
            };
            self.by_number.insert(number, hardware);
            if let Some(ordinal) = row.int(ordinal) {
                self.number_by_ordinal.insert(ordinal, number);
            }
        });
    }

    fn read_visibility(&mut self, export: &OpenExport) {
        let Some(mut query) = export.query(&["TARGET_INFO_CUDA_DEVICE"]) else { return };
        let pid = query.column("pid");
        let ordinal = query.column("cudaId");
        let number = query.column("gpuId");
        export.each_row(&query, |row| {
            if let (Some(pid), Some(ordinal), Some(number)) = (row.int(pid), row.int(ordinal), row.int(number)) {
                self.number_by_pid_and_ordinal.insert((pid, ordinal), number);
            }
        });
    }

    fn number_of(&self, pid: i64, ordinal: i64) -> i64 {
        let for_process = self.number_by_pid_and_ordinal.get(&(pid, ordinal));
        for_process.or(self.number_by_ordinal.get(&ordinal)).copied().unwrap_or(ordinal)
    }
}
