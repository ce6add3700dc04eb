//! Choose a GPU: the best aggregated deployment on each, compared.

use super::answer::{Action, Answer};
use super::offer::{Offer, Ranking, Standing};
use super::relax::{self, Searched};
use super::shortlist::GpuShortlist;
use super::sweep::{self, Winner};
use super::{picks, summary, words};
use crate::knowledge::hardware::Vendor;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::search::{Mode, Search};
use crate::view::{Alternative, Bars, Block, Cell, Mark, Part, Plot, TableOf, Unit, axis, bar, bars, series, table};

const MODES: &[Mode] = &[Mode::Aggregated];
const MOST_BARS: usize = 12;

pub fn answer(search: Search, form: &mut FormReader) -> Option<Answer> {
    let ranking = form.choice(Key::Rank)?;
    let study = search.study;
    let shortlist = GpuShortlist::new(search, ranking);
    let searched = search_each(&shortlist);
    if searched.is_empty() {
        let headline =
            format!("No GPU that runs {} is switched on. Choose some under \"GPUs to compare\".", study.engine.name());
        return Some(Answer { headline, ..Answer::default() });
    }
    let offers = ranked_offers(&searched, ranking);
    let workloads = sweep::block(search, &|search| {
        let top = *ranked_offers(&search_each(&GpuShortlist::new(search, ranking)), ranking).first()?;
        Some(Winner { search: top.search, deployment: top.best })
    });
    let Some(top) = offers.first() else {
        let mut blocks = Vec::from_iter(workloads);
        blocks.extend([relax::block(search, form.scenario, &searched, MODES), rejected(search, &searched)]);
        blocks.extend(shortlist.left_out());
        let headline = format!("No GPU runs {} inside these limits.", study.model.name);
        return Some(Answer { headline, blocks, ..Answer::default() });
    };

    let comparison = OfferComparison { offers: &offers, ranking };
    let mut blocks = vec![summary::tiles(top.search, &top.best, summary::per_million_tile(top.search, &top.best))];
    blocks.extend(workloads);
    blocks.push(comparison.charts());
    blocks.extend(comparison.tables());
    blocks.push(rejected(search, &searched));
    blocks.extend(shortlist.left_out());
    let mut warnings = summary::device_warnings(top.search, &top.best.decode.instance.setup);
    warnings.extend(comparison.close_call_warning());
    warnings.extend(comparison.mixed_prices_warning());
    let claim = match top.figure(ranking) {
        _ if study.traffic.is_some() && (ranking == Ranking::TokensPerSecond || top.figure(ranking).is_none()) => {
            "serves the requests with the fewest GPUs".into()
        }
        Some(_) => format!("gives the {}", ranking.superlative()),
        None => "is the fastest (none that fits has a price or power to rank by)".into(),
    };
    let deployment = words::spelled_out(study, &top.best);
    Some(Answer {
        headline: format!("For {}, the {} {claim}, as {deployment}.", study.model.name, top.name()),
        grounds: Some(top.trust().grounds(top.search)),
        warnings,
        actions: vec![Action::new("Size it and get the command", &top.sizing())],
        blocks,
        ..Answer::default()
    })
}

fn search_each<'a>(shortlist: &GpuShortlist<'a>) -> Vec<Searched<'a>> {
    shortlist.searches.iter().map(|search| Searched::run(*search, MODES)).collect()
}

fn ranked_offers<'a>(searched: &[Searched<'a>], ranking: Ranking) -> Vec<Offer<'a>> {
    let offer = |searched: &Searched<'a>| Some(Offer { search: searched.search, best: *searched.best()? });
    let mut offers: Vec<_> = searched.iter().filter_map(offer).collect();
    offers.sort_by(|a, b| {
        let by_throughput = b.best.tokens_per_s.total_cmp(&a.best.tokens_per_s);
        b.score(ranking).total_cmp(&a.score(ranking)).then(by_throughput).then(a.best.gpus.total_cmp(&b.best.gpus))
    });
    offers
}

fn rejected(search: Search, searched: &[Searched]) -> Block {
    let engine = search.study.engine;
    let mut reasons = Vec::new();
    for searched in searched.iter().filter(|searched| searched.best().is_none()) {
        reasons.push((searched.search.device, relax::reason(searched)));
    }
    for device in search.study.devices.compared.iter().filter(|device| !device.runs(engine)) {
        reasons.push((device, format!("{} does not run on it.", engine.name())));
    }
    table("Rejected", "", reasons)
        .keyed("gpu", "GPU", |(device, _)| &*device.name)
        .keyed("reason", "Reason", |(_, reason)| Cell::Prose(reason.clone()))
        .csv("rejected")
        .block()
}

/// The GPUs that meet the limits, with the best first.
struct OfferComparison<'a> {
    offers: &'a [Offer<'a>],
    ranking: Ranking,
}

impl<'a> OfferComparison<'a> {
    fn pareto(&self) -> impl Iterator<Item = &'a Offer<'a>> {
        self.offers.iter().filter(|offer| offer.standing(self.offers) == Standing::Pareto)
    }

    fn dominated(&self) -> impl Iterator<Item = &'a Offer<'a>> {
        self.offers.iter().filter(|offer| matches!(offer.standing(self.offers), Standing::DominatedBy(_)))
    }

    fn close_call_warning(&self) -> Option<String> {
        let [top, next, ..] = self.offers else { return None };
        let share = next.score(self.ranking) / top.score(self.ranking);
        if share > top.trust().throughput?.low {
            let percent = (100.0 * (1.0 - share)).ceil().max(1.0);
            return Some(format!(
                "The {} is within {percent:.0}% of it, which is less than the error. Measure both before you commit.",
                next.name()
            ));
        }
        None
    }

    fn mixed_prices_warning(&self) -> Option<String> {
        if !self.ranking.depends_on_price() {
            return None;
        }
        let mut priced =
            self.offers.iter().filter_map(|offer| Some((offer.name(), &offer.search.device.price.as_ref()?.basis)));
        let (top, top_basis) = priced.next()?;
        let (other, other_basis) = priced.find(|(_, basis)| *basis != top_basis)?;
        Some(format!(
            "The prices are not alike: {top_basis} for the {top}, but {other_basis} for the {other}. Type the ones \
             that you would pay."
        ))
    }

    fn tables(&self) -> [Block; 4] {
        let best_of = |vendor| self.offers.iter().find(|offer| offer.search.device.vendor == vendor);
        let not_compared = self.offers.iter().filter(|offer| offer.standing(self.offers) == Standing::NotCompared);
        let about_pareto = "No other GPU is as good in throughput, price and power at once. Each runs its best \
            aggregated deployment.";
        let about_dominated = "Another GPU is at least as fast, for no more money and power.";
        let about_not_compared = "These meet the limits, but their price or power is unknown. Prices can be typed in \
            the form.";
        [
            self.table("Pareto set", about_pareto, self.pareto()).csv("pareto_set").block(),
            self.table("Best of each vendor", "", Vendor::ALL.into_iter().filter_map(best_of)).block(),
            self.table("Dominated", about_dominated, self.dominated()).csv("dominated").block(),
            self.table("Not compared", about_not_compared, not_compared).csv("not_compared").block(),
        ]
    }

    fn table(&self, title: &str, about: &str, offers: impl Iterator<Item = &'a Offer<'a>>) -> TableOf<&'a Offer<'a>> {
        let ranking = self.ranking;
        table(title, about, offers)
            .keyed("gpu", "GPU", |offer| offer.name())
            .keyed("basis", "Basis", |offer| offer.trust().basis)
            .keyed("beaten_by", "Beaten by", |offer| match offer.standing(self.offers) {
                Standing::DominatedBy(rival) => rival.into(),
                Standing::Pareto | Standing::NotCompared => Cell::Empty,
            })
            .keyed("deployment", "Deployment", |offer| words::deployment(offer.search.study, &offer.best))
            .keyed(ranking.key(), ranking.title(), |offer| match ranking {
                // The next column has this figure.
                Ranking::TokensPerSecond => Cell::Empty,
                _ => ranking.unit().of(offer.figure(ranking)),
            })
            .keyed("tokens_per_s", "Tokens/s", |offer| Unit::Estimate.of(offer.best.tokens_per_s))
            .keyed("likely_range", "Likely range", |offer| offer.range(Ranking::TokensPerSecond))
            .keyed("per_hour", "Per hour", |offer| Unit::Dollars.of(offer.usd_per_hour()))
            .keyed("watts", "Watts", |offer| Unit::Count.of(offer.watts()))
            .keyed("tpot", &words::latency_name(self.offers[0].search.study, "TPOT"), |offer| offer.best.tpot)
            .keyed("memory_used", "Memory used", |offer| Unit::Percent.of(offer.memory_used_percent()))
            .picks("Size", |offer| offer.sizing().to_query())
    }

    fn charts(&self) -> Block {
        Block::Choice(vec![
            Alternative::new("Ranking", vec![self.bar_chart()]),
            Alternative::new("Against price", vec![self.scatter("Price per hour", Unit::Dollars, Offer::usd_per_hour)]),
            Alternative::new("Against power", vec![self.scatter("Rated watts", Unit::Count, Offer::watts)]),
        ])
    }

    fn bar_chart(&self) -> Block {
        let ranking = self.ranking;
        let row = |offer: &Offer<'a>| {
            let value = offer.figure(ranking)?;
            let part = |name: &str, tone: &str| Part { name: name.into(), tone: tone.into(), value };
            let part = match offer.standing(self.offers) {
                Standing::Pareto => part("In the Pareto set", "compute"),
                Standing::DominatedBy(_) => part("Dominated", "glue"),
                Standing::NotCompared => part("Not compared", "idle"),
            };
            let range = offer.range(ranking).map(|range| format!(" ({range})"));
            let note = ranking.unit().format(value) + &range.unwrap_or_default();
            Some(bar(offer.name(), [part], note))
        };
        let rows = self.offers.iter().filter_map(row).take(MOST_BARS);
        Block::Bars(Bars {
            unit: ranking.unit(),
            ..bars(ranking.title(), "Of output tokens, with the likely range.", rows)
        })
    }

    fn scatter(&self, title: &str, unit: Unit, cost: fn(&Offer<'a>) -> Option<f64>) -> Block {
        let dot = |offer: &Offer<'a>| {
            Some(picks::point(cost(offer)?, offer.best.tokens_per_s, offer.name().into(), &offer.sizing()))
        };
        Block::Plot(Plot {
            title: format!("Throughput against {}", title.to_lowercase()),
            about: "Of each GPU's best deployment. Click one to size it.".into(),
            x: axis(title, unit),
            y: axis("Output tokens/s", Unit::Estimate),
            series: vec![
                series("In the Pareto set", "compute", Mark::Named, self.pareto().filter_map(dot)),
                series("Dominated", "glue", Mark::Named, self.dominated().filter_map(dot)),
            ],
        })
    }
}
