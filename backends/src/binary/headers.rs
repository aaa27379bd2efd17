//! Dependencies, search paths and version needs, as each format states them.

use object::read::elf::{ElfFile, FileHeader};
use object::read::macho::{LoadCommandVariant, MachHeader, MachOFile};
use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{
    BinaryFormat, File, ImportFlags, ImportLibraryFlags, NameOrOrdinal, Object, ReadRef, elf, macho,
};

use super::{Binary, Parsed, Requirement};

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(super) fn read<'data, R: ReadRef<'data>>(file: &File<'data, R>, binary: &mut Binary) -> Parsed<()> {
    for export in file.exports()? {
        binary.is_plugin |=
            matches!(export?.name(), NameOrOrdinal::Name(b"ggml_backend_init" | b"_ggml_backend_init"));
    }
    if file.format() != BinaryFormat::Pe {
        imports(file, binary)?;
    }
    match file {
        File::Elf32(file) => of_elf(file, binary)?,
        File::Elf64(file) => of_elf(file, binary)?,
        File::MachO32(file) => of_mach_o(file, binary)?,
        File::MachO64(file) => of_mach_o(file, binary)?,
        File::Pe32(file) => of_pe(file, binary)?,
        File::Pe64(file) => of_pe(file, binary)?,
        _ => {}
    }
    Ok(())
}

fn imports<'data, R: ReadRef<'data>>(file: &File<'data, R>, binary: &mut Binary) -> Parsed<()> {
    for library in file.import_libraries()? {
        let library = library?;
        if !matches!(library.flags(), ImportLibraryFlags::MachO { cmd: macho::LC_LOAD_WEAK_DYLIB, .. }) {
            binary.needs.push(text(library.name()));
        }
    }
    for import in file.imports()? {
        let import = import?;
        let NameOrOrdinal::Name(name) = import.name() else { continue };
        binary.asks_processor |= matches!(name, b"getauxval" | b"_sysctlbyname");
        if let ImportFlags::Elf { version: Some(version), .. } = import.flags() {
            binary.requirements.extend(symbol_version(version, Some(text(name)), import.library()));
        }
    }
    Ok(())
}

fn symbol_version(name: &[u8], symbol: Option<String>, library: &[u8]) -> Option<Requirement> {
    // Packed relocations have a marker of their own, and came with glibc 2.36.
    let name = text(name).replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36");
    let (family, number) = name.split_once('_')?;
    let of = ["glibc", "glibcxx", "cxxabi"].into_iter().find(|known| known.eq_ignore_ascii_case(family))?;
    let version = number.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    Some(Requirement { of, version, symbol, library: Some(text(library)) })
}

fn of_elf<'a>(file: &ElfFile<'a, impl FileHeader, impl ReadRef<'a>>, binary: &mut Binary) -> Parsed<()> {
    let table = file.elf_dynamic_table()?;
    let find = |tag| table.iter().find(|entry| entry.tag == tag);
    // The loader ignores an RPATH beside a RUNPATH.
    if let Some(entry) = find(elf::DT_RUNPATH).or_else(|| find(elf::DT_RPATH)) {
        binary.search = text(table.string(entry)?).split(':').map(str::to_owned).collect();
        binary.search_is_inherited = entry.tag == elf::DT_RPATH;
    }
    // The loader demands every version that is listed, whether or not a symbol has it.
    let (endian, sections) = (file.endian(), file.elf_section_table());
    if let Some((mut libraries, link)) = sections.gnu_verneed(endian, file.data())? {
        let strings = sections.strings(endian, file.data(), link)?;
        while let Some((library, mut versions)) = libraries.next()? {
            while let Some(version) = versions.next()? {
                let (name, library) = (version.name(endian, strings)?, library.file(endian, strings)?);
                binary.requirements.extend(symbol_version(name, None, library));
            }
        }
    }
    Ok(())
}

fn of_mach_o<'a>(file: &MachOFile<'a, impl MachHeader, impl ReadRef<'a>>, binary: &mut Binary) -> Parsed<()> {
    let (endian, mut commands) = (file.endian(), file.macho_load_commands()?);
    binary.search_is_inherited = true;
    while let Some(command) = commands.next()? {
        let oldest = match command.variant()? {
            LoadCommandVariant::Rpath(rpath) => {
                binary.search.push(text(command.string(endian, rpath.path)?));
                continue;
            }
            LoadCommandVariant::BuildVersion(build, _)
                if build.platform.get(endian) == macho::PLATFORM_MACOS =>
            {
                build.minos.get(endian)
            }
            LoadCommandVariant::VersionMin(least) if command.cmd() == macho::LC_VERSION_MIN_MACOSX => {
                least.version.get(endian)
            }
            _ => continue,
        };
        let version = vec![oldest.0 >> 16, (oldest.0 >> 8) & 0xff, oldest.0 & 0xff];
        binary.requirements.push(Requirement { of: "macos", version, symbol: None, library: None });
    }
    Ok(())
}

fn of_pe<'a>(file: &PeFile<'a, impl ImageNtHeaders, impl ReadRef<'a>>, binary: &mut Binary) -> Parsed<()> {
    let mut names = Vec::new();
    if let Some(table) = file.import_table()? {
        for import in table.descriptors()? {
            names.push(import?.name);
        }
    }
    if let Some(table) = file.delay_load_import_table()? {
        for import in table.descriptors()? {
            names.push(import?.dll_name_rva);
        }
    }
    // The object crate looks for every name in one section, and delvewheel adds a section for those it changes.
    for address in names {
        let rest = file.section_table().pe_data_at(file.data(), address.get(object::LittleEndian));
        let name = std::ffi::CStr::from_bytes_until_nul(rest.ok_or("an import's name is in no section")?)?;
        // An add-on imports from the program that loads it.
        if !name.to_bytes().to_ascii_lowercase().ends_with(b".exe") {
            binary.needs.push(text(name.to_bytes()));
        }
    }
    let header = file.nt_headers().optional_header();
    let version = vec![header.major_subsystem_version().into(), header.minor_subsystem_version().into()];
    binary.requirements.push(Requirement { of: "windows", version, symbol: None, library: None });
    Ok(())
}
