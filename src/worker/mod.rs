//! The Web Worker: it holds the events, and answers the page's questions about them.

mod answers;
pub mod client;
mod files;
pub mod messages;
mod overview;
mod planning;
mod pool;
mod port;
mod session;

use futures_channel::mpsc;
use futures_util::StreamExt;

use self::messages::{Notice, NumberedRequest};
use self::session::Session;

pub fn serve() {
    // After a panic nothing here can be trusted, so the page is told why and ends the worker.
    std::panic::set_hook(Box::new(|panic| port::post(&Notice::Crashed(panic.to_string()))));
    let (sender, mut requests) = mpsc::unbounded();
    port::listen(move |message| match serde_wasm_bindgen::from_value(message) {
        // The other end lives as long as the worker.
        Ok(request) => _ = sender.unbounded_send(request),
        Err(error) => port::post(&Notice::Crashed(error.to_string())),
    });
    // Opening a run waits for other workers, and later questions wait their turn meanwhile.
    wasm_bindgen_futures::spawn_local(async move {
        let mut session = Session::default();
        while let Some(NumberedRequest { id, request }) = requests.next().await {
            let result = answers::answer(&mut session, request).await;
            port::post(&Notice::Answer { id, result });
            session.catch_up();
        }
    });
}
