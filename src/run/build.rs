//! Builds the report of a trace, as far as its findings.

use serde_json::json;

use super::workings::Workings;
use crate::analysis::phase_map::PhaseMap;
use crate::findings::{self, RuleInput};
use crate::knowledge::advice::{self, Adviser};
use crate::knowledge::engines::Engine;
use crate::replay::{self, Replay};
use crate::report::json::ExportSchema;
use crate::report::section::Section;
use crate::report::setup::Corrections;
use crate::report::{DEFAULT_KERNEL_LIMIT, FORMAT_VERSION, Report, Tool, TraceInfo};
use crate::structure::start_up::StartUp;
use crate::structure::window::{self, WindowChoice};
use crate::trace::{Ns, Trace};
use crate::{analysis, clock, import};

/// Is told the name of a stage, and the share of the analysis that is done.
type Progress<'a> = dyn Fn(&str, f64) + 'a;

pub fn report_of_trace(
    trace: &Trace,
    choice: WindowChoice,
    corrections: &Corrections,
    phase_map: Option<&PhaseMap>,
    progress: &Progress,
) -> (Report, Workings) {
    let (scope, window) = window::choose(trace, choice);
    let engine = Engine::detect(trace);
    let (mut analysis, structure) = analysis::analyse(scope, engine, phase_map, progress);
    let adviser = Adviser::of(trace, engine);
    analysis::model::analyse(&mut analysis, scope, &structure.samples.phases, &adviser.server, corrections);
    progress("Replaying the run", 0.86);
    let replay = Replay::of(scope, &structure);
    progress("Replaying the run", 0.9);
    analysis.replay = match &replay {
        Ok(replay) => Section::Present(replay::summarise(replay, scope, &structure)),
        Err(absence) => Section::Absent(absence.clone()),
    };
    let replay = replay.ok();
    let input = RuleInput {
        trace,
        analysis: &analysis,
        structure: &structure,
        replay: replay.as_ref(),
        start_up: StartUp::of(scope),
        window: window.span,
        adviser,
    };
    let diagnoses = findings::find(&input, &|done| progress("Ranking the findings", 0.92 + 0.06 * done));
    progress("Writing the report", 0.99);
    let findings: Vec<_> = diagnoses.iter().map(|diagnosis| diagnosis.finding.clone()).collect();
    let path = run_name(trace);
    let mut report = Report {
        format_version: FORMAT_VERSION,
        tool: Tool::ours(),
        generated_at: clock::timestamp(clock::now_ms()).into(),
        summary: findings::summary::summarise(&input, &findings).into(),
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
        pictures: Vec::new(),
        comparison: None,
        imported_from: None,
        original_metrics: None,
    };
    super::pictures::add_to(&mut report, trace, &structure);
    (report, Workings { structure, replay, diagnoses, window: scope.window, events: scope.events })
}

fn run_name(trace: &Trace) -> String {
    match &trace.files[..] {
        [] => String::new(),
        [only] => only.name.clone(),
        [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
    }
}

/// Describes the first file that has tables. A run without any is described as an empty export.
fn schema(trace: &Trace, path: &str, capture_length: Ns) -> ExportSchema {
    let described = trace.files.iter().map(|file| &file.schema).find(|schema| schema.is_object());
    let mut schema = described.cloned().unwrap_or_else(import::empty_schema);
    // The original tool guesses the unit of time from the capture's length, and scripts may read its guess.
    let (guess, basis) = if capture_length >= Ns::from_ms(1000) {
        ("ns", Some("kernel_window_ns_ge_1s"))
    } else if capture_length >= Ns::from_ms(1) {
        ("ns_likely", Some("kernel_window_ns_ge_1ms"))
    } else {
        ("unknown", None)
    };
    schema["path"] = json!(path);
    schema["timestamp_unit_assumed"] = json!("ns");
    schema["timestamp_unit_guess"] = json!(guess);
    schema["timestamp_unit_guess_basis"] = json!(basis);
    ExportSchema(schema)
}
