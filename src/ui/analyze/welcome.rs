//! The empty page.

use leptos::prelude::*;

use super::{Analyzer, guide};
use crate::ui::dom;

const PROMISES: [(&str, &str); 3] = [
    (
        "Nothing leaves this machine",
        "The trace is read in your browser, which forbids this page to reach the network. It works offline.",
    ),
    (
        "The cause, not the biggest row",
        "Waiting is told apart from transfer, and each loss is traced to the host, rank or kernel behind it.",
    ),
    (
        "The flag to change",
        "Findings name the setting for vLLM, SGLang or TensorRT-LLM. A second trace shows whether it helped.",
    ),
];

pub fn page(analyzer: Analyzer) -> AnyView {
    let promises = PROMISES.map(|(title, text)| view! { <div><h3>{title}</h3><p>{text}</p></div> });
    view! {
        <main class="welcome">
            <h2>"Why is it slow, and what do I change?"</h2>
            <p class="lead">"Ranked findings from a GPU trace of LLM inference, with the evidence on a timeline."</p>
            <div class="zone">
                <strong>"Drop a trace anywhere on this page"</strong>
                <p>"An Nsight Systems SQLite export, PyTorch profiler traces or a report.json."<br />"One file for each rank, a folder or an archive all work."</p>
                <div class="buttons">
                    <button class="primary" on:click=|_| dom::click("open")>"Choose files…"</button>
                    <button id="sample" on:click=move |_| analyzer.open(None)>"Try a sample"</button>
                </div>
            </div>
            <div class="promises">{promises}</div>
            {guide::card(None)}
        </main>
    }
    .into_any()
}
