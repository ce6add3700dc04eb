//! The few things that the page asks of the browser directly.

use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, BlobPropertyBag, FileList, HtmlAnchorElement, HtmlInputElement, Url, UrlSearchParams};

use crate::worker::messages::NamedBlob;

/// A page is not told when a download has begun, so its address is kept for ample time.
const DOWNLOAD_URL_LIFE: Duration = Duration::from_secs(60);

// web/boot.js defines these.
#[wasm_bindgen(js_namespace = stallscope)]
extern "C" {
    #[wasm_bindgen(js_name = showFailure)]
    pub fn show_failure(cause: &str);

    #[wasm_bindgen(js_name = svgToPng, catch)]
    async fn svg_to_png(svg: &str) -> Result<JsValue, JsValue>;
}

#[wasm_bindgen]
extern "C" {
    type ResizeObserver;

    #[wasm_bindgen(constructor)]
    fn new(on_resize: &JsValue) -> ResizeObserver;

    #[wasm_bindgen(method)]
    fn observe(this: &ResizeObserver, element: &web_sys::Element);
}

/// The observer lives as long as the element.
pub fn on_resize(element: &web_sys::Element, handle: impl Fn() + 'static) {
    ResizeObserver::new(&Closure::<dyn Fn()>::new(handle).into_js_value()).observe(element);
}

pub fn url_option(name: &str) -> Option<String> {
    UrlSearchParams::new_with_str(&window().location().search().ok()?).ok()?.get(name)
}

/// Hands a file to the browser's downloads.
pub fn save(file: &NamedBlob) {
    if let Err(error) = start_download(file) {
        show_failure(&format!("{error:?}"));
    }
}

pub fn save_text(name: &str, text: &str) {
    if let Ok(blob) = Blob::new_with_str_sequence(&js_sys::Array::of1(&text.into())) {
        save(&NamedBlob { name: name.into(), blob });
    }
}

pub async fn save_as_png(name: &str, svg: &str) -> Result<(), JsValue> {
    save(&NamedBlob { name: name.into(), blob: svg_to_png(svg).await?.dyn_into()? });
    Ok(())
}

/// Says whether it worked. Writing begins at once, since browsers allow it only soon after a click.
pub fn copy(text: &str) -> impl Future<Output = bool> + use<> {
    let clipboard = window().navigator().clipboard();
    // Pages served over plain HTTP have no clipboard.
    let writing = if clipboard.is_undefined() { None } else { Some(JsFuture::from(clipboard.write_text(text))) };
    async move {
        match writing {
            Some(writing) => writing.await.is_ok(),
            None => false,
        }
    }
}

fn start_download(file: &NamedBlob) -> Result<(), JsValue> {
    // Without a type, Firefox takes the file for text and may change its ending.
    let options = BlobPropertyBag::new();
    options.set_type("application/octet-stream");
    let typed = Blob::new_with_blob_sequence_and_options(&js_sys::Array::of1(&file.blob), &options)?;
    let url = Url::create_object_url_with_blob(&typed)?;
    let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
    link.set_href(&url);
    link.set_download(&file.name);
    link.click();
    set_timeout(move || drop(Url::revoke_object_url(&url)), DOWNLOAD_URL_LIFE);
    Ok(())
}

pub fn named(files: &FileList) -> Vec<NamedBlob> {
    let files = (0..files.length()).filter_map(|index| files.get(index));
    files.map(|file| NamedBlob { name: file.name(), blob: file.into() }).collect()
}

/// The files of an input, which is then cleared so that the same file can be picked again.
pub fn picked(event: &web_sys::Event) -> Vec<NamedBlob> {
    let input: HtmlInputElement = event_target(event);
    let files = input.files().as_ref().map(named).unwrap_or_default();
    input.set_value("");
    files
}

pub fn target_element(event: &web_sys::Event) -> Option<web_sys::Element> {
    event.target()?.dyn_into().ok()
}

/// Whether a key press belongs to a field rather than to the page.
pub fn is_typing(event: &web_sys::KeyboardEvent) -> bool {
    target_element(event).is_some_and(|element| ["INPUT", "TEXTAREA", "SELECT"].contains(&element.tag_name().as_str()))
}

pub fn focus(id: &str) {
    if let Some(element) = document().get_element_by_id(id) {
        let _ = element.unchecked_into::<web_sys::HtmlElement>().focus();
    }
}

pub fn click(id: &str) {
    if let Some(element) = document().get_element_by_id(id) {
        element.unchecked_into::<web_sys::HtmlElement>().click();
    }
}

/// Listens on the window for as long as the calling view is shown.
pub fn on_window<E>(event: E, handle: impl Fn(E::EventType) + 'static)
where
    E: leptos::ev::EventDescriptor + 'static,
    E::EventType: JsCast,
{
    let listener = window_event_listener(event, handle);
    on_cleanup(move || listener.remove());
}
