//! The small tables: versions, capture settings, diagnostics, and which device is which.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::counters::Counters;
use super::{Export, counters};
use crate::import::builder::Builder;
use crate::text::truncated;
use crate::trace::{Defect, Diagnostic, DiagnosticSeverity, Hardware, Ns, TraceFile};

const IDENTITIES: [&str; 5] = ["USER_NAME", "DEVICE_DISPLAY_NAME", "EXPORT_HOST", "EXPORT_USER", "Hostname"];

pub(super) fn read_settings(export: &Export, file: &mut TraceFile) {
    for table in ["META_DATA_EXPORT", "EXPORT_META_DATA", "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"] {
        export.each_row(&[table], &["name", "value"], |row| {
            let (Some(name), Some(value)) = (row.text(0), row.text(1)) else { return };
            match name.rsplit(':').next().unwrap_or_default() {
                "EXPORT_SCHEMA_VERSION" => file.version = Some(format!("schema {}", truncated(&value, 20))),
                "EXPORT_PRODUCT_NAME" => file.is_synthetic = value.starts_with("Stallscope"),
                key if key == "COMMAND" || key.starts_with("ARGUMENT_") => file.command.push(value),
                key if IDENTITIES.contains(&key) => {
                    file.identities.extend([value.clone(), value.split('.').next().unwrap_or_default().into()]);
                }
                _ => {}
            }
        });
    }
    export.each_row(&["TARGET_INFO_SESSION_START_TIME"], &["utcEpochNs"], |row| file.epoch = row.int(0).map(Ns));
    let mut diagnostics = BTreeMap::new();
    export.each_row(&["DIAGNOSTIC_EVENT"], &["severity", "text"], |row| {
        let text = truncated(&row.text(1).unwrap_or_default(), 400);
        let severity = match row.int(0) {
            Some(3) => DiagnosticSeverity::Error,
            Some(2) => DiagnosticSeverity::Warning,
            _ if text.contains("dropped") => DiagnosticSeverity::Warning,
            _ => DiagnosticSeverity::Info,
        };
        *diagnostics.entry((severity, text)).or_insert(0) += 1;
    });
    file.diagnostics =
        diagnostics.into_iter().map(|((severity, text), count)| Diagnostic { severity, text, count }).collect();
}

/// Nsight numbers GPUs in bus order, which need not be the order in which a process sees them.
pub(super) fn attach_hardware(export: &Export, builder: &mut Builder, counters: Counters) {
    let mut devices: HashMap<i64, Hardware> = HashMap::default();
    let mut by_ordinal = HashMap::default();
    export.each_row(
        &["TARGET_INFO_GPU"],
        &["id|deviceId", "name", "totalMemory", "memoryBandwidth", "cuDevice"],
        |row| {
            let Some(id) = row.int(0) else { return };
            let size = |index| row.int(index).and_then(|size| u64::try_from(size).ok());
            devices.insert(
                id,
                Hardware {
                    name: row.text(1),
                    memory_bytes: size(2),
                    memory_bytes_per_s: size(3),
                    counters: Vec::new(),
                },
            );
            by_ordinal.extend(row.int(4).map(|ordinal| (ordinal, id)));
        },
    );
    let mut by_process = HashMap::default();
    export.each_row(&["TARGET_INFO_CUDA_DEVICE"], &["pid", "cudaId", "gpuId"], |row| {
        by_process.extend(row.int(0).zip(row.int(1)).zip(row.int(2)));
    });
    for mut counter in counters.all {
        counters::settle(&mut counter);
        devices.entry(counter.source_id & 0xff).or_default().counters.push(counter);
    }
    let mut added = HashMap::default();
    for id in builder.own_gpus() {
        let gpu = builder.trace.gpu(id);
        let pid = builder.trace.process_of(gpu).pid;
        let number = *by_process.get(&(pid, gpu.device)).or(by_ordinal.get(&gpu.device)).unwrap_or(&gpu.device);
        added.extend(devices.remove(&number).map(|hardware| (number, builder.add_hardware(hardware))));
        builder.gpu_mut(id).hardware = added.get(&number).copied();
    }
    let unmapped = devices.values().filter(|device| device.counters.iter().any(|counter| !counter.samples.is_empty()));
    builder.trace.defects.count(Defect::UnmappedCounter, unmapped.count() as u64);
}
