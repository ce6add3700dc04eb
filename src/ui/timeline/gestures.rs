//! Keys, wheel and drags.

use leptos::prelude::*;
use web_sys::{Element, KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};

use super::stage::{Spot, Stage};
use crate::trace::{Ns, Span};
use crate::ui::dom;

/// A press that moves less than this is a click.
const CLICK_PX: f64 = 4.0;
const KEY_ZOOM: f64 = 1.35;
const KEY_PAN: f64 = 0.1;

#[derive(Clone, Copy)]
pub enum Drag {
    /// Not yet moved.
    Press(Spot),
    /// From where the pointer last was.
    Pan(Spot),
    Select(Ns),
    /// On the strip.
    Seek,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Surface {
    Lanes,
    Ruler,
    Strip,
}

#[derive(Clone, Copy)]
pub struct Gestures {
    pub stage: Stage,
    pub drag: StoredValue<Option<Drag>>,
}

fn spot(event: &MouseEvent) -> Spot {
    let bounds = event_target::<Element>(event).get_bounding_client_rect();
    Spot { x: f64::from(event.client_x()) - bounds.left(), y: f64::from(event.client_y()) - bounds.top() }
}

impl Gestures {
    fn moment(self, spot: Spot) -> Ns {
        self.stage.camera.moment(spot.x / self.stage.width())
    }

    pub fn press(self, surface: Surface, event: &PointerEvent) {
        if event.button() != 0 {
            return;
        }
        let _ = event_target::<Element>(event).set_pointer_capture(event.pointer_id());
        self.drag.set_value(Some(match surface {
            Surface::Strip => Drag::Seek,
            Surface::Lanes if !event.shift_key() => Drag::Press(spot(event)),
            Surface::Lanes | Surface::Ruler => Drag::Select(self.moment(spot(event))),
        }));
        self.slide(surface, event);
    }

    pub fn slide(self, surface: Surface, event: &PointerEvent) {
        let (stage, camera, now) = (self.stage, self.stage.camera, spot(event));
        match self.drag.get_value() {
            None => stage.hover((surface == Surface::Lanes).then_some(now)),
            Some(Drag::Press(from)) if (now.x - from.x).hypot(now.y - from.y) < CLICK_PX => {}
            Some(Drag::Press(from) | Drag::Pan(from)) => {
                camera.pan((from.x - now.x) / stage.width());
                stage.scroller.get_untracked().inspect(|own| own.scroll_by_with_x_and_y(0.0, from.y - now.y));
                stage.hover(None);
                self.drag.set_value(Some(Drag::Pan(now)));
            }
            Some(Drag::Select(from)) => {
                let to = self.moment(now);
                camera.selection.set((from != to).then(|| Span::new(from.min(to), from.max(to))));
            }
            Some(Drag::Seek) => {
                let (extent, span) = (camera.extent.get_untracked(), camera.span.get_untracked());
                camera.look_at(
                    span.shifted(extent.start + extent.duration().scaled(now.x / stage.width()) - span.middle()),
                );
            }
        }
    }

    pub fn release(self) {
        if let Some(Drag::Press(spot)) = self.drag.get_value() {
            self.stage.choose(spot);
        }
        self.drag.set_value(None);
    }

    pub fn wheel(self, event: &WheelEvent) {
        event.prevent_default();
        let px = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { 30.0 };
        let (across, down, width) = (event.delta_x() * px, event.delta_y() * px, self.stage.width());
        match event.shift_key() || across.abs() > down.abs() {
            true => self.stage.camera.pan((across + down) / width),
            // A pinch arrives as a wheel with Ctrl, in much smaller steps.
            false => {
                let strength = if event.ctrl_key() { 0.01 } else { 0.003 };
                self.stage.camera.zoom((down * strength).clamp(-0.6, 0.6).exp(), spot(event).x / width);
            }
        }
        self.stage.hovered.set(None);
    }

    pub fn key(self, event: &KeyboardEvent) {
        if dom::is_typing(event) || event.ctrl_key() || event.meta_key() || event.alt_key() {
            return;
        }
        let (stage, camera) = (self.stage, self.stage.camera);
        let pivot = stage.pointer.get_untracked().map_or(0.5, |spot| spot.x / stage.width());
        // By place on the keyboard, so that the four keys sit together on every layout.
        match event.code().as_str() {
            "KeyW" => camera.zoom(1.0 / KEY_ZOOM, pivot),
            "KeyS" => camera.zoom(KEY_ZOOM, pivot),
            "KeyA" => camera.pan(-KEY_PAN),
            "KeyD" => camera.pan(KEY_PAN),
            "KeyF" => {
                let chosen = stage
                    .chosen
                    .get_untracked()
                    .map(|hit| hit.arrow.map_or(hit.at.span, |(from, to)| from.span.hull(to.span)));
                camera.frame(chosen.or(camera.selection.get_untracked()).unwrap_or(camera.extent.get_untracked()));
            }
            "Escape" => {
                stage.chosen.set(None);
                camera.selection.set(None);
            }
            _ => return,
        }
        stage.hovered.set(None);
        event.prevent_default();
    }
}
