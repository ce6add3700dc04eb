//! Adds up the events that are too narrow to draw one by one.

use super::events::DrawnPiece;
use super::paint::Paint;
use crate::trace::{Ns, Span};

/// What the narrow events of one pixel add up to, in shares of its width. Overlapping events can pass 1.
#[derive(Clone, Copy, Default)]
pub struct Pixel {
    pub filled: f32,
    /// The part of `filled` that is a collective's waiting.
    pub waiting: f32,
    /// The colour of the piece that has worked most in this pixel.
    pub paint: Option<Paint>,
    most_working: f32,
}

/// A stretch of time, laid over a row of pixels.
pub struct PixelRow {
    start: Ns,
    px_per_ns: f64,
    pub pixels: Vec<Pixel>,
}

impl PixelRow {
    pub fn new(span: Span, width_px: usize) -> Self {
        let px_per_ns = width_px as f64 / span.duration().as_f64().max(1.0);
        Self { start: span.start, px_per_ns, pixels: vec![Pixel::default(); width_px] }
    }

    pub fn time_per_pixel(&self) -> Ns {
        Ns::rounded(1.0 / self.px_per_ns)
    }

    #[inline]
    pub fn length_px(&self, time: Ns) -> f64 {
        time.as_f64() * self.px_per_ns
    }

    /// The edge between pixels that is nearest to a moment.
    pub fn edge_at(&self, moment: Ns) -> i32 {
        self.length_px(moment - self.start).round().clamp(0.0, self.pixels.len() as f64) as i32
    }

    pub fn clear(&mut self) {
        self.pixels.fill(Pixel::default());
    }

    /// Shares a piece out among the pixels that it touches.
    #[inline]
    pub fn add(&mut self, piece: DrawnPiece) {
        let left = self.length_px(piece.span.start - self.start);
        let right = self.length_px(piece.span.end - self.start);
        let is_instant = left == right;
        let length_ns = piece.span.duration().0.max(1) as f32;
        // These casts turn whatever lies left of the row into 0.
        let first = left as usize;
        let last = right as usize;
        for (x, pixel) in self.pixels.iter_mut().enumerate().take(last + 1).skip(first) {
            let inside = (right.min(x as f64 + 1.0) - left.max(x as f64)).max(0.0) as f32;
            let filled = inside * piece.filled_ns / length_ns;
            let waiting = inside * piece.waiting_ns / length_ns;
            let working = filled - waiting;
            pixel.filled += filled;
            pixel.waiting += waiting;
            // An instant, or a collective that only waits, does no work but must still show.
            let is_first_to_show = pixel.paint.is_none() && (filled > 0.0 || is_instant);
            if working > pixel.most_working || is_first_to_show {
                pixel.most_working = working;
                pixel.paint = Some(piece.paint);
            }
        }
    }
}
