//! Lets SQLite read a `Source` in place, and never write.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::Duration;

use rsqlite_vfs::{
    AccessMode, LockLevel, OpenAccess, OpenOptions, OpenRequest, OpenedFile, OsCallback, SQLiteIoMethods, SQLiteVfs,
    SyncOptions, VfsError, VfsErrorCode, VfsFile, VfsResult, VfsStore,
};
use rusqlite::{Connection, OpenFlags};

use crate::error::Problem;
use crate::import::cache::Cached;
use crate::import::source::Source;

const NAME: &str = "stallscope";

thread_local! {
    /// SQLite opens files by name only, so the source waits here for the `xOpen` that follows at once.
    static OPENING: RefCell<Option<File>> = const { RefCell::new(None) };
}

pub struct Database {
    pub connection: Connection,
    pub source: Rc<Cached>,
    /// The size that the header promises, when the file is shorter.
    pub cut_from: Option<u64>,
    /// SQLite passes on only an error code, so the VFS leaves the reason for a failed read here.
    failure: Rc<RefCell<Option<String>>>,
}

impl Database {
    pub fn open(source: Rc<dyn Source>) -> Result<Self, Problem> {
        Self::open_cached(Cached::new(source))
    }

    pub fn open_cached(source: Cached) -> Result<Self, Problem> {
        let source = Rc::new(source);
        let header = Header::read(&*source)?;
        let promised = header.page_bytes * header.page_count;
        // Half a page would be read as rows of zeros.
        let size = source.size() / header.page_bytes * header.page_bytes;
        if size == 0 {
            return Err(Problem::Damaged("it ends inside its first page".into()));
        }
        let failure = Rc::default();
        OPENING.set(Some(File { source: source.clone(), size, failure: Rc::clone(&failure) }));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // Without `immutable`, a header in WAL mode makes SQLite look for the log.
        let connection = Connection::open_with_flags_and_vfs("file:trace?immutable=1", flags, registered()?);
        OPENING.set(None);
        let connection = connection.map_err(|error| Problem::Damaged(error.to_string()))?;
        let database = Self { connection, source, cut_from: (promised > size).then_some(promised), failure };
        // `writable_schema` is what lets SQLite read a file that is shorter than its header says.
        let settings = "PRAGMA writable_schema = ON; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF";
        database.connection.execute_batch(settings).map_err(|error| database.explain(&error))?;
        Ok(database)
    }

    pub fn explain(&self, error: &rusqlite::Error) -> Problem {
        self.read_failure().unwrap_or_else(|| Problem::Damaged(format!("SQLite says \"{error}\"")))
    }

    /// Set when the file itself could not be read, as opposed to holding bad bytes.
    pub fn read_failure(&self) -> Option<Problem> {
        self.failure.borrow().clone().map(Problem::Unreadable)
    }
}

/// What the first bytes of a database say about its size.
struct Header {
    page_bytes: u64,
    page_count: u64,
}

impl Header {
    fn read(source: &dyn Source) -> std::io::Result<Self> {
        const PAGE_SIZE_OFFSET: u64 = 16;
        const PAGE_COUNT_OFFSET: u64 = 28;
        let mut page_size = [0; 2];
        source.read_at(PAGE_SIZE_OFFSET, &mut page_size)?;
        let mut page_count = [0; 4];
        source.read_at(PAGE_COUNT_OFFSET, &mut page_count)?;
        let page_bytes = match u16::from_be_bytes(page_size) {
            // The largest size does not fit in two bytes, and is written as 1.
            1 => 1 << 16,
            bytes => u64::from(bytes).max(1),
        };
        Ok(Self { page_bytes, page_count: u32::from_be_bytes(page_count).into() })
    }
}

/// Registers the VFS on first use, and returns its name.
#[expect(unsafe_code)]
fn registered() -> Result<&'static str, Problem> {
    static DONE: OnceLock<bool> = OnceLock::new();
    // SAFETY: the callbacks are the crate's defaults over one store type, so layouts agree; the lock runs this once;
    // and the registration is never freed, so it outlives every connection.
    let register =
        || unsafe { rsqlite_vfs::register_vfs::<Vfs, Vfs>(NAME, Vfs, false) }.map(|vfs| vfs.into_raw()).is_ok();
    if *DONE.get_or_init(register) { Ok(NAME) } else { Err(Problem::Unreadable("SQLite could not start".into())) }
}

struct File {
    source: Rc<Cached>,
    size: u64,
    failure: Rc<RefCell<Option<String>>>,
}

fn refuse<T>(code: VfsErrorCode) -> VfsResult<T> {
    Err(VfsError::new(code, "the trace is read-only".into()))
}

impl VfsFile for File {
    fn read(&mut self, buffer: &mut [u8], offset: u64) -> VfsResult<usize> {
        let count = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if let Err(error) = self.source.read_at(offset, &mut buffer[..count]) {
            self.failure.replace(Some(error.to_string()));
            return Err(VfsError::new(VfsErrorCode::IoRead, error.to_string().into()));
        }
        Ok(count)
    }

    fn write(&mut self, _: &[u8], _: u64) -> VfsResult<()> {
        refuse(VfsErrorCode::ReadOnly)
    }

    fn truncate(&mut self, _: u64) -> VfsResult<()> {
        refuse(VfsErrorCode::ReadOnly)
    }

    fn sync(&mut self, _: SyncOptions) -> VfsResult<()> {
        Ok(())
    }

    fn size(&self) -> VfsResult<u64> {
        Ok(self.size)
    }

    fn lock(&mut self, _: LockLevel) -> VfsResult<()> {
        Ok(())
    }

    fn unlock(&mut self, _: LockLevel) -> VfsResult<()> {
        Ok(())
    }

    fn check_reserved_lock(&self) -> VfsResult<bool> {
        Ok(false)
    }
}

struct Vfs;

impl VfsStore for Vfs {
    type File = File;
    type AppData = Self;

    fn open_file(_: &Self, _: OpenRequest<'_>) -> VfsResult<OpenedFile<File>> {
        match OPENING.take() {
            Some(file) => Ok(OpenedFile { file, access: OpenAccess::ReadOnly }),
            None => refuse(VfsErrorCode::CantOpen),
        }
    }

    fn close_file(_: &Self, _: Option<&str>, _: File, _: OpenOptions) -> VfsResult<()> {
        Ok(())
    }

    fn access(_: &Self, _: &str, _: AccessMode) -> VfsResult<bool> {
        Ok(false)
    }

    fn full_pathname(_: &Self, name: &str) -> VfsResult<String> {
        Ok(name.into())
    }

    fn delete_file(_: &Self, _: &str, _: bool) -> VfsResult<()> {
        refuse(VfsErrorCode::ReadOnly)
    }
}

impl SQLiteIoMethods for Vfs {
    type Store = Self;
}

impl SQLiteVfs<Self> for Vfs {
    type Os = Self;

    fn os(data: &Self) -> &Self {
        data
    }
}

/// An immutable file is never locked, so SQLite has nothing to wait for; it takes randomness from its default VFS.
impl OsCallback for Vfs {
    fn sleep(&self, _: Duration) {}

    fn random(&self, _: &mut [u8]) -> usize {
        0
    }

    fn epoch_timestamp_in_ms(&self) -> VfsResult<i64> {
        Ok(crate::clock::now_ms())
    }
}
