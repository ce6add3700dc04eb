//! A browser's `Blob`s as sources, read in slices.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Range;
use std::rc::Rc;

use js_sys::{Array, ArrayBuffer, Uint8Array};
use serde::Serialize;
use wasm_bindgen::prelude::*;
use web_sys::{Blob, FileReaderSync, ReadableStream, ReadableStreamReadResult};

use super::messages::{NamedBlob, Notice, Progress};
use super::port;
use crate::error::Error;
use crate::import::{Host, Input, Loaded, Source, Spool};

const PROGRESS_EVERY_MS: f64 = 100.0;
/// Smaller buffers are left to the collector, since freeing one at once takes about as long as reading it.
const DISCARDED_FROM_BYTES: usize = 1 << 16;
const STREAMED_BYTES: usize = 1 << 20;

struct BlobSource {
    blob: Blob,
    size: u64,
}

fn io_error(error: JsValue) -> io::Error {
    let name = error.dyn_ref::<js_sys::Error>().map(|error| String::from(error.name()));
    io::Error::other(format!("the browser says {}", name.as_deref().unwrap_or("nothing more")))
}

impl Source for BlobSource {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let slice = self.blob.slice_with_f64_and_f64(offset as f64, offset as f64 + buffer.len() as f64);
        let bytes = slice.and_then(|slice| FileReaderSync::new()?.read_as_array_buffer(&slice)).map_err(io_error)?;
        if bytes.byte_length() as usize != buffer.len() {
            return Err(io::Error::other("it has become shorter"));
        }
        Uint8Array::new(&bytes).copy_to(buffer);
        if buffer.len() >= DISCARDED_FROM_BYTES {
            discard(&bytes);
        }
        Ok(())
    }
}

// web-sys lacks the options of `read`.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = ReadableStreamBYOBReader)]
    type ByobReader;

    #[wasm_bindgen(constructor, catch, js_class = ReadableStreamBYOBReader)]
    fn new(stream: &ReadableStream) -> Result<ByobReader, JsValue>;

    #[wasm_bindgen(method, catch, js_class = ReadableStreamBYOBReader)]
    async fn read(this: &ByobReader, view: &Uint8Array, options: JsValue) -> Result<JsValue, JsValue>;
}

#[derive(Serialize)]
struct ReadOptions {
    /// Without it, a read gives only what the browser has at hand, which is about a tenth as much.
    min: u32,
}

/// Reads through one small buffer. `FileReaderSync` makes a new one for each read, and the system takes as long to hand
/// out its pages as to fill them.
pub async fn stream(blob: &Blob, Range { start, end }: Range<u64>) -> Result<Loaded, JsValue> {
    let reader = ByobReader::new(&blob.slice_with_f64_and_f64(start as f64, end as f64)?.stream())?;
    let length = (end - start) as usize;
    let mut bytes = Vec::with_capacity(length);
    let mut buffer = ArrayBuffer::new(STREAMED_BYTES as u32);
    while bytes.len() < length {
        let filled = bytes.len();
        let wanted = STREAMED_BYTES.min(length - filled) as u32;
        let view = Uint8Array::new_with_byte_offset_and_length(&buffer, 0, wanted);
        let result = reader.read(&view, serde_wasm_bindgen::to_value(&ReadOptions { min: wanted })?).await?;
        let read: Uint8Array = result.unchecked_into::<ReadableStreamReadResult>().get_value().dyn_into()?;
        if read.length() == 0 {
            return Err("the file has become shorter".into());
        }
        bytes.resize(filled + read.length() as usize, 0);
        read.copy_to(&mut bytes[filled..]);
        buffer = read.buffer();
    }
    Ok(Loaded { start, bytes })
}

/// Frees a buffer now, by handing it to a port that is then closed. The collector would let hundreds of megabytes
/// pile up, and more still after `transfer(0)`.
pub fn discard(bytes: &ArrayBuffer) {
    // If either step fails, the collector frees the buffer later.
    let Ok(channel) = web_sys::MessageChannel::new() else { return };
    let _ = channel.port1().post_message_with_transferable(&JsValue::NULL, &Array::of1(bytes));
    channel.port1().close();
    channel.port2().close();
}

fn source_of_blob(blob: Blob) -> Rc<dyn Source> {
    Rc::new(BlobSource { size: blob.size() as u64, blob })
}

fn blob_of_bytes(bytes: &[u8]) -> io::Result<Blob> {
    Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes))).map_err(io_error)
}

/// The bytes behind a source, without a copy where they are in blobs already.
fn blob_of_source(source: &dyn Source) -> io::Result<Blob> {
    let any: &dyn Any = source;
    if let Some(source) = any.downcast_ref::<BlobSource>() {
        return Ok(source.blob.clone());
    }
    if let Some(spool) = any.downcast_ref::<Spool>() {
        let pieces = spool.pieces().iter().map(|piece| blob_of_source(&**piece)).collect::<io::Result<Array>>()?;
        return Blob::new_with_blob_sequence(&pieces).map_err(io_error);
    }
    blob_of_bytes(&source.read_all()?)
}

impl NamedBlob {
    fn new(name: &str, blob: io::Result<Blob>) -> Result<Self, Error> {
        let blob = blob.map_err(|error| Error::new(format!("A file could not be made: {error}.")))?;
        Ok(Self { name: name.into(), blob })
    }

    pub(super) fn of_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::new(name, blob_of_bytes(bytes))
    }

    pub(super) fn of_input(input: &Input) -> Result<Self, Error> {
        Self::new(&input.name, blob_of_source(&*input.source))
    }

    pub(super) fn into_input(self) -> Input {
        Input { name: self.name, source: source_of_blob(self.blob) }
    }
}

/// Tells the page how far an import is, and keeps unpacked files in blobs, outside the module's 4 GB of memory.
#[derive(Default)]
pub struct BrowserHost {
    last_progress_ms: Cell<f64>,
    stage: RefCell<String>,
    done: Cell<f64>,
    /// What readers have done of the jobs that they have not delivered yet.
    done_by_readers: Cell<f64>,
    shown: Cell<f64>,
}

impl BrowserHost {
    pub fn add_done_by_readers(&self, change: f64) {
        self.done_by_readers.set(self.done_by_readers.get() + change);
        self.post_progress();
    }

    fn post_progress(&self) {
        let now = js_sys::Date::now();
        if now - self.last_progress_ms.get() >= PROGRESS_EVERY_MS {
            self.last_progress_ms.set(now);
            self.shown.set(self.shown.get().max(self.done.get() + self.done_by_readers.get()));
            port::post(&Notice::Progress(Progress { stage: self.stage.borrow().clone(), done: self.shown.get() }));
        }
    }
}

impl Host for BrowserHost {
    fn progress(&self, stage: &str, done: f64) {
        // A new stage may be the last word for a while, so it is never held back.
        if *self.stage.borrow() != stage {
            self.stage.replace(stage.into());
            self.last_progress_ms.take();
        }
        self.done.set(done);
        self.post_progress();
    }

    fn keep(&self, bytes: &[u8]) -> io::Result<Rc<dyn Source>> {
        blob_of_bytes(bytes).map(source_of_blob)
    }
}
