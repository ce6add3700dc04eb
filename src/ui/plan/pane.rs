//! A scenario and the screen that answers it. Each part is redrawn only when it changes, so that typing keeps the
//! focus and a pick keeps a table's order.

use leptos::prelude::*;

use crate::plan::form::{Field, Group};
use crate::plan::scenario::Scenario;
use crate::plan::views::{Answer, Screen};
use crate::ui::blocks::{self, Links};
use crate::ui::widgets::{bullets, colour, prose};
use crate::view::Cell;

#[derive(Clone, Copy)]
pub struct Pane {
    pub scenario: RwSignal<Scenario>,
    /// While the form has problems, its answer is the last good one of the same view.
    pub screen: RwSignal<Screen>,
    /// The scenario that the screen is about.
    answered: RwSignal<Option<Scenario>>,
}

impl Pane {
    pub fn new(scenario: RwSignal<Scenario>) -> Self {
        Self { scenario, screen: RwSignal::default(), answered: RwSignal::default() }
    }

    pub fn is_behind(self) -> bool {
        self.answered.read().as_ref() != Some(&*self.scenario.read())
    }

    pub fn show(self, asked: &Scenario, screen: Screen) {
        let is_same_view = self.answered.get_untracked().is_some_and(|before| before.view() == asked.view());
        self.screen.update(|shown| {
            let earlier = shown.answer.take().filter(|_| is_same_view);
            *shown = Screen { answer: screen.answer.or(earlier), ..screen };
        });
        self.answered.set(Some(asked.clone()));
    }

    /// Keeps the form, so that the scenario can still be changed.
    pub fn give_up(self, asked: &Scenario) {
        self.screen.update(|shown| shown.answer = None);
        self.answered.set(Some(asked.clone()));
    }

    pub fn apply(self, changes: &str) {
        self.scenario.update(|scenario| scenario.apply(changes));
    }

    pub fn value(self, field: &Field) -> String {
        self.scenario.read().get(&field.key).unwrap_or(&field.default).into()
    }

    /// A default is not kept, which keeps links short.
    pub fn edit(self, key: &str, value: &str, default: &str) {
        self.scenario.update(|scenario| {
            scenario.forget_picks();
            if value == default { drop(scenario.take(key)) } else { scenario.set(key, value) }
        });
    }

    pub fn problem(self, key: &str) -> Option<String> {
        self.screen.read().problems.iter().find(|problem| problem.0 == key).map(|problem| problem.1.clone())
    }

    pub fn group(self, index: usize) -> Option<Group> {
        self.screen.read().groups.get(index).cloned()
    }

    fn part<T: Default + PartialEq + Send + Sync + 'static>(self, of: fn(&Answer) -> T) -> Memo<T> {
        Memo::new(move |_| self.screen.read().answer.as_ref().map(of).unwrap_or_default())
    }

    /// `act` is given the key of an action or a pick.
    pub fn results(self, act: Callback<String>) -> AnyView {
        let picked = Some(self.part(|answer| answer.picked.clone()));
        let links = Links { pick: Some(act), picked, chosen: Some(StoredValue::default()), place: None };
        let block = move |index: usize| {
            let own = Memo::new(move |_| self.screen.read().answer.as_ref()?.blocks.get(index).cloned());
            (move || own.get().map(|own| untrack(|| blocks::draw(vec![own], links)))).into_any()
        };
        let head = move || self.screen.read().answer.as_ref().map(|answer| head(answer, act));
        let has_problems = move || !self.screen.read().problems.is_empty();
        view! {
            {move || self.problems()}
            <div class="results" class:stale=has_problems inert=has_problems>
                {head}
                {slots(self.part(|answer| answer.blocks.len()), Callback::new(block))}
            </div>
        }
        .into_any()
    }

    fn problems(self) -> Option<AnyView> {
        let screen = self.screen.read();
        let sentence = |(key, message): &(String, String)| {
            let field = screen.groups.iter().flat_map(|group| &group.fields).find(|field| field.key == *key);
            field.map_or(message.clone(), |field| format!("{}: {message}", field.label))
        };
        let sentences = Vec::from_iter(screen.problems.iter().map(sentence));
        (!sentences.is_empty())
            .then(|| view! { <div class="alert problems" role="alert">{bullets(&sentences)}</div> }.into_any())
    }
}

fn head(answer: &Answer, act: Callback<String>) -> AnyView {
    let basis = answer.basis.as_ref().map(|(badge, text)| {
        let tone = if let Cell::Tag(_, tone) = badge { colour(tone) } else { String::new() };
        view! { <p class="about"><span id="basis" class="mark" style:color=tone>{badge.text()}</span>" "{prose(text)}</p> }
    });
    let button = |(index, (label, key)): (usize, &(String, String))| {
        let key = key.clone();
        view! { <button class:primary=index == 0 on:click=move |_| act.run(key.clone())>{label.clone()}</button> }
    };
    view! {
        <header class="answer">
            <div><h2 id="answer">{prose(&answer.headline)}</h2>{basis}</div>
            <div class="controls">{answer.actions.iter().enumerate().map(button).collect_view()}</div>
        </header>
        {(!answer.warnings.is_empty()).then(|| view! { <div class="warnings">{bullets(&answer.warnings)}</div> })}
    }
    .into_any()
}

/// A view for each index under `count`, each drawn once.
pub fn slots(count: Memo<usize>, draw: Callback<usize, AnyView>) -> AnyView {
    view! { <For each=move || 0..count.get() key=|index| *index children=move |index| draw.run(index) /> }.into_any()
}
