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
    /// Clears the element. All drawing on it is then in CSS pixels.
    pub fn blank(element: &HtmlCanvasElement) -> Option<Self> {
        let width = f64::from(element.client_width());
        let height = f64::from(element.client_height());
        let ratio = window().device_pixel_ratio();
        let device_width = (width * ratio).round() as u32;
        let device_height = (height * ratio).round() as u32;
        // Setting a size allocates the bitmap anew, even if it is the same.
        if element.width() != device_width || element.height() != device_height {
            element.set_width(device_width);
            element.set_height(device_height);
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
