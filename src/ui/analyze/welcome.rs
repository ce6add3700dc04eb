//! The empty page.

use leptos::prelude::*;

use super::guide::{self, GuideStart};
use crate::knowledge::capture::Focus;
use crate::knowledge::engines::Engine;
use crate::trace::TraceFormat;
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::worker::messages::RunSource;

pub fn page(analyzer: Analyzer) -> AnyView {
    let start = GuideStart { engine: Some(Engine::Vllm), format: TraceFormat::Nsight, focus: Focus::BASICS };
    view! {
        <main class="welcome">
            <h2>"Why is it slow, and what do I change?"</h2>
            <p class="lead">"Ranked findings from a GPU trace of LLM inference, with the evidence on a timeline."</p>
            <div class="zone">
                <strong>"Drop a trace anywhere on this page"</strong>
                <p>
                    "An Nsight Systems SQLite export, PyTorch profiler traces or a report.json."
                    <br />
                    "One file for each rank, a folder or an archive all work."
                </p>
                <div class="buttons">
                    <button class="primary" on:click=|_| dom::click("open")>"Choose files…"</button>
                    <button id="sample" on:click=move |_| analyzer.open(RunSource::Sample)>"Try a sample"</button>
                </div>
            </div>
            {promises()}
            {guide::card("How to capture a trace", start)}
        </main>
    }
    .into_any()
}

fn promises() -> impl IntoView {
    view! {
        <div class="promises">
            <div>
                <h3>"Nothing leaves this machine"</h3>
                <p>
                    "The trace is read in your browser, which forbids this page to reach the network. It works offline."
                </p>
            </div>
            <div>
                <h3>"The cause, not the biggest row"</h3>
                <p>
                    "Waiting is told apart from transfer, and each loss is traced to the host, rank or kernel \
                    behind it."
                </p>
            </div>
            <div>
                <h3>"The flag to change"</h3>
                <p>
                    "Findings name the setting for vLLM, SGLang or TensorRT-LLM. A second trace shows whether it \
                    helped."
                </p>
            </div>
        </div>
    }
}
