//! The Web Worker: it holds the events, and answers the page's questions about them.

mod files;
pub mod messages;
mod overview;
mod session;

use std::cell::RefCell;

use serde::Serialize;
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

use self::messages::{Notice, Progress, Question, Request, RequestId};
use self::session::Session;
use crate::error::Error;

pub fn serve() {
    // After a panic nothing here can be trusted, so the page is told why and ends the worker.
    std::panic::set_hook(Box::new(|panic| post(&Notice::Crashed(panic.to_string()))));
    let session = RefCell::new(Session::default());
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
        match serde_wasm_bindgen::from_value::<(RequestId, Request)>(event.data()) {
            Ok((id, request)) => post(&Notice::Answer(id, request.answer(&mut session.borrow_mut()))),
            Err(error) => post(&Notice::Crashed(error.to_string())),
        }
    });
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
}

/// What the worker does with one kind of question.
trait Answers<Q: Question> {
    fn answer(&mut self, question: Q) -> Result<Q::Answer, Error>;
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn encode<T: Serialize>(answer: Result<T, Error>) -> Result<messages::Encoded, Error> {
    let unsendable = |error| Error::new(format!("The report holds a number that the page cannot show ({error})."));
    serde_wasm_bindgen::to_value(&answer?).map(messages::Encoded).map_err(unsendable)
}

fn post(notice: &Notice) {
    // It fails only once the page has gone.
    let _ = serde_wasm_bindgen::to_value(notice).map(|message| scope().post_message(&message));
}

fn report_progress(stage: &str, done: f64) {
    post(&Notice::Progress(Progress { stage: stage.into(), done }));
}
