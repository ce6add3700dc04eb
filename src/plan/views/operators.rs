//! A list of operators and a GPU's memory, shown alike for language and video models.

use super::words;
use crate::knowledge::units::{Bytes, Seconds};
use crate::plan::step::{Bound, Memory, Operator, total_floor, total_time, total_time_where};
use crate::text::percent;
use crate::trace::Category;
use crate::view::{Alternative, Bars, Block, Cell, Part, Tile, Tone, Unit, bar, bars, table, tile};

/// A bound with less of the step than this is not mentioned.
const LEAST_MENTIONED_SHARE: f64 = 0.005;

fn bound_tag(bound: Bound) -> Cell {
    let tone = match bound {
        Bound::Compute => "compute",
        Bound::Memory => "attention",
        Bound::Link => "collective",
        Bound::Latency => "glue",
        Bound::Host => "wait",
    };
    Cell::Tag(bound.name().into(), tone.into())
}

fn share_bound_by(operators: &[Operator], bound: Bound) -> f64 {
    total_time_where(operators, |operator| operator.bound == bound) / total_time(operators)
}

/// A clause that says what bounds the most time.
pub fn verdict(operators: &[Operator]) -> String {
    let share = |bound| share_bound_by(operators, bound);
    let chief =
        Bound::ALL.into_iter().fold(Bound::Compute, |most, next| if share(next) > share(most) { next } else { most });
    format!("{:.0}% of it is bound by {}", 100.0 * share(chief), chief.name())
}

/// Every category, and last `None`, which stands for the time in which the GPU waits.
fn categories_and_idle() -> impl Iterator<Item = Option<Category>> {
    Category::ALL.into_iter().map(Some).chain([None])
}

fn category_tone(category: Option<Category>) -> Tone {
    category.map_or("idle".into(), Tone::from)
}

fn category_name(category: Option<Category>) -> &'static str {
    category.map_or("Idle", Category::title)
}

fn category_tag(category: Option<Category>) -> Cell {
    Cell::Tag(category_name(category).into(), category_tone(category))
}

struct CategoryGroup {
    category: Option<Category>,
    operators: Vec<Operator>,
}

fn by_category(operators: &[Operator]) -> impl Iterator<Item = CategoryGroup> {
    let group = |category| {
        let members = operators.iter().filter(|operator| operator.category == category);
        CategoryGroup { category, operators: members.copied().collect() }
    };
    categories_and_idle().map(group).filter(|group| !group.operators.is_empty())
}

/// The parts of a step's bar.
pub fn parts(operators: &[Operator]) -> impl Iterator<Item = Part> {
    by_category(operators).map(|group| Part {
        name: category_name(group.category).into(),
        tone: category_tone(group.category),
        value: total_time(&group.operators).ns(),
    })
}

/// `step` is what the tile's note calls the step.
pub fn communication_tile(operators: &[Operator], step: &str) -> Tile {
    let time = total_time_where(operators, |operator| operator.category == Some(Category::Collective));
    tile("Communication", time, format!("{:.0}% of {step}", 100.0 * (time / total_time(operators))))
}

pub fn breakdown(operators: &[Operator]) -> [Block; 2] {
    let tables = vec![
        Alternative::new("Operators", vec![operator_table(operators)]),
        Alternative::new("Categories", vec![category_table(operators)]),
    ];
    [time_chart(operators), Block::Choice(tables)]
}

fn time_chart(operators: &[Operator]) -> Block {
    let mut bounds = Vec::new();
    for bound in Bound::ALL {
        let share = share_bound_by(operators, bound);
        if share >= LEAST_MENTIONED_SHARE {
            bounds.push(format!("{} {}", bound.name(), percent(100.0 * share)));
        }
    }
    let step = bar("Step", parts(operators), words::time(total_time(operators)));
    let about = format!("Bound by {}.", bounds.join(", "));
    Block::Bars(Bars { normalised: true, ..bars("Where the time goes", about, [step]) })
}

fn share_of_step(time: Seconds, operators: &[Operator]) -> Cell {
    Unit::Percent.of(100.0 * (time / total_time(operators)))
}

fn unless_zero(unit: Unit, value: f64) -> Cell {
    if value > 0.0 { unit.of(value) } else { Cell::Empty }
}

fn operator_table(operators: &[Operator]) -> Block {
    let mut longest_first = operators.to_vec();
    longest_first.sort_by(|a, b| b.time.0.total_cmp(&a.time.0));
    table("Operators", "On one GPU, over all layers. The floor is the time at the data sheet's rates.", longest_first)
        .keyed("operator", "Operator", |operator| operator.name)
        .keyed("category", "Category", |operator| category_tag(operator.category))
        .keyed("bound_by", "Bound by", |operator| bound_tag(operator.bound))
        .keyed("runs", "Runs", |operator| unless_zero(Unit::Count, operator.count))
        .keyed("gflop", "GFLOP", |operator| unless_zero(Unit::Number, operator.flops.0 / 1e9))
        .keyed("data_moved", "Data moved", |operator| unless_zero(Unit::Bytes, operator.bytes.0))
        .keyed("floor", "Floor", |operator| operator.floor)
        .keyed("time", "Time", |operator| operator.time)
        .keyed("share", "Share", |operator| share_of_step(operator.time, operators))
        .csv("operators")
        .block()
}

fn category_table(operators: &[Operator]) -> Block {
    let mut groups: Vec<_> = by_category(operators).collect();
    groups.sort_by(|a, b| total_time(&b.operators).0.total_cmp(&total_time(&a.operators).0));
    table("Categories", "", groups)
        .keyed("category", "Category", |group| category_tag(group.category))
        .keyed("verdict", "Verdict", |group| verdict(&group.operators))
        .keyed("floor", "Floor", |group| total_floor(&group.operators))
        .keyed("time", "Time", |group| total_time(&group.operators))
        .keyed("share", "Share", |group| share_of_step(total_time(&group.operators), operators))
        .csv("categories")
        .block()
}

struct MemoryUse<'a> {
    name: &'a str,
    tone: &'a str,
    size: Bytes,
}

/// A deficit shows in the tiles as negative free memory.
pub fn memory(memory: &Memory, cache_name: &str) -> [Block; 2] {
    let uses = [
        MemoryUse { name: "Weights", tone: "compute", size: memory.weights },
        MemoryUse { name: cache_name, tone: "kvcache", size: memory.cache },
        MemoryUse { name: "Activations", tone: "activation", size: memory.activations },
        MemoryUse { name: "Reserved", tone: "glue", size: memory.reserved },
        MemoryUse { name: "Free", tone: "idle", size: memory.free() },
    ];
    let parts =
        uses.iter().map(|part| Part { name: part.name.into(), tone: part.tone.into(), value: part.size.0.max(0.0) });
    let note = format!("{} of {}", Unit::Memory.format(memory.used().0), Unit::Memory.format(memory.capacity.0));
    let chart =
        Bars { unit: Unit::Memory, normalised: true, ..bars("Memory of one GPU", "", [bar("In use", parts, note)]) };
    let tiles =
        uses.iter().filter(|part| part.size.0 != 0.0).map(|part| tile(part.name, Unit::Memory.of(part.size.0), ""));
    [Block::Bars(chart), Block::Tiles(tiles.collect())]
}

pub fn deficit_warning(memory: &Memory) -> Option<String> {
    if memory.fits() {
        return None;
    }
    let deficit = Unit::Memory.format(-memory.free().0);
    Some(format!("It does not fit: each GPU is {deficit} short of memory. The times are as if it did."))
}
