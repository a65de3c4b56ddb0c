//! What no root may expose. Places are known by device and inode, so another name for one, such as a
//! bind mount or a hard link, is hidden too.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use rustix::fs::{FileType, Stat};

use super::AGENT_FILES;

const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub device: u64,
    inode: u64,
}

impl Identity {
    pub fn of(stat: &Stat) -> Self {
        Self { device: stat.st_dev as _, inode: stat.st_ino as _ }
    }

    fn at(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self::of(&rustix::fs::stat(path.as_ref())?))
    }
}

pub(super) struct Hidden {
    data_dir: PathBuf,
    data: Identity,
    /// Folders, each with the start of the names that are private in it.
    prefixes: Vec<(Identity, OsString)>,
    places: HashSet<Identity>,
    /// The data folder's files that have a second name, or `None` if it could not be searched.
    linked: OnceLock<Option<HashSet<Identity>>>,
}

impl Hidden {
    pub fn survey(data_dir: &Path, private_files: &[PathBuf]) -> io::Result<Self> {
        let mut places: HashSet<_> = SYSTEM_FOLDERS.iter().flat_map(Identity::at).collect();
        // Links are followed: the admin may have moved a part of the data to another disk.
        places.extend(own_entries(data_dir)?.iter().flat_map(Identity::at));
        let mut prefixes = Vec::new();
        for given in private_files {
            for file in [std::path::absolute(given), fs::canonicalize(given)].into_iter().flatten() {
                if let (Some(Ok(folder)), Some(name)) = (file.parent().map(Identity::at), file.file_name()) {
                    prefixes.push((folder, name.to_owned()));
                }
            }
            for companion in ["", "-wal", "-shm", "-journal"] {
                places.extend(Identity::at([given.as_os_str(), companion.as_ref()].join(OsStr::new(""))));
            }
        }
        Ok(Self {
            data_dir: data_dir.into(),
            data: Identity::at(data_dir)?,
            prefixes,
            places,
            linked: OnceLock::new(),
        })
    }

    /// Asked before the name is looked up, so that the answer does not tell whether it exists.
    pub fn hides_name(&self, folder: Identity, name: &OsStr) -> bool {
        let starts_with = |prefix: &OsStr| name.as_encoded_bytes().starts_with(prefix.as_encoded_bytes());
        folder == self.data && name != AGENT_FILES
            || self.prefixes.iter().any(|(private, prefix)| *private == folder && starts_with(prefix))
    }

    /// For a file with several names, this searches the data folder.
    pub fn hides(&self, stat: &Stat) -> bool {
        let identity = Identity::of(stat);
        let is_linked = || {
            self.linked
                .get_or_init(|| self.find_linked().ok())
                .as_ref()
                .is_none_or(|all| all.contains(&identity))
        };
        self.places.contains(&identity) || is_file(stat) && stat.st_nlink > 1 && is_linked()
    }

    /// The data folder can be passed through, to reach `agent-files`, but no listing points to it.
    pub fn is_data_folder(&self, stat: &Stat) -> bool {
        Identity::of(stat) == self.data
    }

    fn find_linked(&self) -> io::Result<HashSet<Identity>> {
        let mut linked = HashSet::new();
        let mut waiting = own_entries(&self.data_dir)?;
        waiting = waiting.iter().flat_map(fs::canonicalize).collect();
        while let Some(path) = waiting.pop() {
            let visited = fs::symlink_metadata(&path).and_then(|metadata| {
                if metadata.is_dir() {
                    waiting.extend(entries(&path)?);
                } else if metadata.nlink() > 1 {
                    linked.insert(Identity { device: metadata.dev(), inode: metadata.ino() });
                }
                Ok(())
            });
            visited
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        Ok(linked)
    }
}

pub(super) fn is_file(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile
}

/// Whether the kernel makes up this file system's files, wherever it is mounted.
#[cfg(target_os = "linux")]
pub(super) fn is_kernel_view(opened: impl std::os::fd::AsFd) -> io::Result<bool> {
    // proc, sysfs, devpts, cgroup, cgroup2, debugfs, tracefs, securityfs, configfs, bpf, efivarfs, pstore.
    const KINDS: [u32; 12] = [
        0x9fa0,
        0x6265_6572,
        0x1cd1,
        0x27_e0eb,
        0x6367_7270,
        0x6462_6720,
        0x7472_6163,
        0x7363_6673,
        0x6265_6570,
        0xcafe_4a11,
        0xde5e_81e4,
        0x6165_676c,
    ];
    Ok(KINDS.contains(&(rustix::fs::fstatfs(opened)?.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_kernel_view(_opened: impl std::os::fd::AsFd) -> io::Result<bool> {
    Ok(false)
}

/// `lost+found` is there when the data folder is a disk of its own, and only the superuser may open it.
fn own_entries(data_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut own = entries(data_dir)?;
    own.retain(|path| !path.ends_with(AGENT_FILES) && !path.ends_with("lost+found"));
    Ok(own)
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}
