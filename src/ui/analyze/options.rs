//! The window, the number of kernels listed, and the phase map.

use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::{KeyboardEvent, SubmitEvent};

use crate::error::Error;
use crate::report::kernels::MOST_KERNELS;
use crate::run::Options;
use crate::structure::window::WindowChoice;
use crate::text::moment;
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
const LATEST_NS: f64 = 4e15;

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

/// What the fields would hold for the report on show.
#[derive(Clone, Default)]
struct AppliedOptions {
    options: Options,
    window: Span,
    capture: Span,
    kernel_limit: usize,
}

/// What the fields hold, which counts only once it is applied. It outlives the tab.
#[derive(Clone, Copy, Default)]
pub struct OptionsForm {
    /// An index into `WindowKind::ALL`.
    window: RwSignal<usize>,
    from: RwSignal<String>,
    to: RwSignal<String>,
    kernel_limit: RwSignal<String>,
    phase_map: RwSignal<String>,
    applied: StoredValue<Option<AppliedOptions>>,
}

impl OptionsForm {
    /// Fills the fields whose option has changed, and keeps what was typed into the others.
    fn follow(self, now: AppliedOptions) {
        let before = self.applied.get_value();
        let before = before.as_ref();
        if before.is_none_or(|before| before.options.window != now.options.window) {
            let kind = WindowKind::of(now.options.window);
            self.window.set(WindowKind::ALL.iter().position(|listed| *listed == kind).unwrap_or(0));
            self.from.set(moment(now.window.start));
            self.to.set(moment(now.window.end));
        }
        if before.is_none_or(|before| before.kernel_limit != now.kernel_limit) {
            self.kernel_limit.set(now.kernel_limit.to_string());
        }
        if before.is_none_or(|before| before.options.phase_map != now.options.phase_map) {
            self.phase_map.set(now.options.phase_map.clone());
        }
        self.applied.set_value(Some(now));
    }

    fn discard_edits(self) {
        let applied = self.applied.write_value().take();
        self.follow(applied.unwrap_or_default());
    }

    fn window_kind(self) -> WindowKind {
        WindowKind::ALL[self.window.get()]
    }

    fn read(self) -> Result<Options, Error> {
        let applied = self.applied.get_value().unwrap_or_default();
        let Ok(limit @ 1..=MOST_KERNELS) = self.kernel_limit.get().trim().parse() else {
            return Err(Error::new(format!("Kernels listed must be a whole number from 1 to {MOST_KERNELS}.")));
        };
        let kernel_limit = if limit == applied.kernel_limit { applied.options.kernel_limit } else { Some(limit) };
        let window = match self.window_kind() {
            WindowKind::Steady => WindowChoice::Steady,
            WindowKind::Whole => WindowChoice::All,
            WindowKind::Range => self.read_range(&applied)?,
        };
        Ok(Options { window, kernel_limit, phase_map: self.phase_map.get(), ..applied.options })
    }

    fn read_range(self, applied: &AppliedOptions) -> Result<WindowChoice, Error> {
        // The fields round to the microsecond, which must not count as an edit.
        if WindowKind::of(applied.options.window) == WindowKind::Range
            && self.from.get() == moment(applied.window.start)
            && self.to.get() == moment(applied.window.end)
        {
            return Ok(applied.options.window);
        }
        if let Some(start) = parse_moment(&self.from.get())
            && let Some(end) = parse_moment(&self.to.get())
            && start < end
            && Span::new(start, end).overlaps(applied.capture)
        {
            return Ok(WindowChoice::Range { start_ns: start.0, end_ns: end.0 });
        }
        Err(Error::new(format!(
            "The range must be two times, the earlier first, and overlap the capture: {} to {}.",
            moment(applied.capture.start),
            moment(applied.capture.end)
        )))
    }
}

/// Reads a time as the tables write it. A bare number is in milliseconds.
fn parse_moment(text: &str) -> Option<Ns> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit_ns = match &text[number.len()..] {
        "ns" => 1.0,
        "µs" | "us" => 1e3,
        "ms" | "" => 1e6,
        "s" => 1e9,
        _ => return None,
    };
    let ns = number.trim().parse::<f64>().ok()? * unit_ns;
    (ns.abs() < LATEST_NS).then(|| Ns::rounded(ns))
}

pub fn page(analyzer: Analyzer, overview: &Overview, form: OptionsForm) -> AnyView {
    form.follow(AppliedOptions {
        options: analyzer.options.get_untracked(),
        window: overview.window.span,
        capture: overview.window.capture,
        kernel_limit: overview.kernel_limit,
    });
    let apply = move || match untrack(|| form.read()) {
        Ok(options) => analyzer.configure(options),
        Err(error) => analyzer.error.set(Some(error)),
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        apply();
    };
    // Enter alone starts a new line of the phase map.
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            apply();
        }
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
    let is_edited = Memo::new(move |_| form.read().ok() != Some(analyzer.options.get()));
    let unapplied = move || {
        is_edited.get().then(|| {
            view! {
                <span id="unapplied" class="mark">"Not applied yet"</span>
                <button type="button" class="quiet" on:click=move |_| form.discard_edits()>"Discard"</button>
            }
        })
    };
    let kernel_limit = text_field("kernel-limit", "Kernels listed", form.kernel_limit);
    view! {
        <form class="topic" on:submit=submit on:keydown=on_key>
            {trace_options}
            {card("Kernels", "On the page and in the bundle.", None, kernel_limit)}
            <div class="controls"><button id="apply" type="submit" class="primary">"Apply"</button>{unapplied}</div>
        </form>
    }
    .into_any()
}

fn text_field(id: &'static str, label: &'static str, text: RwSignal<String>) -> AnyView {
    let edit = move |event| text.set(event_target_value(&event));
    view! { <label class="field">{label}<input id=id autocomplete="off" prop:value=text on:input=edit /></label> }
        .into_any()
}

fn window_card(form: OptionsForm, overview: &Overview) -> AnyView {
    let range_fields = move || {
        (form.window_kind() == WindowKind::Range).then(|| {
            view! {
                {[text_field("range-from", "From", form.from), text_field("range-to", "To", form.to)]}
                <span class="about">"In s, ms or µs, as in the tables. A bare number is in ms."</span>
            }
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
        <button type="button" on:click=|_| dom::click("phase-map-file")>"Load a file…"</button>
        <input id="phase-map-file" class="unseen" type="file" tabindex="-1" aria-label="Phase map file"
            on:change=load />
    };
    let edit = move |event| form.phase_map.set(event_target_value(&event));
    let body = view! {
        <textarea id="phase-map" rows="7" spellcheck="false" aria-label="Phase map" placeholder=EXAMPLE_PHASE_MAP
            prop:value=form.phase_map on:input=edit></textarea>
    };
    let about = "Groups ranges into phases of your own. A pattern is text that a name contains, or a regular \
        expression after `re:`. The first phase that matches wins. Ctrl+Enter applies it.";
    card("Phase map", about, Some(tools.into_any()), body.into_any())
}
