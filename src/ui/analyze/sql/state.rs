//! The console's state. Queries run in a worker of their own, so cancelling one costs nothing else.

use std::collections::BTreeMap;

use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::console::{Rows, TableInfo};
use crate::error::Error;
use crate::ui::dom;
use crate::worker::client::{Client, Failure};
use crate::worker::messages::{CountRows, ExportQuery, NamedBlob, OpenConsole, Question, RunQuery};

#[derive(Clone, Copy)]
pub struct ConsoleState {
    pub text: RwSignal<String>,
    /// Which of the run's exports is queried.
    pub chosen_file: RwSignal<usize>,
    pub tables: RwSignal<Vec<TableInfo>>,
    /// The rows of each table that has been counted so far. A table that is cut short has `None`.
    pub row_counts: RwSignal<BTreeMap<String, Option<u64>>>,
    pub result: RwSignal<Option<QueryResult>>,
    pub error: RwSignal<Option<Error>>,
    pub is_running: RwSignal<bool>,
    open_file: StoredValue<Option<OpenFile>, LocalStorage>,
}

#[derive(Clone)]
pub struct QueryResult {
    pub sql: String,
    pub rows: Rows,
}

struct OpenFile {
    index: usize,
    file: NamedBlob,
    /// Counting can take long, so it has a worker apart from the queries.
    counting: Client,
    /// Is started by the first query, and again after a cancel.
    querying: Option<Client>,
}

impl OpenFile {
    fn stop_querying(&mut self) {
        if let Some(worker) = self.querying.take() {
            worker.end();
        }
    }
}

/// Tasks that wait for an answer hold handles too, so the workers would not end by themselves.
impl Drop for OpenFile {
    fn drop(&mut self) {
        self.stop_querying();
        self.counting.end();
    }
}

impl Default for ConsoleState {
    fn default() -> Self {
        Self {
            text: RwSignal::default(),
            chosen_file: RwSignal::default(),
            tables: RwSignal::default(),
            row_counts: RwSignal::default(),
            result: RwSignal::default(),
            error: RwSignal::default(),
            is_running: RwSignal::default(),
            open_file: StoredValue::new_local(None),
        }
    }
}

impl ConsoleState {
    pub fn open(self, index: usize, file: NamedBlob) {
        if self.open_file.read_value().as_ref().is_some_and(|open| open.index == index) {
            return;
        }
        let worker = Client::start(drop);
        self.open_file.set_value(Some(OpenFile {
            index,
            file: file.clone(),
            counting: worker.clone(),
            querying: None,
        }));
        self.row_counts.set(BTreeMap::new());
        self.tables.set(Vec::new());
        self.result.set(None);
        self.error.set(None);
        self.is_running.set(false);
        self.spawn(self.list_and_count_tables(worker, file));
    }

    async fn list_and_count_tables(self, worker: Client, file: NamedBlob) -> Result<(), Failure> {
        let tables = worker.ask(OpenConsole { file }).await?;
        self.tables.try_set(tables.clone());
        for table in tables {
            let count = worker.ask(CountRows { table: table.name.clone() }).await?;
            self.row_counts.try_update(|counts| counts.insert(table.name, count));
        }
        worker.end();
        Ok(())
    }

    pub fn run(self, sql: String, page: usize) {
        self.ask(RunQuery { sql: sql.clone(), page }, move |rows| self.result.set(Some(QueryResult { sql, rows })));
    }

    /// Puts a query into the editor, and runs it.
    pub fn run_instead(self, sql: &str) {
        self.text.set(sql.into());
        self.run(sql.into(), 0);
    }

    pub fn download(self, sql: String) {
        self.ask(ExportQuery { sql }, |file| dom::save(&file));
    }

    pub fn cancel(self) {
        if let Some(open) = self.open_file.write_value().as_mut() {
            open.stop_querying();
        }
        self.is_running.set(false);
    }

    fn ask<Q: Question + 'static>(self, question: Q, take_answer: impl FnOnce(Q::Answer) + 'static) {
        if self.is_running.get_untracked() {
            self.cancel();
        }
        let mut open_file = self.open_file.write_value();
        let Some(open) = open_file.as_mut() else { return };
        let living = open.querying.take().filter(|worker| !worker.has_ended());
        let file_to_open = living.is_none().then(|| open.file.clone());
        let worker = living.unwrap_or_else(|| Client::start(drop));
        open.querying = Some(worker.clone());
        drop(open_file);

        self.error.set(None);
        self.is_running.set(true);
        self.spawn(async move {
            if let Some(file) = file_to_open {
                worker.ask(OpenConsole { file }).await?;
            }
            take_answer(worker.ask(question).await?);
            self.is_running.set(false);
            Ok(())
        });
    }

    /// Runs a task, and shows its error if it has one.
    fn spawn(self, task: impl Future<Output = Result<(), Failure>> + 'static) {
        spawn_local(async move {
            if let Err(failure) = task.await
                && let Some(error) = failure.error()
            {
                self.error.try_set(Some(error));
                self.result.try_set(None);
                self.is_running.try_set(false);
            }
        });
    }
}
