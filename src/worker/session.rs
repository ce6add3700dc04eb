//! What one worker holds, and its answer to each question.

use std::cell::OnceCell;

use super::Answers;
use super::files::Browser;
use super::messages::*;
use crate::bundle::{JSON, MARKDOWN};
use crate::console::Console;
use crate::error::{Error, Problem};
use crate::import::{Quiet, unicode};
use crate::report::Report;
use crate::run::Content;
use crate::sample::Simulation;
use crate::structure::Structure;
use crate::timeline::{Index, Timeline};
use crate::view::markdown;
use crate::{Bundle, Options, Run, plan};

const TEXT_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Session {
    run: Option<Run>,
    analysed: Option<Analysed>,
    shown: Option<Shown>,
    console: Option<Console>,
}

/// What only another window or phase map changes.
struct Analysed {
    options: Options,
    report: Report,
    structure: Option<Structure>,
    index: OnceCell<Index>,
}

struct Shown {
    options: Options,
    report: Report,
    bundle: OnceCell<Result<Bundle, Error>>,
}

fn not_open() -> Error {
    Error::new("The trace is not open. Drop it again.")
}

impl Session {
    fn shown(&self) -> Result<&Shown, Error> {
        self.shown.as_ref().ok_or_else(not_open)
    }

    fn bundle(&self) -> Result<&Bundle, Error> {
        let shown = self.shown()?;
        shown.bundle.get_or_init(|| shown.report.bundle(&shown.options)).as_ref().map_err(Error::clone)
    }

    fn timeline(&self) -> Result<Timeline<'_>, Error> {
        match (self.run.as_ref().map(|run| &run.content), &self.analysed) {
            (Some(Content::Trace { trace, .. }), Some(Analysed { structure: Some(structure), index, .. })) => {
                Ok(index.get_or_init(|| Index::new(trace, structure)).over(trace, structure))
            }
            _ => Err(not_open()),
        }
    }

    fn console(&mut self) -> Result<&mut Console, Error> {
        self.console.as_mut().ok_or_else(not_open)
    }

    fn open(&mut self, files: Option<Vec<NamedBlob>>) -> Result<Vec<NamedBlob>, Error> {
        let inputs = match files {
            Some(files) => files.into_iter().map(NamedBlob::into_input).collect(),
            None => vec![Simulation::sample().input()?],
        };
        match &self.run.insert(Run::open_with(&inputs, &Browser::default())?).content {
            Content::Trace { databases, .. } => databases.iter().map(NamedBlob::of_input).collect(),
            Content::Saved(_) => Ok(Vec::new()),
        }
    }

    fn analyse(&mut self, options: Options, baselines: Vec<NamedBlob>) -> Result<(Overview, NamedBlob), Error> {
        let read = |file: NamedBlob| Ok(Run::open(&[file.into_input()])?.analyse(&Options::default(), &Quiet)?.0);
        let baselines = baselines.into_iter().map(read).collect::<Result<Vec<_>, Error>>()?;
        let is_current =
            |old: &Analysed| (old.options.window, &old.options.phase_map) == (options.window, &options.phase_map);
        if !self.analysed.as_ref().is_some_and(is_current) {
            let (report, structure) = self.run.as_ref().ok_or_else(not_open)?.analyse(&options, &Browser::default())?;
            self.analysed = Some(Analysed { options: options.clone(), report, structure, index: OnceCell::new() });
        }
        let analysed = self.analysed.as_ref().ok_or_else(not_open)?;
        let mut report = analysed.report.clone();
        report.finish(&options, &baselines);
        let overview = Overview::of(&report, analysed.structure.is_some());
        let saved = NamedBlob::of_bytes(JSON, report.to_json().to_string().as_bytes())?;
        self.shown = Some(Shown { options, report, bundle: OnceCell::new() });
        Ok((overview, saved))
    }

    fn download(&self, path: Option<&str>) -> Result<NamedBlob, Error> {
        let bundle = self.bundle()?;
        match path {
            Some(path) => {
                let name = path.rsplit('/').next().unwrap_or(path);
                NamedBlob::of_bytes(name, bundle.file(path).ok_or_else(not_open)?.as_bytes())
            }
            None => NamedBlob::of_bytes("stallscope-bundle.zip", &bundle.zip()?),
        }
    }
}

fn read_text(file: NamedBlob) -> Result<String, Error> {
    let input = file.into_input();
    let failed = |problem| Error::in_file(&input.name, &problem);
    if input.source.size() > TEXT_BYTES {
        return Err(failed(Problem::OverLimit(format!("a phase map may take {} MiB at most", TEXT_BYTES >> 20))));
    }
    let bytes = input.source.read_all().map_err(|error| failed(error.into()))?;
    Ok(unicode::decode(&bytes))
}

fn add_to_plan(scenario: plan::scenario::Scenario, file: NamedBlob) -> Result<plan::scenario::Scenario, Error> {
    let input = file.into_input();
    if input.source.size() > plan::files::MOST_BYTES {
        return Err(plan::files::too_large(&input.name));
    }
    let bytes = input.source.read_all().map_err(|error| Error::in_file(&input.name, &error.into()))?;
    plan::files::open(scenario, &input.name, &bytes)
}

macro_rules! answers {
    ($session:ident; $($name:ident { $($field:ident),* } => $answer:expr;)*) => {$(
        impl Answers<$name> for Session {
            fn answer(&mut self, $name { $($field),* }: $name) -> Result<<$name as Question>::Answer, Error> {
                #[allow(unused_variables)]
                let $session = self;
                $answer
            }
        }
    )*};
}

answers! {
    session;
    Open { files } => session.open(files);
    Analyse { options, baselines } => session.analyse(options, baselines);
    ShowPage { page } => Ok(page.blocks(&session.shown()?.report));
    ShowBundle {} => session.bundle().map(|bundle| {
        let sizes = bundle.files().map(|(path, text)| (path.into(), text.len())).collect();
        (markdown::to_html(bundle.file(MARKDOWN).unwrap_or_default()), sizes)
    });
    Download { path } => session.download(path.as_deref());
    ShowLanes { columns } => session.timeline().map(|timeline| (timeline.layout.clone(), timeline.activity(columns)));
    Draw { view } => session.timeline().map(|timeline| {
        let tile = timeline.tile(&view);
        (Rects(tile.rects.as_flattened().into()), tile.captions)
    });
    Probe { lane, row, time, slack } => Ok(session.timeline()?.probe(lane, row, time, slack));
    Search { text, from, direction } => Ok(session.timeline()?.search(&text, from, direction));
    ExportRange { span } => NamedBlob::of_bytes("range.trace.json", session.timeline()?.chrome_trace(span)?.as_bytes());
    OpenConsole { file } => Ok(session.console.insert(Console::open(&file.into_input())?).tables.clone());
    CountRows { table } => Ok(session.console()?.count(&table));
    RunQuery { sql, page } => session.console()?.page(&sql, page);
    ExportQuery { sql } => NamedBlob::of_bytes("query.csv", session.console()?.csv(&sql)?.as_bytes());
    ReadText { file } => read_text(file);
    ShowPlan { scenario } => Ok(plan::views::screen(&scenario));
    ShowFloor { scenario } => Ok(plan::views::beside_trace(&session.shown()?.report, &scenario));
    AddToPlan { scenario, files } => files.into_iter().try_fold(scenario, add_to_plan);
    ExportPlan { scenario, kind } => {
        plan::export::file(&scenario, kind).and_then(|(name, text)| NamedBlob::of_bytes(name, text.as_bytes()))
    };
}
