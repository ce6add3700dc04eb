//! How to capture a trace.

use leptos::prelude::*;

use crate::knowledge::capture::{Focus, guide, remarks};
use crate::knowledge::engines::Engine;
use crate::trace::TraceFormat;
use crate::ui::widgets::{self, check, command, prose, switch};

pub fn card(detected: Option<Engine>) -> AnyView {
    let (program, profiler) = (RwSignal::new(detected.map_or(0, |engine| engine as usize)), RwSignal::new(0));
    let [cpu, compute, memory, interconnect] = [true, false, false, false].map(RwSignal::new);
    let instructions = move || {
        let (engine, format) =
            (Engine::ALL.get(program.get()).copied(), [TraceFormat::Nsight, TraceFormat::Pytorch][profiler.get()]);
        let focus =
            Focus { cpu: cpu.get(), compute: compute.get(), memory: memory.get(), interconnect: interconnect.get() };
        let steps = guide(engine, format, focus)
            .into_iter()
            .map(|step| view! { <li>{step.purpose}{command(&step.command)}</li> });
        let remarks =
            remarks(engine, format, focus).into_iter().map(|remark| view! { <p class="about">{prose(remark)}</p> });
        view! { <ol>{steps.collect_view()}</ol>{remarks.collect_view()} }
    };
    let programs = Engine::ALL.map(Engine::name).into_iter().chain(["Plain script"]).map(Into::into).collect();
    let body = view! {
        <div class="guide">
            <div class="controls">
                {switch("Program", programs, program)}
                {switch("Profiler", vec!["Nsight Systems".into(), "PyTorch profiler".into()], profiler)}
            </div>
            <div class="controls" role="group" aria-label="What to examine">
                <span class="about">"Examine"</span>
                {[check("CPU", cpu), check("GPU compute", compute), check("Memory", memory), check("Interconnect", interconnect)]}
            </div>
            {instructions}
        </div>
    };
    widgets::card("How to capture a trace", "", None, body.into_any())
}
