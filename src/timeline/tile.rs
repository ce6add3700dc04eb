//! Turns the visible part of the timeline into rectangles and captions.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Timeline;
use super::events::{NameId, Paint, Piece, Series};
use super::layout::Band;
use super::track::Track;
use crate::knowledge::kernel_names::short_name;
use crate::text::truncated;
use crate::trace::{Ns, Span};

const WIDEST_PX: i32 = 16_000;
/// Narrower events are drawn together, as columns whose height is the share of time that they fill.
const NARROWEST_PX: f64 = 1.5;
const CAPTIONED_PX: i32 = 34;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    pub span: Span,
    pub width_px: i32,
    pub top_px: i32,
    pub height_px: i32,
    /// For each group.
    pub open: Vec<bool>,
    /// Events that are drawn singly and do not match it are dimmed.
    pub search: String,
}

/// An index into `TONES`, then x, y, width and height. Plain numbers cross to the page as one array.
pub type Rect = [i16; 5];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caption {
    pub rect: Rect,
    pub text: String,
}

#[derive(Default)]
pub struct Tile {
    pub rects: Vec<Rect>,
    pub captions: Vec<Caption>,
}

/// What the narrow events of one pixel add up to, in pixels.
#[derive(Clone, Copy, Default)]
struct Pixel {
    filled: f32,
    waiting: f32,
    largest: f32,
    paint: Option<Paint>,
}

struct Painter<'a> {
    timeline: &'a Timeline<'a>,
    view: &'a Viewport,
    px_per_ns: f64,
    pixels: Vec<Pixel>,
    search: String,
    /// The caption of each name, and whether it matches the search.
    names: HashMap<NameId, (String, bool)>,
    tile: Tile,
}

impl Timeline<'_> {
    pub fn tile(&self, view: &Viewport) -> Tile {
        let mut painter = Painter::new(self, view);
        for (top, band) in self.layout.stack(&view.open).0 {
            let Band::Lane(lane) = band else { continue };
            let row_px = self.layout.lanes[lane].row_px;
            for track in &self.tracks[lane] {
                let y = top + track.row * row_px - view.top_px;
                if (-row_px..view.height_px.min(WIDEST_PX)).contains(&y) {
                    painter.track(track, y, row_px - 1);
                }
            }
        }
        painter.tile
    }

    /// How busy the GPUs are in each of `columns` equal parts of the extent, from 0 to 1.
    pub fn activity(&self, columns: usize) -> Vec<f32> {
        let (extent, summaries) = (self.layout.extent, self.tracks.iter().zip(&self.layout.lanes));
        let tracks = summaries.filter(|(_, lane)| lane.group == 0).flat_map(|(tracks, _)| tracks);
        let px_per_ns = columns as f64 / extent.duration().as_f64().max(1.0);
        let mut sums = vec![0.0; columns];
        for track in tracks.filter(|track| matches!(track.series, Series::Work(_))) {
            let mut pixels = vec![Pixel::default(); columns];
            let add = |piece, _| spread(&mut pixels, piece, extent.start, px_per_ns);
            track.walk(self.world, extent, Ns::rounded(1.0 / px_per_ns), add);
            let gpus = self.world.trace.gpus.len() as f32;
            sums.iter_mut().zip(pixels).for_each(|(sum, pixel)| *sum += pixel.filled.min(1.0) / gpus);
        }
        sums
    }
}

/// Shares a piece out among the pixels that it touches.
#[inline]
fn spread(pixels: &mut [Pixel], piece: Piece, origin: Ns, px_per_ns: f64) {
    let [left, right] = [piece.span.start, piece.span.end].map(|time| (time - origin).as_f64() * px_per_ns);
    let length = piece.span.duration().0.max(1) as f32;
    let touched = pixels.iter_mut().enumerate().take(right.floor().max(-1.0) as usize + 1).skip(left as usize);
    for (x, pixel) in touched {
        let inside = (right.min(x as f64 + 1.0) - left.max(x as f64)).max(0.0) as f32;
        let [filled, waiting] = [piece.filled_ns, piece.waiting_ns].map(|time| inside * time / length);
        (pixel.filled, pixel.waiting) = (pixel.filled + filled, pixel.waiting + waiting);
        if filled - waiting > pixel.largest || pixel.paint.is_none() && (filled > 0.0 || left == right) {
            (pixel.largest, pixel.paint) = (filled - waiting, Some(piece.paint));
        }
    }
}

impl<'a> Painter<'a> {
    fn new(timeline: &'a Timeline, view: &'a Viewport) -> Self {
        let width = view.width_px.clamp(1, WIDEST_PX);
        Self {
            timeline,
            view,
            px_per_ns: f64::from(width) / view.span.duration().as_f64().max(1.0),
            pixels: vec![Pixel::default(); width as usize],
            search: view.search.trim().to_lowercase(),
            names: HashMap::default(),
            tile: Tile::default(),
        }
    }

    fn x(&self, time: Ns) -> i32 {
        ((time - self.view.span.start).as_f64() * self.px_per_ns).round().clamp(0.0, self.pixels.len() as f64) as i32
    }

    fn track(&mut self, track: &Track, y: i32, height: i32) {
        let (span, mut wide) = (self.view.span, Vec::new());
        track.walk(self.timeline.world, span, Ns::rounded(1.0 / self.px_per_ns), |piece, index| match index {
            Some(index) if piece.span.duration().as_f64() * self.px_per_ns >= NARROWEST_PX => wide.push((piece, index)),
            _ => spread(&mut self.pixels, piece, span.start, self.px_per_ns),
        });
        let first = self.tile.rects.len();
        self.columns(y, height, matches!(track.series, Series::Gaps(_)));
        // The page pays for each change of colour.
        self.tile.rects[first..].sort_unstable();
        // Events that pile up on one row could be any number; those that add no pixel are left out.
        let mut reach = 0;
        for (piece, index) in wide {
            if self.x(piece.span.end) > reach {
                reach = self.x(piece.span.end);
                self.event(track.series, index, piece, y, height);
            }
        }
    }

    /// Work rises from the bottom of its row, and idle time hangs from the top.
    fn columns(&mut self, y: i32, height: i32, hangs: bool) {
        let stack = |pixel: &Pixel| {
            let px = |share: f32| (share / pixel.filled.max(1.0) * height as f32).round() as i32;
            let waiting = px(pixel.waiting);
            pixel.paint.map(|paint| (paint, (px(pixel.filled) - waiting).max(if hangs { 0 } else { 2 }), waiting))
        };
        let mut x = 0;
        for run in self.pixels.chunk_by(|a, b| stack(a) == stack(b)) {
            let width = run.len() as i32;
            if let Some((paint, own, waiting)) = stack(&run[0]) {
                let top = if hangs { y } else { y + height - own };
                let parts =
                    [rect(paint, x, top, width, own), rect(Paint::WAIT, x, (top - waiting).max(y), width, waiting)];
                self.tile.rects.extend(parts.into_iter().filter(|part| part[4] > 0));
            }
            x += width;
        }
        self.pixels.fill(Pixel::default());
    }

    fn event(&mut self, series: Series, index: usize, piece: Piece, y: i32, height: i32) {
        let (left, right) = (self.x(piece.span.start), self.x(piece.span.end));
        if let Series::Samples(..) = series {
            let own = (piece.filled_ns / piece.span.duration().0 as f32 * height as f32).round() as i32;
            return self.tile.rects.push(rect(piece.paint, left, y + height - own, right - left, own));
        }
        // A hairline tells neighbours of one colour apart.
        let right = right - i32::from(right - left > 4);
        let split = self.x(piece.span.start + Ns(piece.waiting_ns as i64)).min(right);
        let (name, is_match) = self.name(series, index, right - left >= CAPTIONED_PX);
        let waiting = (Paint::WAIT, left, split, format_args!("waiting in {name}"));
        for (paint, left, right, text) in [waiting, (piece.paint, split, right, format_args!("{name}"))] {
            let rect = rect(if is_match { paint } else { Paint::IDLE }, left, y, right - left, height);
            self.tile.rects.extend((right > left).then_some(rect));
            self.tile.captions.extend((right - left >= CAPTIONED_PX).then(|| Caption { rect, text: text.to_string() }));
        }
    }

    fn name(&mut self, series: Series, index: usize, is_shown: bool) -> (String, bool) {
        let world = self.timeline.world;
        match world.name_id(series, index) {
            _ if !is_shown && self.search.is_empty() => (String::new(), true),
            None => (world.name(series, index).into(), true),
            Some(id) => {
                let spell = || {
                    let name = world.name(series, index);
                    let short = if let NameId::Work(_) = id { short_name(&name) } else { truncated(&name, 120) };
                    (short, name.to_lowercase().contains(&self.search))
                };
                self.names.entry(id).or_insert_with(spell).clone()
            }
        }
    }
}

fn rect(paint: Paint, x: i32, y: i32, width: i32, height: i32) -> Rect {
    [paint.0.into(), x, y, width, height].map(|number| number as i16)
}
