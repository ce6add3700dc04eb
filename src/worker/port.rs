//! The worker's end of its line to the page.

use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

use super::messages::Notice;

thread_local! {
    static HANDED_OVER: js_sys::Array = js_sys::Array::new();
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

pub fn listen(on_message: impl Fn(JsValue) + 'static) {
    let listener = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| on_message(event.data()));
    scope().set_onmessage(Some(listener.into_js_value().unchecked_ref()));
}

pub fn cores() -> usize {
    scope().navigator().hardware_concurrency() as usize
}

/// The buffer is then moved, and not copied.
pub fn hand_over_with_next_message(buffer: &js_sys::ArrayBuffer) {
    HANDED_OVER.with(|buffers| buffers.push(buffer));
}

/// The buffers that go with the message that is about to be sent.
pub fn take_handed_over() -> js_sys::Array {
    HANDED_OVER.with(|buffers| {
        let taken = buffers.slice(0, buffers.length());
        buffers.set_length(0);
        taken
    })
}

pub fn post(notice: &Notice) {
    if let Ok(message) = serde_wasm_bindgen::to_value(notice) {
        // This fails only once the page has gone, and then nobody is left to tell.
        let _ = scope().post_message_with_transfer(&message, &take_handed_over());
    }
}
