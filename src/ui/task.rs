//! Keeps questions from piling up behind a worker that answers more slowly than the reader acts.

use leptos::prelude::*;
use leptos::task::spawn_local;

/// Lets one task of a kind run at a time.
#[derive(Clone, Copy, Default)]
pub struct SingleTask {
    is_running: StoredValue<bool>,
}

impl SingleTask {
    pub fn start_unless_running(self, task: impl Future<Output = ()> + 'static) {
        if self.is_running.try_get_value() != Some(false) {
            return;
        }
        self.is_running.set_value(true);
        spawn_local(async move {
            task.await;
            self.is_running.try_set_value(false);
        });
    }
}
