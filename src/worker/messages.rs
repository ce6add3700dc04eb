//! What the page may ask, and the type of each answer.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_wasm_bindgen::preserve;
use wasm_bindgen::JsValue;

pub use super::overview::{FindingView, ImpactView, Overview, PaceView, VerdictView};
use super::planning::TracePlan;
use crate::console::{Rows, TableInfo};
use crate::error::Error;
use crate::import::{FailedFile, FoundRun, ImportChoice, ReadStretch, ReadTask};
use crate::pages::Page;
use crate::plan::export::FileKind;
use crate::plan::scenario::Scenario;
use crate::plan::views::Screen;
use crate::run::Options;
use crate::run::what_if::{Levers, Supposition};
use crate::timeline::layout::{LaneLayout, RowId};
use crate::timeline::{Anchor, Caption, Hit, Matches, PackedRect, Rect, SearchDirection, Viewport};
use crate::trace::{Ns, Span};
use crate::view::Block;

pub trait Question: Into<Request> {
    type Answer: Serialize + DeserializeOwned;
}

/// Makes of each line a struct that is a `Question`, and a variant of `Request` that holds it.
macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request {
            $($name($name),)*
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
    Open { source: RunSource } -> OpenedRun;
    /// Asked by the worker that opens a run, of one of its readers.
    DoJob { file: NamedBlob, task: ReadTask, weight: f64, spare: Option<SpareBuffer> } -> Result<SentDelivery, FailedFile>;
    /// Each baseline is the `saved` report of another run. Without a list, a saved report keeps its own comparison.
    /// Where a report is shown already, the new one takes its place only once it is settled.
    Analyse { options: Options, baselines: Option<Vec<NamedBlob>> } -> Overview;
    Settle { is_kept: bool } -> ();
    /// The report as JSON.
    Save {} -> NamedBlob;
    ShowPage { page: Page } -> Vec<Block>;
    ShowBundle {} -> BundlePreview;
    /// One file of the bundle or, without a path, the zip of all.
    Download { path: Option<String> } -> NamedBlob;
    /// Findings count from 0.
    FindingAsMarkdown { index: usize } -> String;
    /// Gives an SVG.
    FindingAsPicture { index: usize } -> String;
    ShowLevers {} -> Levers;
    Suppose { supposition: Supposition } -> Vec<Block>;
    /// Where to look for the critical path on the timeline.
    FindPath {} -> Option<Span>;
    ShowLanes { columns: usize } -> LanesOverview;
    /// The first lane of the GPU that a place is about. The words are those that lead there.
    FindCulprit { place: Span, words: String } -> Option<RowId>;
    Draw { view: Viewport } -> DrawnTile;
    Probe { row: RowId, time: Ns, slack: Ns } -> Option<Hit>;
    Search { text: String, from: Anchor, direction: SearchDirection } -> Matches;
    ExportRange { span: Span } -> NamedBlob;
    OpenConsole { file: NamedBlob } -> Vec<TableInfo>;
    CountRows { table: String } -> Option<u64>;
    RunQuery { sql: String, page: usize } -> Rows;
    ExportQuery { sql: String } -> NamedBlob;
    /// The text of a small file, whatever its encoding.
    ReadText { file: NamedBlob } -> String;
    ShowPlan { scenario: Scenario } -> Screen;
    PlanFromTrace { given: Scenario } -> TracePlan;
    /// Gives the scenario with the files in it.
    AddToPlan { scenario: Scenario, files: Vec<NamedBlob> } -> Scenario;
    ExportPlan { scenario: Scenario, kind: FileKind } -> NamedBlob;
}

/// Pairs an answer with its question.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestId(u32);

impl RequestId {
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

/// From the page to the worker.
#[derive(Serialize, Deserialize)]
pub struct NumberedRequest {
    pub id: RequestId,
    pub request: Request,
}

/// From the worker to the page.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Answer { id: RequestId, result: Result<Encoded, Error> },
    Progress(Progress),
    Crashed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: String,
    /// From 0 to 1.
    pub done: f64,
}

/// An answer that is left as it crossed, for whoever asked the question and so knows its type.
#[derive(Serialize, Deserialize)]
pub struct Encoded(#[serde(with = "preserve")] pub JsValue);

/// A handle: passing it copies none of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedBlob {
    pub name: String,
    #[serde(with = "preserve")]
    pub blob: web_sys::Blob,
}

#[derive(Serialize, Deserialize)]
pub struct SentDelivery {
    #[serde(with = "preserve")]
    pub bytes: js_sys::Uint8Array,
    pub exports: Vec<NamedBlob>,
}

/// That of an earlier delivery. The system takes longer to hand out the pages of a new one than to fill them.
#[derive(Serialize, Deserialize)]
pub struct SpareBuffer(#[serde(with = "preserve")] pub js_sys::ArrayBuffer);

#[derive(Clone, Serialize, Deserialize)]
pub enum RunSource {
    Files {
        files: Vec<NamedBlob>,
        choice: ImportChoice,
    },
    /// The worker simulates a run.
    Sample,
}

impl RunSource {
    /// One of the several runs that the files hold.
    pub fn with_run(mut self, index: usize) -> Self {
        if let Self::Files { choice, .. } = &mut self {
            choice.run = Some(index);
        }
        self
    }

    pub fn with_stretch_from(mut self, start: Ns) -> Self {
        if let Self::Files { choice, .. } = &mut self {
            choice.stretch_start = Some(start);
        }
        self
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OpenedRun {
    /// The Nsight exports among the files, unpacked.
    pub databases: Vec<NamedBlob>,
    /// Empty where the files are the ranks of one run.
    pub runs: Vec<FoundRun>,
    /// What was read, where not all of the capture fits in memory.
    pub stretch: Option<ReadStretch>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BundlePreview {
    /// report.md as it will read.
    pub report_html: String,
    pub files: Vec<ListedFile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedFile {
    pub path: String,
    pub bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LanesOverview {
    pub layout: LaneLayout,
    /// How busy the GPUs are in each column of the layout's extent, from 0 to 1.
    pub activity: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
pub struct DrawnTile {
    pub rects: PackedRects,
    pub captions: Vec<Caption>,
}

/// One typed array crosses to the page far faster than an object for each rectangle.
#[derive(Serialize, Deserialize)]
pub struct PackedRects(#[serde(with = "preserve")] js_sys::Int16Array);

impl PackedRects {
    pub fn pack(rects: &[Rect]) -> Self {
        let packed: Vec<_> = rects.iter().copied().map(PackedRect::from).collect();
        Self(packed.as_flattened().into())
    }

    pub fn unpack(&self) -> Vec<Rect> {
        let numbers = self.0.to_vec();
        let (packed, _): (&[PackedRect], _) = numbers.as_chunks();
        packed.iter().copied().map(Rect::from).collect()
    }
}
