//! The form above Layers and Roofline, in which the reader corrects what is taken to have run.

use enum_map::{Enum, EnumMap};
use leptos::prelude::*;
use web_sys::KeyboardEvent;

use crate::error::Error;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::NumberFormat;
use crate::report::setup::{Corrections, Known, Provenance, RunSetup};
use crate::run::Options;
use crate::ui::analyzer::Analyzer;
use crate::ui::plan;
use crate::worker::messages::Overview;

#[derive(Clone, Copy, PartialEq, Enum)]
enum Assumed {
    Model,
    Device,
    Tp,
    Weights,
    Cache,
    Batch,
    Context,
}

/// One of the values of a list.
struct Listed {
    key: String,
    name: String,
}

impl Assumed {
    fn title(self) -> &'static str {
        match self {
            Self::Model => "Model",
            Self::Device => "GPU",
            Self::Tp => "Tensor parallel",
            Self::Weights => "Weights",
            Self::Cache => "KV cache",
            Self::Batch => "Batch, tokens",
            Self::Context => "Context, tokens",
        }
    }

    /// Is empty for a number.
    fn choices(self) -> Vec<Listed> {
        let listed = |key: &str, name: &str| Listed { key: key.into(), name: name.into() };
        match self {
            Self::Model => Model::all().iter().map(|model| listed(&model.id, &model.name)).collect(),
            Self::Device => Device::all().iter().map(|device| listed(&device.id, &device.name)).collect(),
            Self::Weights | Self::Cache => NumberFormat::ALL.map(|format| listed(format.key(), &format.name())).into(),
            Self::Tp | Self::Batch | Self::Context => Vec::new(),
        }
    }

    /// What the trace itself gave, as its field would hold it.
    fn found_in(self, setup: &RunSetup) -> Option<String> {
        fn of_trace<T>(known: &Option<Known<T>>) -> Option<&T> {
            known.as_ref().filter(|known| known.source != Provenance::User).map(|known| &known.value)
        }
        match self {
            Self::Model => of_trace(&setup.model).map(ToString::to_string),
            Self::Device => of_trace(&setup.device).map(ToString::to_string),
            Self::Tp => of_trace(&setup.tp).map(ToString::to_string),
            Self::Weights => of_trace(&setup.weights).map(|format| format.key().into()),
            Self::Cache => of_trace(&setup.cache).map(|format| format.key().into()),
            Self::Batch => of_trace(&setup.batch).map(ToString::to_string),
            Self::Context => of_trace(&setup.context).map(ToString::to_string),
        }
    }
}

/// What the fields hold, which outlives the tab. An empty field leaves the matter to the trace.
#[derive(Clone, Copy, Default)]
pub struct CorrectionsForm {
    texts: RwSignal<EnumMap<Assumed, String>>,
    /// The corrections that the fields were last filled from.
    applied: StoredValue<Corrections>,
}

impl CorrectionsForm {
    fn follow(self, applied: Corrections) {
        if *self.applied.read_value() == applied {
            return;
        }
        let number = |number: Option<u32>| number.map(|number| number.to_string());
        let text_of = |assumed| match assumed {
            Assumed::Model => applied.model.clone(),
            Assumed::Device => applied.device.clone(),
            Assumed::Tp => number(applied.tp),
            Assumed::Weights => applied.weights.map(|format| format.key().into()),
            Assumed::Cache => applied.cache.map(|format| format.key().into()),
            Assumed::Batch => number(applied.batch),
            Assumed::Context => number(applied.context),
        };
        self.texts.set(EnumMap::from_fn(|assumed| text_of(assumed).unwrap_or_default()));
        self.applied.set_value(applied);
    }

    fn read(self) -> Result<Corrections, Error> {
        let texts = self.texts.read();
        let id = |assumed: Assumed| Some(texts[assumed].clone()).filter(|id| !id.is_empty());
        let number = |assumed: Assumed| match texts[assumed].trim().replace(',', "").as_str() {
            "" => Ok(None),
            text => match text.parse() {
                Ok(number @ 1..) => Ok(Some(number)),
                _ => Err(Error::new(format!("\"{}\" must be a whole number from 1 up, or empty.", assumed.title()))),
            },
        };
        Ok(Corrections {
            model: id(Assumed::Model),
            device: id(Assumed::Device),
            tp: number(Assumed::Tp)?,
            weights: NumberFormat::from_key(&texts[Assumed::Weights]),
            cache: NumberFormat::from_key(&texts[Assumed::Cache]),
            batch: number(Assumed::Batch)?,
            context: number(Assumed::Context)?,
        })
    }
}

pub fn card(analyzer: Analyzer, overview: &Overview, form: CorrectionsForm) -> AnyView {
    let body = if overview.has_events || analyzer.has_lost_events() {
        fields(analyzer, &overview.setup, form)
    } else {
        let note = "Correcting what was assumed needs the trace itself. A saved report holds no events.";
        view! { <header><h3>"Correct this"</h3><p class="about">{note}</p></header> }.into_any()
    };
    view! { <section id="corrections" class="card">{body}{plan::floor_page(analyzer)}</section> }.into_any()
}

fn fields(analyzer: Analyzer, setup: &RunSetup, form: CorrectionsForm) -> AnyView {
    let applied = analyzer.options.get_untracked().assumed;
    let is_corrected = applied != Corrections::default();
    form.follow(applied);
    let apply = move || match untrack(|| form.read()) {
        Ok(assumed) => analyzer.configure(Options { assumed, ..analyzer.options.get_untracked() }),
        Err(error) => analyzer.error.set(Some(error)),
    };
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            event.prevent_default();
            apply();
        }
    };
    let undo = move |_| {
        form.texts.set(EnumMap::default());
        apply();
    };
    let is_edited = move || form.read().ok().as_ref() != Some(&analyzer.options.read().assumed);
    let fields = EnumMap::from_fn(|assumed| field(form, assumed, setup));
    view! {
        <header>
            <h3>"Correct this"</h3>
            <p class="about">"Grey values were worked out from the trace."</p>
            {is_corrected.then(|| view! { <button class="quiet" on:click=undo>"Undo all"</button> })}
            <button id="apply-corrections" class:primary=is_edited on:click=move |_| apply()>"Apply"</button>
        </header>
        <div class="assumed" on:keydown=on_key>{fields.into_values().collect_view()}</div>
    }
    .into_any()
}

fn field(form: CorrectionsForm, assumed: Assumed, setup: &RunSetup) -> AnyView {
    let text = move || form.texts.read()[assumed].clone();
    let edit = move |event| form.texts.update(|texts| texts[assumed] = event_target_value(&event));
    let id = format!("assumed-{}", assumed.into_usize());
    let choices = assumed.choices();
    let found = match assumed.found_in(setup) {
        Some(key) => choices.iter().find(|choice| choice.key == key).map_or(key, |choice| choice.name.clone()),
        None if untrack(text).is_empty() => "Not known".into(),
        None => "From the trace".into(),
    };
    if choices.is_empty() {
        return view! {
            <label>
                {assumed.title()}
                <input id=id inputmode="numeric" autocomplete="off" placeholder=found prop:value=text on:input=edit />
            </label>
        }
        .into_any();
    }
    let chosen = untrack(text);
    let options = choices.into_iter().map(|Listed { key, name }| {
        let is_chosen = key == chosen;
        view! { <option value=key selected=is_chosen>{name}</option> }
    });
    view! {
        <label class:long=matches!(assumed, Assumed::Model | Assumed::Device)>
            {assumed.title()}
            <select id=id aria-label=assumed.title() class:found=move || text().is_empty() on:change=edit>
                <option value="">{found}</option>
                {options.collect_view()}
            </select>
        </label>
    }
    .into_any()
}
