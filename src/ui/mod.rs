//! The page. It draws what the worker describes, and holds no events.

mod analyze;
mod analyzer;
mod blocks;
mod dom;
mod drop;
mod navigation;
mod plan;
mod shell;
mod task;
mod theme;
mod timeline;
mod widgets;

pub fn start() {
    std::panic::set_hook(Box::new(|panic| dom::show_failure(&panic.to_string())));
    if let Some(notice) = leptos::prelude::document().get_element_by_id("loading") {
        notice.remove();
    }
    leptos::mount::mount_to_body(shell::shell);
}
