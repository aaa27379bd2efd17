//! What an ELF, PE or Mach-O file says about itself. Files are read in pieces and never loaded.

mod gpu;
mod headers;
mod instructions;
pub mod levels;
mod names;
mod targets;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use ggml_harness_vocabulary::{Failure, Result};
use object::read::macho::{FatArch, MachOFatFile32, MachOFatFile64};
use object::{Architecture, BinaryFormat, FileKind, Object, ObjectKind, ObjectSection, ReadCache, ReadRef};

pub use self::instructions::Use;
pub use self::names::{stem, unhashed};
pub use self::targets::{code_for, is_amd};

/// The error is what is wrong with the file, in the words of whichever parser met it.
type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

pub struct Binary {
    /// In the archive.
    pub path: String,
    pub format: BinaryFormat,
    /// As in an archive's name.
    pub arch: &'static str,
    pub is_program: bool,
    /// It has the entry point of a ggml backend.
    pub is_plugin: bool,
    /// The libraries that it cannot start without.
    pub needs: Vec<String>,
    /// The entries of its RUNPATH, RPATH or `LC_RPATH`.
    pub search: Vec<String>,
    /// It is an RPATH, which also serves the libraries that this one loads.
    pub search_is_inherited: bool,
    pub requirements: Vec<Requirement>,
    /// The instructions beyond the processor's oldest model, by ggml's name for their feature.
    pub features: BTreeMap<&'static str, Use>,
    pub instructions: u64,
    /// It asks the processor what it has.
    pub asks_processor: bool,
    /// ggml's CPU backend is compiled into it, whatever its name.
    pub has_cpu_backend: bool,
    pub gpu_targets: BTreeSet<String>,
    /// Why some GPU code could not be read.
    pub unread_gpu_code: Option<String>,
    pub has_metal_library: bool,
}

/// The oldest version of something that a binary loads on.
pub struct Requirement {
    /// `glibc`, `glibcxx`, `cxxabi`, `macos` or `windows`.
    pub of: &'static str,
    pub version: Vec<u32>,
    /// The symbol that sets it, if one does.
    pub symbol: Option<String>,
    pub library: Option<String>,
}

impl Binary {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }

    pub fn os(&self) -> &'static str {
        match self.format {
            BinaryFormat::Pe => "win",
            BinaryFormat::MachO => "macos",
            _ => "linux",
        }
    }

    pub fn platform(&self) -> String {
        format!("{}-{}", self.os(), self.arch)
    }

    pub(crate) fn is_for_this_machine(&self) -> bool {
        let arch = match std::env::consts::ARCH {
            "x86_64" => "x64",
            "aarch64" => "arm64",
            // Its own name for another processor is not known here, so the loader decides.
            _ => self.arch,
        };
        self.arch == arch && std::env::consts::OS.starts_with(self.os())
    }

    /// A library's name without its prefix, hash, version and extension.
    pub fn stem(&self) -> Option<&str> {
        stem(self.name())
    }

    /// The rest of a name such as `libggml-cpu-haswell.so`.
    pub fn backend(&self) -> Option<&str> {
        self.stem()?.strip_prefix("ggml-").filter(|name| !name.starts_with("base"))
    }

    /// The ISA level in a CPU plug-in's name.
    pub fn level(&self) -> Option<&str> {
        self.backend()?.strip_prefix("cpu-")
    }
}

/// `None` if the file is of no binary format. A universal file has one binary for each processor, and an
/// object file or GPU code has none.
pub fn read(path: &str, place: &Path) -> Result<Option<Vec<Binary>>> {
    slices(path, place, true).map_err(Failure::toolchain)
}

/// As [`read`], without the slow look at the code. A file that cannot be read has no binary.
pub(crate) fn read_headers(place: &Path) -> Vec<Binary> {
    slices(&place.to_string_lossy(), place, false).ok().flatten().unwrap_or_default()
}

fn slices(path: &str, place: &Path, reads_code: bool) -> Parsed<Option<Vec<Binary>>> {
    let data = ReadCache::new(File::open(place)?);
    let ranges = match FileKind::parse(&data) {
        Ok(FileKind::Elf32 | FileKind::Elf64 | FileKind::Pe32 | FileKind::Pe64)
        | Ok(FileKind::MachO32 | FileKind::MachO64) => vec![(0, place.metadata()?.len())],
        // A Java class starts with the same four bytes.
        Ok(FileKind::MachOFat32) if !path.ends_with(".class") => {
            MachOFatFile32::parse(&data)?.arches().iter().map(FatArch::file_range).collect()
        }
        Ok(FileKind::MachOFat64) => {
            MachOFatFile64::parse(&data)?.arches().iter().map(FatArch::file_range).collect()
        }
        _ => return Ok(None),
    };
    let mut binaries = Vec::new();
    for (offset, size) in ranges {
        let slice = data.range(offset, size);
        if !matches!(FileKind::parse(slice), Ok(FileKind::Archive)) {
            binaries.extend(one(path, slice, size, reads_code)?);
        }
    }
    Ok(Some(binaries))
}

fn one<'data>(path: &str, data: impl ReadRef<'data>, size: u64, reads_code: bool) -> Parsed<Option<Binary>> {
    let file = object::File::parse(data)?;
    let arch = match file.architecture() {
        Architecture::X86_64 => "x64",
        Architecture::Aarch64 => "arm64",
        Architecture::I386 => "x86",
        Architecture::Arm => "arm",
        Architecture::PowerPc64 => "ppc64",
        Architecture::S390x => "s390x",
        Architecture::Riscv64 => "riscv64",
        Architecture::LoongArch64 => "loong64",
        _ => return Ok(None),
    };
    if file.kind() == ObjectKind::Relocatable {
        return Ok(None);
    }
    let ranges: Vec<_> = file.sections().filter_map(|section| section.file_range()).collect();
    if ranges.is_empty() {
        return Err("it has no section headers".into());
    }
    if ranges.iter().any(|(start, length)| start.saturating_add(*length) > size) {
        return Err("it is cut short".into());
    }
    let mut binary = Binary {
        path: path.to_owned(),
        format: file.format(),
        arch,
        is_program: file.kind() == ObjectKind::Executable || file.section_by_name(".interp").is_some(),
        is_plugin: false,
        needs: Vec::new(),
        search: Vec::new(),
        search_is_inherited: false,
        requirements: Vec::new(),
        features: BTreeMap::new(),
        instructions: 0,
        asks_processor: false,
        has_cpu_backend: false,
        gpu_targets: BTreeSet::new(),
        unread_gpu_code: None,
        has_metal_library: file.section_by_name("__ggml_metallib").is_some(),
    };
    headers::read(&file, &mut binary)?;
    if !reads_code {
        return Ok(Some(binary));
    }
    instructions::scan(&file, &mut binary)?;
    // The backend's asserts name their file, even in a stripped binary.
    for texts in [".rodata", ".rdata", "__cstring"].into_iter().filter_map(|name| file.section_by_name(name))
    {
        binary.has_cpu_backend |= regex::bytes::regex!(r"ggml-cpu\.c\x00").is_match(texts.data()?);
    }
    binary.unread_gpu_code = gpu::read(&file, data, &mut binary.gpu_targets).err().map(|why| why.to_string());
    Ok(Some(binary))
}
