//! Decodes what NCCL attaches to its NVTX ranges: message sizes and communicators.

use foldhash::HashMap;

use super::export::OpenExport;
use crate::import::builder::ShardBuilder;
use crate::knowledge::kernels;
use crate::trace::{Defect, Label, Message};

/// A binary payload begins with its domain, its schema, its own size and the total size, a word each.
const WORD_BYTES: usize = 8;
const HEADER_BYTES: usize = 4 * WORD_BYTES;

/// NVTX's numbers for int, unsigned, int32 and uint32. The other fields that are read here are a word wide.
const TYPES_OF_32_BITS: [u64; 4] = [5, 6, 15, 16];

#[derive(PartialEq, Eq, Hash)]
struct LayoutId {
    domain: u64,
    schema: u64,
}

struct Field {
    name: String,
    offset: usize,
    width: usize,
}

#[derive(Default)]
struct Payload {
    bytes: Option<u64>,
    communicator: Option<u64>,
    ranks: Option<u64>,
}

impl Payload {
    fn from_fields(field: impl Fn(&str) -> Option<u64>) -> Self {
        Self {
            bytes: field("Message size [bytes]"),
            communicator: field("NCCL communicator ID"),
            ranks: field("No. of ranks"),
        }
    }

    fn from_json(json: &str) -> Option<Self> {
        let object: serde_json::Value = serde_json::from_str(json).ok()?;
        // An id with its highest bit set may be written as a negative number.
        Some(Self::from_fields(|name| object[name].as_u64().or_else(|| object[name].as_i64().map(i64::cast_unsigned))))
    }
}

#[derive(Default)]
pub struct PayloadDecoder {
    layouts: HashMap<LayoutId, Vec<Field>>,
    /// Only a communicator's creation says how many ranks it has.
    ranks_by_communicator: HashMap<u64, u32>,
}

impl PayloadDecoder {
    pub fn read(export: &OpenExport) -> Self {
        let mut decoder = Self::default();
        let Some(mut query) = export.query(&["NVTX_PAYLOAD_SCHEMA_ENTRIES"]) else { return decoder };
        let domain = query.column("domainId");
        let schema = query.column("schemaId");
        let name = query.column("name");
        let offset = query.column("offset");
        let field_type = query.column("type");
        export.each_row(&query, |row| {
            let number = |column| row.int(column).unwrap_or(0) as u64;
            let width = if TYPES_OF_32_BITS.contains(&number(field_type)) { size_of::<u32>() } else { WORD_BYTES };
            let field = Field { name: row.text(name).unwrap_or_default(), offset: number(offset) as usize, width };
            decoder.layouts.entry(LayoutId { domain: number(domain), schema: number(schema) }).or_default().push(field);
        });
        decoder
    }

    /// What a host-side NCCL call says of the kernel that it leads to, or `None` if it is no collective.
    pub fn message(
        &mut self,
        name: Label,
        json: Option<&str>,
        blob: Option<&[u8]>,
        builder: &mut ShardBuilder,
    ) -> Option<Message> {
        let payload = json.and_then(Payload::from_json).or_else(|| self.decode(blob?));
        if payload.is_none() && (json.is_some() || blob.is_some()) {
            builder.defect(Defect::UnreadablePayload);
        }
        let Payload { bytes, communicator, ranks } = payload.unwrap_or_default();
        if let (Some(communicator), Some(Ok(ranks))) = (communicator, ranks.map(u32::try_from)) {
            self.ranks_by_communicator.insert(communicator, ranks);
        }
        kernels::operation(&builder.trace().labels[name])?;
        Some(Message {
            operation: Some(name),
            bytes,
            communicator: communicator.map(|id| builder.label(&format!("{id:x}"))),
            ranks: communicator.and_then(|id| self.ranks_by_communicator.get(&id).copied()),
        })
    }

    fn decode(&self, blob: &[u8]) -> Option<Payload> {
        let domain = little_endian(blob, 0, WORD_BYTES)?;
        let schema = little_endian(blob, WORD_BYTES, WORD_BYTES)?;
        let layout = self.layouts.get(&LayoutId { domain, schema })?;
        let body = blob.get(HEADER_BYTES..)?;
        Some(Payload::from_fields(|name| {
            let field = layout.iter().find(|field| field.name == name)?;
            little_endian(body, field.offset, field.width)
        }))
    }
}

fn little_endian(bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
    let mut word = [0; WORD_BYTES];
    word[..width].copy_from_slice(bytes.get(offset..)?.get(..width)?);
    Some(u64::from_le_bytes(word))
}
