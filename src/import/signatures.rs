//! Reads an operator's inputs, from the arguments of a PyTorch event or from a label that `emit_nvtx` wrote.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde_json::Value;

use crate::trace::{ElementType, OperatorInput, Tensor};

/// What `emit_nvtx` puts between an operator's name and its sizes.
const NVTX_SIZES: &str = ", sizes = ";

/// Four JSON arrays with one entry for each input. Any but the first may be empty.
#[derive(Clone, Copy, Default, Hash)]
pub struct WrittenInputs<'a> {
    pub sizes: &'a [u8],
    pub types: &'a [u8],
    pub strides: &'a [u8],
    /// Python's spelling of each input that is no tensor.
    pub values: &'a [u8],
}

impl WrittenInputs<'_> {
    /// The same in every file, so that joined files share their signatures. The text itself can be thousands of bytes.
    pub fn key(&self, operator: &str) -> u64 {
        FixedState::default().hash_one((operator, self))
    }

    /// `None` where no input is a tensor.
    pub fn read(&self) -> Option<Vec<OperatorInput>> {
        let parsed = |json| serde_json::from_slice::<Value>(json).unwrap_or_default();
        let [sizes, types, strides, values] = [self.sizes, self.types, self.strides, self.values].map(parsed);
        let mut inputs = Vec::new();
        for (index, sizes) in sizes.as_array()?.iter().enumerate() {
            let element = types[index].as_str().and_then(element_type);
            let input = if let Some(tensor) = tensor(sizes, &strides[index], element) {
                OperatorInput::Tensor(tensor)
            } else if let Some(tensors) = tensor_list(sizes, &strides[index]) {
                OperatorInput::Tensors(tensors)
            } else {
                values[index].as_str().and_then(integers).map_or(OperatorInput::Other, OperatorInput::Integers)
            };
            inputs.push(input);
        }
        inputs.iter().any(|input| !input.tensors().is_empty()).then_some(inputs)
    }
}

/// Splits `aten::mm, sizes = [[6, 64], [64, 8]]` into the operator and its inputs.
pub fn of_nvtx_label(label: &str) -> Option<(&str, WrittenInputs<'_>)> {
    let (operator, sizes) = label.split_once(NVTX_SIZES)?;
    Some((operator, WrittenInputs { sizes: sizes.as_bytes(), ..WrittenInputs::default() }))
}

/// A tensor of no dimensions is written like any scalar, and counts as one.
fn tensor(sizes: &Value, strides: &Value, element: Option<ElementType>) -> Option<Tensor> {
    let sizes: Vec<_> = sizes.as_array()?.iter().map(Value::as_u64).collect::<Option<_>>()?;
    let stored = sizes.iter().enumerate().filter(|(axis, size)| strides[axis] != 0 || **size == 0);
    let stored_elements = stored.fold(1, |count: u64, (_, size)| count.saturating_mul(*size));
    (!sizes.is_empty()).then_some(Tensor { sizes, stored_elements, element })
}

/// PyTorch does not record the type of a list's tensors.
fn tensor_list(sizes: &Value, strides: &Value) -> Option<Vec<Tensor>> {
    let each = sizes.as_array()?.iter().enumerate();
    let tensors: Vec<_> = each.filter_map(|(index, sizes)| tensor(sizes, &strides[index], None)).collect();
    (!tensors.is_empty()).then_some(tensors)
}

fn integers(text: &str) -> Option<Vec<i64>> {
    let integer = |word: &str| match word.trim() {
        "True" => Some(1),
        "False" => Some(0),
        number => number.parse().ok(),
    };
    text.trim_matches(['[', ']']).split(',').map(integer).collect()
}

/// PyTorch writes the C++ type for an operator's input, and its own name of the type for a collective.
pub fn element_type(name: &str) -> Option<ElementType> {
    Some(match name.trim_start_matches("c10::") {
        "double" | "Double" => ElementType::Fp64,
        "float" | "Float" => ElementType::Fp32,
        "BFloat16" => ElementType::Bf16,
        "Half" => ElementType::Fp16,
        "long int" | "long" | "long long" | "__int64" | "Long" => ElementType::Int64,
        "int" | "unsigned int" | "Int" => ElementType::Int32,
        "short int" | "short" | "Short" => ElementType::Int16,
        "signed char" | "unsigned char" | "bool" | "Char" | "Byte" | "Bool" => ElementType::Int8,
        name if name.starts_with("Float8") => ElementType::Fp8,
        name if name.starts_with("Float4") => ElementType::Fp4,
        _ => return None,
    })
}
