//! The CycloneDX 1.6 bill of materials of an archive.

use std::collections::BTreeSet;

use ggml_harness_reports::release::{Archive, Asset, Facts, Manifest};
use ggml_harness_vocabulary::{Failure, Result};
use serde_json::{Value, json};

use super::assemble::Assembly;
use super::licences::Package;

const BUNDLED: &str = "package:";

fn hashes(asset: &Asset) -> Value {
    json!([{ "alg": "SHA-256", "content": asset.sha256 }])
}

fn property(name: &str, value: &str) -> Value {
    json!([{ "name": format!("ggml-harness:{name}"), "value": value }])
}

/// It has no time, and its serial number comes from the archive's hash, so it is reproducible too.
pub fn of(manifest: &Manifest, archive: &Asset, assembly: &Assembly, facts: &Facts) -> Result<Value> {
    let mut components = Vec::new();
    if !assembly.builds.is_empty() {
        components.push(json!({
            "type": "library",
            "bom-ref": "ggml",
            "name": "ggml",
            "version": manifest.source.version.as_ref().unwrap_or(&manifest.tag),
            "description": manifest.source.description,
            "licenses": [{ "license": { "id": "MIT" } }],
            "properties": property("content-hash", &manifest.source.content_hash),
        }));
    }
    for Package { name, version } in &assembly.packages {
        components.push(json!({ "type": "library", "bom-ref": format!("{BUNDLED}{name}"), "name": name, "version": version }));
    }
    for (name, provider) in &facts.outside {
        let (id, properties) = (format!("outside:{name}"), property("supplied-by", &provider.to_string()));
        components.push(json!({ "type": "library", "bom-ref": id, "name": name, "properties": properties }));
    }
    let libraries: Vec<_> = components.iter().map(|component| component["bom-ref"].clone()).collect();
    for (path, place) in assembly.contents.files() {
        components.push(json!({ "type": "file", "name": path, "hashes": hashes(&Asset::of(place)?) }));
    }
    let hash = &archive.sha256;
    let serial =
        format!("{}-{}-8{}-8{}-{}", &hash[..8], &hash[8..12], &hash[12..15], &hash[15..18], &hash[18..30]);
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": format!("urn:uuid:{serial}"),
        "version": 1,
        "metadata": {
            "tools": { "components": [{ "type": "application", "name": "ggml-harness", "version": manifest.tool_version }] },
            "component": {
                "type": "library",
                "bom-ref": "archive",
                "name": archive.name,
                "version": manifest.tag,
                "hashes": hashes(archive),
            },
        },
        "components": components,
        "dependencies": [{ "ref": "archive", "dependsOn": libraries }],
    }))
}

/// The bundled packages that the bill of `archive`, in `folder`, lists.
pub fn packages(folder: &std::path::Path, archive: &Archive) -> Result<BTreeSet<Package>> {
    let bill: Value =
        serde_json::from_slice(&std::fs::read(folder.join(&archive.sbom.name))?).map_err(Failure::usage)?;
    let components = bill["components"].as_array().into_iter().flatten();
    let bundled = components.filter(|one| one["bom-ref"].as_str().is_some_and(|id| id.starts_with(BUNDLED)));
    bundled.map(|one| serde_json::from_value(one.clone()).map_err(Failure::usage)).collect()
}
