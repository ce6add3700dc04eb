//! How to capture a trace.

use leptos::prelude::*;

use crate::knowledge::capture::{COSTS_ORIGIN, Focus, Instruction, costs, guide, remarks, timing_guide};
use crate::knowledge::engines::Engine;
use crate::trace::TraceFormat;
use crate::ui::widgets::{self, bullets, check, command, prose, switch};

const FORMATS: [TraceFormat; 2] = [TraceFormat::Nsight, TraceFormat::Pytorch];

fn profiler_name(format: TraceFormat) -> &'static str {
    match format {
        TraceFormat::Nsight => "Nsight Systems",
        TraceFormat::Pytorch => "PyTorch profiler",
    }
}

#[derive(Clone, Copy)]
struct Choices {
    /// An index into `Engine::ALL`, or one past its end for a plain script.
    program: RwSignal<usize>,
    /// An index into `FORMATS`.
    profiler: RwSignal<usize>,
    cpu: RwSignal<bool>,
    compute: RwSignal<bool>,
    memory: RwSignal<bool>,
    interconnect: RwSignal<bool>,
}

/// The choices that the guide opens with.
#[derive(Clone, Copy)]
pub struct GuideStart {
    /// `None` for a plain script.
    pub engine: Option<Engine>,
    pub format: TraceFormat,
    pub focus: Focus,
}

pub fn card(title: &str, GuideStart { engine, format, focus }: GuideStart) -> AnyView {
    let program = Engine::ALL.iter().position(|listed| Some(*listed) == engine).unwrap_or(Engine::ALL.len());
    let choices = Choices {
        program: RwSignal::new(program),
        profiler: RwSignal::new(FORMATS.iter().position(|listed| *listed == format).unwrap_or(0)),
        cpu: RwSignal::new(focus.cpu),
        compute: RwSignal::new(focus.compute),
        memory: RwSignal::new(focus.memory),
        interconnect: RwSignal::new(focus.interconnect),
    };
    let programs = Engine::ALL.map(Engine::name).into_iter().chain(["Plain script"]).map(Into::into).collect();
    let profilers = FORMATS.into_iter().map(|format| profiler_name(format).into()).collect();
    let body = view! {
        <div class="guide">
            <div class="controls">
                {switch("Program", programs, choices.program)}
                {switch("Profiler", profilers, choices.profiler)}
            </div>
            <div class="controls" role="group" aria-label="What to examine">
                <span class="about">"Examine"</span>
                {check("CPU", choices.cpu)}
                {check("GPU compute", choices.compute)}
                {check("Memory", choices.memory)}
                {check("Interconnect", choices.interconnect)}
            </div>
            {move || instructions(choices)}
        </div>
    };
    widgets::card(title, "", None, body.into_any())
}

fn instructions(choices: Choices) -> impl IntoView {
    let engine = Engine::ALL.get(choices.program.get()).copied();
    let format = FORMATS[choices.profiler.get()];
    let focus = Focus {
        cpu: choices.cpu.get(),
        compute: choices.compute.get(),
        memory: choices.memory.get(),
        interconnect: choices.interconnect.get(),
    };
    let remarks = remarks(engine, format, focus).into_iter();
    let remarks = remarks.map(|remark| view! { <p class="about">{prose(remark)}</p> });
    let costs: Vec<_> = costs(format, focus).into_iter().map(String::from).collect();
    view! {
        {steps(guide(engine, format, focus))}
        {remarks.collect_view()}
        <div class="costs">
            <h4>"What it costs"</h4>
            {bullets(&costs)}
            <p class="about">{COSTS_ORIGIN}</p>
        </div>
        {(format == TraceFormat::Nsight).then(|| timing_capture(engine))}
    }
}

fn steps(instructions: Vec<Instruction>) -> impl IntoView {
    let steps = instructions.into_iter().map(|step| view! { <li>{step.purpose}{command(&step.command)}</li> });
    view! { <ol>{steps.collect_view()}</ol> }
}

fn timing_capture(engine: Option<Engine>) -> impl IntoView {
    view! {
        <details id="timing-capture">
            <summary>"To settle whether a stall is real, capture once more with whole graphs"</summary>
            <p class="about">
                "Under the same load, whole graphs give the true timing, and the capture above gives the kernels. "
                "A stall that only the capture above has is the profiler's."
            </p>
            {steps(timing_guide(engine))}
        </details>
    }
}
