//! The console's state. Queries run in a worker of their own, so cancelling one costs nothing else.

use std::collections::BTreeMap;

use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::console::{Rows, TableInfo};
use crate::error::Error;
use crate::ui::client::{Client, Failure};
use crate::ui::dom;
use crate::worker::messages::{CountRows, ExportQuery, NamedBlob, OpenConsole, Question, RunQuery};

#[derive(Clone, Copy)]
pub struct Console {
    pub text: RwSignal<String>,
    /// Which of the run's exports is queried.
    pub file: RwSignal<usize>,
    pub tables: RwSignal<Vec<TableInfo>>,
    pub counts: RwSignal<BTreeMap<String, Option<u64>>>,
    /// With the query that gave it.
    pub result: RwSignal<Option<(String, Rows)>>,
    pub error: RwSignal<Option<Error>>,
    pub is_running: RwSignal<bool>,
    held: StoredValue<Held, LocalStorage>,
}

#[derive(Default)]
struct Held {
    file: Option<(usize, NamedBlob)>,
    /// Each is started when it is first needed.
    querying: Option<Client>,
    counting: Option<Client>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.querying.iter().chain(&self.counting).for_each(Client::end);
    }
}

impl Console {
    pub fn new() -> Self {
        let (text, file, tables, counts, result, error, is_running) = Default::default();
        Self { text, file, tables, counts, result, error, is_running, held: StoredValue::new_local(Held::default()) }
    }

    /// Lists the tables, then counts their rows one table after another.
    pub fn open(self, index: usize, file: NamedBlob) {
        if self.held.with_value(|held| held.file.as_ref().is_some_and(|(own, _)| *own == index)) {
            return;
        }
        let worker = Client::start(drop);
        self.held.set_value(Held { file: Some((index, file.clone())), querying: None, counting: Some(worker.clone()) });
        self.counts.set(BTreeMap::new());
        self.result.set(None);
        self.is_running.set(false);
        let list = async move {
            let tables = worker.ask(OpenConsole { file }).await?;
            self.tables.try_set(tables.clone());
            for table in tables {
                let count = worker.ask(CountRows { table: table.name.clone() }).await?;
                self.counts.try_update(|counts| counts.insert(table.name, count));
            }
            worker.end();
            Ok(())
        };
        spawn_local(async move { list.await.unwrap_or_else(|failure| self.fail(failure)) });
    }

    pub fn run(self, sql: String, page: usize) {
        self.ask(RunQuery { sql: sql.clone(), page }, move |rows| self.result.set(Some((sql, rows))));
    }

    pub fn download(self, sql: String) {
        self.ask(ExportQuery { sql }, |file| dom::save(&file));
    }

    pub fn cancel(self) {
        self.held.update_value(|held| held.querying.take().iter().for_each(Client::end));
        self.is_running.set(false);
    }

    fn ask<Q: Question + 'static>(self, question: Q, take: impl FnOnce(Q::Answer) + 'static) {
        if self.is_running.get_untracked() {
            self.cancel();
        }
        let (file, running) =
            self.held.with_value(|held| (held.file.clone(), held.querying.clone().filter(|own| !own.has_ended())));
        let Some((_, file)) = file else { return };
        let (is_new, worker) = (running.is_none(), running.unwrap_or_else(|| Client::start(drop)));
        self.held.update_value(|held| held.querying = Some(worker.clone()));
        self.error.set(None);
        self.is_running.set(true);
        let work = async move {
            if is_new {
                worker.ask(OpenConsole { file }).await?;
            }
            take(worker.ask(question).await?);
            self.is_running.set(false);
            Ok(())
        };
        spawn_local(async move { work.await.unwrap_or_else(|failure| self.fail(failure)) });
    }

    fn fail(self, failure: Failure) {
        if let Some(error) = failure.error() {
            self.error.try_set(Some(error));
            self.result.try_set(None);
            self.is_running.try_set(false);
        }
    }
}
