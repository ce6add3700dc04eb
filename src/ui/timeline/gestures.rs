//! Keys, wheel and drags.

use leptos::prelude::*;
use web_sys::{Element, KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};

use super::board::{Board, Spot};
use crate::timeline::LaunchArrow;
use crate::trace::{Ns, Span};
use crate::ui::dom;

const MAIN_BUTTON: i16 = 0;
/// A press that moves less than this is a click.
const CLICK_PX: f64 = 4.0;

/// One press of a key multiplies or divides the view's length by this.
const KEY_ZOOM: f64 = 1.35;
/// One press of a key moves the view by this share of its length.
const KEY_PAN: f64 = 0.1;

/// Some wheels count in lines of text.
const WHEEL_LINE_PX: f64 = 30.0;
/// These three are natural logarithms of the factor on the view's length. A pinch comes in far smaller steps.
const WHEEL_ZOOM_PER_PX: f64 = 0.003;
const PINCH_ZOOM_PER_PX: f64 = 0.01;
const MOST_ZOOM_AT_ONCE: f64 = 0.6;

#[derive(Clone, Copy)]
enum Drag {
    /// The pointer has not yet moved, so this may still be a click.
    Press {
        at: Spot,
    },
    Pan {
        last: Spot,
    },
    Select {
        from: Ns,
    },
    /// The view follows the pointer on the strip.
    Seek,
}

/// The canvases that take the pointer.
#[derive(Clone, Copy, PartialEq)]
pub enum Surface {
    Lanes,
    Ruler,
    Strip,
}

#[derive(Clone, Copy)]
pub struct Gestures {
    board: Board,
    drag: StoredValue<Option<Drag>>,
}

fn spot_of(event: &MouseEvent) -> Spot {
    let bounds = event_target::<Element>(event).get_bounding_client_rect();
    Spot { x: f64::from(event.client_x()) - bounds.left(), y: f64::from(event.client_y()) - bounds.top() }
}

impl Gestures {
    pub fn new(board: Board) -> Self {
        Self { board, drag: StoredValue::new(None) }
    }

    pub fn press(self, surface: Surface, event: &PointerEvent) {
        if event.button() != MAIN_BUTTON {
            return;
        }
        // Without the capture a drag still works, but only while it stays on the canvas.
        let _ = event_target::<Element>(event).set_pointer_capture(event.pointer_id());
        self.drag.set_value(Some(match surface {
            Surface::Strip => Drag::Seek,
            Surface::Lanes if !event.shift_key() => Drag::Press { at: spot_of(event) },
            Surface::Lanes | Surface::Ruler => Drag::Select { from: self.board.moment_at(spot_of(event)) },
        }));
        self.slide(surface, event);
    }

    pub fn slide(self, surface: Surface, event: &PointerEvent) {
        let board = self.board;
        let spot = spot_of(event);
        match self.drag.get_value() {
            None => board.hover((surface == Surface::Lanes).then_some(spot)),
            Some(Drag::Press { at }) if (spot.x - at.x).hypot(spot.y - at.y) < CLICK_PX => {}
            Some(Drag::Press { at: last } | Drag::Pan { last }) => {
                board.camera.pan((last.x - spot.x) / board.width());
                if let Some(scroller) = board.scroller.get_untracked() {
                    scroller.scroll_by_with_x_and_y(0.0, last.y - spot.y);
                }
                board.hover(None);
                self.drag.set_value(Some(Drag::Pan { last: spot }));
            }
            Some(Drag::Select { from }) => {
                let to = board.moment_at(spot);
                board.camera.selection.set((from != to).then(|| Span::new(from.min(to), from.max(to))));
            }
            Some(Drag::Seek) => board.camera.seek(spot.x / board.width()),
        }
    }

    pub fn release(self) {
        if let Some(Drag::Press { at }) = self.drag.get_value() {
            self.board.choose(at);
        }
        self.end_drag();
    }

    pub fn end_drag(self) {
        self.drag.set_value(None);
    }

    pub fn wheel(self, event: &WheelEvent) {
        event.prevent_default();
        let board = self.board;
        let unit_px = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { WHEEL_LINE_PX };
        let across_px = event.delta_x() * unit_px;
        let down_px = event.delta_y() * unit_px;
        if event.shift_key() || across_px.abs() > down_px.abs() {
            board.camera.pan((across_px + down_px) / board.width());
        } else {
            // A pinch arrives as a wheel with Ctrl.
            let zoom_per_px = if event.ctrl_key() { PINCH_ZOOM_PER_PX } else { WHEEL_ZOOM_PER_PX };
            let factor = (down_px * zoom_per_px).clamp(-MOST_ZOOM_AT_ONCE, MOST_ZOOM_AT_ONCE).exp();
            board.camera.zoom(factor, spot_of(event).x / board.width());
        }
        board.hovered.set(None);
    }

    pub fn key(self, event: &KeyboardEvent) {
        if dom::is_typing(event) || event.ctrl_key() || event.meta_key() || event.alt_key() {
            return;
        }
        let board = self.board;
        let camera = board.camera;
        let pivot = board.pointer.get_untracked().map_or(0.5, |spot| spot.x / board.width());
        // Keys go by their place on the keyboard, so that the four sit together on every layout.
        match event.code().as_str() {
            "KeyW" => camera.zoom(1.0 / KEY_ZOOM, pivot),
            "KeyS" => camera.zoom(KEY_ZOOM, pivot),
            "KeyA" => camera.pan(-KEY_PAN),
            "KeyD" => camera.pan(KEY_PAN),
            "KeyF" => camera.frame(self.span_to_frame()),
            "Escape" => {
                camera.chosen.set(None);
                camera.selection.set(None);
            }
            _ => return,
        }
        board.hovered.set(None);
        event.prevent_default();
    }

    /// The chosen event with its launch, or else the selection, or else the whole trace.
    fn span_to_frame(self) -> Span {
        let camera = self.board.camera;
        match camera.chosen.get_untracked() {
            Some(hit) => hit.arrow.map_or(hit.at.span, LaunchArrow::span),
            None => camera.selection.get_untracked().unwrap_or(camera.extent.get_untracked()),
        }
    }
}
