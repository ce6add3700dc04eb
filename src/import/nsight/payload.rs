//! Decodes what NCCL attaches to its NVTX ranges: message sizes and communicators.

use foldhash::HashMap;

use super::Export;
use crate::import::builder::Builder;
use crate::knowledge::kernels;
use crate::trace::{Defect, Label, Message};

const BYTES: &str = "Message size [bytes]";
const COMMUNICATOR: &str = "NCCL communicator ID";
const RANKS: &str = "No. of ranks";
/// Domain, schema, payload size and total size, eight bytes each.
const HEADER_BYTES: usize = 32;

struct Field {
    name: String,
    offset: usize,
    width: usize,
}

#[derive(Default)]
pub struct Payloads {
    /// By domain and schema.
    layouts: HashMap<(u64, u64), Vec<Field>>,
    /// Only a communicator's creation says how many ranks it has.
    ranks: HashMap<u64, u32>,
}

impl Payloads {
    pub(super) fn read(export: &Export) -> Self {
        let mut payloads = Self::default();
        export.each_row(&["NVTX_PAYLOAD_SCHEMA_ENTRIES"], &["domainId", "schemaId", "name", "offset", "type"], |row| {
            let number = |index| row.int(index).unwrap_or(0) as u64;
            // NVTX's numbers for int, unsigned, int32 and uint32. The other fields read here are 64 bits wide.
            let width = if [5, 6, 15, 16].contains(&number(4)) { 4 } else { 8 };
            let field = Field { name: row.text(2).unwrap_or_default(), offset: number(3) as usize, width };
            payloads.layouts.entry((number(0), number(1))).or_default().push(field);
        });
        payloads
    }

    /// What a host-side NCCL call says of the kernel that it leads to.
    pub fn message(
        &mut self,
        name: Label,
        json: Option<&str>,
        blob: Option<&[u8]>,
        builder: &mut Builder,
    ) -> Option<Message> {
        let fields = json.and_then(from_json).or_else(|| self.decode(blob?));
        if fields.is_none() && (json.is_some() || blob.is_some()) {
            builder.defect(Defect::UnreadablePayload);
        }
        let [bytes, communicator, ranks] = fields.unwrap_or_default();
        self.ranks.extend(communicator.zip(ranks.and_then(|ranks| u32::try_from(ranks).ok())));
        kernels::operation(&builder.trace.labels[name])?;
        Some(Message {
            operation: Some(name),
            bytes,
            communicator: communicator.map(|id| builder.label(&format!("{id:x}"))),
            ranks: communicator.and_then(|id| self.ranks.get(&id).copied()),
        })
    }

    fn decode(&self, blob: &[u8]) -> Option<[Option<u64>; 3]> {
        let layout = self.layouts.get(&(little_endian(blob, 0, 8)?, little_endian(blob, 8, 8)?))?;
        let payload = blob.get(HEADER_BYTES..)?;
        let read = |name| {
            layout
                .iter()
                .find(|field| field.name == name)
                .and_then(|field| little_endian(payload, field.offset, field.width))
        };
        Some([BYTES, COMMUNICATOR, RANKS].map(read))
    }
}

fn from_json(json: &str) -> Option<[Option<u64>; 3]> {
    let object: serde_json::Value = serde_json::from_str(json).ok()?;
    Some(
        [BYTES, COMMUNICATOR, RANKS]
            .map(|name| object[name].as_u64().or_else(|| object[name].as_i64().map(|id| id as u64))),
    )
}

fn little_endian(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    Some(
        bytes
            .get(offset..offset.checked_add(width)?)?
            .iter()
            .rev()
            .fold(0, |number, byte| number << 8 | u64::from(*byte)),
    )
}
