//! Builds the report of a trace.

use serde_json::{Value, json};

use crate::analysis;
use crate::analysis::phase_map::PhaseMap;
use crate::findings::{self, RuleInput};
use crate::knowledge::advice::{self, Adviser};
use crate::knowledge::engines::Engine;
use crate::report::{DEFAULT_KERNEL_LIMIT, FORMAT_VERSION, Report, Tool, TraceInfo};
use crate::structure::Structure;
use crate::structure::window::{self, WindowChoice};
use crate::trace::{Ns, Trace};

/// PyTorch traces have no tables, so theirs is that of an empty export.
fn schema(trace: &Trace, path: &str, length: Ns) -> Value {
    let described = trace.files.iter().map(|file| &file.schema).find(|schema| schema.is_object()).cloned();
    let mut schema =
        described.unwrap_or_else(|| crate::import::nsight::schema::Schema { tables: Vec::new() }.describe());
    let (guess, basis) = match length.0 {
        1_000_000_000.. => ("ns", Some("kernel_window_ns_ge_1s")),
        1_000_000.. => ("ns_likely", Some("kernel_window_ns_ge_1ms")),
        _ => ("unknown", None),
    };
    schema["path"] = json!(path);
    schema["timestamp_unit_assumed"] = json!("ns");
    schema["timestamp_unit_guess"] = json!(guess);
    schema["timestamp_unit_guess_basis"] = json!(basis);
    schema
}

impl Report {
    pub fn of(
        trace: &Trace,
        choice: WindowChoice,
        phase_map: Option<&PhaseMap>,
        progress: &dyn Fn(&str, f64),
    ) -> (Self, Structure) {
        let (scope, window) = window::choose(trace, choice);
        let engine = Engine::detect(trace);
        let (analysis, structure) = analysis::analyse(scope, engine, phase_map, progress);
        let adviser = Adviser::new(engine, trace.files.iter().flat_map(|file| &file.command));
        let findings =
            findings::find(&RuleInput { analysis: &analysis, structure: &structure, window: window.span, adviser });
        let path = match &trace.files[..] {
            [] => String::new(),
            [only] => only.name.clone(),
            [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
        };
        let report = Self {
            format_version: FORMAT_VERSION,
            tool: Tool::ours(),
            generated_at: crate::clock::timestamp(crate::clock::now_ms()).into(),
            summary: findings::summary::summarise(&analysis, &window, &findings).into(),
            warnings: findings::warnings::collect(&analysis, window.span, &trace.caveats)
                .into_iter()
                .map(Into::into)
                .collect(),
            schema: schema(trace, &path, window.capture.duration()),
            trace: TraceInfo {
                path: path.into(),
                engine,
                synthetic: trace.files.iter().any(|file| file.is_synthetic),
                partial: trace.is_partial(),
                redacted: false,
            },
            window,
            findings,
            analysis,
            kernel_limit: DEFAULT_KERNEL_LIMIT,
            advice_as_of: Some(advice::as_of().into()),
            comparison: None,
            imported_from: None,
            original_metrics: None,
        };
        (report, structure)
    }
}
