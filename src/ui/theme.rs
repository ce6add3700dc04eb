//! The light and the dark theme. web/boot.js sets the system's at first, and the reader's choice is not stored.

use leptos::prelude::*;

/// Is in the context, for views that paint by themselves and so must paint again when it changes.
#[derive(Clone, Copy)]
pub struct Theme {
    pub is_dark: RwSignal<bool>,
}

impl Theme {
    pub fn of_document() -> Self {
        let name = document().document_element().and_then(|root| root.get_attribute("data-theme"));
        Self { is_dark: RwSignal::new(name.as_deref() == Some("dark")) }
    }

    fn toggle(self) {
        let is_dark = !self.is_dark.get_untracked();
        if let Some(root) = document().document_element() {
            let _ = root.set_attribute("data-theme", if is_dark { "dark" } else { "light" });
        }
        self.is_dark.set(is_dark);
    }

    pub fn button(self) -> impl IntoView {
        let label = move || if self.is_dark.get() { "Switch to the light theme" } else { "Switch to the dark theme" };
        view! {
            <button id="theme" class="quiet" aria-label=label title=label on:click=move |_| self.toggle()>
                <i class="half-moon"></i>
            </button>
        }
    }
}
