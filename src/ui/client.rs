//! One worker, as the page sees it: questions go in, and each answer finds its question by id.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use futures_channel::oneshot;
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, MessageEvent, Worker};

use super::dom;
use crate::error::Error;
use crate::worker::messages::{Encoded, Notice, Progress, Question, Request, RequestId};

#[derive(Clone, Debug)]
pub enum Failure {
    /// The worker said no, and goes on.
    Refused(Error),
    Crashed(Error),
    /// The page ended the worker.
    Ended,
}

impl Failure {
    pub fn error(self) -> Option<Error> {
        match self {
            Self::Refused(error) | Self::Crashed(error) => Some(error),
            Self::Ended => None,
        }
    }
}

/// The worker ends with the last of its handles.
#[derive(Clone)]
pub struct Client(Rc<Link>);

struct Link {
    worker: Option<Worker>,
    next_id: Cell<RequestId>,
    pending: RefCell<BTreeMap<RequestId, oneshot::Sender<Result<Encoded, Failure>>>>,
    end: RefCell<Option<Failure>>,
    on_progress: Box<dyn Fn(Progress)>,
}

fn crash(cause: &str) -> Failure {
    // A failed allocation shows only as a trap.
    let is_memory =
        ["unreachable", "memory", "alloc", "capacity overflow"].iter().any(|sign| cause.to_lowercase().contains(sign));
    Failure::Crashed(Error::new(match is_memory {
        true => "The work ran out of memory: a browser gives a page 4 GB at most. Drop fewer ranks, or export part of the capture with `nsys export --times`.".into(),
        false => format!("The work stopped on a fault in Stallscope: `{}`. Your files are unchanged.", cause.replace('`', "'")),
    }))
}

impl Client {
    pub fn start(on_progress: impl Fn(Progress) + 'static) -> Self {
        let (worker, (next_id, pending, end)) = (dom::start_worker(), Default::default());
        let link =
            Rc::new(Link { worker: worker.clone().ok(), next_id, pending, end, on_progress: Box::new(on_progress) });
        match worker {
            Ok(worker) => listen(&worker, Rc::downgrade(&link)),
            Err(error) => link.stop(crash(&format!("{error:?}"))),
        }
        Self(link)
    }

    pub async fn ask<Q: Question>(&self, question: Q) -> Result<Q::Answer, Failure> {
        let answer = self.0.send(question.into()).await?;
        // Receiving, decoding and drawing a large answer would together hold the page up.
        dom::pause().await;
        let answer = serde_wasm_bindgen::from_value(answer.0).map_err(|error| crash(&error.to_string()));
        dom::pause().await;
        self.0.end.borrow().clone().map_or(answer, Err)
    }

    /// Stops whatever it is doing. Questions that wait are answered with `Failure::Ended`.
    pub fn end(&self) {
        self.0.stop(Failure::Ended);
    }

    pub fn has_ended(&self) -> bool {
        self.0.end.borrow().is_some()
    }
}

fn listen(worker: &Worker, link: Weak<Link>) {
    let for_errors = link.clone();
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
        let Some(link) = link.upgrade().filter(|link| link.end.borrow().is_none()) else { return };
        match serde_wasm_bindgen::from_value(event.data()) {
            Ok(Notice::Answer(id, answer)) => {
                let waiting = link.pending.borrow_mut().remove(&id);
                drop(waiting.map(|sender| sender.send(answer.map_err(Failure::Refused))));
            }
            Ok(Notice::Progress(progress)) => (link.on_progress)(progress),
            Ok(Notice::Crashed(cause)) => link.stop(crash(&cause)),
            Err(error) => link.stop(crash(&error.to_string())),
        }
    });
    let on_error = Closure::<dyn Fn(web_sys::Event)>::new(move |event: web_sys::Event| {
        event.prevent_default();
        let cause = event.dyn_ref().map_or("the worker did not start".into(), ErrorEvent::message);
        for_errors.upgrade().iter().for_each(|link| link.stop(crash(&cause)));
    });
    worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
}

impl Link {
    async fn send(&self, request: Request) -> Result<Encoded, Failure> {
        self.end.borrow().clone().map_or(Ok(()), Err)?;
        let (id, (sender, receiver)) = (self.next_id.replace(self.next_id.get().wrapping_add(1)), oneshot::channel());
        let message = serde_wasm_bindgen::to_value(&(id, request));
        let message =
            message.map_err(|error| Failure::Refused(Error::new(format!("That is out of range: {error}."))))?;
        self.pending.borrow_mut().insert(id, sender);
        if let Some(Err(error)) = self.worker.as_ref().map(|worker| worker.post_message(&message)) {
            self.stop(crash(&format!("{error:?}")));
        }
        receiver.await.unwrap_or(Err(Failure::Ended))
    }

    fn stop(&self, why: Failure) {
        self.worker.iter().for_each(Worker::terminate);
        let why = self.end.borrow_mut().get_or_insert(why).clone();
        self.pending.take().into_values().for_each(|sender| drop(sender.send(Err(why.clone()))));
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.stop(Failure::Ended);
    }
}
