//! The smallest files of the formats that this machine may have no compiler for.

/// Little-endian numbers of `width` bytes.
pub fn numbers(width: usize, values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect()
}

fn padded(bytes: impl AsRef<[u8]>, size: usize) -> Vec<u8> {
    let mut bytes = bytes.as_ref().to_vec();
    bytes.resize(size, 0);
    bytes
}

/// An arm64 dylib for macOS `oldest`.0 with one instruction.
pub fn mach_o(needs: &[&str], rpath: &str, oldest: u64, instruction: u32) -> Vec<u8> {
    const CODE: u64 = 1024;
    let command = |kind, body: Vec<u8>| {
        let size = (body.len() + 9).next_multiple_of(8);
        padded([numbers(4, &[kind, size as u64]), body].concat(), size)
    };
    let segment = [padded("__TEXT", 16), numbers(8, &[0, CODE + 4, 0, CODE + 4]), numbers(4, &[5, 5, 1, 0])];
    let section = [padded("__text", 16), padded("__TEXT", 16), numbers(8, &[CODE, 4])];
    let section = [section.concat(), numbers(4, &[CODE, 2, 0, 0, 0x8000_0400, 0, 0, 0])];
    let mut commands = vec![
        command(0x19, [segment.concat(), section.concat()].concat()),
        command(0x32, numbers(4, &[1, oldest << 16, oldest << 16, 0])),
        command(0x8000_001c, [numbers(4, &[12]), rpath.into()].concat()),
    ];
    commands
        .extend(needs.iter().map(|name| command(0xc, [numbers(4, &[24, 0, 0, 0]), (*name).into()].concat())));
    let (count, commands) = (commands.len() as u64, commands.concat());
    let header = numbers(4, &[0xfeed_facf, 0x0100_000c, 0, 6, count, commands.len() as u64, 0, 0]);
    [padded([header, commands].concat(), CODE as usize), instruction.to_le_bytes().into()].concat()
}

/// An x64 DLL for Windows 6.0 that imports from `needs`, and has `section` besides.
pub fn pe(needs: &[&str], (name, contents): (&str, &[u8])) -> Vec<u8> {
    // Each section has the same place in the file and in memory.
    const IMPORTS: u64 = 0x400;
    const OTHER: u64 = 0x800;
    let (no_symbols, names) = (IMPORTS + 0xf8, IMPORTS + 0x100);
    let descriptor = |index| numbers(4, &[no_symbols, 0, 0, names + 32 * index, no_symbols]);
    let table = padded((0..needs.len() as u64).flat_map(descriptor).collect::<Vec<_>>(), 0x100);
    let imports = [table, needs.iter().flat_map(|name| padded(name, 32)).collect()].concat();
    let section =
        |name, at, size, flags| [padded(name, 8), numbers(4, &[size, at, size, at, 0, 0, 0, flags])].concat();
    let optional = [
        padded(numbers(2, &[0x20b]), 48),
        padded(numbers(2, &[6, 0]), 60),
        numbers(4, &[16, 0, 0, IMPORTS, 0x100]),
    ];
    let headers = [
        padded("MZ", 60),
        numbers(4, &[64, 0x4550]),
        numbers(2, &[0x8664, 2, 0, 0, 0, 0, 0, 0, 240, 0x2022]),
        padded(optional.concat(), 240),
        section(".idata", IMPORTS, 0x400, 0x4000_0040),
        section(name, OTHER, contents.len() as u64, if name == ".text" { 0x6000_0020 } else { 0x4000_0040 }),
    ];
    [padded(headers.concat(), IMPORTS as usize), padded(imports, 0x400), contents.into()].concat()
}

/// Clang's bundle of one byte of code for each target.
pub fn hip_bundle(targets: &[&str]) -> Vec<u8> {
    let mut table = [b"__CLANG_OFFLOAD_BUNDLE__".into(), numbers(8, &[targets.len() as u64])].concat();
    for target in targets {
        let name = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        table.extend([numbers(8, &[512, 1, name.len() as u64]), name.into()].concat());
    }
    [padded(table, 512), vec![1, 0, 0, 0]].concat()
}

/// NVIDIA's container. Each entry is a kind (1 is PTX, 2 is machine code), an architecture and flags.
pub fn cuda_fat_binary(entries: &[[u64; 3]]) -> Vec<u8> {
    let entry = |&[kind, architecture, flags]: &[u64; 3]| {
        padded(numbers(4, &[kind | 0x0101_0000, 64, 8, 0, 0, 0, 0, architecture, 0, 0, flags]), 72)
    };
    let entries: Vec<_> = entries.iter().flat_map(entry).collect();
    [numbers(4, &[0xba55_ed50, 0x0010_0001, entries.len() as u64, 0]), entries].concat()
}
