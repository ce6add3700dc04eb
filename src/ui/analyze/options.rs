//! The window, the number of kernels listed, and the phase map.

use leptos::prelude::*;
use leptos::task::spawn_local;

use super::Analyzer;
use crate::error::Error;
use crate::report::kernels::MOST_KERNELS;
use crate::trace::{Ns, Span};
use crate::ui::dom;
use crate::ui::widgets::{absent, card, prose, switch};
use crate::worker::messages::{Overview, ReadText};
use crate::{Options, WindowChoice};

const EXAMPLE: &str = "{\n  \"prefill\": [\"prefill\", \"re:^ctx_\"],\n  \"decode\": \"decode\"\n}";

const RANGE: usize = 2;

#[derive(Clone, Copy)]
struct Form {
    window: RwSignal<usize>,
    range_ms: [RwSignal<String>; 2],
    kernels: RwSignal<String>,
    phase_map: RwSignal<String>,
}

impl Form {
    fn read(self, current: Options, capture: Span) -> Result<Options, Error> {
        let kernels = self.kernels.get().trim().parse().ok().filter(|count| (1..=MOST_KERNELS).contains(count));
        let kernels = kernels
            .ok_or_else(|| Error::new(format!("Kernels listed must be a whole number from 1 to {MOST_KERNELS}.")))?;
        let moment = |text: RwSignal<String>| {
            text.get().trim().parse::<f64>().ok().filter(|ms| ms.abs() < 4e9).map(|ms| Ns::rounded(ms * 1e6))
        };
        let window = match (self.window.get(), self.range_ms.map(moment)) {
            (0, _) => WindowChoice::Steady,
            (1, _) => WindowChoice::All,
            (_, [Some(start), Some(end)]) if start < end && Span::new(start, end).overlaps(capture) => {
                WindowChoice::Range { start_ns: start.0, end_ns: end.0 }
            }
            _ => {
                let (start, end) = (capture.start.ms(), capture.end.ms());
                return Err(Error::new(format!(
                    "The range must start before it ends, and overlap the capture: {start} to {end} ms."
                )));
            }
        };
        Ok(Options { window, kernel_limit: Some(kernels), phase_map: self.phase_map.get(), ..current })
    }
}

fn field(id: &'static str, label: &'static str, text: RwSignal<String>) -> AnyView {
    let edit = move |event| text.set(event_target_value(&event));
    view! { <label class="field">{label}<input id=id inputmode="decimal" prop:value=text on:input=edit /></label> }
        .into_any()
}

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let (options, shown, capture) = (analyzer.options.get_untracked(), overview.window.span, overview.window.capture);
    let window = [WindowChoice::Steady, WindowChoice::All].iter().position(|choice| *choice == options.window);
    let form = Form {
        window: RwSignal::new(window.unwrap_or(RANGE)),
        range_ms: [shown.start, shown.end].map(|moment| RwSignal::new(moment.ms().to_string())),
        kernels: RwSignal::new(overview.kernel_limit.to_string()),
        phase_map: RwSignal::new(options.phase_map),
    };
    let apply = move |_| match form.read(analyzer.options.get_untracked(), capture) {
        Ok(options) => analyzer.configure(options),
        Err(error) => analyzer.error.set(Some(error)),
    };
    let of_trace = match overview.has_events || analyzer.lost_events() {
        true => view! { {window_card(form, overview)}{phase_card(analyzer, form)} }.into_any(),
        false => absent(
            "A saved report keeps the window and the phases that it was made with.",
            Some("Drop the trace itself to change them."),
        ),
    };
    view! {
        {of_trace}
        {card("Kernels", "On the page and in the bundle.", None, field("kernel-limit", "Kernels listed", form.kernels))}
        <div class="controls"><button id="apply" class="primary" on:click=apply>"Apply"</button></div>
    }
    .into_any()
}

fn window_card(form: Form, overview: &Overview) -> AnyView {
    let range = move || {
        let [from, to] = form.range_ms;
        (form.window.get() == RANGE).then(|| [field("range-from", "From, ms", from), field("range-to", "To, ms", to)])
    };
    let choices = ["Without start-up", "Whole capture", "A range"].map(Into::into).into();
    let body = view! {
        <div class="controls">{switch("Window", choices, form.window)}{range}</div>
        <p class="about">"Now: "{prose(&overview.window.reason)}</p>
    };
    card(
        "Window",
        "One stretch of time scopes the whole report. You can also select one on the timeline.",
        None,
        body.into_any(),
    )
}

fn phase_card(analyzer: Analyzer, form: Form) -> AnyView {
    let load = move |event| {
        let Some(file) = dom::picked(&event).pop() else { return };
        spawn_local(async move { _ = analyzer.ask(ReadText { file }).await.map(|text| form.phase_map.try_set(text)) });
    };
    let tools = view! {
        <button on:click=|_| dom::click("phase-map-file")>"Load a file…"</button>
        <input id="phase-map-file" class="unseen" type="file" tabindex="-1" aria-label="Phase map file" on:change=load />
    };
    let edit = move |event| form.phase_map.set(event_target_value(&event));
    let body = view! { <textarea id="phase-map" rows="7" spellcheck="false" aria-label="Phase map" placeholder=EXAMPLE prop:value=form.phase_map on:input=edit></textarea> };
    let about = "Groups NVTX ranges into phases of your own. A pattern is text that a name contains, or a regular expression after `re:`. The first phase that matches wins.";
    card("Phase map", about, Some(tools.into_any()), body.into_any())
}
