//! What the page may ask, and the type of each answer.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::preserve;
use wasm_bindgen::JsValue;

pub use super::overview::{FindingView, Overview};
use super::session::Session;
use super::{Answers, encode};
use crate::Options;
use crate::console::{Rows, TableInfo};
use crate::error::Error;
use crate::pages::Page;
use crate::plan::export::FileKind;
use crate::plan::scenario::Scenario;
use crate::plan::views::Screen;
use crate::timeline::layout::Layout;
use crate::timeline::{Anchor, Caption, Direction, Hit, Matches, Viewport};
use crate::trace::{Ns, Span};
use crate::view::Block;

pub type RequestId = u32;

pub trait Question: Into<Request> {
    type Answer: Serialize + DeserializeOwned;
}

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request {
            $($name($name),)*
        }

        impl Request {
            pub(super) fn answer(self, session: &mut Session) -> Result<Encoded, Error> {
                match self {
                    $(Self::$name(question) => encode(session.answer(question)),)*
                }
            }
        }

        $(
            $(#[$doc])*
            #[derive(Serialize, Deserialize)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            impl From<$name> for Request {
                fn from(question: $name) -> Self {
                    Self::$name(question)
                }
            }

            impl Question for $name {
                type Answer = $answer;
            }
        )*
    };
}

questions! {
    /// Reads the files, or simulates the sample, and gives the Nsight exports among them, unpacked.
    Open { files: Option<Vec<NamedBlob>> } -> Vec<NamedBlob>;
    /// Also gives the report as JSON, which outlives the worker. Baselines are such JSON.
    Analyse { options: Options, baselines: Vec<NamedBlob> } -> (Overview, NamedBlob);
    ShowPage { page: Page } -> Vec<Block>;
    /// report.md as HTML, and the path and size of each file.
    ShowBundle {} -> (String, Vec<(String, usize)>);
    /// One file of the bundle, or the zip of all.
    Download { path: Option<String> } -> NamedBlob;
    /// With the activity of the GPUs over its extent.
    ShowLanes { columns: usize } -> (Layout, Vec<f32>);
    Draw { view: Viewport } -> (Rects, Vec<Caption>);
    Probe { lane: usize, row: i32, time: Ns, slack: Ns } -> Option<Hit>;
    Search { text: String, from: Anchor, direction: Direction } -> Matches;
    ExportRange { span: Span } -> NamedBlob;
    OpenConsole { file: NamedBlob } -> Vec<TableInfo>;
    CountRows { table: String } -> Option<u64>;
    RunQuery { sql: String, page: usize } -> Rows;
    ExportQuery { sql: String } -> NamedBlob;
    /// The text of a small file, whatever its encoding.
    ReadText { file: NamedBlob } -> String;
    ShowPlan { scenario: Scenario } -> Screen;
    /// The open report's steps, beside their roofline floor.
    ShowFloor { scenario: Scenario } -> Screen;
    /// Gives the scenario with the files in it.
    AddToPlan { scenario: Scenario, files: Vec<NamedBlob> } -> Scenario;
    ExportPlan { scenario: Scenario, kind: FileKind } -> NamedBlob;
}

/// From the worker to the page.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Answer(RequestId, Result<Encoded, Error>),
    Progress(Progress),
    Crashed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: String,
    /// From 0 to 1.
    pub done: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Encoded(#[serde(with = "preserve")] pub JsValue);

/// A handle: passing it copies none of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedBlob {
    pub name: String,
    #[serde(with = "preserve")]
    pub blob: web_sys::Blob,
}

/// Each `timeline::Rect` in turn.
#[derive(Serialize, Deserialize)]
pub struct Rects(#[serde(with = "preserve")] pub js_sys::Int16Array);
