//! Turns the visible part of the timeline into rectangles and captions.
//!
//! Each row is painted in two passes. Its narrow events are added up for each pixel, and drawn as columns whose height
//! is the share of time that they fill. Its wide events are then drawn one by one, with a caption where there is room.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::events::{DrawnPiece, EventSeries, NameId, TimelineEvents};
use super::index::Timeline;
use super::inspect::title_of;
use super::layout::StripContent;
use super::paint::{PackedRect, Paint, Rect};
use super::pixels::{Pixel, PixelRow};
use super::spelling::name_holds;
use super::track::Track;
use crate::trace::{Id, Ns, Span};

/// Keeps every coordinate within the 16 bits of a `Rect`.
const LARGEST_VIEW_PX: i32 = 16_000;
/// Narrower events are drawn together, as columns.
const NARROWEST_EVENT_PX: f64 = 1.5;
/// Wider events end in a hairline, which tells neighbours of one colour apart.
const HAIRLINE_ABOVE_PX: i32 = 4;
const NARROWEST_CAPTION_PX: i32 = 34;
/// However little work a pixel holds, its column is this tall, so that a lone short kernel can be seen.
const LOWEST_WORK_COLUMN_PX: i32 = 2;
/// Lines between ranks that stood closer than this would hide the critical path.
const HOP_SPACING_PX: f64 = 4.0;
/// The mark at the end where a hop arrives.
const HOP_DOT_PX: i32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    pub span: Span,
    pub width_px: i32,
    /// How far the lanes are scrolled.
    pub top_px: i32,
    pub height_px: i32,
    /// Whether each group of lanes is open.
    pub open: Vec<bool>,
    /// Events that are drawn singly are dimmed unless their name holds this text.
    pub search: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caption {
    pub rect: Rect,
    pub text: String,
}

#[derive(Default)]
pub struct TimelineTile {
    pub rects: Vec<Rect>,
    pub captions: Vec<Caption>,
}

impl Timeline<'_> {
    pub fn tile(&self, view: &Viewport) -> TimelineTile {
        let mut painter = Painter::new(self.events, view);
        let mut path_rows = vec![None; self.events.trace.gpus.len()];
        for strip in self.layout.stack(&view.open).strips {
            let StripContent::Lane { lane } = strip.content else { continue };
            let row_px = self.layout.lanes[lane].row_px;
            for track in &self.tracks[lane] {
                let top = strip.top_px + track.depth * row_px - view.top_px;
                let place = Vertical { top, height: row_px - 1 };
                if (-row_px..view.height_px.min(LARGEST_VIEW_PX)).contains(&top) {
                    painter.paint_track(track, place);
                }
                if let EventSeries::Path(gpu) = track.series {
                    path_rows[gpu.index()] = Some(place);
                }
            }
        }
        painter.paint_hops(&path_rows);
        painter.tile
    }

    /// How busy the GPUs are in each of `columns` equal parts of the extent, from 0 to 1.
    pub fn activity(&self, columns: usize) -> Vec<f32> {
        let extent = self.layout.extent;
        let gpu_count = self.events.trace.gpus.len() as f32;
        let mut activity = vec![0.0; columns];
        for (_, track) in self.summary_tracks().filter(|(_, track)| matches!(track.series, EventSeries::Work(_))) {
            let mut row = PixelRow::new(extent, columns);
            track.walk(self.events, extent, row.time_per_pixel(), |piece, _| row.add(piece));
            for (sum, pixel) in activity.iter_mut().zip(row.pixels) {
                *sum += pixel.filled.min(1.0) / gpu_count;
            }
        }
        activity
    }
}

/// Where something lies from top to bottom, in pixels.
#[derive(Clone, Copy)]
struct Vertical {
    top: i32,
    height: i32,
}

impl Vertical {
    fn lowest(self, height: i32) -> Self {
        Self { top: self.top + self.height - height, height }
    }

    fn rect(self, paint: Paint, left: i32, right: i32) -> Rect {
        Rect { paint, x: left as i16, y: self.top as i16, width: (right - left) as i16, height: self.height as i16 }
    }
}

/// Work rises from the bottom of its row, and idle time hangs from the top, so that both fit in one.
#[derive(Clone, Copy, PartialEq)]
enum Growth {
    Rising,
    Hanging,
}

/// How the narrow events of one pixel are drawn: their waiting stands on top of their work.
#[derive(PartialEq)]
struct PixelColumn {
    paint: Paint,
    working_px: i32,
    waiting_px: i32,
}

impl PixelColumn {
    fn of(pixel: &Pixel, row_px: i32, growth: Growth) -> Option<Self> {
        let paint = pixel.paint?;
        let height_px = |share: f32| (share / pixel.filled.max(1.0) * row_px as f32).round() as i32;
        let lowest_px = match growth {
            Growth::Rising => LOWEST_WORK_COLUMN_PX,
            Growth::Hanging => 0,
        };
        let waiting_px = height_px(pixel.waiting);
        Some(Self { paint, working_px: (height_px(pixel.filled) - waiting_px).max(lowest_px), waiting_px })
    }
}

#[derive(Clone)]
struct EventName {
    title: String,
    matches_search: bool,
}

struct Painter<'a> {
    events: TimelineEvents<'a>,
    span: Span,
    row: PixelRow,
    /// In lower case.
    search: String,
    /// Shortening a kernel's name is slow, and a view holds the same few names many times.
    known_names: HashMap<NameId, EventName>,
    tile: TimelineTile,
}

impl<'a> Painter<'a> {
    fn new(events: TimelineEvents<'a>, view: &Viewport) -> Self {
        Self {
            events,
            span: view.span,
            row: PixelRow::new(view.span, view.width_px.clamp(1, LARGEST_VIEW_PX) as usize),
            search: view.search.trim().to_lowercase(),
            known_names: HashMap::default(),
            tile: TimelineTile::default(),
        }
    }

    fn paint_track(&mut self, track: &Track, place: Vertical) {
        let mut wide_events = Vec::new();
        track.walk(self.events, self.span, self.row.time_per_pixel(), |piece, index| match index {
            Some(index) if self.row.length_px(piece.span.duration()) >= NARROWEST_EVENT_PX => {
                wide_events.push((piece, index));
            }
            _ => self.row.add(piece),
        });
        let growth = if matches!(track.series, EventSeries::Gaps(_)) { Growth::Hanging } else { Growth::Rising };
        self.paint_columns(place, growth);
        self.row.clear();

        // Any number of events can pile up on a lane's last row, so those that add no pixel are left out.
        let mut painted_up_to = 0;
        for (piece, index) in wide_events {
            let right = self.row.edge_at(piece.span.end);
            if right <= painted_up_to {
                continue;
            }
            painted_up_to = right;
            if matches!(track.series, EventSeries::Samples(_)) {
                self.paint_sample(piece, place);
            } else {
                self.paint_event(track.series, index, piece, place);
            }
        }
    }

    /// Neighbouring pixels that look the same become one rectangle.
    fn paint_columns(&mut self, place: Vertical, growth: Growth) {
        let column_of = |pixel: &Pixel| PixelColumn::of(pixel, place.height, growth);
        let first_rect = self.tile.rects.len();
        let mut right = 0;
        for run in self.row.pixels.chunk_by(|one, next| column_of(one) == column_of(next)) {
            let left = right;
            right += run.len() as i32;
            let Some(column) = column_of(&run[0]) else { continue };
            let working = match growth {
                Growth::Rising => place.lowest(column.working_px),
                Growth::Hanging => Vertical { top: place.top, height: column.working_px },
            };
            let waiting = Vertical { top: (working.top - column.waiting_px).max(place.top), height: column.waiting_px };
            if working.height > 0 {
                self.tile.rects.push(working.rect(column.paint, left, right));
            }
            if waiting.height > 0 {
                self.tile.rects.push(waiting.rect(Paint::Wait, left, right));
            }
        }
        // The page pays for each change of colour.
        self.tile.rects[first_rect..].sort_unstable_by_key(|rect| PackedRect::from(*rect));
    }

    /// Joins the rows of two ranks where the path passes between them. `rows` has each GPU's, unless they are closed.
    fn paint_hops(&mut self, rows: &[Option<Vertical>]) {
        let hops = self.events.path.hops_in(self.span);
        let is_crowded = |index: usize| {
            let neighbours = &hops[index.saturating_sub(1)..(index + 2).min(hops.len())];
            neighbours.windows(2).any(|pair| self.row.length_px(pair[1].moment - pair[0].moment) < HOP_SPACING_PX)
        };
        let middle = |row: Vertical| (row.top + row.height / 2).clamp(-LARGEST_VIEW_PX, LARGEST_VIEW_PX);
        for (_, hop) in hops.iter().enumerate().filter(|(index, _)| !is_crowded(*index)) {
            let (Some(from), Some(to)) = (rows[hop.from.index()], rows[hop.to.index()]) else { continue };
            let x = self.row.edge_at(hop.moment);
            let line = Vertical { top: middle(from).min(middle(to)), height: (middle(from) - middle(to)).abs() };
            let arrival = Vertical { top: middle(to) - HOP_DOT_PX / 2, height: HOP_DOT_PX };
            self.tile.rects.push(line.rect(Paint::Hop, x, x + 1));
            self.tile.rects.push(arrival.rect(Paint::Hop, x, x + HOP_DOT_PX));
        }
    }

    fn paint_sample(&mut self, piece: DrawnPiece, place: Vertical) {
        let left = self.row.edge_at(piece.span.start);
        let right = self.row.edge_at(piece.span.end);
        let height = (piece.filled_ns / piece.span.duration().0 as f32 * place.height as f32).round() as i32;
        self.tile.rects.push(place.lowest(height).rect(piece.paint, left, right));
    }

    fn paint_event(&mut self, series: EventSeries, index: usize, piece: DrawnPiece, place: Vertical) {
        let left = self.row.edge_at(piece.span.start);
        let mut right = self.row.edge_at(piece.span.end);
        if right - left > HAIRLINE_ABOVE_PX {
            right -= 1;
        }
        let end_of_wait = self.row.edge_at(piece.span.start + Ns(piece.waiting_ns as i64)).min(right);
        let name = if right - left >= NARROWEST_CAPTION_PX || !self.search.is_empty() {
            self.name(series, index)
        } else {
            EventName { title: String::new(), matches_search: true }
        };
        let dimmed = |paint| if name.matches_search { paint } else { Paint::Idle };
        self.add_captioned(place.rect(dimmed(Paint::Wait), left, end_of_wait), "waiting in ", &name.title);
        self.add_captioned(place.rect(dimmed(piece.paint), end_of_wait, right), "", &name.title);
    }

    fn add_captioned(&mut self, rect: Rect, prefix: &str, title: &str) {
        if rect.width > 0 {
            self.tile.rects.push(rect);
        }
        if i32::from(rect.width) >= NARROWEST_CAPTION_PX {
            self.tile.captions.push(Caption { rect, text: format!("{prefix}{title}") });
        }
    }

    fn name(&mut self, series: EventSeries, index: usize) -> EventName {
        let Some(id) = self.events.name_id(series, index) else {
            let title = self.events.name(series, index).into_owned();
            let matches_search = !matches!(series, EventSeries::Steps(_)) || name_holds(&title, &self.search);
            return EventName { title, matches_search };
        };
        let known = self.known_names.entry(id).or_insert_with(|| {
            let name = self.events.name(series, index);
            EventName { title: title_of(series, &name), matches_search: name_holds(&name, &self.search) }
        });
        known.clone()
    }
}
