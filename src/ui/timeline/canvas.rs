//! A canvas that is sharp at any pixel ratio and takes its colours from the style sheet.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, CssStyleDeclaration, HtmlCanvasElement};

pub struct Canvas {
    pub pen: CanvasRenderingContext2d,
    pub width: f64,
    pub height: f64,
    style: CssStyleDeclaration,
}

impl Canvas {
    /// Cleared, and measured in CSS pixels.
    pub fn blank(element: &HtmlCanvasElement) -> Option<Self> {
        let (width, height, ratio) =
            (f64::from(element.client_width()), f64::from(element.client_height()), window().device_pixel_ratio());
        let pixels = [width, height].map(|length| (length * ratio).round() as u32);
        if pixels != [element.width(), element.height()] {
            element.set_width(pixels[0]);
            element.set_height(pixels[1]);
        }
        let pen: CanvasRenderingContext2d = element.get_context("2d").ok()??.unchecked_into();
        pen.set_transform(ratio, 0.0, 0.0, ratio, 0.0, 0.0).ok()?;
        pen.clear_rect(0.0, 0.0, width, height);
        let style = window().get_computed_style(element).ok()??;
        pen.set_font(&format!("11px {}", style.get_property_value("font-family").ok()?));
        pen.set_text_baseline("middle");
        Some(Self { pen, width, height, style })
    }

    /// The value of `--name`; empty if there is none.
    pub fn colour(&self, name: &str) -> String {
        self.style.get_property_value(&format!("--{name}")).unwrap_or_default()
    }

    pub fn use_colour(&self, name: &str) {
        let colour = self.colour(name);
        self.pen.set_fill_style_str(&colour);
        self.pen.set_stroke_style_str(&colour);
    }

    pub fn text(&self, text: &str, x: f64, y: f64) {
        // It fails only on numbers that are not finite.
        let _ = self.pen.fill_text(text, x, y);
    }
}
