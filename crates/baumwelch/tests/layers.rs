//! Imports run one way: between the layers, and between the files of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each may use only those before it.
const LAYERS: [&str; 16] = [
    "error",
    "limits",
    "matrix",
    "atomic",
    "exec",
    "math",
    "data",
    "params",
    "emission",
    "dynamics",
    "engine",
    "model",
    "plain",
    "inference",
    "train",
    "uncertainty",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// For each file, as its path of modules, the paths that its `use` lines begin with.
fn imports() -> BTreeMap<Vec<String>, Vec<Vec<String>>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let of_file = |path: PathBuf| {
        let module = path.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<String> = module.iter().map(|part| part.to_str().unwrap().into()).collect();
        let text = std::fs::read_to_string(path).unwrap();
        let used = text.lines().filter_map(|line| {
            let mut parts =
                line.strip_prefix("use ")?.trim_end_matches(';').split("::").map(String::from);
            let base = match &parts.next()?[..] {
                "crate" => &[][..],
                "super" => &module[..module.len() - 1],
                _ => return None,
            };
            Some(base.iter().cloned().chain(parts).collect())
        });
        (module.clone(), used.collect())
    };
    sources(&root).into_iter().filter(|path| !path.ends_with("lib.rs")).map(of_file).collect()
}

#[test]
fn a_layer_uses_only_those_below_it() {
    let rank = |name: &str| {
        LAYERS
            .iter()
            .position(|&layer| layer == name)
            .unwrap_or_else(|| panic!("{name} is no layer"))
    };
    for (file, used) in imports() {
        used.iter()
            .for_each(|used| assert!(rank(&used[0]) <= rank(&file[0]), "{file:?} uses {used:?}"));
    }
}

#[test]
fn the_files_and_folders_in_a_folder_form_no_circle() {
    // An import is an edge between the two entries of the deepest folder that holds both ends.
    let mut edges = Vec::new();
    for (file, used) in imports() {
        for used in used {
            let depth = file.iter().zip(&used).take_while(|(a, b)| a == b).count();
            edges.extend(
                file.get(..=depth)
                    .zip(used.get(..=depth))
                    .map(|(from, to)| (from.to_vec(), to.to_vec())),
            );
        }
    }
    assert!(edges.len() > 100);
    while let Some(leaf) =
        edges.iter().map(|edge| edge.1.clone()).find(|to| edges.iter().all(|edge| edge.0 != *to))
    {
        edges.retain(|edge| edge.1 != leaf);
    }
    edges.sort();
    edges.dedup();
    assert!(edges.is_empty(), "{edges:#?}");
}
