//! `dlock install`: puts this binary where an application's container, or kubectl, finds it.

use std::{
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process,
};

use super::{
    exit::{Code, Failure},
    output,
};

pub fn run(dir: &Path) -> Result<(), Failure> {
    install(dir).map_err(|error| {
        Failure::new(Code::Failed, format!("cannot install in {}: {error}. Name a writable directory", dir.display()))
    })?;
    output::print(dir.join("dlock").display())
}

fn install(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    replace(dir, "dlock", |draft| {
        fs::copy(env::current_exe()?, draft)?;
        // The application's container may run as another user.
        fs::set_permissions(draft, Permissions::from_mode(0o755))
    })?;
    replace(dir, "kubectl-lock", |draft| symlink("dlock", draft))
}

/// Replaces a file in one step, which also works while the old one is running.
fn replace(dir: &Path, name: &str, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = dir.join(format!(".{name}.{}", process::id()));
    write(&draft).and_then(|()| fs::rename(&draft, dir.join(name))).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}
