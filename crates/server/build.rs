//! Locates or builds the studio, which the binary embeds.
//!
//! A debug build reads `studio-ui/dist` at run time, so that work on the studio needs no Rust build. A release build
//! builds the studio from source, so that `cargo install` never embeds a missing or stale one.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// The inputs of the studio's build, relative to the repository.
const STUDIO_SOURCES: [&str; 6] = [
    "package.json",
    "package-lock.json",
    "studio-ui/index.html",
    "studio-ui/vite.config.ts",
    "studio-ui/src",
    "crates/script/docflume.d.ts",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let repository = Path::new(&get_cargo_variable("CARGO_MANIFEST_DIR")).join("../..");
    let studio_directory = if get_cargo_variable("PROFILE") == "release" {
        let output_directory = PathBuf::from(get_cargo_variable("OUT_DIR")).join("studio");
        build_studio(&repository, &output_directory);
        output_directory
    } else {
        repository.join("studio-ui/dist")
    };
    println!("cargo::rustc-env=DOCFLUME_STUDIO={}", studio_directory.display());
}

fn get_cargo_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|error| panic!("cannot read the environment variable {name}: {error}"))
}

fn build_studio(repository: &Path, output_directory: &Path) {
    for source in STUDIO_SOURCES {
        println!("cargo::rerun-if-changed=../../{source}");
    }
    if run_npm(repository, &["--version"]).is_err() {
        println!("cargo::warning=npm is missing, so the binary will have no studio");
        return;
    }
    let output_directory = output_directory.to_string_lossy();
    let install_arguments = ["install", "--include=dev", "--no-save", "--no-audit", "--no-fund"];
    let build_arguments = ["run", "build", "--", "--emptyOutDir", "--outDir", &output_directory];
    for arguments in [install_arguments.as_slice(), build_arguments.as_slice()] {
        let result = run_npm(repository, arguments);
        assert!(result.is_ok_and(|status| status.success()), "npm {arguments:?} failed");
    }
}

fn run_npm(repository: &Path, arguments: &[&str]) -> io::Result<ExitStatus> {
    Command::new("npm").args(arguments).current_dir(repository).status()
}
