//! Where a copy's bytes come from and go to.
//!
//! ROCm calls the host's side only "Host". Its call can still show that the memory is pageable, in two ways: by an
//! address in the C heap, where HIP puts no pinned memory, or by an asynchronous call that waits for the copy.

use std::ops::Range;

use foldhash::HashMap;

use super::json::RawValue;
use super::record::KinetoArgs;
use crate::import::builder::{GpuActivity, ShardBuilder};
use crate::trace::{Direction, MemoryKind, Ns, Route, Span};

/// Where Linux puts a program and its heap on x86-64. Mapped memory lies above.
const HEAP: Range<u64> = 0x5500_0000_0000..0x6600_0000_0000;

/// A shorter copy can be over before its call returns, though that did not wait for it.
const SHORTEST_TELLING_COPY: Ns = Ns::from_us(50);

struct CopyCall {
    span: Span,
    is_async: bool,
    is_on_heap: bool,
}

impl CopyCall {
    fn shows_pageable(&self, copy: Span) -> bool {
        let waited = self.is_async && copy.duration() >= SHORTEST_TELLING_COPY && self.span.encloses(copy);
        self.is_on_heap || waited
    }
}

pub struct HostCopy {
    pub activity: GpuActivity,
    pub route: Route,
    pub bytes: Option<i64>,
}

/// ROCm's copies to and from the host, held back until their calls have been read too.
#[derive(Default)]
pub struct HostCopies {
    pub copies: Vec<HostCopy>,
    /// An id that several processes of a merged file use has no call.
    calls: HashMap<i64, Option<CopyCall>>,
}

impl HostCopies {
    pub fn note_call(&mut self, name: &[u8], span: Span, args: &KinetoArgs) {
        if name.starts_with(b"hipMemcpy")
            && let Some(id) = args.correlation.int()
        {
            let is_on_heap =
                [args.source, args.destination].into_iter().filter_map(address).any(|at| HEAP.contains(&at));
            let call = CopyCall { span, is_async: name.ends_with(b"Async"), is_on_heap };
            self.calls.entry(id).and_modify(|known| *known = None).or_insert(Some(call));
        }
    }

    pub fn add_to(self, builder: &mut ShardBuilder) {
        for HostCopy { activity, mut route, bytes } in self.copies {
            let call = activity.correlation.and_then(|id| self.calls.get(&id)?.as_ref());
            if call.is_some_and(|call| call.shows_pageable(activity.span)) {
                match route.direction {
                    Direction::H2D => route.from = MemoryKind::Pageable,
                    Direction::D2H => route.to = MemoryKind::Pageable,
                    _ => {}
                }
            }
            builder.add_transfer(activity, route, bytes);
        }
    }
}

fn address(value: RawValue) -> Option<u64> {
    u64::from_str_radix(value.text().strip_prefix("0x")?, 16).ok()
}

/// Reads a name such as `Memcpy HtoD (Pageable -> Device)`.
pub fn route_of(name: &str) -> Route {
    const DIRECTIONS: [(&str, Direction); 15] = [
        ("HtoD", Direction::H2D),
        ("DtoH", Direction::D2H),
        ("DtoD", Direction::D2D),
        ("PtoP", Direction::P2P),
        ("HtoH", Direction::H2H),
        ("HtoA", Direction::H2A),
        ("AtoH", Direction::A2H),
        ("AtoA", Direction::A2A),
        ("AtoD", Direction::A2D),
        ("DtoA", Direction::D2A),
        // Intel's, in which `M` is memory from `malloc`.
        ("M2D", Direction::H2D),
        ("H2D", Direction::H2D),
        ("D2M", Direction::D2H),
        ("D2H", Direction::D2H),
        ("D2D", Direction::D2D),
    ];
    const MEMORY_KINDS: [(&str, MemoryKind); 8] = [
        ("Pageable", MemoryKind::Pageable),
        ("Pinned", MemoryKind::Pinned),
        ("Device", MemoryKind::Device),
        ("Array", MemoryKind::Array),
        ("Managed", MemoryKind::Managed),
        ("MEMORY", MemoryKind::Pageable),
        ("HOST", MemoryKind::Pinned),
        ("DEVICE", MemoryKind::Device),
    ];
    let (from, to) = name.split_once("->").unwrap_or_default();
    Route {
        direction: first_mentioned(name, &DIRECTIONS).unwrap_or(Direction::Memcpy),
        from: first_mentioned(from, &MEMORY_KINDS).unwrap_or(MemoryKind::Unknown),
        to: first_mentioned(to, &MEMORY_KINDS).unwrap_or(MemoryKind::Unknown),
    }
}

fn first_mentioned<T: Copy>(text: &str, meanings: &[(&str, T)]) -> Option<T> {
    meanings.iter().find(|(word, _)| text.contains(word)).map(|(_, meaning)| *meaning)
}
