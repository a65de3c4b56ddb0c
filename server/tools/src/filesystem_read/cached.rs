//! Reads that need no thread of their own: a plain file, in a folder that was walked a moment ago, when
//! the kernel can answer from memory. It never refuses; whatever it does not serve goes to the walk.

use std::{
    collections::HashMap,
    io::IoSliceMut,
    os::fd::OwnedFd,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::RwLock;
use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, fstat, fstatfs, openat2},
    io::{ReadWriteFlags, preadv2},
};
use serde_json::Value;

use super::{
    Part,
    hidden::{Hidden, Identity, is_file},
    text,
    walk::{READ, Walk},
};

const TRUSTED_FOR: Duration = Duration::from_secs(1);
const MAX_FOLDERS: usize = 1024;
/// Decoding more would keep other calls waiting.
const MAX_BYTES: u64 = 64 << 10;
/// ext4, XFS, Btrfs, tmpfs, overlayfs and F2FS. Elsewhere, opening a file may wait for a server.
const LOCAL_FILE_SYSTEMS: [u32; 6] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010];

/// By the folder's part of the path, as callers write it.
#[derive(Default)]
pub(super) struct Cached(RwLock<HashMap<String, Arc<Walked>>>);

struct Walked {
    /// The setting's value at the time.
    root: String,
    path: PathBuf,
    identity: Identity,
    hidden: Arc<Hidden>,
    at: Instant,
}

impl Cached {
    /// Takes a walk that has opened the file at `path`.
    pub fn remember(&self, root: &str, path: &str, walk: &Walk, hidden: &Arc<Hidden>) {
        let (folder, (written, _)) = (walk.folder(), split(path));
        let is_local =
            || fstatfs(&folder.handle).is_ok_and(|found| LOCAL_FILE_SYSTEMS.contains(&(found.f_type as u32)));
        // With a link or a trailing `/.`, the walk did not end in the folder that was written.
        if walk.links_followed > 0 || !is_plain_name(split(path).1) || !is_local() {
            return;
        }
        let (path, identity) = (folder.path.clone(), folder.identity);
        let walked = Walked { root: root.into(), path, identity, hidden: hidden.clone(), at: Instant::now() };
        let mut folders = self.0.write();
        if folders.len() >= MAX_FOLDERS {
            folders.clear();
        }
        folders.insert(written.into(), Arc::new(walked));
    }

    pub fn read(&self, root: &str, path: &str, part: Part) -> Option<Value> {
        let (written, name) = split(path);
        let folder = self.0.read().get(written)?.clone();
        let is_current = folder.root == root && folder.at.elapsed() < TRUSTED_FOR;
        if !is_current || !is_plain_name(name) || folder.hidden.hides_name(folder.identity, name.as_ref()) {
            return None;
        }
        let path = folder.path.join(name);
        let open = |flags| -> Option<(OwnedFd, u64)> {
            let from_memory = ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
            let handle = openat2(CWD, &path, flags, Mode::empty(), from_memory).ok()?;
            let stat = fstat(&handle).ok()?;
            let is_plain =
                is_file(&stat) && stat.st_nlink == 1 && Identity::of(&stat).device == folder.identity.device;
            let size = stat.st_size as u64;
            (is_plain && size <= MAX_BYTES && !folder.hidden.hides(&stat)).then_some((handle, size))
        };
        // A look first, because merely opening a pipe or a device has effects.
        open(OFlags::PATH | OFlags::CLOEXEC)?;
        let (file, size) = open(READ)?;
        let read_at = |buffer: &mut [u8], offset| {
            match preadv2(&file, &mut [IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT)? {
                // Some kernels say this when they mean that they would have to wait.
                0 => Err(std::io::ErrorKind::WouldBlock.into()),
                count => Ok(count),
            }
        };
        text::page(read_at, size, part).ok()
    }
}

/// The folder with its last `/`, and the name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
}
