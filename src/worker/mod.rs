//! The Web Worker: it holds the events, and answers the page's questions about them.

mod answers;
mod files;
pub mod messages;
mod overview;
mod port;
mod session;

use std::cell::RefCell;

use self::messages::{Notice, NumberedRequest};
use self::session::Session;

pub fn serve() {
    // After a panic nothing here can be trusted, so the page is told why and ends the worker.
    std::panic::set_hook(Box::new(|panic| port::post(&Notice::Crashed(panic.to_string()))));
    let session = RefCell::new(Session::default());
    port::listen(move |message| match serde_wasm_bindgen::from_value(message) {
        Ok(NumberedRequest { id, request }) => {
            let result = answers::answer(&mut session.borrow_mut(), request);
            port::post(&Notice::Answer { id, result });
        }
        Err(error) => port::post(&Notice::Crashed(error.to_string())),
    });
}
