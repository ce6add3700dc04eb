//! Handles into a trace's tables. A handle means nothing in another trace.

use std::ops::Index;
use std::rc::Rc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($int:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name($int);

        impl Id for $name {
            fn from_index(index: usize) -> Self {
                Self(index as $int)
            }
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    FileId(u32);
    ProcessId(u32);
    GpuId(u32);
    HardwareId(u32);
    /// A thread of one process.
    ThreadId(u16);
    /// A stream of one GPU.
    StreamId(u16);
    /// The name of a kernel, graph or copy. These are few, so tables can be indexed by them.
    WorkName(u32);
    /// The name of a host call or range.
    Label(u32);
    /// One of the ways in which kernels of one name were launched. It means nothing without that name.
    ShapeId(u16);
}

impl ShapeId {
    pub const UNKNOWN: Self = Self(0);
}

/// One kernel, whole graph, copy or memset: its GPU, and its place in that GPU's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkId {
    pub gpu: GpuId,
    pub index: u32,
}

/// One call of a process: its thread, and its place in that thread's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallId {
    pub thread: ThreadId,
    pub index: u32,
}

/// Ties a launch call to its GPU work. Unique only inside one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Correlation(pub u32);

/// Each distinct string, stored once.
#[derive(Default)]
pub struct Names<I> {
    texts: Vec<Rc<str>>,
    ids: HashMap<Rc<str>, I>,
}

impl<I: Id> Names<I> {
    pub fn intern(&mut self, text: &str) -> I {
        if let Some(id) = self.ids.get(text) {
            return *id;
        }
        let id = I::from_index(self.texts.len());
        let text = Rc::<str>::from(text);
        self.texts.push(text.clone());
        self.ids.insert(text, id);
        id
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &str)> {
        self.texts.iter().enumerate().map(|(index, text)| (I::from_index(index), &**text))
    }

    /// Rewrites the names in place. Handles stay valid, though two may now read alike.
    pub fn rewrite(&mut self, change: impl Fn(&str) -> String) {
        for text in &mut self.texts {
            let new = change(text);
            if *new != **text {
                *text = new.into();
            }
        }
    }
}

/// Only the texts are packed, in the order of their ids.
impl<I> Serialize for Names<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.texts.iter().map(|text| &**text))
    }
}

impl<'a, I: Id> Deserialize<'a> for Names<I> {
    fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let texts: Vec<Rc<str>> = Vec::<&str>::deserialize(deserializer)?.into_iter().map(Rc::from).collect();
        let ids = texts.iter().enumerate().map(|(index, text)| (text.clone(), I::from_index(index))).collect();
        Ok(Self { texts, ids })
    }
}

impl<I: Id> Index<I> for Names<I> {
    type Output = str;
    fn index(&self, id: I) -> &str {
        &self.texts[id.index()]
    }
}
