//! Where the machine code of each source line starts, from a library's debug information.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ggml_harness_vocabulary::{During, Failure, Result};
use gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection, SectionKind};

use super::{Line, Site};
use crate::source::Tree;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The rows of one line.
#[derive(Default)]
struct Rows {
    statements: Vec<u32>,
    /// The compiler may move these ahead of a branch, so they serve only a line that starts no statement.
    others: Vec<u32>,
}

/// The addresses at which each line of `tree` is entered. Empty without debug information.
pub(super) fn read(library: &Path, tree: &Tree) -> Result<Vec<(u32, Site)>> {
    let cannot = || format!("cannot read the line table of {}", library.display());
    let bytes = std::fs::read(library).during(cannot)?;
    let file = object::File::parse(&*bytes).map_err(Failure::toolchain).during(cannot)?;
    let rows = rows(&file, tree).map_err(Failure::toolchain).during(cannot)?;
    // The compiler names the parts and clones of a function by what it adds after a dot.
    let whole = |name: &str| Arc::from(name.split('.').next().unwrap_or(name));
    let symbols: BTreeMap<u64, Arc<str>> =
        file.symbol_map().symbols().iter().map(|it| (it.address(), whole(it.name()))).collect();
    let mut table = Vec::new();
    for ((file, number), Rows { statements, others }) in rows {
        for address in if statements.is_empty() { others } else { statements } {
            let symbol = symbols.range(..=u64::from(address)).next_back().map(|(_, it)| it.clone());
            let line = Line { file: file.to_owned(), number };
            table.push((address, Site { line, symbol: symbol.unwrap_or_default() }));
        }
    }
    Ok(table)
}

fn rows<'t>(file: &object::File, tree: &'t Tree) -> gimli::Result<BTreeMap<(&'t str, u32), Rows>> {
    let dwarf = Dwarf::load(|id| {
        let section = file.section_by_name(id.name());
        let plain = section.and_then(|it| it.compressed_data().ok());
        let plain = plain.filter(|it| it.format == object::CompressionFormat::None);
        gimli::Result::Ok(Reader::new(plain.map_or(&[], |it| it.data), LittleEndian))
    })?;
    let code = file.sections().filter(|it| it.kind() == SectionKind::Text);
    let code = Vec::from_iter(code.map(|it| it.address()..it.address() + it.size()));
    let (mut found, mut headers) = (BTreeMap::<_, Rows>::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let Some(program) = unit.line_program.clone() else { continue };
        let name_of = |index| {
            let (header, text) = (program.header(), |it| dwarf.attr_string(&unit, it).ok());
            let entry = header.file(index)?;
            let folder = entry.directory(header).and_then(text).map(|it| it.to_string_lossy());
            name_in(
                tree,
                &Path::new(&*folder.unwrap_or_default()).join(&*text(entry.path_name())?.to_string_lossy()),
            )
        };
        let names = Vec::from_iter((0..=program.header().file_names().len() as u64).map(name_of));
        // The linker leaves the rows of a function that it has dropped, and starts them at address 0.
        let (mut rows, mut is_kept) = (program.rows(), None);
        while let Some((_, row)) = rows.next_row()? {
            let is_code = *is_kept.get_or_insert_with(|| code.iter().any(|it| it.contains(&row.address())));
            if row.end_sequence() {
                is_kept = None;
            } else if let (true, Some(Some(name)), Some(line), Ok(address)) =
                (is_code, names.get(row.file_index() as usize), row.line(), u32::try_from(row.address()))
            {
                let of_line = found.entry((*name, line.get() as u32)).or_default();
                if row.is_stmt() { &mut of_line.statements } else { &mut of_line.others }.push(address);
            }
        }
    }
    Ok(found)
}

/// The file of `tree` that `path` ends with. A build names it from wherever its own copy was.
fn name_in<'t>(tree: &'t Tree, path: &Path) -> Option<&'t str> {
    let mut parts = Vec::new();
    for part in path.to_str()?.split('/').filter(|it| !matches!(*it, "." | "")) {
        match part {
            ".." => parts.truncate(parts.len().saturating_sub(1)),
            _ => parts.push(part),
        }
    }
    (0..parts.len()).find_map(|start| Some(tree.0.get_key_value(&parts[start..].join("/"))?.0.as_str()))
}
