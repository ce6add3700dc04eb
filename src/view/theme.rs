//! The page's colours, for files that stand alone.

use super::cells::Tone;

const STYLE_SHEET: &str = include_str!("../../style/theme.css");
const DARK_SELECTOR: &str = r#":root[data-theme="dark"]"#;
const WHITE: &str = "#fff";

/// The colours as variables. With no script to switch them they follow the system, and paper is always light.
pub fn variables() -> String {
    let (light, dark) = STYLE_SHEET.split_once(DARK_SELECTOR).unwrap_or((STYLE_SHEET, "{}"));
    format!("{light}@media screen and (prefers-color-scheme: dark) {{\n:root{dark}}}\n")
}

fn light_value(name: &str) -> Option<&'static str> {
    let (light, _) = STYLE_SHEET.split_once(DARK_SELECTOR)?;
    let (_, rest) = light.split_once(&format!(" --{name}: "))?;
    let (value, _) = rest.split_once(';')?;
    match value.strip_prefix("var(--") {
        Some(other) => light_value(other.trim_end_matches(')')),
        None => Some(value),
    }
}

#[derive(Clone, Copy)]
pub enum Palette {
    /// Variables, for a drawing inside a document that defines them.
    Themed,
    /// Plain values, since many viewers of SVG files know no variables.
    Light,
}

impl Palette {
    pub fn colour(self, name: &str) -> String {
        match (self, light_value(name)) {
            (Self::Themed, Some(_)) => format!("var(--{name})"),
            // The dark theme may still have it.
            (Self::Themed, None) => format!("var(--{name}, {WHITE})"),
            (Self::Light, value) => value.unwrap_or(WHITE).into(),
        }
    }
}

/// The name of the colour for text on a tone. Where the theme has none, the palette gives white.
pub fn text_on(Tone(name): &Tone) -> String {
    format!("on-{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_theme_has_a_dark_half_and_its_variables_resolve() {
        assert!(STYLE_SHEET.contains(DARK_SELECTOR) && !variables().contains("data-theme"));
        assert_eq!(Palette::Themed.colour("ink"), "var(--ink)");
        assert!(Palette::Light.colour("ink").starts_with('#'));
        assert_eq!(Palette::Light.colour(&text_on(&"idle".into())), Palette::Light.colour("ink"));
    }
}
