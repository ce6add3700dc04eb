//! The devices that the form names, at the prices that it gives.

use crate::knowledge::hardware::{Device, Price, Vendor};
use crate::plan::form::FormReader;
use crate::plan::key::{CUSTOM_DEVICE, Key};
use crate::text::truncated;

const MOST_NAME_CHARS: usize = 40;
const CUSTOM_DEVICES_PER_NODE: u32 = 8;

pub struct Devices {
    pub main: Device,
    /// This includes the main one.
    pub compared: Vec<Device>,
    /// The main one can be sized even so, but must not be recommended.
    pub is_main_switched_off: bool,
}

impl Devices {
    pub fn read(form: &mut FormReader) -> Option<Self> {
        let main_id = form.chosen_id(Key::Device);
        let vendors: Vec<Vendor> = form.choices(Key::Vendors);
        let custom = if main_id == CUSTOM_DEVICE { Some(read_custom(form)) } else { None };
        let mut compared = Vec::new();
        let mut is_main_switched_off = false;
        for device in Device::all() {
            // The price of a device that is left out is read too, so that a bad one is reported.
            let priced = with_price(device.clone(), form.optional(Key::Price(&device.id)));
            let is_wanted = vendors.contains(&device.vendor) && form.text(Key::Skip(&device.id)).is_empty();
            is_main_switched_off |= device.id == main_id && !is_wanted;
            if is_wanted || device.id == main_id {
                compared.push(priced);
            }
        }
        if let Some(custom) = custom {
            compared.push(with_price(custom, form.optional(Key::Price(CUSTOM_DEVICE))));
        }
        let main = compared.iter().find(|device| device.id == main_id)?.clone();
        Some(Self { main, compared, is_main_switched_off })
    }

    /// The main device, then the others.
    pub fn main_first(&self) -> impl Iterator<Item = &Device> {
        std::iter::once(&self.main).chain(self.compared.iter().filter(|device| device.id != self.main.id))
    }
}

fn with_price(mut device: Device, typed: Option<f64>) -> Device {
    if typed != device.usd_per_hour() {
        device.price =
            typed.map(|usd_per_hour| Price { usd_per_hour, date: String::new(), basis: "your price".into() });
    }
    device
}

fn read_custom(form: &mut FormReader) -> Device {
    let eight_bit_rate = form.optional(Key::CustomFp8);
    let link_domain = form.whole_number(Key::CustomDomain);
    // A backtick would begin a literal name in the sentences that mention the device.
    let name = truncated(form.text(Key::CustomName), MOST_NAME_CHARS).replace('`', "'");
    if name.is_empty() {
        form.refuse(Key::CustomName, "Enter a name.");
    }
    Device {
        id: CUSTOM_DEVICE.into(),
        name,
        vendor: Vendor::Custom,
        bf16_tflops: form.number(Key::CustomBf16),
        fp8_tflops: eight_bit_rate,
        int8_tops: eight_bit_rate,
        fp4_tflops: form.optional(Key::CustomFp4),
        memory_gib: form.number(Key::CustomMemory),
        memory_gb_per_s: form.number(Key::CustomBandwidth),
        link_gb_per_s: form.number(Key::CustomLink),
        link_domain,
        network_gb_per_s: form.number(Key::CustomNetwork),
        per_node: CUSTOM_DEVICES_PER_NODE,
        watts: form.optional(Key::CustomWatts),
        ..Device::default()
    }
}
