//! What a sandbox sees of the host: the system, read-only, less the gateway's own data.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use aihummer_runtime::Setup;

use super::settings::{self, FOLDERS};
use crate::program::find_program;

pub(super) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Of /etc, only what programs need to find their libraries and fonts.
const SYSTEM: [&str; 11] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/matplotlibrc",
    "/etc/mime.types",
];

#[derive(Clone, PartialEq, Eq)]
pub(super) struct View {
    folders: Vec<PathBuf>,
    data_dir: PathBuf,
    private_files: Vec<PathBuf>,
}

impl View {
    pub fn of(setup: &Setup) -> Self {
        Self {
            folders: settings::folders(setup.settings.text(&FOLDERS)).collect(),
            data_dir: setup.data_dir.clone(),
            private_files: setup.private_files.clone(),
        }
    }

    /// The sandbox's PATH.
    pub fn path(&self) -> OsString {
        let own = self.folders.iter().map(|folder| folder.join("bin"));
        env::join_paths(own.chain(env::split_paths(SYSTEM_PATH))).unwrap_or_default()
    }

    pub fn has_program(&self, name: &str) -> bool {
        find_program(name, self.path()).is_some()
    }

    /// As arguments of bubblewrap.
    pub fn mounts(&self) -> Result<Vec<OsString>, String> {
        let data_dir = resolve(&self.data_dir)?;
        let mut arguments: Vec<OsString> = Vec::new();
        // Each place in the sandbox, with the real place that it shows.
        let mut shown = Vec::new();
        for place in SYSTEM.map(Path::new) {
            match fs::canonicalize(place) {
                Ok(real) if real != place && real.starts_with("/usr") => {
                    arguments.extend(["--symlink".into(), real.into(), place.into()]);
                }
                Ok(real) => shown.push((place, real)),
                Err(_) => {}
            }
        }
        for folder in &self.folders {
            let real = resolve(folder)?;
            if real.starts_with(&data_dir) || settings::is_reserved(&real) {
                let folder = folder.display();
                return Err(format!("{folder}, in {}, is a place that code may not see", FOLDERS.key));
            }
            shown.push((folder, real));
        }

        let private = self.private_folders(data_dir);
        let mut hidden = Vec::new();
        for (place, real) in shown {
            let inside = private.iter().filter_map(|folder| folder.strip_prefix(&real).ok());
            hidden.extend(inside.map(|rest| place.join(reachable_part(&real, rest))));
            arguments.extend(["--ro-bind".into(), real.into(), place.into()]);
        }
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        for folder in &hidden {
            arguments.extend(["--tmpfs".into(), folder.into(), "--remount-ro".into(), folder.into()]);
        }
        Ok(arguments)
    }

    /// A private file takes its whole folder along, as journals and copies appear beside it at any time.
    fn private_folders(&self, data_dir: PathBuf) -> Vec<PathBuf> {
        // The admin may have moved a part of the data elsewhere, and left a link.
        let entries = fs::read_dir(&data_dir).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        (links.map(|link| link.path()).chain(self.private_files.iter().cloned()))
            .flat_map(fs::canonicalize)
            .filter_map(|real| if real.is_dir() { Some(real) } else { real.parent().map(Path::to_owned) })
            .chain([data_dir])
            .collect()
    }
}

/// The sandbox's user can mount nothing behind a folder that is closed to it, so that folder is covered instead.
fn reachable_part<'a>(base: &Path, rest: &'a Path) -> &'a Path {
    let is_closed =
        |part: &&Path| !base.join(part).metadata().is_ok_and(|folder| folder.permissions().mode() & 1 != 0);
    let covers_enough = |part: &&Path| rustix::process::geteuid().is_root() && is_closed(part);
    rest.ancestors().filter(covers_enough).last().unwrap_or(rest)
}

fn resolve(folder: &Path) -> Result<PathBuf, String> {
    fs::canonicalize(folder).map_err(|error| format!("{} cannot be opened: {error}", folder.display()))
}
