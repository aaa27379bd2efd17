//! Reads the regions of a held graph's tensors, and puts back what computing destroys.

use ggml_harness_backends::trace::{Channel, Lost};
use ggml_harness_oracle::traced::{Held, Region, type_of};

/// Nothing if its buffer cannot give it back, or its type cannot be decoded.
pub(super) fn read(channel: &mut Channel, region: &Region) -> Result<Option<Held>, Lost> {
    let ranges = region.ranges();
    let parts = ranges.iter().map(|range| channel.read(region.tensor.id, range.clone()));
    let Some(parts) = parts.collect::<Result<_, _>>()? else { return Ok(None) };
    hold(channel, region, region.gather(&ranges, parts))
}

/// `bytes` are the region's, in the order of its elements.
pub(super) fn hold(channel: &mut Channel, region: &Region, bytes: Vec<u8>) -> Result<Option<Held>, Lost> {
    let bytes = if type_of(&region.tensor).is_some() {
        Some(bytes)
    } else {
        channel.decode(&region.tensor, &bytes)?
    };
    Ok(bytes.map(|bytes| Held::new(region, bytes)))
}

pub(super) fn read_all(
    channel: &mut Channel,
    regions: &[(usize, Region)],
) -> Result<Vec<Option<Held>>, Lost> {
    regions.iter().map(|(_, region)| read(channel, region)).collect()
}

/// Bytes, each with its tensor and its offset there.
pub(super) struct Saved(Vec<(u64, usize, Vec<u8>)>);

impl Saved {
    pub fn of(channel: &mut Channel, regions: &[Region]) -> Result<Self, Lost> {
        let mut parts = Vec::new();
        for region in regions {
            for range in region.ranges() {
                let (tensor, offset) = (region.tensor.id, range.start);
                parts.extend(channel.read(tensor, range)?.map(|bytes| (tensor, offset, bytes)));
            }
        }
        Ok(Self(parts))
    }

    /// What has not changed is not written, since weights may be mapped read-only.
    pub fn restore(&self, channel: &mut Channel) -> Result<(), Lost> {
        for (tensor, offset, bytes) in &self.0 {
            if channel.read(*tensor, *offset..offset + bytes.len())?.as_ref() != Some(bytes) {
                channel.write(*tensor, *offset, bytes)?;
            }
        }
        Ok(())
    }
}
