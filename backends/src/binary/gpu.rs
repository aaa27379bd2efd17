//! The targets of the CUDA and HIP code in a library. Only headers are read, since the code runs to gigabytes.

use std::collections::BTreeSet;
use std::io::Read;

use object::{File, Object, ObjectSection, ReadRef};

use super::Parsed;

const CUDA: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
/// Enough for the table of a bundle with 200 targets.
const HEAD: u64 = 1 << 14;

type Targets = BTreeSet<String>;

/// A section holds one container for each source file, with zeros between them.
pub(super) fn read<'a, R: ReadRef<'a>>(file: &File<'a, R>, data: R, targets: &mut Targets) -> Parsed<()> {
    // PE cuts a section's name to eight characters.
    let is_gpu = |name: &str| [".nv_fatbin", ".nv_fatb", ".hip_fatbin", ".hip_fat"].contains(&name);
    let sections = file.sections().filter(|section| section.name().is_ok_and(is_gpu));
    for (mut at, size) in sections.filter_map(|section| section.file_range()) {
        let end = at + size;
        let bytes = |at: u64, count: u64| -> Parsed<_> {
            data.read_bytes_at(at, count.min(end.saturating_sub(at))).map_err(|()| "it is cut short".into())
        };
        while at < end {
            let head = bytes(at, HEAD)?;
            let length = match head {
                [0, ..] => head.iter().take_while(|byte| **byte == 0).count() as u64,
                _ if head.starts_with(CUDA) => {
                    fat_binary(|offset| bytes(at.saturating_add(offset), 48), targets)?
                }
                _ if head.starts_with(BUNDLE) => bundle(head, targets)?,
                _ if head.starts_with(COMPRESSED_BUNDLE) => {
                    compressed_bundle(head, |count| bytes(at, count), targets)?
                }
                _ => return Err(format!("the container at {at:#x} is of an unknown kind").into()),
            };
            if !(1..=end - at).contains(&length) {
                return Err(format!("the container at {at:#x} has a wrong size").into());
            }
            at += length;
        }
    }
    Ok(())
}

fn number(bytes: &[u8], at: usize, width: usize) -> Parsed<u64> {
    let digits = bytes.get(at..at + width).ok_or("a header is cut short")?;
    Ok(digits.iter().rfold(0, |sum, digit| sum << 8 | u64::from(*digit)))
}

/// NVIDIA's container. Gives its length.
fn fat_binary<'a>(header: impl Fn(u64) -> Parsed<&'a [u8]>, targets: &mut Targets) -> Parsed<u64> {
    let mut at = number(header(0)?, 6, 2)?;
    let length = at.saturating_add(number(header(0)?, 8, 8)?);
    while at < length {
        let entry = header(at)?;
        let suffix = ["", "a", "f", "a"][(number(entry, 40, 8)? >> 20 & 3) as usize];
        match number(entry, 0, 2)? {
            1 => _ = targets.insert(format!("compute_{}{suffix}", number(entry, 28, 4)?)),
            2 => _ = targets.insert(format!("sm_{}{suffix}", number(entry, 28, 4)?)),
            _ => {}
        }
        if number(entry, 4, 4)? == 0 {
            return Err("an entry has no header".into());
        }
        at = at.saturating_add(number(entry, 4, 4)?).saturating_add(number(entry, 8, 8)?);
    }
    Ok(length)
}

/// Clang's container: a table of offset, size and name. Gives its length.
fn bundle(head: &[u8], targets: &mut Targets) -> Parsed<u64> {
    let (mut at, mut length) = (BUNDLE.len() + 8, 0);
    for _ in 0..number(head, BUNDLE.len(), 8)? {
        let (offset, size) = (number(head, at, 8)?, number(head, at + 8, 8)?);
        let name_end = at + 24 + number(head, at + 16, 8)?.min(HEAD) as usize;
        let name = String::from_utf8_lossy(head.get(at + 24..name_end).ok_or("a name is cut short")?);
        targets.extend(name.find("gfx").filter(|_| size > 0).map(|start| name[start..].to_owned()));
        (at, length) = (name_end, length.max(offset.saturating_add(size)));
    }
    Ok(length.max(at as u64))
}

/// What `--offload-compress` makes of a bundle. Gives its length.
fn compressed_bundle<'a>(
    head: &[u8],
    start: impl Fn(u64) -> Parsed<&'a [u8]>,
    targets: &mut Targets,
) -> Parsed<u64> {
    let (length, header) = match number(head, 4, 2)? {
        2 => (number(head, 8, 4)?, 24),
        3 => (number(head, 8, 8)?, 32),
        version => return Err(format!("it is a compressed bundle of version {version}").into()),
    };
    let packed = start(length)?.get(header..).ok_or("a header is cut short")?;
    let unpacked: Box<dyn Read> = match number(head, 6, 2)? {
        0 => Box::new(flate2::read::ZlibDecoder::new(packed)),
        _ => Box::new(ruzstd::decoding::StreamingDecoder::new(packed)?),
    };
    let mut table = Vec::new();
    unpacked.take(HEAD).read_to_end(&mut table)?;
    if !table.starts_with(BUNDLE) {
        return Err("a compressed bundle holds something else".into());
    }
    bundle(&table, targets).map(|_| length)
}
