//! The open timeline: its elements, and the questions that keep it drawn. One of each kind is in flight at a time.

use leptos::html::{Canvas as CanvasElement, Div};
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::camera::Camera;
use super::canvas::Canvas;
use super::paint::{self, Picture};
use crate::timeline::layout::Layout;
use crate::timeline::{Anchor, Direction, Hit, Viewport};
use crate::trace::Span;
use crate::ui::analyze::Analyzer;
use crate::ui::shell::Theme;
use crate::worker::messages::{Draw, Probe, Search};

/// How far from an event the pointer may be.
const SLACK_PX: f64 = 2.0;

/// In CSS pixels from the corner of the lanes' canvas.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Spot {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy)]
pub struct Stage {
    pub analyzer: Analyzer,
    pub camera: Camera,
    pub layout: StoredValue<Layout>,
    pub scroller: NodeRef<Div>,
    pub lanes: NodeRef<CanvasElement>,
    pub marks: NodeRef<CanvasElement>,
    pub ruler: NodeRef<CanvasElement>,
    pub strip: NodeRef<CanvasElement>,
    pub pointer: RwSignal<Option<Spot>>,
    pub hovered: RwSignal<Option<Hit>>,
    pub chosen: RwSignal<Option<Hit>>,
    pub search: RwSignal<String>,
    /// Which of how many.
    pub found: RwSignal<Option<(u64, u64)>>,
    /// Fires on a scroll or a change of size.
    pub moved: Trigger,
    /// The view that is on the canvas.
    drawn: RwSignal<Option<Viewport>>,
    is_drawing: StoredValue<bool>,
    is_probing: StoredValue<bool>,
}

fn blank(node: NodeRef<CanvasElement>) -> Option<Canvas> {
    Canvas::blank(&node.try_get_untracked()??)
}

impl Stage {
    /// `window` is the report's, where it is only a part of the capture.
    pub fn new(analyzer: Analyzer, camera: Camera, layout: Layout, activity: Vec<f32>, window: Option<Span>) -> Self {
        let (scroller, lanes, marks, ruler, strip, moved) = Default::default();
        let (pointer, hovered, chosen, search, found, drawn, is_drawing, is_probing) = Default::default();
        let layout = StoredValue::new(layout);
        let stage = Self {
            analyzer,
            camera,
            layout,
            scroller,
            lanes,
            marks,
            ruler,
            strip,
            pointer,
            hovered,
            chosen,
            search,
            found,
            moved,
            drawn,
            is_drawing,
            is_probing,
        };
        let Theme(is_dark) = expect_context();
        Effect::new(move || {
            is_dark.track();
            stage.drawn.set(None);
            stage.moved.notify();
        });
        Effect::new(move || {
            lanes.track();
            moved.track();
            camera.span.track();
            camera.open.track();
            search.track();
            stage.keep_drawn();
            blank(strip).inspect(|canvas| {
                paint::strip(canvas, &activity, camera.extent.get_untracked(), camera.span.get_untracked())
            });
        });
        Effect::new(move |_| {
            let (view, selection, hit) = (drawn.get(), camera.selection.get(), chosen.get());
            let (view, canvas) = (view?, blank(marks)?);
            paint::ranges(&canvas, view.span, window, selection);
            paint::chosen(&canvas, &layout.read_value(), &view, &hit?)
        });
        stage
    }

    pub fn width(self) -> f64 {
        self.lanes.get_untracked().map_or(1.0, |canvas| f64::from(canvas.client_width().max(1)))
    }

    /// `None` once the tab is closed.
    fn viewport(self) -> Option<Viewport> {
        let canvas = self.lanes.try_get_untracked()??;
        Some(Viewport {
            span: self.camera.span.get_untracked(),
            width_px: canvas.client_width(),
            top_px: self.scroller.get_untracked()?.scroll_top(),
            height_px: canvas.client_height(),
            open: self.camera.open.get_untracked(),
            search: self.search.get_untracked(),
        })
    }

    fn keep_drawn(self) {
        if self.is_drawing.try_update_value(|is_drawing| std::mem::replace(is_drawing, true)) != Some(false) {
            return;
        }
        spawn_local(async move {
            while let Some(view) = self.viewport().filter(|view| self.drawn.get_untracked().as_ref() != Some(view)) {
                let Some((rects, captions)) = self.analyzer.ask(Draw { view: view.clone() }).await else { break };
                self.paint(&Picture { view, rects: rects.0.to_vec().as_chunks().0.into(), captions });
            }
            self.is_drawing.try_set_value(false);
        });
    }

    fn paint(self, picture: &Picture) -> Option<()> {
        let (lanes, span) = (blank(self.lanes)?, picture.view.span);
        self.drawn.set(Some(picture.view.clone()));
        paint::lanes(&lanes, &self.layout.read_value(), picture);
        paint::ruler(&blank(self.ruler)?, span);
        // What tests and the benchmark wait for.
        self.lanes.get_untracked()?.set_attribute("data-view", &format!("{} {}", span.start.0, span.end.0)).ok()
    }

    async fn probe(self, spot: Spot) -> Option<Hit> {
        let view = self.viewport()?;
        let (lane, row) = self.layout.read_value().row_at(&view.open, view.top_px + spot.y as i32)?;
        let (time, slack) =
            (self.camera.moment(spot.x / self.width()), view.span.duration().scaled(SLACK_PX / self.width()));
        self.analyzer.ask(Probe { lane, row, time, slack }).await?
    }

    pub fn hover(self, spot: Option<Spot>) {
        self.pointer.set(spot);
        if self.is_probing.try_update_value(|is_probing| std::mem::replace(is_probing, true)) != Some(false) {
            return;
        }
        spawn_local(async move {
            let mut asked = None;
            while let Some(spot) = self.pointer.try_get_untracked().flatten().filter(|spot| asked != Some(*spot)) {
                asked = Some(spot);
                self.hovered.try_set(self.probe(spot).await);
            }
            self.is_probing.try_set_value(false);
        });
    }

    pub fn choose(self, spot: Spot) {
        spawn_local(async move { _ = self.chosen.try_set(self.probe(spot).await) });
    }

    /// Goes to the next match: from the chosen event, or else from the edge of the view.
    pub fn find(self, direction: Direction) {
        let edge = self.camera.span.get_untracked().start;
        let from =
            self.chosen.get_untracked().map_or(Anchor { span: Span::new(edge, edge), lane: 0, row: 0 }, |hit| hit.at);
        let question = Search { text: self.search.get_untracked(), from, direction };
        spawn_local(async move {
            let Some(matches) = self.analyzer.ask(question).await.filter(|_| self.viewport().is_some()) else { return };
            self.found.set(Some((matches.number, matches.count)));
            matches.hit.iter().for_each(|hit| self.reveal(hit.at));
            self.chosen.set(matches.hit);
        });
    }

    fn reveal(self, at: Anchor) {
        let (span, length) = (self.camera.span.get_untracked(), at.span.duration());
        if !span.encloses(at.span) || length.share_of(span.duration()) < 0.005 {
            self.camera.look_at(at.span.padded(length.scaled(8.0).min(span.duration().scaled(0.5))));
        }
        let layout = self.layout.read_value();
        self.camera.open.update(|open| open[layout.lanes[at.lane].group] = true);
        let top = layout.top_of(&self.camera.open.get_untracked(), at.lane, at.row).unwrap_or(0);
        // The lanes that have just opened are not laid out yet.
        request_animation_frame(move || {
            let Some(scroller) = self.scroller.try_get_untracked().flatten() else { return };
            if !(0..scroller.client_height() - 40).contains(&(top - scroller.scroll_top())) {
                scroller.set_scroll_top(top - scroller.client_height() / 2);
            }
        });
    }
}
