//! Choose a GPU: the best aggregated deployment on each, compared.

use super::trust::{Trust, range};
use super::{Answer, Asked, relax, sweep, words};
use crate::knowledge::hardware::Vendor;
use crate::plan::form::Reader;
use crate::plan::search::{Deployment, Mode, Role, Search};
use crate::view::*;

const MODES: &[Mode] = &[Mode::Aggregated];

const CHARTED: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Rank {
    Dollar,
    Second,
    Watt,
    Million,
}

impl Rank {
    fn title(self) -> &'static str {
        ["Tokens per dollar", "Tokens per second", "Tokens/s per watt", "Cost per million tokens"][self as usize]
    }

    fn superlative(self) -> &'static str {
        ["most tokens per dollar", "most tokens per second", "most tokens per watt", "lowest cost per million tokens"]
            [self as usize]
    }

    fn unit(self) -> Unit {
        if self == Self::Million { Unit::Dollars } else { Unit::Estimate }
    }
}

/// A GPU, and its best deployment.
#[derive(Clone, Copy)]
struct Offer<'a> {
    search: Search<'a>,
    best: Deployment,
}

impl Offer<'_> {
    fn name(&self) -> &str {
        &self.search.device.name
    }

    fn usd_per_hour(&self) -> Option<f64> {
        self.search.device.usd_per_hour().map(|price| price * self.best.gpus)
    }

    fn watts(&self) -> Option<f64> {
        self.search.device.watts.map(|watts| watts * self.best.gpus)
    }

    fn figure(&self, rank: Rank) -> Option<f64> {
        match rank {
            Rank::Dollar => self.search.device.usd_per_hour().map(|price| self.best.tokens_per_dollar(price)),
            Rank::Second => Some(self.best.tokens_per_s),
            Rank::Watt => self.watts().map(|watts| self.best.tokens_per_s / watts),
            Rank::Million => words::usd_per_million(self.search, &self.best),
        }
    }

    fn range(&self, rank: Rank) -> Option<String> {
        let band = self.trust().throughput.map(|band| if rank == Rank::Million { band.inverse() } else { band });
        range(band, rank.unit(), self.figure(rank)?)
    }

    /// More is better.
    fn merit(&self, rank: Rank) -> f64 {
        self.figure(if rank == Rank::Million { Rank::Dollar } else { rank }).unwrap_or(0.0)
    }

    fn trust(&self) -> Trust {
        Trust::of(self.search, &self.best)
    }

    /// Less is better in each. None where one is unknown.
    fn costs(&self) -> Option<[f64; 3]> {
        Some([-self.best.tokens_per_s, self.usd_per_hour()?, self.watts()?])
    }

    fn dominates(&self, other: &Self) -> bool {
        let costs = self.costs().zip(other.costs());
        costs.is_some_and(|(own, other)| own != other && own.iter().zip(other).all(|(own, other)| *own <= other))
    }

    fn key(&self) -> String {
        format!("device={}&view=size&mode=aggregated&{}", self.search.device.id, words::deployment_key(&self.best))
    }
}

fn search_all(asked: Asked<'_>) -> Vec<(Search<'_>, Vec<Deployment>)> {
    let able = asked.study.devices.compared.iter().filter(|device| device.runs(asked.study.engine));
    able.map(|device| (asked.on(device), asked.on(device).run(MODES).deployments)).collect()
}

fn ranked<'a>(found: &[(Search<'a>, Vec<Deployment>)], rank: Rank) -> Vec<Offer<'a>> {
    let mut offers = Vec::from_iter(
        found.iter().filter_map(|(search, all)| Some(Offer { search: *search, best: *search.best(all)? })),
    );
    offers.sort_by(|a, b| {
        b.merit(rank).total_cmp(&a.merit(rank)).then(b.best.tokens_per_s.total_cmp(&a.best.tokens_per_s))
    });
    offers
}

pub fn answer(asked: Asked, form: &mut Reader) -> Answer {
    let rank = match form.choice("rank") {
        "second" => Rank::Second,
        "watt" => Rank::Watt,
        "million" => Rank::Million,
        _ => Rank::Dollar,
    };
    let found = search_all(asked);
    let offers = ranked(&found, rank);
    let swept =
        sweep::block(asked, &|asked| ranked(&search_all(asked), rank).first().map(|top| (top.search.device, top.best)));
    let Some(top) = offers.first() else {
        let blocks = swept.into_iter().chain([relax::block(asked, &found, MODES), rejected(asked, &found)]).collect();
        return Answer {
            headline: format!("No GPU runs {} inside these limits.", asked.study.model.name),
            blocks,
            ..Answer::default()
        };
    };
    let rival = |offer: &Offer| offers.iter().find(|other| other.dominates(offer)).map(|other| other.name().to_owned());
    let (comparable, unknown): (Vec<&Offer>, Vec<_>) = offers.iter().partition(|offer| offer.costs().is_some());
    let (pareto, dominated): (Vec<&Offer>, Vec<_>) = comparable.iter().partition(|offer| rival(offer).is_none());
    let of_vendor = |vendor| offers.iter().find(|offer| offer.search.device.vendor == vendor);
    let list = |title, about, offers: Vec<_>| listing(title, about, offers, rank, &rival);
    let mut blocks = Vec::from_iter([words::tiles(top.search, &top.best, None)].into_iter().chain(swept));
    blocks.extend([
        Block::Choice(vec![
            ("Ranking".into(), vec![ranking(&offers, &pareto, rank)]),
            (
                "Against price".into(),
                vec![scatter(&pareto, &dominated, "Price per hour", Unit::Dollars, Offer::usd_per_hour)],
            ),
            ("Against power".into(), vec![scatter(&pareto, &dominated, "Rated watts", Unit::Count, Offer::watts)]),
        ]),
        list(
            "Pareto set",
            "No other GPU is as good in throughput, price and power at once. Each runs its best aggregated deployment.",
            pareto,
        )
        .csv("gpus")
        .block(),
        list("Best of each vendor", "", Vec::from_iter(Vendor::ALL.into_iter().filter_map(of_vendor))).block(),
        list("Dominated", "Another GPU is at least as fast, for no more money and power.", dominated)
            .csv("gpus")
            .block(),
        list(
            "Not compared",
            "These meet the limits, but their price or power is unknown. Prices can be typed in the form.",
            unknown,
        )
        .csv("gpus")
        .block(),
        rejected(asked, &found),
    ]);
    let claim = match top.figure(rank) {
        Some(_) => format!("gives the {}", rank.superlative()),
        None => "is the fastest (none that fits has a price or power to rank by)".into(),
    };
    Answer {
        headline: format!(
            "For {}, the {} {claim}, as {}.",
            asked.study.model.name,
            top.name(),
            words::spelled_out(asked.study, &top.best)
        ),
        basis: top.trust().explained(top.search),
        warnings: words::caveats(top.search, &top.best.decode.instance.setup)
            .into_iter()
            .chain(close_call(&offers, rank))
            .chain(mixed_prices(&offers, rank))
            .collect(),
        actions: vec![("Size it and get the command".into(), top.key())],
        blocks,
        ..Answer::default()
    }
}

fn close_call(offers: &[Offer], rank: Rank) -> Option<String> {
    let (top, next) = (offers.first()?, offers.get(1)?);
    let share = next.merit(rank) / top.merit(rank);
    (share > top.trust().throughput?.low).then(|| {
        format!(
            "The {} is within {:.0}% of it, which is less than the error. Measure both before you commit.",
            next.name(),
            (100.0 * (1.0 - share)).ceil().max(1.0)
        )
    })
}

fn mixed_prices(offers: &[Offer], rank: Rank) -> Option<String> {
    let mut priced = offers.iter().filter_map(|offer| Some((offer.name(), offer.search.device.price.as_ref()?)));
    let (top, price) = priced.next().filter(|_| matches!(rank, Rank::Dollar | Rank::Million))?;
    let (other, other_price) = priced.find(|(_, own)| own.basis != price.basis)?;
    let (basis, other_basis) = (&price.basis, &other_price.basis);
    Some(format!(
        "The prices are not alike: {basis} for the {top}, but {other_basis} for the {other}. Type the ones that you would pay."
    ))
}

fn listing<'a>(
    title: &str,
    about: &str,
    offers: Vec<&'a Offer<'a>>,
    rank: Rank,
    rival: &dyn Fn(&Offer) -> Option<String>,
) -> TableOf<&'a Offer<'a>> {
    let memory_used = |offer: &Offer| {
        let instance = offer.best.decode.instance;
        let memory = offer.search.memory(&instance.setup, Role::Both, instance.concurrency);
        100.0 * (memory.used() / memory.capacity)
    };
    table(title, about, offers)
        .column("GPU", |offer| offer.name().to_owned())
        .column("Basis", |offer| offer.trust().basis)
        .column("Beaten by", |offer| rival(offer))
        .column("Deployment", |offer| words::deployment(offer.search.study, &offer.best))
        .column(rank.title(), |offer| rank.unit().of(offer.figure(rank).filter(|_| rank != Rank::Second)))
        .column("Tokens/s", |offer| Unit::Estimate.of(offer.best.tokens_per_s))
        .column("Likely range", |offer| offer.range(Rank::Second))
        .column("Per hour", |offer| Unit::Dollars.of(offer.usd_per_hour()))
        .column("Watts", |offer| Unit::Count.of(offer.watts()))
        .column("TPOT", |offer| offer.best.tpot)
        .column("Memory used", |offer| Unit::Percent.of(memory_used(offer)))
        .picks("Size", |offer| offer.key())
}

fn rejected(asked: Asked, found: &[(Search, Vec<Deployment>)]) -> Block {
    let over = found
        .iter()
        .filter(|(search, all)| search.best(all).is_none())
        .map(|(search, all)| (search.device, relax::reason(*search, all)));
    let engine = asked.study.engine;
    let unable = asked.study.devices.compared.iter().filter(|device| !device.runs(engine));
    table("Rejected", "", over.chain(unable.map(|device| (device, format!("{} does not run on it.", engine.name())))))
        .column("GPU", |(device, _)| &*device.name)
        .column("Reason", |(_, reason)| Cell::Prose(reason.clone()))
        .csv("gpus")
        .block()
}

fn ranking(offers: &[Offer], pareto: &[&Offer], rank: Rank) -> Block {
    let row = |offer: &Offer| {
        let (name, tone) = match pareto.iter().any(|own| std::ptr::eq(*own, offer)) {
            true => ("In the Pareto set", "compute"),
            false if offer.costs().is_some() => ("Dominated", "glue"),
            false => ("Not compared", "idle"),
        };
        let value = offer.figure(rank)?;
        let note = format!("{} ({})", rank.unit().format(value), offer.range(rank).unwrap_or_default());
        Some(bar(offer.name(), [Part { name: name.into(), tone: tone.into(), value }], note))
    };
    let about = "Of output tokens, with the likely range.";
    Block::Bars(Bars { unit: rank.unit(), ..bars(rank.title(), about, offers.iter().filter_map(row).take(CHARTED)) })
}

fn scatter<'a>(
    pareto: &[&Offer<'a>],
    dominated: &[&Offer<'a>],
    title: &str,
    unit: Unit,
    cost: fn(&Offer<'a>) -> Option<f64>,
) -> Block {
    let dot = |offer: &&Offer<'a>| {
        let pick = Some(Pick { key: offer.key(), verb: String::new() });
        Some(Point { label: Some(offer.name().into()), pick, ..point(cost(offer)?, offer.best.tokens_per_s) })
    };
    Block::Plot(Plot {
        title: format!("Throughput against {}", title.to_lowercase()),
        about: "Of each GPU's best deployment. Click one to size it.".into(),
        x: axis(title, unit),
        y: axis("Output tokens/s", Unit::Estimate),
        series: vec![
            series("In the Pareto set", "compute", Mark::Named, pareto.iter().filter_map(dot)),
            series("Dominated", "glue", Mark::Named, dominated.iter().filter_map(dot)),
        ],
    })
}
