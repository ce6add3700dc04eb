//! Operators by their shapes, and the tree of modules.

use super::common::{blocks_of, kernel_cell, share};
use crate::report::Report;
use crate::report::modules::{ModuleNode, ModuleTree};
use crate::report::operators::{OperatorRow, Operators};
use crate::text::{count, duration, percent, significant, truncated};
use crate::trace::{Category, ElementType, Ns, Span};
use crate::view::flame::{Flame, FlameBox};
use crate::view::{Block, Cell, MOST_NAME_CHARS, Unit, bar, bars, part, table};

const CHARTED_OPERATORS: usize = 12;

pub fn page(report: &Report) -> Vec<Block> {
    let mut blocks = blocks_of(&report.analysis.operators, |operators| {
        let rows = operators.over_all_gpus();
        vec![chart(operators, &rows), operator_list(operators, &rows)]
    });
    blocks.push(Block::Heading("Modules".into()));
    blocks.extend(blocks_of(&report.analysis.modules, |tree| vec![flame(tree), module_list(tree)]));
    blocks
}

fn chart(operators: &Operators, rows: &[OperatorRow]) -> Block {
    let pct = |time: Ns| percent(time.pct_of(operators.gpu_time_ns));
    let mut about =
        format!("Operators with recorded shapes launched {} of the GPU time.", pct(operators.in_operators_ns));
    if operators.in_graphs_ns > Ns::ZERO {
        about += &format!(" Graph replays, which run no operator, launched {}.", pct(operators.in_graphs_ns));
    }
    let rows = rows.iter().take(CHARTED_OPERATORS).map(|row| {
        let label = Cell::Name {
            short: truncated(&format!("{} {}", row.name, row.shapes.brief), MOST_NAME_CHARS),
            full: format!("{} {}", row.name, row.shapes.text),
        };
        let mut note = duration(row.time_ns);
        if let Some(rate) = row.tflops_per_s() {
            note += &format!(", {} TFLOP/s", significant(rate));
        }
        if let Some(rate) = row.bytes_per_s() {
            note += &format!(", {}", Unit::BytesPerSecond.format(rate));
        }
        bar(label, [part(row.category.title(), row.category, row.time_ns)], note)
    });
    Block::Bars(bars("Largest operators", about, rows))
}

fn operator_list(operators: &Operators, rows: &[OperatorRow]) -> Block {
    let mut about = String::from(
        "Each kernel counts for the innermost operator that launched it. FLOPs and bytes come from the shapes, and \
         bytes are the least that must be moved. A small tensor may stay in the cache, and so beat the memory's rate.",
    );
    if operators.distinct > rows.len() as u64 {
        about += &format!(" These are the {} largest of {}.", count(rows.len() as u64), count(operators.distinct));
    }
    table("Operators by shape", about, rows)
        .csv("operators")
        .keyed("name", "Operator", |row| Cell::name(&row.name))
        .keyed("shapes", "Shapes", |row| Cell::Name {
            short: truncated(&row.shapes.brief, MOST_NAME_CHARS),
            full: row.shapes.text.to_string(),
        })
        .keyed("precision", "Type", |row| row.precision.map(ElementType::title))
        .keyed("count", "Calls", |row| row.count)
        .keyed("time_ns", "GPU time", |row| row.time_ns)
        .keyed("share_pct", "Share", |row| share(row.time_ns, operators.gpu_time_ns))
        .keyed("mean_ns", "Mean", |row| row.time_ns.per(row.count))
        .keyed("tflops_per_s", "TFLOP/s", |row| Unit::Number.of(row.tflops_per_s()))
        .keyed("tb_per_s", "TB/s", |row| Unit::Number.of(row.tb_per_s()))
        .keyed("gflop", "GFLOP", |row| Unit::Number.of(row.flops.map(|flops| flops / 1e9)))
        .keyed("bytes", "Bytes", |row| Unit::Bytes.of(row.bytes))
        .keyed("kernel", "Main kernel", |row| kernel_cell(&row.kernel))
        .places(|row| row.place)
        .block()
}

fn flame(tree: &ModuleTree) -> Block {
    let flame_box = |depth: usize, start: Ns, time: Ns, name: String, category: Category| FlameBox {
        depth,
        extent: Span::new(start, start + time),
        short: truncated(&name, MOST_NAME_CHARS),
        full: name,
        kind: format!("Mostly {}", category.title()),
        tone: category.into(),
    };
    let mut boxes = vec![flame_box(0, Ns::ZERO, tree.gpu_time_ns, "All GPU time".into(), Category::Other)];
    // Where the next box of each depth begins.
    let mut next_starts = vec![Ns::ZERO];
    for node in tree.nodes.iter().filter(|node| node.time_ns > Ns::ZERO) {
        next_starts.truncate(node.depth.saturating_add(1));
        let Some(next_start) = next_starts.get_mut(node.depth) else { continue };
        let start = *next_start;
        *next_start += node.time_ns;
        next_starts.push(start);
        let name =
            if node.instances > 1 { format!("{} × {}", node.class, node.instances) } else { node.class.to_string() };
        boxes.push(flame_box(node.depth + 1, start, node.time_ns, name, node.category.unwrap_or(Category::Other)));
    }
    let about = "A box is all modules of one class, and is as wide as the GPU time that they launch.";
    Block::Flame(Flame { title: "GPU time by module".into(), about: about.into(), boxes })
}

fn module_list(tree: &ModuleTree) -> Block {
    let mut path: Vec<&str> = Vec::new();
    let mut rows: Vec<(&ModuleNode, Cell)> = Vec::new();
    for node in &tree.nodes {
        path.truncate(node.depth);
        let indented = format!("{}{}", "· ".repeat(path.len()), node.class);
        path.push(&node.class);
        rows.push((node, Cell::Name { short: truncated(&indented, MOST_NAME_CHARS), full: path.join(" / ") }));
    }
    let about = "Each class stands under the one that calls it. Times are summed over GPUs.";
    table("Modules by class", about, rows)
        .csv("modules")
        .keyed("module", "Module", |(_, name)| name.clone())
        .keyed("instances", "Instances", |(node, _)| node.instances)
        .keyed("calls", "Calls", |(node, _)| node.calls)
        .keyed("time_ns", "GPU time", |(node, _)| node.time_ns)
        .keyed("share_pct", "Share", |(node, _)| share(node.time_ns, tree.gpu_time_ns))
        .keyed("self_ns", "Outside its children", |(node, _)| node.self_ns)
        .places(|(node, _)| node.place)
        .block()
}
