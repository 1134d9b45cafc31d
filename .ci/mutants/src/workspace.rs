//! Builds the simulator once, from a copy of the workspace that holds every mutant.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::conditions;

/// The sources that are mutated.
const CRATES: [&str; 2] = ["impl/core/src", "impl/node/src"];

/// One condition, forced one way.
pub struct Mutant {
    /// The value of `MUTANT` that turns it on.
    pub switch: String,
    pub file: PathBuf,
    /// Its place and its change, for people.
    pub title: String,
    /// Names it even after other lines of its file have changed.
    pub key: String,
}

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Every file that git does not ignore, committed or not.
fn read(root: &Path) -> Result<Files> {
    let arguments = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let listed = Command::new("git").args(arguments).current_dir(root).output()?;
    ensure!(listed.status.success(), "git cannot list the files in {}", root.display());
    let names = String::from_utf8(listed.stdout)?;
    let names = names.split('\0').filter(|name| root.join(name).is_file());
    names.map(|name| Ok((name.into(), fs::read(root.join(name))?))).collect()
}

fn mutate(files: &mut Files) -> Result<Vec<Mutant>> {
    let (mut sources, mut for_tests) = (Vec::new(), Vec::new());
    for (file, bytes) in files.iter().filter(|(file, _)| {
        CRATES.iter().any(|folder| file.starts_with(folder))
            && file.extension().is_some_and(|extension| extension == "rs")
    }) {
        let source = String::from_utf8(bytes.clone())?;
        let found = conditions::find(&source).with_context(|| file.display().to_string())?;
        let is_root = file.ends_with("mod.rs") || file.ends_with("lib.rs");
        let folder = if is_root { file.with_file_name("") } else { file.with_extension("") };
        for_tests.extend(found.test_modules.iter().map(|name| folder.join(name)));
        sources.push((file.clone(), source, found.conditions));
    }
    sources
        .retain(|(file, ..)| !for_tests.iter().any(|it| file.with_extension("").starts_with(it)));

    let (mut mutants, mut count) = (Vec::new(), 0);
    for (file, source, found) in sources {
        for (index, condition) in found.iter().enumerate() {
            let (path, line, text) = (file.display(), condition.line, &condition.text);
            let nth = found[..index].iter().filter(|earlier| earlier.text == *text).count();
            mutants.extend([true, false].map(|forced| Mutant {
                switch: format!("{}={forced}", count + index),
                file: file.clone(),
                title: format!("{path}:{line}: `{text}` forced {forced}"),
                key: format!("{path} {forced} {nth} {text}"),
            }));
        }
        files.insert(file, conditions::rewrite(&source, &found, count).into());
        count += found.len();
    }
    for folder in CRATES.map(Path::new) {
        let switch = format!("{}const CONDITIONS: usize = {count};\n", include_str!("switch.rs"));
        files.insert(folder.join("mutant.rs"), switch.into());
        let root = files.get_mut(&folder.join("lib.rs"));
        root.with_context(|| format!("{} has no lib.rs", folder.display()))?
            .extend(b"mod mutant;\n");
    }
    Ok(mutants)
}

fn remove_others(copy: &Path, folder: &Path, files: &Files) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_others(copy, &entry.path(), files)?;
        } else if !files.contains_key(entry.path().strip_prefix(copy)?) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Writes the copy to `scratch/workspace`. A file that is as it should be is left, so that cargo
/// does not build it again.
pub fn copy(root: &Path, scratch: &Path) -> Result<Vec<Mutant>> {
    let (mut files, copy) = (read(root)?, scratch.join("workspace"));
    let mutants = mutate(&mut files)?;
    for (file, bytes) in &files {
        let path = copy.join(file);
        if fs::read(&path).ok().as_ref() != Some(bytes) {
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(path, bytes)?;
        }
    }
    remove_others(&copy, &copy, &files)?;
    Ok(mutants)
}

/// Builds the copy in `scratch/target`, and gives the simulator's path.
pub fn build(scratch: &Path, profile: &str) -> Result<PathBuf> {
    let target = scratch.join("target");
    let built = Command::new("cargo")
        .args([
            "build",
            "--locked",
            "--workspace",
            "--bin",
            "stackwright-sim",
            "--profile",
            profile,
        ])
        .current_dir(scratch.join("workspace"))
        .env("CARGO_TARGET_DIR", &target)
        // Otherwise cargo would add the copy's flags to those of the workspace around it.
        .env("RUSTFLAGS", "--cfg madsim")
        .status()?;
    ensure!(built.success(), "the copy in {} does not build", scratch.display());
    Ok(target.join(if profile == "dev" { "debug" } else { profile }).join("stackwright-sim"))
}
