//! The worker's answer to each question.

use super::messages::{DrawnTile, Encoded, LanesOverview, NamedBlob, PackedRects, Question, Request};
use super::planning::plan_from;
use super::pool;
use super::session::Session;
use crate::bundle::finding;
use crate::error::{Error, Problem};
use crate::import::unicode;
use crate::plan;
use crate::plan::scenario::Scenario;
use crate::timeline::DrawnPath;

const MOST_TEXT_BYTES: u64 = 1 << 20;

pub async fn answer(session: &mut Session, request: Request) -> Result<Encoded, Error> {
    match request {
        Request::Open(question) => {
            let opened = session.open(question.source.clone()).await;
            reply(question, |_| opened)
        }
        Request::DoJob(question) => {
            let done = pool::do_job(&question, &mut session.last_export).await;
            reply(question, |_| done)
        }
        Request::Analyse(question) => reply(question, |analyse| session.analyse(analyse.options, analyse.baselines)),
        Request::Settle(question) => reply(question, |settle| {
            session.settle(settle.is_kept);
            Ok(())
        }),
        Request::Save(question) => reply(question, |_| session.save()),
        Request::ShowPage(question) => reply(question, |show| Ok(show.page.blocks(session.report()?))),
        Request::ShowBundle(question) => reply(question, |_| session.preview_bundle()),
        Request::Download(question) => reply(question, |download| session.download(download.path.as_deref())),
        Request::FindingAsMarkdown(question) => {
            reply(question, |asked| finding::markdown(session.report()?, asked.index, session.redacts()))
        }
        Request::FindingAsPicture(question) => {
            reply(question, |asked| finding::picture(session.report()?, asked.index, session.redacts()))
        }

        Request::ShowLevers(question) => reply(question, |_| Ok(session.what_if()?.levers())),
        Request::Suppose(question) => reply(question, |suppose| session.what_if()?.blocks(&suppose.supposition)),
        Request::FindPath(question) => reply(question, |_| {
            let run = session.what_if()?;
            Ok(DrawnPath::of(run.report, run.workings).longest_stretch)
        }),

        Request::ShowLanes(question) => reply(question, |show| {
            let timeline = session.timeline()?;
            Ok(LanesOverview { layout: timeline.layout.clone(), activity: timeline.activity(show.columns) })
        }),
        Request::FindCulprit(question) => {
            reply(question, |find| Ok(session.timeline()?.culprit(find.place, &find.words)))
        }
        Request::Draw(question) => reply(question, |draw| {
            let tile = session.timeline()?.tile(&draw.view);
            Ok(DrawnTile { rects: PackedRects::pack(&tile.rects), captions: tile.captions })
        }),
        Request::Probe(question) => {
            reply(question, |probe| Ok(session.timeline()?.probe(probe.row, probe.time, probe.slack)))
        }
        Request::Search(question) => {
            reply(question, |search| Ok(session.timeline()?.search(&search.text, search.from, search.direction)))
        }
        Request::ExportRange(question) => reply(question, |export| {
            NamedBlob::of_bytes("range.trace.json", session.timeline()?.chrome_trace(export.span)?.as_bytes())
        }),

        Request::OpenConsole(question) => reply(question, |open| session.open_console(open.file)),
        Request::CountRows(question) => reply(question, |count| Ok(session.console()?.count(&count.table))),
        Request::RunQuery(question) => reply(question, |query| session.console()?.page(&query.sql, query.page)),
        Request::ExportQuery(question) => {
            reply(question, |query| NamedBlob::of_bytes("query.csv", session.console()?.csv(&query.sql)?.as_bytes()))
        }
        Request::ReadText(question) => reply(question, |read| read_text(read.file)),

        Request::ShowPlan(question) => reply(question, |show| Ok(plan::views::screen(&show.scenario))),
        Request::PlanFromTrace(question) => reply(question, |plan| Ok(plan_from(session.report()?, plan.given))),
        Request::AddToPlan(question) => {
            reply(question, |add| add.files.into_iter().try_fold(add.scenario, add_to_plan))
        }
        Request::ExportPlan(question) => reply(question, |export| {
            let text = plan::export::text(&export.scenario, export.kind)?;
            NamedBlob::of_bytes(export.kind.file_name(), text.as_bytes())
        }),
    }
}

/// Going through here makes the compiler check that an answer has the type which the page will decode.
/// Were it inlined, all answers would be one huge function, which a browser would spend its time optimising.
#[inline(never)]
fn reply<Q: Question>(question: Q, work: impl FnOnce(Q) -> Result<Q::Answer, Error>) -> Result<Encoded, Error> {
    match serde_wasm_bindgen::to_value(&work(question)?) {
        Ok(value) => Ok(Encoded(value)),
        Err(error) => Err(Error::new(format!("The report holds a number that the page cannot show ({error})."))),
    }
}

fn read_text(file: NamedBlob) -> Result<String, Error> {
    let input = file.into_input();
    if input.source.size() > MOST_TEXT_BYTES {
        let limit = format!("a phase map may take {} MiB at most", MOST_TEXT_BYTES >> 20);
        return Err(Error::in_file(&input.name, &Problem::OverLimit(limit)));
    }
    let bytes = input.source.read_all().map_err(|error| Error::in_file(&input.name, &error.into()))?;
    Ok(unicode::decode(&bytes))
}

fn add_to_plan(scenario: Scenario, file: NamedBlob) -> Result<Scenario, Error> {
    let input = file.into_input();
    if input.source.size() > plan::files::MOST_BYTES {
        return Err(plan::files::too_large(&input.name));
    }
    let bytes = input.source.read_all().map_err(|error| Error::in_file(&input.name, &error.into()))?;
    plan::files::open(scenario, &input.name, &bytes)
}
