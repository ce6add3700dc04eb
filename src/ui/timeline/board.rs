//! The open timeline: its elements, and the questions to the worker that keep it drawn.
//!
//! The view and the pointer change faster than the worker answers. So only one question of each kind is in flight, and
//! when its answer comes, the next is asked about the state as it is by then. Leaving the tab disposes of the signals
//! while answers are still due, which is why the tasks use the `try_` methods.

use enum_map::EnumMap;
use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::camera::{Camera, SearchPosition};
use super::canvas::Canvas;
use super::paint::{self, Picture};
use crate::timeline::layout::HEADING_PX;
use crate::timeline::layout::{LaneLayout, PATH_GROUP, RowId};
use crate::timeline::{Anchor, Hit, Paint, SearchDirection, Viewport};
use crate::trace::{Ns, Span};
use crate::ui::analyzer::Analyzer;
use crate::ui::dom;
use crate::ui::task::SingleTask;
use crate::ui::theme::Theme;
use crate::worker::messages::{Draw, FindCulprit, LanesOverview, Probe, Search};

/// How far from an event the pointer may be.
const SLACK_PX: f64 = 2.0;
/// A match that takes less than this share of the view is zoomed in on.
const SMALLEST_MATCH: f64 = 0.005;
/// The room on either side of such a match, in multiples of its length.
const MATCH_MARGIN: f64 = 8.0;
/// A match that is nearer than this to the bottom of the view is scrolled to the middle.
const BOTTOM_MARGIN_PX: i32 = 40;

/// In CSS pixels from the top left corner of the lanes' canvas.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Spot {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy)]
pub struct Board {
    pub analyzer: Analyzer,
    pub camera: Camera,
    pub layout: StoredValue<LaneLayout>,
    pub scroller: NodeRef<html::Div>,
    pub lanes: NodeRef<html::Canvas>,
    /// Lies over the lanes, so that the selection and the outlines change without asking the worker.
    pub marks: NodeRef<html::Canvas>,
    pub ruler: NodeRef<html::Canvas>,
    pub strip: NodeRef<html::Canvas>,
    pub pointer: RwSignal<Option<Spot>>,
    pub hovered: RwSignal<Option<Hit>>,
    /// The colours that have been drawn on the open lanes so far, which the legend explains.
    pub paints: RwSignal<EnumMap<Paint, bool>>,
    /// Fires on a scroll or a change of size.
    pub moved: Trigger,
    /// The view that is on the canvas.
    drawn: RwSignal<Option<Viewport>>,
    drawing: SingleTask,
    probing: SingleTask,
}

fn blank(node: NodeRef<html::Canvas>) -> Option<Canvas> {
    Canvas::blank(&node.try_get_untracked()??)
}

impl Board {
    /// `partial_window` is the report's window, where that is only a part of the capture.
    pub fn new(analyzer: Analyzer, camera: Camera, lanes: LanesOverview, partial_window: Option<Span>) -> Self {
        let LanesOverview { layout, activity } = lanes;
        let board = Self {
            analyzer,
            camera,
            layout: StoredValue::new(layout),
            scroller: NodeRef::new(),
            lanes: NodeRef::new(),
            marks: NodeRef::new(),
            ruler: NodeRef::new(),
            strip: NodeRef::new(),
            pointer: RwSignal::default(),
            hovered: RwSignal::default(),
            paints: RwSignal::default(),
            moved: Trigger::new(),
            drawn: RwSignal::default(),
            drawing: SingleTask::default(),
            probing: SingleTask::default(),
        };
        let theme: Theme = expect_context();
        Effect::new(move || {
            theme.is_dark.track();
            board.drawn.set(None);
            board.moved.notify();
        });
        board.scroller.on_load(move |scroller| {
            dom::on_resize(&scroller, move || board.moved.notify());
            request_animation_frame(move || scroller.set_scroll_top(camera.top_px.try_get_value().unwrap_or(0)));
        });
        board.keep_choice_in_sight();
        Effect::new(move || board.follow_view(&activity));
        Effect::new(move || board.paint_marks(partial_window));
        board
    }

    /// The details of a chosen event take room from the lanes, and must not push the event out of sight.
    fn keep_choice_in_sight(self) {
        Effect::new(move |earlier: Option<()>| {
            // On coming back to the tab, the lanes stay where they were scrolled to.
            if let Some(hit) = self.camera.chosen.get()
                && earlier.is_some()
                && let Some(top_px) = self.layout.read_value().top_of(&self.camera.open.get_untracked(), hit.at.row)
            {
                // Neither the details nor lanes that have just opened are laid out yet.
                request_animation_frame(move || self.scroll_into_view(top_px));
            }
        });
    }

    pub fn follow_scroll(self) {
        if let Some(scroller) = self.scroller.get_untracked() {
            self.camera.top_px.set_value(scroller.scroll_top());
        }
        self.moved.notify();
    }

    /// Leaves open only the summary of all GPUs and the lanes of the one that the place is about.
    pub fn open_culprit(self, place: Span, words: String) {
        spawn_local(async move {
            let Some(row) = self.analyzer.ask(FindCulprit { place, words }).await.flatten() else { return };
            let Some(layout) = self.layout.try_read_value() else { return };
            let culprit = layout.lanes[row.lane].group;
            let has_rivals = layout.lanes.iter().filter(|lane| lane.group == PATH_GROUP).count() > 1;
            let is_open = |group| group == 0 || group == culprit || (group == PATH_GROUP && !has_rivals);
            self.camera.open.set((0..layout.groups.len()).map(is_open).collect());
            self.camera.culprit_group.set(Some(culprit));
            let top_px = layout.top_of(&self.camera.open.get_untracked(), row).unwrap_or(0);
            request_animation_frame(move || self.scroll_to_upper_half(top_px));
        });
    }

    /// Keeps in sight as much as it can of what lies above.
    fn scroll_to_upper_half(self, top_px: i32) {
        let Some(scroller) = self.scroller.try_get_untracked().flatten() else { return };
        let hidden_px = top_px - scroller.client_height() / 2;
        // So little would only cut the first heading in two.
        scroller.set_scroll_top(if hidden_px < 2 * HEADING_PX { 0 } else { hidden_px });
    }

    pub fn width(self) -> f64 {
        self.lanes.get_untracked().map_or(1.0, |canvas| f64::from(canvas.client_width().max(1)))
    }

    pub fn moment_at(self, spot: Spot) -> Ns {
        self.camera.moment(spot.x / self.width())
    }

    /// Gives `None` once the tab is closed.
    fn viewport(self) -> Option<Viewport> {
        let canvas = self.lanes.try_get_untracked()??;
        Some(Viewport {
            span: self.camera.span.get_untracked(),
            width_px: canvas.client_width(),
            top_px: self.scroller.get_untracked()?.scroll_top(),
            height_px: canvas.client_height(),
            open: self.camera.open.get_untracked(),
            search: self.camera.search.get_untracked(),
        })
    }

    /// Runs as an effect, again whenever something changes that goes into the viewport.
    fn follow_view(self, activity: &[f32]) {
        self.lanes.track();
        self.moved.track();
        self.camera.span.track();
        self.camera.open.track();
        self.camera.search.track();
        self.drawing.start_unless_running(self.draw_until_current());
        if let Some(canvas) = blank(self.strip) {
            paint::strip(&canvas, activity, self.camera.extent.get_untracked(), self.camera.span.get_untracked());
        }
    }

    async fn draw_until_current(self) {
        while let Some(view) = self.viewport()
            && self.drawn.get_untracked().as_ref() != Some(&view)
            && let Some(tile) = self.analyzer.ask(Draw { view: view.clone() }).await
        {
            self.paint_lanes(&Picture { view, rects: tile.rects.unpack(), captions: tile.captions });
        }
    }

    fn paint_lanes(self, picture: &Picture) {
        let Some(lanes) = blank(self.lanes) else { return };
        let span = picture.view.span;
        let has_other_lanes = self.drawn.read_untracked().as_ref().is_some_and(|last| last.open != picture.view.open);
        self.drawn.set(Some(picture.view.clone()));
        let mut paints = if has_other_lanes { EnumMap::default() } else { self.paints.get_untracked() };
        for rect in &picture.rects {
            paints[rect.paint] = true;
        }
        if paints != self.paints.get_untracked() {
            self.paints.set(paints);
        }
        paint::lanes(&lanes, &self.layout.read_value(), picture);
        if let Some(ruler) = blank(self.ruler) {
            paint::ruler(&ruler, span);
        }
        // Tests and the benchmark wait for this attribute.
        if let Some(element) = self.lanes.get_untracked() {
            let _ = element.set_attribute("data-view", &format!("{} {}", span.start.0, span.end.0));
        }
    }

    /// Runs as an effect. Marks follow the view that is drawn, and not the camera, so that they stay on their events.
    fn paint_marks(self, partial_window: Option<Span>) {
        let selection = self.camera.selection.get();
        let chosen = self.camera.chosen.get();
        let Some(view) = self.drawn.get() else { return };
        let Some(canvas) = blank(self.marks) else { return };
        if let Some(window) = partial_window {
            paint::veil_outside(&canvas, view.span, window);
        }
        if let Some(selection) = selection {
            paint::selection(&canvas, view.span, selection);
        }
        if let Some(hit) = chosen {
            paint::chosen(&canvas, &self.layout.read_value(), &view, &hit);
        }
    }

    async fn probe(self, spot: Spot) -> Option<Hit> {
        let view = self.viewport()?;
        let row = self.layout.read_value().row_at(&view.open, view.top_px + spot.y as i32)?;
        let slack = view.span.duration().scaled(SLACK_PX / self.width());
        self.analyzer.ask(Probe { row, time: self.moment_at(spot), slack }).await?
    }

    pub fn hover(self, spot: Option<Spot>) {
        self.pointer.set(spot);
        self.probing.start_unless_running(self.probe_until_current());
    }

    async fn probe_until_current(self) {
        let mut probed = None;
        while let Some(spot) = self.pointer.try_get_untracked().flatten()
            && probed != Some(spot)
        {
            probed = Some(spot);
            self.hovered.try_set(self.probe(spot).await);
        }
    }

    pub fn choose(self, spot: Spot) {
        spawn_local(async move {
            self.camera.chosen.try_set(self.probe(spot).await);
        });
    }

    /// Goes to the next match: from the chosen event, or else from the left edge of the view.
    pub fn find(self, direction: SearchDirection) {
        let edge = self.camera.span.get_untracked().start;
        let from = match self.camera.chosen.get_untracked() {
            Some(hit) => hit.at,
            None => Anchor { span: Span::new(edge, edge), row: RowId::default() },
        };
        let question = Search { text: self.camera.search.get_untracked(), from, direction };
        spawn_local(async move {
            let Some(matches) = self.analyzer.ask(question).await else { return };
            if self.viewport().is_none() {
                return;
            }
            self.camera.search_position.set(Some(SearchPosition { number: matches.number, count: matches.count }));
            if let Some(hit) = &matches.hit {
                self.reveal(hit.at);
            }
            self.camera.chosen.set(matches.hit);
        });
    }

    /// Brings an event into view. It may zoom in, but not out by more than the event's length.
    fn reveal(self, at: Anchor) {
        let in_view = self.camera.span.get_untracked();
        let length = at.span.duration();
        if !in_view.encloses(at.span) || length.share_of(in_view.duration()) < SMALLEST_MATCH {
            let margin = length.scaled(MATCH_MARGIN).min(in_view.duration().scaled(0.5));
            self.camera.look_at(at.span.padded(margin));
        }
        let layout = self.layout.read_value();
        self.camera.open.update(|open| open[layout.lanes[at.row.lane].group] = true);
    }

    fn scroll_into_view(self, top_px: i32) {
        let Some(scroller) = self.scroller.try_get_untracked().flatten() else { return };
        let height_px = scroller.client_height();
        if !(0..height_px - BOTTOM_MARGIN_PX).contains(&(top_px - scroller.scroll_top())) {
            scroller.set_scroll_top(top_px - height_px / 2);
        }
    }
}
