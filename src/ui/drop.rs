//! Files and folders dropped anywhere on the window.

use js_sys::{Array, Promise};
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, DataTransfer, DragEvent, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

use super::dom;
use crate::error::Error;
use crate::import::limits::ARCHIVE_ENTRIES;
use crate::text::quoted;
use crate::worker::messages::NamedBlob;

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
    // The entries must be taken now: they are gone once this handler returns.
    let items = data.items();
    let entries: Vec<_> =
        (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?).collect();
    if entries.iter().any(FileSystemEntry::is_directory) {
        spawn_local(async move { take(Dropped { files: files_under(entries).await, zone }) });
    } else {
        take(Dropped { files: Ok(data.files().as_ref().map(dom::named).unwrap_or_default()), zone });
    }
}

async fn files_under(mut pending: Vec<FileSystemEntry>) -> Result<Vec<NamedBlob>, Error> {
    let mut files = Vec::new();
    while let Some(entry) = pending.pop() {
        let name = entry.full_path();
        let unreadable = |_| Error::new(format!("{} could not be read. Drop the files themselves.", quoted(&name)));
        if entry.is_directory() {
            pending.extend(visible_children(entry.unchecked_ref()).await.map_err(unreadable)?);
        } else {
            let blob = content(entry.unchecked_ref()).await.map_err(unreadable)?;
            files.push(NamedBlob { name, blob });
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

async fn visible_children(folder: &FileSystemDirectoryEntry) -> Result<Vec<FileSystemEntry>, JsValue> {
    let reader = folder.create_reader();
    let mut children = Vec::new();
    // Each call gives the next batch, and an empty one ends the list.
    loop {
        let reading =
            Promise::new(&mut |done, fail| drop(reader.read_entries_with_callback_and_callback(&done, &fail)));
        let batch = Array::from(&JsFuture::from(reading).await?);
        if batch.length() == 0 {
            return Ok(children);
        }
        let entries = batch.iter().map(JsCast::unchecked_into::<FileSystemEntry>);
        children.extend(entries.filter(|entry| !entry.name().starts_with('.')));
    }
}

async fn content(file: &FileSystemFileEntry) -> Result<Blob, JsValue> {
    let reading = Promise::new(&mut |done, fail| file.file_with_callback_and_callback(&done, &fail));
    Ok(JsFuture::from(reading).await?.unchecked_into())
}
