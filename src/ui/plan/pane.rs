//! A scenario and the screen that answers it.

use leptos::prelude::*;

use crate::plan::form::Field;
use crate::plan::key::Key;
use crate::plan::scenario::Scenario;
use crate::plan::views::Screen;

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

    /// Whether the scenario has changed since the screen was made.
    pub fn is_behind(self) -> bool {
        self.answered.read().as_ref() != Some(&*self.scenario.read())
    }

    pub fn show(self, asked: &Scenario, mut screen: Screen) {
        let is_same_view = self.answered.get_untracked().is_some_and(|before| before.view() == asked.view());
        self.screen.update(|shown| {
            if screen.answer.is_none() && is_same_view {
                screen.answer = shown.answer.take();
            }
            *shown = screen;
        });
        self.answered.set(Some(asked.clone()));
    }

    /// Drops the answer but keeps the form, so that the scenario can still be changed.
    pub fn give_up(self, asked: &Scenario) {
        self.screen.update(|shown| shown.answer = None);
        self.answered.set(Some(asked.clone()));
    }

    pub fn value(self, field: &Field) -> String {
        field.value_in(&self.scenario.read()).into()
    }

    /// An option changes only how the results are shown, so what was picked from them stays.
    pub fn set_option(self, key: Key, value: &str) {
        self.scenario.update(|scenario| scenario.set(key, value));
    }

    /// A default is not stored, which keeps links short.
    pub fn edit(self, key: Key, value: &str, default: &str) {
        self.scenario.update(|scenario| {
            scenario.forget_picks();
            if value == default { scenario.reset(key) } else { scenario.set(key, value) }
        });
    }

    pub fn problem(self, key: Key) -> Option<String> {
        let screen = self.screen.read();
        screen.problems.iter().find(|problem| problem.key == key).map(|problem| problem.message.clone())
    }
}

/// Draws a view for each index under `count`, once. Each then redraws itself only when its part of the screen changes,
/// so that typing keeps the focus and a pick keeps a table's order.
pub fn slots(count: Memo<usize>, draw: Callback<usize, AnyView>) -> AnyView {
    view! { <For each=move || 0..count.get() key=|index| *index children=move |index| draw.run(index) /> }.into_any()
}
