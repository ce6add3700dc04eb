//! Files and folders dropped anywhere on the window.

use js_sys::{Array, Promise};
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, DragEvent, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

use super::dom;
use crate::error::Error;
use crate::import::limits::ARCHIVE_ENTRIES;
use crate::worker::messages::NamedBlob;

/// Calls `take` with each drop's files, and with the id of the element marked `data-drop` that they fell on.
/// The signal says whether files are being dragged over the window.
pub fn accept(take: impl Fn(Result<Vec<NamedBlob>, Error>, Option<String>) + Copy + 'static) -> Signal<bool> {
    // Entering a child comes before leaving its parent, so the count is zero only outside the window.
    let depth = RwSignal::new(0u32);
    let with_files = |event: &DragEvent| event.data_transfer().filter(|data| data.types().includes(&"Files".into(), 0));
    dom::on_window(ev::dragenter, move |event| depth.update(|depth| *depth += u32::from(with_files(&event).is_some())));
    dom::on_window(ev::dragleave, move |_| depth.update(|depth| *depth = depth.saturating_sub(1)));
    dom::on_window(ev::dragover, move |event| with_files(&event).iter().for_each(|_| event.prevent_default()));
    dom::on_window(ev::drop, move |event| {
        depth.set(0);
        let Some(data) = with_files(&event) else { return };
        event.prevent_default();
        let target = event.target().and_then(|target| target.dyn_into::<web_sys::Element>().ok());
        let zone = target.and_then(|target| target.closest("[data-drop]").ok()?).map(|zone| zone.id());
        // The entries must be taken now: they are gone once this handler returns.
        match entries(&data) {
            entries if entries.iter().any(FileSystemEntry::is_directory) => {
                spawn_local(async move { take(walk(entries).await, zone) })
            }
            _ => take(Ok(data.files().as_ref().map(dom::named).unwrap_or_default()), zone),
        }
    });
    Signal::derive(move || depth.get() > 0)
}

fn entries(data: &DataTransfer) -> Vec<FileSystemEntry> {
    let items = data.items();
    (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?).collect()
}

async fn walk(mut pending: Vec<FileSystemEntry>) -> Result<Vec<NamedBlob>, Error> {
    let mut files = Vec::new();
    while let Some(entry) = pending.pop() {
        let name = entry.full_path();
        let unreadable = |_: JsValue| {
            Error::new(format!("{} could not be read. Drop the files themselves.", crate::text::quoted(&name)))
        };
        if let Some(folder) = entry.is_directory().then(|| entry.unchecked_ref::<FileSystemDirectoryEntry>()) {
            let reader = folder.create_reader();
            // Each call gives the next batch.
            loop {
                let batch =
                    Promise::new(&mut |done, fail| drop(reader.read_entries_with_callback_and_callback(&done, &fail)));
                let batch = Array::from(&JsFuture::from(batch).await.map_err(unreadable)?);
                if batch.length() == 0 {
                    break;
                }
                pending.extend(
                    batch
                        .iter()
                        .map(JsCast::unchecked_into::<FileSystemEntry>)
                        .filter(|entry| !entry.name().starts_with('.')),
                );
            }
        } else {
            let file = entry.unchecked_ref::<FileSystemFileEntry>();
            let blob =
                JsFuture::from(Promise::new(&mut |done, fail| file.file_with_callback_and_callback(&done, &fail)))
                    .await;
            files.push(NamedBlob { blob: blob.map_err(unreadable)?.unchecked_into(), name });
        }
        if files.len() + pending.len() > ARCHIVE_ENTRIES {
            return Err(Error::new(format!(
                "The folder holds more than {ARCHIVE_ENTRIES} files. Drop the traces themselves."
            )));
        }
    }
    if files.is_empty() { Err(Error::new("The folder is empty. Drop the traces of one run.")) } else { Ok(files) }
}
