//! Follows a path one name at a time, through open folders. The kernel is never left to follow a link,
//! so a link that is swapped in meanwhile leads nowhere, and nothing outside the root is even looked up.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{fd::OwnedFd, unix::ffi::OsStringExt},
    path::{Component, Path, PathBuf},
};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, fstat, openat, readlinkat, statat};

use super::{
    Refusal,
    hidden::{Hidden, Identity, is_file, is_kernel_view},
};

const MAX_LINKS: usize = 40;
/// Each folder on the way is held open.
const MAX_DEPTH: usize = 100;

/// Never waits for a pipe's other end and never takes a terminal, should a file turn into one.
pub(super) const READ: OFlags = OFlags::RDONLY
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

/// Passing through a folder needs no right to list it.
#[cfg(target_os = "linux")]
const PASS: OFlags = READ.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASS: OFlags = READ.union(OFlags::DIRECTORY);

pub(super) struct Folder {
    pub handle: OwnedFd,
    pub identity: Identity,
    /// Absolute, with no link in it.
    pub path: PathBuf,
}

pub(super) struct OpenFile {
    pub file: File,
    pub size: u64,
}

pub(super) struct Walk<'a> {
    hidden: &'a Hidden,
    /// The root as the admin wrote it, which may differ from its real path.
    given_root: PathBuf,
    root: Folder,
    below: Vec<Folder>,
    pub links_followed: usize,
}

impl<'a> Walk<'a> {
    /// The way to the root is checked like any other, since the root may itself be in a hidden place.
    pub fn to_root(root: &Path, hidden: &'a Hidden) -> Result<Self, Refusal> {
        let no_root = |refusal| match refusal {
            Refusal::Io(error) => Refusal::NoRoot(error.kind()),
            other => other,
        };
        let real = root.canonicalize().map_err(|error| no_root(error.into()))?;
        let handle = rustix::fs::open("/", PASS, Mode::empty())?;
        let mut folder = Folder { identity: Identity::of(&fstat(&handle)?), handle, path: "/".into() };
        for name in real.iter().skip(1) {
            folder = folder.enter(name, hidden).map_err(no_root)?;
        }
        Ok(Self {
            hidden,
            given_root: std::path::absolute(root)?,
            root: folder,
            below: Vec::new(),
            links_followed: 0,
        })
    }

    /// Where the walk ended, or the folder of the file that it opened.
    pub fn folder(&self) -> &Folder {
        self.below.last().unwrap_or(&self.root)
    }

    /// Opens the file at `path`, or gives `None` if it is a folder.
    pub fn follow(&mut self, path: &Path) -> Result<Option<OpenFile>, Refusal> {
        let mut ahead = Vec::new();
        self.turn_to(path, &mut ahead)?;
        while let Some(name) = ahead.pop() {
            if name == ".." {
                if self.below.pop().is_none() && self.root.path.parent().is_some() {
                    return Err(Refusal::Outside);
                }
                continue;
            }
            let folder = self.folder();
            if self.hidden.hides_name(folder.identity, &name) {
                return Err(Refusal::Hidden);
            }
            match FileType::from_raw_mode(statat(&folder.handle, &name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode) {
                _ if self.links_followed > MAX_LINKS || self.below.len() > MAX_DEPTH => {
                    return Err(Refusal::TooDeep);
                }
                FileType::Directory => self.below.push(folder.enter(&name, self.hidden)?),
                FileType::Symlink => {
                    let target =
                        OsString::from_vec(readlinkat(&folder.handle, &name, Vec::new())?.into_bytes());
                    self.links_followed += 1;
                    self.turn_to(Path::new(&target), &mut ahead)?;
                }
                _ if !ahead.is_empty() => return Err(io::Error::from(io::ErrorKind::NotADirectory).into()),
                FileType::RegularFile => return folder.open_file(&name, self.hidden).map(Some),
                _ => return Err(Refusal::NotAFile),
            }
        }
        Ok(None)
    }

    /// Puts the names of `path` on top of those ahead. An absolute path starts again from the root.
    fn turn_to(&mut self, mut path: &Path, ahead: &mut Vec<OsString>) -> Result<(), Refusal> {
        if path.is_absolute() {
            let inside = path.strip_prefix(&self.root.path).or(path.strip_prefix(&self.given_root));
            path = inside.map_err(|_| Refusal::Outside)?;
            self.below.clear();
        }
        let names = path.components().rev().filter(|name| *name != Component::CurDir);
        ahead.extend(names.map(|name| name.as_os_str().to_owned()));
        Ok(())
    }
}

impl Folder {
    fn enter(&self, name: &OsStr, hidden: &Hidden) -> Result<Self, Refusal> {
        let (handle, stat) = self.open(name, PASS, hidden)?;
        Ok(Self { handle, identity: Identity::of(&stat), path: self.path.join(name) })
    }

    fn open_file(&self, name: &OsStr, hidden: &Hidden) -> Result<OpenFile, Refusal> {
        match self.open(name, READ, hidden)? {
            (handle, stat) if is_file(&stat) => {
                Ok(OpenFile { file: handle.into(), size: stat.st_size as u64 })
            }
            _ => Err(Refusal::NotAFile),
        }
    }

    /// What is judged is the thing that was opened, not its name a moment earlier.
    fn open(&self, name: &OsStr, flags: OFlags, hidden: &Hidden) -> Result<(OwnedFd, Stat), Refusal> {
        // Closing any descriptor of a database drops this process's locks on it, so a hidden file is
        // refused before it is opened, too.
        if hidden.hides_name(self.identity, name)
            || hidden.hides(&statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW)?)
        {
            return Err(Refusal::Hidden);
        }
        let handle = openat(&self.handle, name, flags, Mode::empty())?;
        let stat = fstat(&handle)?;
        let is_mounted = Identity::of(&stat).device != self.identity.device;
        match hidden.hides(&stat) || is_mounted && is_kernel_view(&handle)? {
            true => Err(Refusal::Hidden),
            false => Ok((handle, stat)),
        }
    }
}
