//! The window, the number of kernels listed, and the phase map.

use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::error::Error;
use crate::report::kernels::MOST_KERNELS;
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::trace::{Ns, Span};
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::ui::widgets::{absent, card, prose, switch};
use crate::worker::messages::{Overview, ReadText};

const EXAMPLE_PHASE_MAP: &str = r#"{
  "prefill": ["prefill", "re:^ctx_"],
  "decode": "decode"
}"#;

/// Keeps a moment's nanoseconds exact as a JavaScript number, which is how they cross to the worker.
const LATEST_MS: f64 = 4e9;
const NS_PER_MS: f64 = 1e6;

#[derive(Clone, Copy, PartialEq)]
enum WindowKind {
    Steady,
    Whole,
    Range,
}

impl WindowKind {
    const ALL: [Self; 3] = [Self::Steady, Self::Whole, Self::Range];

    fn of(choice: WindowChoice) -> Self {
        match choice {
            WindowChoice::Steady => Self::Steady,
            WindowChoice::All => Self::Whole,
            WindowChoice::Range { .. } => Self::Range,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Steady => "Without start-up",
            Self::Whole => "Whole capture",
            Self::Range => "A range",
        }
    }
}

/// What the fields hold, which counts only once it is applied.
#[derive(Clone, Copy)]
struct OptionsForm {
    /// An index into `WindowKind::ALL`.
    window: RwSignal<usize>,
    from_ms: RwSignal<String>,
    to_ms: RwSignal<String>,
    kernel_limit: RwSignal<String>,
    phase_map: RwSignal<String>,
}

impl OptionsForm {
    fn new(options: Options, overview: &Overview) -> Self {
        let kind = WindowKind::of(options.window);
        Self {
            window: RwSignal::new(WindowKind::ALL.iter().position(|listed| *listed == kind).unwrap_or(0)),
            from_ms: RwSignal::new(overview.window.span.start.ms().to_string()),
            to_ms: RwSignal::new(overview.window.span.end.ms().to_string()),
            kernel_limit: RwSignal::new(overview.kernel_limit.to_string()),
            phase_map: RwSignal::new(options.phase_map),
        }
    }

    fn window_kind(self) -> WindowKind {
        WindowKind::ALL[self.window.get()]
    }

    fn read(self, current: Options, capture: Span) -> Result<Options, Error> {
        let Ok(kernel_limit @ 1..=MOST_KERNELS) = self.kernel_limit.get().trim().parse() else {
            return Err(Error::new(format!("Kernels listed must be a whole number from 1 to {MOST_KERNELS}.")));
        };
        let window = match self.window_kind() {
            WindowKind::Steady => WindowChoice::Steady,
            WindowKind::Whole => WindowChoice::All,
            WindowKind::Range => self.read_range(capture)?,
        };
        Ok(Options { window, kernel_limit: Some(kernel_limit), phase_map: self.phase_map.get(), ..current })
    }

    fn read_range(self, capture: Span) -> Result<WindowChoice, Error> {
        if let Some(start) = parse_ms(&self.from_ms.get())
            && let Some(end) = parse_ms(&self.to_ms.get())
            && start < end
            && Span::new(start, end).overlaps(capture)
        {
            return Ok(WindowChoice::Range { start_ns: start.0, end_ns: end.0 });
        }
        Err(Error::new(format!(
            "The range must start before it ends, and overlap the capture: {} to {} ms.",
            capture.start.ms(),
            capture.end.ms()
        )))
    }
}

fn parse_ms(text: &str) -> Option<Ns> {
    let ms: f64 = text.trim().parse().ok()?;
    (ms.abs() < LATEST_MS).then(|| Ns::rounded(ms * NS_PER_MS))
}

pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let form = OptionsForm::new(analyzer.options.get_untracked(), overview);
    let capture = overview.window.capture;
    let apply = move |_| match form.read(analyzer.options.get_untracked(), capture) {
        Ok(options) => analyzer.configure(options),
        Err(error) => analyzer.error.set(Some(error)),
    };
    // Lost events are read again when the options are applied.
    let trace_options = if overview.has_events || analyzer.has_lost_events() {
        view! { {window_card(form, overview)}{phase_card(analyzer, form)} }.into_any()
    } else {
        absent(
            "A saved report keeps the window and the phases that it was made with.",
            Some("Drop the trace itself to change them."),
        )
    };
    let kernel_limit = number_field("kernel-limit", "Kernels listed", form.kernel_limit);
    view! {
        {trace_options}
        {card("Kernels", "On the page and in the bundle.", None, kernel_limit)}
        <div class="controls"><button id="apply" class="primary" on:click=apply>"Apply"</button></div>
    }
    .into_any()
}

fn number_field(id: &'static str, label: &'static str, text: RwSignal<String>) -> AnyView {
    let edit = move |event| text.set(event_target_value(&event));
    view! { <label class="field">{label}<input id=id inputmode="decimal" prop:value=text on:input=edit /></label> }
        .into_any()
}

fn window_card(form: OptionsForm, overview: &Overview) -> AnyView {
    let range_fields = move || {
        (form.window_kind() == WindowKind::Range).then(|| {
            [number_field("range-from", "From, ms", form.from_ms), number_field("range-to", "To, ms", form.to_ms)]
        })
    };
    let titles = WindowKind::ALL.into_iter().map(|kind| kind.title().into()).collect();
    let body = view! {
        <div class="controls">{switch("Window", titles, form.window)}{range_fields}</div>
        <p class="about">"Now: "{prose(&overview.window.reason)}</p>
    };
    let about = "One stretch of time scopes the whole report. You can also select one on the timeline.";
    card("Window", about, None, body.into_any())
}

fn phase_card(analyzer: Analyzer, form: OptionsForm) -> AnyView {
    let load = move |event| {
        let Some(file) = dom::picked(&event).pop() else { return };
        spawn_local(async move {
            if let Some(text) = analyzer.ask(ReadText { file }).await {
                form.phase_map.try_set(text);
            }
        });
    };
    let tools = view! {
        <button on:click=|_| dom::click("phase-map-file")>"Load a file…"</button>
        <input id="phase-map-file" class="unseen" type="file" tabindex="-1" aria-label="Phase map file"
            on:change=load />
    };
    let edit = move |event| form.phase_map.set(event_target_value(&event));
    let body = view! {
        <textarea id="phase-map" rows="7" spellcheck="false" aria-label="Phase map" placeholder=EXAMPLE_PHASE_MAP
            prop:value=form.phase_map on:input=edit></textarea>
    };
    let about = "Groups NVTX ranges into phases of your own. A pattern is text that a name contains, or a regular \
        expression after `re:`. The first phase that matches wins.";
    card("Phase map", about, Some(tools.into_any()), body.into_any())
}
