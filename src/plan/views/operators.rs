//! A list of operators and a GPU's memory, shown alike for language and video models.

use crate::knowledge::units::Seconds;
use crate::plan::step::memory::Memory;
use crate::plan::step::pricing::{Bound, Operator};
use crate::text::percent;
use crate::trace::Category;
use crate::view::*;

const BOUNDS: [(Bound, &str, &str); 5] = [
    (Bound::Compute, "compute", "compute"),
    (Bound::Memory, "memory", "attention"),
    (Bound::Link, "the link", "collective"),
    (Bound::Latency, "fixed costs", "glue"),
    (Bound::Host, "the host", "wait"),
];

impl Bound {
    pub fn name(self) -> &'static str {
        BOUNDS[self as usize].1
    }
}

pub fn total(operators: &[Operator], is_counted: impl Fn(&Operator) -> bool) -> Seconds {
    operators.iter().filter(|own| is_counted(own)).map(|own| own.time).sum()
}

pub fn floor(operators: &[Operator]) -> Seconds {
    operators.iter().map(|own| own.floor).sum()
}

/// What bounds the most time, as a clause.
pub fn verdict(operators: &[Operator]) -> String {
    let shares =
        BOUNDS.map(|(bound, ..)| (bound, total(operators, |own| own.bound == bound) / total(operators, |_| true)));
    let (bound, share) = shares.into_iter().fold(shares[0], |most, own| if own.1 > most.1 { own } else { most });
    format!("{:.0}% of it is bound by {}", 100.0 * share, bound.name())
}

fn category_cell(category: Option<Category>) -> Cell {
    category.map_or(Cell::Tag("Idle".into(), "idle".into()), Cell::from)
}

fn categories(operators: &[Operator]) -> impl Iterator<Item = Option<Category>> {
    Category::ALL
        .into_iter()
        .map(Some)
        .chain([None])
        .filter(|category| operators.iter().any(|own| own.category == *category))
}

pub fn parts(operators: &[Operator]) -> impl Iterator<Item = Part> {
    categories(operators).map(|category| Part {
        name: category_cell(category).text(),
        tone: category.map_or("idle".into(), Tone::from),
        value: total(operators, |own| own.category == category).ns(),
    })
}

pub fn breakdown(operators: &[Operator]) -> [Block; 2] {
    let whole = total(operators, |_| true);
    let by_bound = BOUNDS.map(|(bound, name, _)| (name, total(operators, |own| own.bound == bound)));
    let bounds = by_bound
        .iter()
        .filter(|own| own.1 / whole >= 0.005)
        .map(|(name, time)| format!("{name} {}", percent(100.0 * (*time / whole))));
    let about = format!("Bound by {}.", Vec::from_iter(bounds).join(", "));
    let chart = Bars {
        normalised: true,
        ..bars("Where the time goes", about, [bar("Step", parts(operators), super::words::time(whole))])
    };
    let mut sorted = operators.to_vec();
    sorted.sort_by(|a, b| b.time.0.total_cmp(&a.time.0));
    let share = |time: Seconds| Unit::Percent.of(100.0 * (time / whole));
    let nonzero = |value: f64| Some(value).filter(|value| *value > 0.0);
    let about = "On one GPU, over all layers. The floor is the time at the data sheet's rates.";
    let each = table("Operators", about, sorted)
        .column("Operator", |own| own.name)
        .column("Category", |own| category_cell(own.category))
        .column("Bound by", |own| Cell::Tag(own.bound.name().into(), BOUNDS[own.bound as usize].2.into()))
        .column("Runs", |own| Unit::Count.of(nonzero(own.count)))
        .column("GFLOP", |own| Unit::Number.of(nonzero(own.flops.0 / 1e9)))
        .column("Data moved", |own| Unit::Bytes.of(nonzero(own.bytes.0)))
        .column("Floor", |own| own.floor)
        .column("Time", |own| own.time)
        .column("Share", |own| share(own.time));
    let members = |category| Vec::from_iter(operators.iter().copied().filter(|own| own.category == category));
    let mut groups =
        Vec::from_iter(categories(operators).map(|category| (category, total(&members(category), |_| true))));
    groups.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let grouped = table("Categories", "", groups)
        .column("Category", |own| category_cell(own.0))
        .column("Verdict", |own| verdict(&members(own.0)))
        .column("Floor", |own| floor(&members(own.0)))
        .column("Time", |own| own.1)
        .column("Share", |own| share(own.1));
    let tables = vec![
        ("Operators".into(), vec![each.csv("operators").block()]),
        ("Categories".into(), vec![grouped.csv("categories").block()]),
    ];
    [Block::Bars(chart), Block::Choice(tables)]
}

/// `cache` names what the cache holds. A deficit is shown as one, never hidden.
pub fn memory(memory: &Memory, cache: &str) -> [Block; 2] {
    let uses = [
        ("Weights", "compute", memory.weights),
        (cache, "kvcache", memory.cache),
        ("Activations", "activation", memory.activations),
        ("Reserved", "glue", memory.reserved),
        ("Free", "idle", memory.free()),
    ];
    let part = |(name, tone, size): &(&str, &str, crate::knowledge::units::Bytes)| Part {
        name: (*name).into(),
        tone: (*tone).into(),
        value: size.0.max(0.0),
    };
    let note = format!("{} of {}", Unit::Memory.format(memory.used().0), Unit::Memory.format(memory.capacity.0));
    let chart = Bars {
        unit: Unit::Memory,
        normalised: true,
        ..bars("Memory of one GPU", "", [bar("In use", uses.iter().map(part), note)])
    };
    let tiles = uses.iter().filter(|own| own.2.0 != 0.0).map(|(name, _, size)| tile(name, Unit::Memory.of(size.0), ""));
    [Block::Bars(chart), Block::Tiles(tiles.collect())]
}

pub fn deficit(memory: &Memory) -> Option<String> {
    let short = Unit::Memory.format(-memory.free().0);
    (memory.free().0 < 0.0)
        .then(|| format!("It does not fit: each GPU is {short} short of memory. The times are as if it did."))
}

/// A step on one GPU, beside the same on others.
pub struct Column {
    pub name: String,
    pub basis: super::trust::Basis,
    pub operators: Vec<Operator>,
    pub memory: Memory,
    pub range: Option<String>,
}

/// The first is the main device. Of the others, those that have the memory come first, and the quickest of them.
pub fn side_by_side(mut columns: Vec<Column>) -> Block {
    const CHARTED: usize = 12;
    const TABULATED: usize = 6;
    let time = |own: &Column| total(&own.operators, |_| true);
    if let [_, others @ ..] = &mut columns[..] {
        others.sort_by(|a, b| {
            (a.memory.free().0 < 0.0).cmp(&(b.memory.free().0 < 0.0)).then(time(a).0.total_cmp(&time(b).0))
        });
    }
    let row = |own: &Column| {
        let note = format!(
            "{}{}",
            if own.memory.free().0 < 0.0 { "does not fit, " } else { "" },
            super::words::time(time(own))
        );
        bar(&*own.name, parts(&own.operators), note)
    };
    let about = "The form's list of GPUs to compare decides which are here.";
    let chart = bars("The same step on other GPUs", about, columns.iter().take(CHARTED).map(row));
    let totals = table("Step times", "", &columns)
        .column("GPU", |own| &*own.name)
        .column("Basis", |own| own.basis)
        .column("Time", |own| time(own))
        .column("Likely range", |own| own.range.clone())
        .column("Floor", |own| floor(&own.operators))
        .column("Free memory", |own| Unit::Memory.of(own.memory.free().0))
        .column("Verdict", |own| verdict(&own.operators));
    let mut names = Vec::new();
    columns
        .iter()
        .flat_map(|own| &own.operators)
        .for_each(|own| names.extend((!names.contains(&own.name)).then_some(own.name)));
    let by_operator = columns
        .iter()
        .take(TABULATED)
        .fold(table("Operator times", about, names).column("Operator", |name| *name), |table, column| {
            table.column(&column.name, |name| total(&column.operators, |own| own.name == *name))
        });
    Block::Choice(vec![
        ("By GPU".into(), vec![Block::Bars(chart), totals.csv("devices").block()]),
        ("By GPU and operator".into(), vec![by_operator.block()]),
    ])
}
