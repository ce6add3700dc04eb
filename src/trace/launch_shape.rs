//! How kernels were launched: their grids and blocks, and what each block takes of an SM.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::ids::{Id, ShapeId, WorkName};

/// The size of a grid in blocks, or of a block in threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Extent {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl Extent {
    pub const fn line(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }

    pub fn count(self) -> u64 {
        (u64::from(self.x) * u64::from(self.y)).saturating_mul(self.z.into())
    }
}

impl std::fmt::Display for Extent {
    /// Trailing ones are left out: `132`, or `8×16×5`.
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self { x, y: 1, z: 1 } => write!(out, "{x}"),
            Self { x, y, z: 1 } => write!(out, "{x}×{y}"),
            Self { x, y, z } => write!(out, "{x}×{y}×{z}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LaunchShape {
    pub grid: Extent,
    pub block: Extent,
    /// ROCm does not record these.
    pub registers_per_thread: Option<u16>,
    /// Static and dynamic together, for one block.
    pub shared_bytes: Option<u32>,
}

impl LaunchShape {
    /// One-dimensional, with nothing known of its registers and shared memory.
    pub const fn new(blocks: u32, threads: u32) -> Self {
        Self {
            grid: Extent::line(blocks),
            block: Extent::line(threads),
            registers_per_thread: None,
            shared_bytes: None,
        }
    }
}

/// Each kernel's distinct shapes. They are numbered for each name apart, so that two bytes are enough for the number
/// even where every prefill has a grid of its own.
#[derive(Default, Serialize, Deserialize)]
pub struct LaunchShapes {
    by_name: Vec<ShapesOfName>,
}

#[derive(Default, Serialize, Deserialize)]
struct ShapesOfName {
    /// The first has the id 1.
    all: Vec<LaunchShape>,
    ids: HashMap<LaunchShape, ShapeId>,
    /// A kernel is mostly launched as it was the last time, which spares the hash.
    latest: ShapeId,
}

impl ShapesOfName {
    #[inline]
    fn get(&self, id: ShapeId) -> Option<&LaunchShape> {
        self.all.get(id.index().checked_sub(1)?)
    }
}

impl LaunchShapes {
    #[inline]
    pub fn get(&self, name: WorkName, id: ShapeId) -> Option<&LaunchShape> {
        self.by_name.get(name.index())?.get(id)
    }

    /// A name's shapes past the 65,535th stay unknown.
    #[inline]
    pub fn intern(&mut self, name: WorkName, shape: LaunchShape) -> ShapeId {
        if self.by_name.len() <= name.index() {
            self.by_name.resize_with(name.index() + 1, ShapesOfName::default);
        }
        let known = &mut self.by_name[name.index()];
        if known.get(known.latest) == Some(&shape) {
            return known.latest;
        }
        if let Some(id) = known.ids.get(&shape) {
            known.latest = *id;
        } else if known.all.len() < usize::from(u16::MAX) {
            known.all.push(shape);
            known.latest = ShapeId::from_index(known.all.len());
            known.ids.insert(shape, known.latest);
        } else {
            return ShapeId::UNKNOWN;
        }
        known.latest
    }

    /// The shapes of one name, in the order of their ids.
    pub fn of(&self, name: WorkName) -> &[LaunchShape] {
        self.by_name.get(name.index()).map_or(&[], |known| &known.all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_too_many_shapes_costs_other_names_nothing() {
        let [busy, other] = [0, 1].map(WorkName::from_index);
        let mut shapes = LaunchShapes::default();
        let ids: Vec<_> = (1..=70_000).map(|blocks| shapes.intern(busy, LaunchShape::new(blocks, 32))).collect();
        assert_eq!(shapes.get(busy, ids[65_534]), Some(&LaunchShape::new(65_535, 32)));
        assert_eq!(shapes.get(busy, ids[65_535]), None);
        assert_eq!(shapes.intern(busy, LaunchShape::new(7, 32)), ids[6]);
        let id = shapes.intern(other, LaunchShape::new(99_999, 64));
        assert_eq!(shapes.get(other, id), Some(&LaunchShape::new(99_999, 64)));
    }
}
