//! What the reader has ticked and typed. It outlives the tab, but not the choices that it was made from.

use leptos::prelude::*;

use crate::run::what_if::{Levers, SpeedFactor, SpeedUp, Supposition};

const FIRST_FACTOR: &str = "2";

#[derive(Clone, PartialEq)]
pub struct SpeedRow {
    /// Stays the same while other rows come and go.
    pub key: u32,
    /// An index into `Levers::targets`.
    pub target: usize,
    /// As it was typed.
    pub factor: String,
}

#[derive(Clone, Copy, Default)]
pub struct WhatIfForm {
    pub levers: StoredValue<Levers>,
    /// Indices into the report's findings.
    pub fixes: RwSignal<Vec<usize>>,
    pub rows: RwSignal<Vec<SpeedRow>>,
    rows_made: StoredValue<u32>,
}

impl WhatIfForm {
    /// Another window has other findings and kernels, in which the old indices would mean something else.
    pub fn offer(self, levers: Levers) {
        if *self.levers.read_value() != levers {
            self.levers.set_value(levers);
            self.clear();
        }
    }

    pub fn clear(self) {
        self.fixes.set(Vec::new());
        self.rows.set(Vec::new());
    }

    pub fn is_empty(self) -> bool {
        self.fixes.with(Vec::is_empty) && self.rows.with(Vec::is_empty)
    }

    pub fn tick(self, finding: usize, is_on: bool) {
        self.fixes.update(|fixes| {
            fixes.retain(|other| *other != finding);
            if is_on {
                fixes.push(finding);
            }
        });
    }

    /// Adds a row for the first target that has none, and gives its key.
    pub fn add_row(self) -> u32 {
        let key = self.rows_made.get_value();
        self.rows_made.set_value(key + 1);
        let mut targets = 0..self.levers.read_value().targets.len();
        self.rows.update(|rows| {
            let target = targets.find(|target| rows.iter().all(|row| row.target != *target)).unwrap_or(0);
            rows.push(SpeedRow { key, target, factor: FIRST_FACTOR.into() });
        });
        key
    }

    pub fn edit_row(self, key: u32, edit: impl FnOnce(&mut SpeedRow)) {
        self.rows.update(|rows| {
            if let Some(row) = rows.iter_mut().find(|row| row.key == key) {
                edit(row);
            }
        });
    }

    pub fn remove_row(self, key: u32) {
        self.rows.update(|rows| rows.retain(|row| row.key != key));
    }

    pub fn fault_of_row(self, key: u32) -> Option<String> {
        SpeedFactor::parse(&self.rows.read().iter().find(|row| row.key == key)?.factor).err()
    }

    /// Gives `None` while a factor is refused.
    pub fn supposition(self) -> Option<Supposition> {
        let levers = self.levers.read_value();
        let speed_up = |row: &SpeedRow| {
            Some(SpeedUp {
                target: levers.targets.get(row.target)?.target,
                factor: SpeedFactor::parse(&row.factor).ok()?,
            })
        };
        let speed_ups = self.rows.read().iter().map(speed_up).collect::<Option<_>>()?;
        Some(Supposition { fixes: self.fixes.get(), speed_ups })
    }
}
