//! The readers of a worker that opens a run. They are workers of its own, so they end when it does.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use js_sys::Uint8Array;

use super::client::{self, Client, Failure};
use super::files::{self, BrowserHost};
use super::messages::{DoJob, NamedBlob, SentDelivery, SpareBuffer};
use super::port;
use crate::error::Error;
use crate::import::{Delivery, FailedFile, LastExport, Loaded, ReadJob, ReadTask, Readers};

/// More would only wait for the worker that takes in their results, and each takes about 70 MB.
const MOST_READERS: usize = 6;

pub struct ReaderPool {
    host: Rc<BrowserHost>,
    most: usize,
    /// Each is started when there is a job and all others are busy.
    readers: RefCell<Vec<Rc<Reader>>>,
    spares: RefCell<Vec<SpareBuffer>>,
}

struct Reader {
    client: Client,
    jobs: Cell<usize>,
    /// What it has done of its present job.
    done: Rc<Cell<f64>>,
}

impl ReaderPool {
    /// One core is better off without.
    pub fn for_this_machine(host: Rc<BrowserHost>) -> Option<Self> {
        let cores = port::cores();
        (cores > 1).then(|| Self {
            host,
            most: cores.min(MOST_READERS),
            readers: RefCell::default(),
            spares: RefCell::default(),
        })
    }

    fn least_busy(&self) -> Rc<Reader> {
        let mut readers = self.readers.borrow_mut();
        if let Some(reader) = readers.iter().min_by_key(|reader| reader.jobs.get())
            && (reader.jobs.get() == 0 || readers.len() == self.most)
        {
            return reader.clone();
        }
        let done = Rc::new(Cell::new(0.0));
        let client = Client::start({
            let host = self.host.clone();
            let done = done.clone();
            move |progress| host.add_done_by_readers(progress.done - done.replace(progress.done))
        });
        let reader = Rc::new(Reader { client, jobs: Cell::new(0), done });
        readers.push(reader.clone());
        reader
    }

    async fn run(&self, ReadJob { input, task, weight }: ReadJob) -> Result<Delivery, FailedFile> {
        let file = NamedBlob::of_input(&input).map_err(FailedFile::fatal)?;
        let reader = self.least_busy();
        reader.jobs.set(reader.jobs.get() + 1);
        let spare = self.spares.borrow_mut().pop().inspect(|spare| port::hand_over_with_next_message(&spare.0));
        let answer = reader.client.ask(DoJob { file, task, weight, spare }).await;
        reader.jobs.set(reader.jobs.get() - 1);
        self.host.add_done_by_readers(-reader.done.take());
        let SentDelivery { bytes, exports } = answer.map_err(lost_reader)??;
        let delivery =
            Delivery { bytes: bytes.to_vec(), exports: exports.into_iter().map(NamedBlob::into_input).collect() };
        self.spares.borrow_mut().push(SpareBuffer(bytes.buffer()));
        Ok(delivery)
    }
}

fn lost_reader(failure: Failure) -> FailedFile {
    FailedFile::fatal(failure.error().unwrap_or_else(|| Error::new("The reading was stopped.")))
}

impl Readers for ReaderPool {
    fn count(&self) -> usize {
        self.most
    }

    fn start(&self, job: ReadJob) -> LocalBoxFuture<'_, Result<Delivery, FailedFile>> {
        self.run(job).boxed_local()
    }

    fn pause(&self) -> LocalBoxFuture<'_, ()> {
        client::pause().boxed_local()
    }

    fn dismiss(&self) {
        self.readers.take();
        for spare in self.spares.take() {
            files::discard(&spare.0);
        }
    }
}

/// What a reader does when it is asked.
pub async fn do_job(job: &DoJob, last: &mut LastExport) -> Result<Result<SentDelivery, FailedFile>, Error> {
    // If streaming fails, the job reads its part the slower way, and reports what is wrong with the file.
    let loaded = match &job.task {
        ReadTask::ReadPart(_, part) => files::stream(&job.file.blob, part.wanted()).await.ok(),
        ReadTask::OpenFile => None,
    };
    finish_job(job, loaded, last)
}

#[inline(never)]
fn finish_job(
    job: &DoJob,
    loaded: Option<Loaded>,
    last: &mut LastExport,
) -> Result<Result<SentDelivery, FailedFile>, Error> {
    let spare = job.spare.as_ref();
    let job = ReadJob { input: job.file.clone().into_input(), task: job.task.clone(), weight: job.weight };
    let delivery = match job.run(&BrowserHost::default(), loaded, last) {
        Ok(delivery) => delivery,
        Err(failure) => return Ok(Err(failure)),
    };
    let exports = delivery.exports.iter().map(NamedBlob::of_input).collect::<Result<_, _>>()?;
    let bytes = room_for(delivery.bytes.len() as u32, spare);
    bytes.copy_from(&delivery.bytes);
    port::hand_over_with_next_message(&bytes.buffer());
    Ok(Ok(SentDelivery { bytes, exports }))
}

fn room_for(length: u32, spare: Option<&SpareBuffer>) -> Uint8Array {
    if let Some(SpareBuffer(buffer)) = spare {
        if buffer.byte_length() >= length {
            return Uint8Array::new_with_byte_offset_and_length(buffer, 0, length);
        }
        files::discard(buffer);
    }
    // The next part may give a little more.
    Uint8Array::new_with_length(length.saturating_add(length / 4)).subarray(0, length)
}
