//! Enforces the dependencies between crates that docs/architecture.md shows.

use std::collections::{BTreeMap, BTreeSet};

use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, Package, PackageId};

/// Stands for every crate in `crates/connectors`.
const CONNECTORS: &str = "connectors";

/// A crate may depend on those listed for it, and on whatever those may depend on.
const ALLOWED_DEPENDENCIES: &[(&str, &[&str])] = &[
    ("common", &[]),
    ("api", &["common"]),
    ("store", &["common"]),
    ("log", &["common"]),
    ("script", &["common"]),
    ("connector", &["api"]),
    (CONNECTORS, &["connector"]),
    ("pipeline", &["connector", "script", "store", "log"]),
    ("docflume", &["pipeline", CONNECTORS]),
    ("server", &["docflume"]),
    ("client", &["api"]),
    ("cli", &["server", "client"]),
];
/// The only dependency of one connector on another.
const SHARED_BUCKETS: (&str, &str) = ("docflume-files", "docflume-object-storage");

fn read_metadata() -> Metadata {
    MetadataCommand::new()
        .other_options(["--locked".into(), "--filter-platform=host-tuple".into()])
        .exec()
        .unwrap()
}

/// Returns the name of the directory in `crates` that contains `package`, or `None` if it is elsewhere.
fn get_layer<'a>(metadata: &Metadata, package: &'a Package) -> Option<&'a str> {
    package
        .manifest_path
        .strip_prefix(metadata.workspace_root.join("crates"))
        .ok()?
        .iter()
        .next()
}

fn is_allowed(layer: &str, dependency_layer: &str) -> bool {
    let entry = ALLOWED_DEPENDENCIES.iter().find(|(name, _)| *name == layer);
    let (_, allowed_layers) = entry.unwrap_or_else(|| panic!("add crates/{layer} to ALLOWED_DEPENDENCIES"));
    allowed_layers
        .iter()
        .any(|allowed| *allowed == dependency_layer || is_allowed(allowed, dependency_layer))
}

/// Returns the names of all packages that are built for `package`, without those of its tests.
fn list_transitive_dependencies(metadata: &Metadata, package: &PackageId) -> BTreeSet<String> {
    let graph = metadata.resolve.as_ref().unwrap();
    let mut names = BTreeMap::new();
    let mut unvisited = vec![package];
    while let Some(id) = unvisited.pop() {
        for dependency in &graph[id].deps {
            let is_built = dependency
                .dep_kinds
                .iter()
                .any(|usage| usage.kind != DependencyKind::Development);
            if is_built
                && names
                    .insert(&dependency.pkg, metadata[&dependency.pkg].name.to_string())
                    .is_none()
            {
                unvisited.push(&dependency.pkg);
            }
        }
    }
    names.into_values().collect()
}

#[test]
fn crates_depend_only_on_allowed_layers() {
    let metadata = read_metadata();
    let mut checked_layers = BTreeSet::new();
    for package in metadata.workspace_packages() {
        let Some(layer) = get_layer(&metadata, package) else {
            continue;
        };
        checked_layers.insert(layer);
        for other in metadata.workspace_packages() {
            let is_dependency = package
                .dependencies
                .iter()
                .any(|dependency| dependency.name == *other.name);
            if !is_dependency || (package.name.as_str(), other.name.as_str()) == SHARED_BUCKETS {
                continue;
            }
            let is_valid = get_layer(&metadata, other).is_some_and(|other_layer| is_allowed(layer, other_layer));
            assert!(is_valid, "{} may not depend on {}", package.name, other.name);
        }
    }
    assert_eq!(
        checked_layers,
        ALLOWED_DEPENDENCIES.iter().map(|(layer, _)| *layer).collect()
    );
}

#[test]
fn only_the_pipeline_and_the_crates_above_it_link_both_redb_and_boa() {
    let metadata = read_metadata();
    for package in metadata.workspace_packages() {
        let Some(layer) = get_layer(&metadata, package) else {
            continue;
        };
        let dependencies = list_transitive_dependencies(&metadata, &package.id);
        for (library, owner) in [("redb", "store"), ("boa_engine", "script")] {
            let is_expected = layer == owner || is_allowed(layer, owner);
            assert_eq!(
                dependencies.contains(library),
                is_expected,
                "{} and {library}",
                package.name
            );
        }
    }
}

/// The server's build script builds the studio with npm.
#[test]
fn only_the_server_has_a_build_script() {
    let metadata = read_metadata();
    let mut packages = metadata.workspace_packages();
    packages.retain(|package| package.targets.iter().any(|target| target.is_custom_build()));
    let names: Vec<_> = packages.iter().map(|package| package.name.as_str()).collect();
    assert_eq!(names, ["docflume-server"]);
}
