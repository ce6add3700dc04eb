//! The runs that the open one is compared with. Each is read in a worker of its own, and only its report is kept.

use crate::run::Options;
use crate::worker::client::{Client, Failure};
use crate::worker::messages::{Analyse, NamedBlob, Open, RunSource, Save};

#[derive(Clone)]
pub struct Baseline {
    /// Its report as JSON, under the run's name.
    pub saved: NamedBlob,
    /// Which part of its capture the report covers.
    pub window_in_words: String,
    /// A saved report has none, and so keeps the window that it was made with.
    trace: Option<BaselineTrace>,
}

#[derive(Clone)]
struct BaselineTrace {
    source: RunSource,
    analysed_with: Options,
}

/// Starts a worker that ends if the job is cancelled.
pub(super) type StartWorker<'a> = &'a dyn Fn() -> Client;

/// Each run among the files becomes a baseline.
pub(super) async fn read(
    source: RunSource,
    options: &Options,
    start_worker: StartWorker<'_>,
) -> Result<Vec<Baseline>, Failure> {
    let worker = start_worker();
    let sources: Vec<_> = match (worker.ask(Open { source: source.clone() }).await, source) {
        (Ok(opened), source @ RunSource::Files { choice, .. }) if choice.run.is_none() && opened.runs.len() > 1 => {
            (0..opened.runs.len()).map(|index| source.clone().with_run(index)).collect()
        }
        (Ok(_), source) => return Ok(vec![analyse(worker, source, options).await?]),
        // Several saved reports are refused together, and open one by one.
        (Err(Failure::Refused(_)), RunSource::Files { files, choice }) if files.len() > 1 => {
            files.into_iter().map(|file| RunSource::Files { files: vec![file], choice }).collect()
        }
        (Err(failure), _) => return Err(failure),
    };
    worker.end();
    let mut baselines = Vec::new();
    for source in sources {
        baselines.push(read_one(source, options, start_worker).await?);
    }
    Ok(baselines)
}

/// Reads again each baseline whose window is no longer of the run's kind.
pub(super) async fn follow(
    mut baselines: Vec<Baseline>,
    options: &Options,
    start_worker: StartWorker<'_>,
) -> Result<Vec<Baseline>, Failure> {
    for baseline in &mut baselines {
        if let Some(trace) = &baseline.trace
            && trace.analysed_with != options.for_baseline()
        {
            *baseline = read_one(trace.source.clone(), options, start_worker).await?;
        }
    }
    Ok(baselines)
}

async fn read_one(source: RunSource, options: &Options, start_worker: StartWorker<'_>) -> Result<Baseline, Failure> {
    let worker = start_worker();
    worker.ask(Open { source: source.clone() }).await?;
    analyse(worker, source, options).await
}

async fn analyse(worker: Client, source: RunSource, options: &Options) -> Result<Baseline, Failure> {
    let options = options.for_baseline();
    let overview = worker.ask(Analyse { options: options.clone(), baselines: None }).await?;
    let saved = worker.ask(Save {}).await?;
    worker.end();
    Ok(Baseline {
        saved: NamedBlob { name: overview.trace.path.into(), ..saved },
        window_in_words: overview.window.reason.to_string(),
        trace: overview.has_events.then_some(BaselineTrace { source, analysed_with: options }),
    })
}
