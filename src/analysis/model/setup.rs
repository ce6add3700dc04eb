//! Works out which model ran on which GPUs, and in which formats. The user's word goes first, then the trace's.

use super::cost::RolePricer;
use super::shapes;
use crate::knowledge::ceilings::Ceilings;
use crate::knowledge::engines::server::{ServerState, words_of};
use crate::knowledge::engines::settings::{SettingSource, SettingValue};
use crate::knowledge::gemm_names::{GemmName, Operands};
use crate::knowledge::hardware::Device;
use crate::knowledge::kernel_signs::Sign;
use crate::knowledge::kernels;
use crate::knowledge::model_signs::{self, NamedModel};
use crate::knowledge::models::{Matrix, Model};
use crate::knowledge::precision::NumberFormat;
use crate::report::layers::LayerRole;
use crate::report::setup::{Corrections, Known, Provenance, RunSetup};
use crate::structure::layers::{ModelPass, PassKernel, PhaseSample};
use crate::structure::scope::Scope;
use crate::text::{listed, quoted};
use crate::trace::Category;

const TP: [&str; 3] = ["tensor_parallel_size", "tp_size", "tp"];
const PP: [&str; 3] = ["pipeline_parallel_size", "pp_size", "pp"];
const DP: [&str; 3] = ["data_parallel_size", "dp_size", "dp"];
/// How engines print the model among their settings.
const MODEL_KEYS: [&str; 4] = ["model='", "model_path='", "'model': '", "'model_tag': '"];

pub struct SetupEvidence<'a> {
    pub scope: Scope<'a>,
    pub server: &'a ServerState,
    pub corrections: &'a Corrections,
    /// Of the main phase.
    pub sample: Option<&'a PhaseSample>,
}

impl<'a> SetupEvidence<'a> {
    /// The batch and the context are left to the steps.
    pub fn read(&self) -> (RunSetup, RolePricer) {
        let trace = self.scope.trace;
        let gpu = self.sample.map(|sample| trace.gpu(sample.gpu)).or(trace.gpus.first());
        let chosen = self.corrections.device.as_deref().and_then(Device::find);
        let ceilings = Ceilings::of(gpu.and_then(|gpu| trace.hardware_of(gpu)), chosen);
        let mut notes = Vec::new();
        let model = self.model(&mut notes);
        let tp = self.tensor_parallel();
        if model.is_some() && tp.is_none() {
            notes.push("The trace does not say over how many GPUs each layer is split.".into());
        }
        let weights = self.weights(model.map(|model| model.value));
        let cache = self.cache().or(Provenance::Usual.gives(model.map(|_| NumberFormat::Bf16)));
        let source = |is_first, first, second| if is_first { first } else { second };
        let setup = RunSetup {
            model: model.map(|model| Known { value: model.value.model.id.as_str().into(), source: model.source }),
            device: source(chosen.is_some(), Provenance::User, Provenance::File)
                .gives(ceilings.device.map(|device| device.id.as_str().into())),
            bytes_per_s: source(ceilings.is_bandwidth_recorded, Provenance::File, Provenance::DataSheet)
                .gives(ceilings.bandwidth.map(|rate| rate.0)),
            flops_per_s: source(ceilings.device.is_some(), Provenance::DataSheet, Provenance::File)
                .gives(ceilings.tensor.map(|rate| rate.0)),
            tp,
            weights,
            cache,
            batch: None,
            context: None,
            notes: notes.into_iter().map(Into::into).collect(),
        };
        let pricer = RolePricer {
            model: model.map(|model| model.value.model),
            tp: tp.map(|tp| tp.value),
            weights,
            cache: cache.map_or(NumberFormat::Bf16, |cache| cache.value),
            has_foreign_tokens: self.setting(DP).is_some_and(|dp| dp.value > 1) || self.has_all_to_all(),
            ceilings,
        };
        (setup, pricer)
    }

    fn pass(&self) -> Option<&'a ModelPass> {
        self.sample?.typical.iter().max_by_key(|pass| pass.layers)
    }

    fn kernels(&self) -> impl Iterator<Item = &'a PassKernel> + Clone + use<'a> {
        self.pass().into_iter().flat_map(|pass| &pass.kernels)
    }

    fn name(&self, kernel: &PassKernel) -> &'a str {
        &self.scope.trace.work_names[kernel.name]
    }

    fn setting(&self, names: [&str; 3]) -> Option<Known<u32>> {
        names.into_iter().find_map(|name| {
            let (source, value) = self.server.settings.resolved(name)?;
            source_of(*source).gives(value.number().map(|number| number as u32).filter(|number| *number > 0))
        })
    }

    /// A name counts only if its model has the layers that the kernels show.
    fn model(&self, notes: &mut Vec<String>) -> Option<Known<NamedModel>> {
        let whole = |model| NamedModel { model, format: None, is_exact: true };
        let counted = self.pass().map(|pass| pass.layers).filter(|layers| *layers > 0);
        let stages = self.setting(PP).map_or(1, |stages| stages.value);
        let fits =
            |model: &Model| counted.is_some_and(|count| count.saturating_mul(stages).abs_diff(model.layers) < stages);
        let mismatch = |model: &Model| {
            let count = counted.unwrap_or_default();
            format!("{} has {} layers, but a step shows {count}.", quoted(&model.name), model.layers)
        };
        if let Some(model) = self.corrections.model.as_deref().and_then(Model::find) {
            if counted.is_some() && !fits(model) {
                notes.push(mismatch(model));
            }
            return Provenance::User.gives(Some(whole(model)));
        }
        let named = self.named_models();
        let is_credible =
            |named: &&Known<NamedModel>| fits(named.value.model) || counted.is_none() && named.value.is_exact;
        if let Some(named) = named.iter().find(is_credible) {
            return Some(*named);
        }
        if let (Some(named), Some(_)) = (named.first(), counted) {
            notes.push(format!("The name in the trace was not believed: {}", mismatch(named.value.model)));
            return None;
        }
        if let [model] =
            Model::all().iter().filter(|model| fits(model) && self.has_shapes_of(model)).collect::<Vec<_>>()[..]
        {
            return Provenance::Shapes.gives(Some(whole(model)));
        }
        let family: Vec<_> = self.family().into_iter().filter(|model| fits(model)).collect();
        if let [model] = family[..] {
            return Provenance::Frames.gives(Some(whole(model)));
        }
        if !family.is_empty() {
            let names: Vec<_> = family.iter().map(|model| quoted(&model.name)).collect();
            notes.push(format!("The frames and the number of layers fit both {}.", listed(&names)));
        }
        None
    }

    /// A model with an image encoder has the language layers of its sibling without one.
    fn has_shapes_of(&self, model: &Model) -> bool {
        let layer = self.pass().and_then(|pass| pass.each_layer().last());
        let (Some(layer), Some(tp), None) = (layer, self.tensor_parallel(), model.vision) else { return false };
        let is_recorded = |role, expected: Option<Matrix>| {
            let recorded = shapes::matrix(self.scope.trace, layer, role);
            recorded.zip(expected).is_some_and(|(recorded, expected)| {
                recorded.inputs as f64 == expected.inputs && recorded.outputs as f64 == expected.outputs
            })
        };
        let second = match model.moe {
            Some(moe) => is_recorded(LayerRole::Router, Some(Matrix::new(model.hidden, moe.experts))),
            None => is_recorded(LayerRole::GateUp, Some(model.feed_forward(model.ffn, tp.value).up)),
        };
        second && is_recorded(LayerRole::Qkv, model.projections(tp.value).next().map(|projection| projection.matrix))
    }

    fn named_models(&self) -> Vec<Known<NamedModel>> {
        let mut named = Vec::new();
        for file in &self.scope.trace.files {
            for (line, key) in file.log.iter().flat_map(|line| MODEL_KEYS.map(|key| (line, key))) {
                let path = line.split_once(key).and_then(|(_, rest)| rest.split('\'').next());
                named.extend(Provenance::Log.gives(path.and_then(model_signs::named_in)));
            }
            for word in file.command.iter().flat_map(|argument| words_of(argument)) {
                named.extend(Provenance::Command.gives(model_signs::named_in(word)));
            }
        }
        named
    }

    fn family(&self) -> Vec<&'static Model> {
        let trace = self.scope.trace;
        if trace.threads().all(|thread| thread.python.is_empty()) {
            return Vec::new();
        }
        model_signs::family_in(trace.labels.iter().map(|(_, label)| label))
    }

    fn collectives(&self) -> impl Iterator<Item = &'a PassKernel> + Clone + use<'a> {
        self.kernels().filter(|kernel| kernel.category == Category::Collective && kernel.layer.is_some())
    }

    fn has_all_to_all(&self) -> bool {
        self.collectives().any(|kernel| kernels::operation(self.name(kernel)) == Some(kernels::ALL_TO_ALL))
    }

    /// A layer that is split has to sum its parts, so one with no collective is whole.
    fn tensor_parallel(&self) -> Option<Known<u32>> {
        if let Some(tp) = self.corrections.tp {
            return Provenance::User.gives(Some(tp.max(1)));
        }
        if let Some(mut tp) = self.setting(TP) {
            // SGLang counts its data-parallel attention ranks in its tensor-parallel size.
            if self.server.settings.is_on("enable_dp_attention") {
                tp.value = (tp.value / self.setting(DP).map_or(1, |dp| dp.value)).max(1);
            }
            return Some(tp);
        }
        let layers = self.pass()?.layers as usize;
        if layers == 0 || self.has_all_to_all() {
            return None;
        }
        if self.collectives().count() < layers {
            return Provenance::Kernels.gives(Some(1));
        }
        let trace = self.scope.trace;
        let compiled_for = self.collectives().find_map(|kernel| kernels::group_size(self.name(kernel)));
        let world_size = trace.files.iter().find_map(|file| file.world_size);
        let recorded = u32::try_from(trace.gpus.len()).ok().filter(|gpus| *gpus > 1);
        Provenance::Kernels
            .gives(compiled_for)
            .or(Provenance::File.gives(world_size.or(recorded).filter(|ranks| *ranks > 0)))
    }

    fn weights(&self, model: Option<NamedModel>) -> Option<Known<NumberFormat>> {
        if self.corrections.weights.is_some() {
            return Provenance::User.gives(self.corrections.weights);
        }
        let largest = self.kernels().filter(|kernel| matches!(kernel.role, LayerRole::GateUp | LayerRole::Experts));
        let operands =
            largest.max_by_key(|kernel| kernel.time).and_then(|kernel| GemmName::read(self.name(kernel)).operands);
        match operands {
            Some(Operands::Tensor(format)) => return Provenance::Kernels.gives(Some(format)),
            Some(Operands::Fp32 | Operands::Tf32) => return None,
            Some(Operands::Packed) | None => {}
        }
        let stated = self.format_setting("quantization").or_else(|| Provenance::Command.gives(model?.format));
        let format = stated.or_else(|| Provenance::Published.gives(Some(model?.model.format)))?;
        // Kernels for packed weights contradict a format of 16 bits, and do not say which one is right.
        if operands == Some(Operands::Packed) && format.value == NumberFormat::Bf16 { None } else { Some(format) }
    }

    fn cache(&self) -> Option<Known<NumberFormat>> {
        let has = |sign| self.kernels().any(|kernel| kernel.signs[sign]);
        let by_kernels = if has(Sign::Fp8Cache) {
            Some(NumberFormat::Fp8)
        } else if has(Sign::WideCache) {
            Some(NumberFormat::Bf16)
        } else {
            None
        };
        let stated = Provenance::User.gives(self.corrections.cache).or(Provenance::Kernels.gives(by_kernels));
        stated.or_else(|| self.format_setting("kv_cache_dtype"))
    }

    fn format_setting(&self, name: &str) -> Option<Known<NumberFormat>> {
        let (source, SettingValue::Choice(choice)) = self.server.settings.resolved(name)? else { return None };
        let format = [NumberFormat::Fp8, NumberFormat::Fp4].into_iter().find(|format| choice.contains(format.key()));
        source_of(*source).gives(format)
    }
}

fn source_of(source: SettingSource) -> Provenance {
    match source {
        SettingSource::Default => Provenance::Usual,
        SettingSource::Environment | SettingSource::Command => Provenance::Command,
        SettingSource::Trace => Provenance::Frames,
        SettingSource::Log => Provenance::Log,
    }
}
