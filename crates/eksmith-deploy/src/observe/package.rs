//! The drainer's package on this machine.

use std::io::ErrorKind;
use std::path::PathBuf;

use eksmith_core::cfn::names;
use eksmith_core::facts::Package;

use crate::{Error, Result};

const PACKAGE: &str = "eksmith-drainer.zip";

/// The package at this path, or else the one that came with eksmith.
pub(super) async fn find(named: Option<PathBuf>) -> Result<Option<Package>> {
    for path in named.map_or_else(shipped_packages, |path| vec![path]) {
        match tokio::fs::read(&path).await {
            Ok(bytes) => {
                // A saved plan may be applied from another directory.
                let path = std::path::absolute(&path).unwrap_or(path);
                return Ok(Some(Package { path, key: format!("{}.zip", names::digest(bytes, 64)) }));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::Failed(format!("cannot read {}: {error}", path.display()))),
        }
    }
    Ok(None)
}

/// Where a release archive has the package, and where a wheel does.
fn shipped_packages() -> Vec<PathBuf> {
    let executable = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
    let folder = executable.as_deref().and_then(|path| path.parent());
    folder
        .iter()
        .flat_map(|folder| [folder.join(PACKAGE), folder.join("../share/eksmith").join(PACKAGE)])
        .collect()
}
