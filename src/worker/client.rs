//! One worker, as the page or another worker sees it: questions go in, and each answer finds its question by id.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use futures_channel::oneshot;
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, MessageEvent, Worker};

use super::messages::{Encoded, Notice, NumberedRequest, Progress, Question, Request, RequestId};
use super::port;
use crate::error::Error;

#[wasm_bindgen(js_namespace = stallscope)]
extern "C" {
    #[wasm_bindgen(js_name = startWorker, catch)]
    fn start_worker() -> Result<Worker, JsValue>;

    /// Lets the page draw and take input.
    pub async fn pause();
}

/// A failed allocation shows only as a trap, which each browser words in its own way.
const SIGNS_OF_NO_MEMORY: [&str; 4] = ["unreachable", "memory", "alloc", "capacity overflow"];

#[derive(Clone, Debug)]
pub enum Failure {
    /// The worker said no, and goes on.
    Refused(Error),
    Crashed(Error),
    /// The page ended the worker.
    Ended,
}

impl Failure {
    fn crash(cause: &str) -> Self {
        let lowered = cause.to_lowercase();
        if SIGNS_OF_NO_MEMORY.iter().any(|sign| lowered.contains(sign)) {
            return Self::Crashed(Error::new(
                "The work ran out of memory: a browser gives a page 4 GB at most. Drop fewer ranks, or export part of \
                 the capture with `nsys export --times`.",
            ));
        }
        let cause = cause.replace('`', "'");
        Self::Crashed(Error::new(format!(
            "The work stopped on a fault in Stallscope: `{cause}`. Your files are unchanged."
        )))
    }

    /// What to tell the user, who need not hear of an end that they asked for.
    pub fn error(self) -> Option<Error> {
        match self {
            Self::Refused(error) | Self::Crashed(error) => Some(error),
            Self::Ended => None,
        }
    }
}

/// The worker ends with the last of its handles.
#[derive(Clone)]
pub struct Client(Rc<Connection>);

impl Client {
    pub fn start(on_progress: impl Fn(Progress) + 'static) -> Self {
        let worker = start_worker();
        let connection = Rc::new(Connection {
            worker: worker.clone().ok(),
            next_id: Cell::default(),
            waiting: RefCell::default(),
            end: RefCell::default(),
            on_progress: Box::new(on_progress),
        });
        match worker {
            Ok(worker) => listen(&worker, &connection),
            Err(error) => connection.stop(Failure::crash(&format!("{error:?}"))),
        }
        Self(connection)
    }

    pub async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer, Failure> {
        let Encoded(encoded) = self.0.send(question.into()).await?;
        // Receiving, decoding and drawing a large answer would together hold the page up.
        pause().await;
        let answer = serde_wasm_bindgen::from_value(encoded).map_err(|error| Failure::crash(&error.to_string()));
        pause().await;
        self.0.check_running()?;
        answer
    }

    /// Sends a request whose answer is of no interest. It reaches the worker before any that is made later.
    pub fn tell(&self, question: impl Question) {
        // A worker that has ended needs no telling.
        let _ = self.0.post(question.into());
    }

    /// Stops whatever it is doing. Questions that wait are answered with `Failure::Ended`.
    pub fn end(&self) {
        self.0.stop(Failure::Ended);
    }

    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }
}

type AnswerSender = oneshot::Sender<Result<Encoded, Failure>>;
type AnswerReceiver = oneshot::Receiver<Result<Encoded, Failure>>;

struct Connection {
    /// `None` if the browser would not start one.
    worker: Option<Worker>,
    next_id: Cell<RequestId>,
    waiting: RefCell<BTreeMap<RequestId, AnswerSender>>,
    /// Why the worker has ended, once it has.
    end: RefCell<Option<Failure>>,
    on_progress: Box<dyn Fn(Progress)>,
}

/// The listeners hold weak references, or the worker would keep its own connection alive.
fn listen(worker: &Worker, connection: &Rc<Connection>) {
    let weak = Rc::downgrade(connection);
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
        if let Some(connection) = Weak::upgrade(&weak) {
            connection.receive(event.data());
        }
    });
    worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));

    let weak = Rc::downgrade(connection);
    let on_error = Closure::<dyn Fn(web_sys::Event)>::new(move |event: web_sys::Event| {
        event.prevent_default();
        if let Some(connection) = Weak::upgrade(&weak) {
            let cause = event.dyn_ref().map_or("the worker did not start".into(), ErrorEvent::message);
            connection.stop(Failure::crash(&cause));
        }
    });
    worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
}

impl Connection {
    fn has_ended(&self) -> bool {
        self.end.borrow().is_some()
    }

    fn check_running(&self) -> Result<(), Failure> {
        match self.end.borrow().clone() {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    async fn send(&self, request: Request) -> Result<Encoded, Failure> {
        self.post(request)?.await.unwrap_or(Err(Failure::Ended))
    }

    fn post(&self, request: Request) -> Result<AnswerReceiver, Failure> {
        let handed_over = port::take_handed_over();
        self.check_running()?;
        let id = self.next_id.get();
        self.next_id.set(id.next());
        let message = serde_wasm_bindgen::to_value(&NumberedRequest { id, request })
            .map_err(|error| Failure::Refused(Error::new(format!("That is out of range: {error}."))))?;
        let (sender, receiver) = oneshot::channel();
        self.waiting.borrow_mut().insert(id, sender);
        if let Some(worker) = &self.worker
            && let Err(error) = worker.post_message_with_transfer(&message, &handed_over)
        {
            self.stop(Failure::crash(&format!("{error:?}")));
        }
        Ok(receiver)
    }

    fn receive(&self, message: JsValue) {
        if self.has_ended() {
            return;
        }
        match serde_wasm_bindgen::from_value(message) {
            Ok(Notice::Answer { id, result }) => {
                let sender = self.waiting.borrow_mut().remove(&id);
                if let Some(sender) = sender {
                    // Whoever asked may have stopped waiting.
                    let _ = sender.send(result.map_err(Failure::Refused));
                }
            }
            Ok(Notice::Progress(progress)) => (self.on_progress)(progress),
            Ok(Notice::Crashed(cause)) => self.stop(Failure::crash(&cause)),
            Err(error) => self.stop(Failure::crash(&error.to_string())),
        }
    }

    /// The first reason to stop is the one that stays.
    fn stop(&self, reason: Failure) {
        if let Some(worker) = &self.worker {
            worker.terminate();
        }
        let reason = self.end.borrow_mut().get_or_insert(reason).clone();
        for sender in self.waiting.take().into_values() {
            let _ = sender.send(Err(reason.clone()));
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.stop(Failure::Ended);
    }
}
