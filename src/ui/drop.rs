//! Files and folders dropped anywhere on the window.

use js_sys::Array;
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, DataTransfer, DragEvent};

use super::dom;
use crate::error::Error;
use crate::import::limits::ARCHIVE_ENTRIES;
use crate::text::quoted;
use crate::worker::messages::NamedBlob;

// web/boot.js defines these.
#[wasm_bindgen]
extern "C" {
    /// A dropped file or folder.
    type DroppedItem;

    /// Gives nothing unless a folder is among them. It must be called while the drop is being handled.
    #[wasm_bindgen(js_namespace = stallscope, js_name = itemsWithFolder)]
    fn items_with_folder(data: &DataTransfer) -> Option<js_sys::Promise>;

    #[wasm_bindgen(method, getter)]
    fn path(this: &DroppedItem) -> String;

    /// Gives a file's content, or the items of a folder.
    #[wasm_bindgen(method, catch)]
    async fn read(this: &DroppedItem) -> Result<JsValue, JsValue>;
}

pub struct Dropped {
    pub files: Result<Vec<NamedBlob>, Error>,
    /// The id of the element marked `data-drop` that they fell on.
    pub zone: Option<String>,
}

/// Calls `take` with each drop. The signal says whether files are being dragged over the window.
pub fn accept(take: impl Fn(Dropped) + Copy + 'static) -> Signal<bool> {
    // Entering a child comes before leaving its parent, so the count is zero only outside the window.
    let depth = RwSignal::new(0u32);
    dom::on_window(ev::dragenter, move |event| {
        if dragged_files(&event).is_some() {
            depth.update(|depth| *depth += 1);
        }
    });
    dom::on_window(ev::dragleave, move |_| depth.update(|depth| *depth = depth.saturating_sub(1)));
    dom::on_window(ev::dragover, move |event| {
        // Preventing the default is how a page allows a drop.
        if dragged_files(&event).is_some() {
            event.prevent_default();
        }
    });
    dom::on_window(ev::drop, move |event| {
        depth.set(0);
        on_drop(&event, take);
    });
    Signal::derive(move || depth.get() > 0)
}

fn dragged_files(event: &DragEvent) -> Option<DataTransfer> {
    event.data_transfer().filter(|data| data.types().includes(&"Files".into(), 0))
}

fn on_drop(event: &DragEvent, take: impl Fn(Dropped) + 'static) {
    let Some(data) = dragged_files(event) else { return };
    event.prevent_default();
    let zone = dom::target_element(event).and_then(|target| target.closest("[data-drop]").ok()?).map(|zone| zone.id());
    if let Some(items) = items_with_folder(&data) {
        spawn_local(async move { take(Dropped { files: files_under(items).await, zone }) });
    } else {
        take(Dropped { files: Ok(data.files().as_ref().map(dom::named).unwrap_or_default()), zone });
    }
}

fn items_of(list: &JsValue) -> Vec<DroppedItem> {
    Array::from(list).iter().map(JsCast::unchecked_into).collect()
}

async fn files_under(items: js_sys::Promise) -> Result<Vec<NamedBlob>, Error> {
    let unreadable = |name: &str| Error::new(format!("{name} could not be read. Drop the files themselves."));
    let mut pending = items_of(&JsFuture::from(items).await.map_err(|_| unreadable("The folder"))?);
    let mut files = Vec::new();
    while let Some(item) = pending.pop() {
        let name = item.path();
        match item.read().await.map_err(|_| unreadable(&quoted(&name)))?.dyn_into::<Blob>() {
            Ok(blob) => files.push(NamedBlob { name, blob }),
            Err(children) => pending.extend(items_of(&children)),
        }
        if files.len() + pending.len() > ARCHIVE_ENTRIES {
            return Err(Error::new(format!(
                "The folder holds more than {ARCHIVE_ENTRIES} files. Drop the traces themselves."
            )));
        }
    }
    if files.is_empty() {
        return Err(Error::new("The folder is empty. Drop the traces of one run."));
    }
    Ok(files)
}
