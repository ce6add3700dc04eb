//! Opens a report of the original tool. Its three shapes differ in which sections they have, so each is optional.

mod fields;
mod gpus;
mod host;
mod links;

use std::cmp::Reverse;

use serde::de::DeserializeOwned;
use serde_json::Value;

use self::fields::Fields;
use crate::error::Problem;
use crate::import::privacy::{self, Paths};
use crate::report::analysis::Analysis;
use crate::report::finding::Finding;
use crate::report::json::{ExportSchema, OriginalMetrics};
use crate::report::text::Sentence;
use crate::report::window::Window;
use crate::report::{DEFAULT_KERNEL_LIMIT, FORMAT_VERSION, Report, Tool, TraceInfo};
use crate::trace::{Ns, Span};

const UNCORRECTED: &str = "These figures are nsys-llm-explainer's, as it wrote them. It counts start-up and CUDA graph \
    replays as idle, mixes up processes, and cannot tell waiting from transfer. Drop the trace itself for corrected \
    ones.";

pub fn import(mut json: Value) -> Result<Report, Problem> {
    if !json["metrics"].is_object() {
        return Err(Problem::BadReport("its `metrics` is missing or is not an object".into()));
    }
    drop_sql_and_folders(&mut json);
    let mut findings: Vec<Finding> = optional_list(json["findings"].take())?;
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let mut warnings: Vec<Sentence> = optional_list(json["warnings"].take())?;
    warnings.insert(0, UNCORRECTED.into());
    let summary = match findings.first() {
        Some(top) => format!("nsys-llm-explainer's top finding: {}.", top.title),
        None => "This report of nsys-llm-explainer has no findings.".into(),
    };
    let analysis = analysis(Fields(&json["metrics"]));
    Ok(Report {
        format_version: FORMAT_VERSION,
        tool: Tool::ours(),
        generated_at: Fields(&json).text("generated_at"),
        trace: TraceInfo { path: Fields(&json["trace"]).text("path"), ..TraceInfo::default() },
        window: window(&analysis),
        summary: summary.into(),
        warnings,
        findings,
        schema: ExportSchema(json["schema"].take()),
        analysis,
        kernel_limit: DEFAULT_KERNEL_LIMIT,
        advice_as_of: None,
        pictures: Vec::new(),
        comparison: None,
        imported_from: Some(serde_json::from_value(json["tool"].take()).unwrap_or_default()),
        original_metrics: Some(OriginalMetrics(json["metrics"].take())),
    })
}

fn optional_list<T: DeserializeOwned>(list: Value) -> Result<Vec<T>, Problem> {
    let list: Option<Vec<T>> = serde_json::from_value(list)
        .map_err(|error| Problem::BadReport(format!("its findings or warnings are malformed ({error})")))?;
    Ok(list.unwrap_or_default())
}

fn drop_sql_and_folders(json: &mut Value) {
    match json {
        Value::String(text) => *text = privacy::without_folders(text, Paths::Evident).into(),
        Value::Array(items) => {
            for item in items {
                drop_sql_and_folders(item);
            }
        }
        Value::Object(fields) => {
            fields.shift_remove("sql");
            if let Some(Value::String(path)) = fields.get_mut("path") {
                *path = privacy::file_name(path);
            }
            for value in fields.values_mut() {
                drop_sql_and_folders(value);
            }
        }
        _ => {}
    }
}

fn window(analysis: &Analysis) -> Window {
    let length = analysis.gpus.iter().map(|gpu| gpu.budget.total()).max().unwrap_or_default();
    let span = Span::new(Ns::ZERO, length);
    let reason = "From the first kernel to the last, start-up included. The report gives only the length.";
    Window { span, capture: span, reason: reason.into() }
}

fn analysis(metrics: Fields) -> Analysis {
    Analysis {
        gpus: gpus::gpus(metrics),
        idle: gpus::idle(metrics),
        kernels: gpus::kernels(metrics),
        copies: gpus::copies(metrics),
        collectives: links::collectives(metrics),
        nvlink: links::nvlink(metrics),
        barriers: host::barriers(metrics),
        launches: host::launches(metrics),
        ranges: host::ranges(metrics),
        ..Analysis::default()
    }
}
