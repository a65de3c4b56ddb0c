//! Where pages come from: the binary, or a folder that nothing may lead out of.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt},
};
use include_dir::include_dir;
use rustix::fs::OFlags;

static MANUAL: [(&str, include_dir::Dir); 2] = [
    ("en", include_dir!("$CARGO_MANIFEST_DIR/../../share/docs/en")),
    ("ru", include_dir!("$CARGO_MANIFEST_DIR/../../share/docs/ru")),
];

const MAX_FILE_MB: u64 = 8;
const MAX_FOLDER_MB: u64 = 256;
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 32;

/// A page's file as it was when listed. Two equal listings mean that nothing has changed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Listed {
    pub path: String,
    size: u64,
    /// The inode and its change time, which unlike the modification time no copy can preserve.
    version: (u64, i64, i64),
}

/// A path, and the reason that it was left out.
pub(super) type Skipped = (String, String);

pub(super) enum Source {
    Manual,
    Folder(Dir),
}

impl Source {
    pub fn open(folder: &str) -> io::Result<Self> {
        match folder {
            "" => Ok(Self::Manual),
            _ => Dir::open_ambient_dir(folder, ambient_authority()).map(Self::Folder),
        }
    }

    /// The pages, sorted by path, and what was left out.
    pub fn list(&self) -> io::Result<(Vec<Listed>, Vec<Skipped>)> {
        let mut walk = Walk::default();
        match self {
            Self::Manual => {
                let listed = |(path, _)| Listed { path, size: 0, version: Default::default() };
                walk.files.extend(manual_pages().map(listed));
            }
            Self::Folder(root) => walk.visit_all(root)?,
        }
        walk.files.sort();
        walk.skipped.sort();
        Ok((walk.files, walk.skipped))
    }

    pub fn read(&self, file: &Listed) -> io::Result<String> {
        let mut bytes = Vec::new();
        match self {
            Self::Manual => {
                bytes.extend(manual_pages().filter(|page| page.0 == file.path).flat_map(|page| page.1))
            }
            Self::Folder(_) if file.size > MAX_FILE_MB << 20 => {
                return Err(io::Error::other(format!("it is larger than {MAX_FILE_MB} MB")));
            }
            Self::Folder(root) => {
                // It may have become a pipe since it was listed.
                let flags = OFlags::NONBLOCK.bits() as i32;
                let opened = root.open_with(&file.path, OpenOptions::new().read(true).custom_flags(flags))?;
                opened.take(MAX_FILE_MB << 20).read_to_end(&mut bytes)?;
            }
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
            _ => Err(io::Error::other("it is not UTF-8 text")),
        }
    }
}

fn manual_pages() -> impl Iterator<Item = (String, &'static [u8])> {
    MANUAL.iter().flat_map(|(lang, folder)| {
        let pages = folder.files().filter(|file| is_markdown(file.path()));
        pages.map(move |file| (format!("{lang}/{}", file.path().display()), file.contents()))
    })
}

/// The path without its Markdown extension, if it has one.
pub(super) fn without_extension(path: &str) -> &str {
    path.rsplit_once('.').filter(|_| is_markdown(Path::new(path))).map_or(path, |(name, _)| name)
}

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| ["md", "mdx", "markdown"].iter().any(|known| found.eq_ignore_ascii_case(known)))
}

#[derive(Default)]
struct Walk {
    files: Vec<Listed>,
    skipped: Vec<Skipped>,
    waiting: Vec<PathBuf>,
    entries: usize,
    bytes: u64,
}

impl Walk {
    fn visit_all(&mut self, root: &Dir) -> io::Result<()> {
        self.visit(root, root.entries()?, Path::new(""))?;
        while let Some(folder) = self.waiting.pop() {
            match root.read_dir(&folder) {
                Ok(_) if folder.iter().count() > MAX_DEPTH => self.skip(&folder, "it is nested too deeply"),
                Ok(entries) => self.visit(root, entries, &folder)?,
                Err(error) => self.skip(&folder, &error.kind().to_string()),
            }
        }
        Ok(())
    }

    fn visit(&mut self, root: &Dir, entries: cap_std::fs::ReadDir, folder: &Path) -> io::Result<()> {
        for entry in entries {
            let entry = entry?;
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let path = folder.join(&name);
            self.entries += 1;
            if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
                continue;
            } else if kind.is_dir() {
                self.waiting.push(path);
            } else if kind.is_symlink() && is_markdown(&path) {
                let target = root.canonicalize(&path).ok().filter(|target| is_markdown(target));
                match target.and_then(|target| root.metadata(target).ok()) {
                    Some(metadata) => self.add(&path, &metadata),
                    None => self.skip(&path, "it is not a relative link to a page inside the folder"),
                }
            } else if is_markdown(&path)
                && let Ok(metadata) = entry.metadata()
            {
                self.add(&path, &metadata);
            }
            if self.entries > MAX_ENTRIES || self.bytes > MAX_FOLDER_MB << 20 {
                let limits = format!("it holds over {MAX_ENTRIES} files or {MAX_FOLDER_MB} MB of Markdown");
                return Err(io::Error::other(limits));
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, metadata: &Metadata) {
        match path.to_str() {
            None => self.skip(path, "its name is not UTF-8"),
            Some(_) if !metadata.is_file() => self.skip(path, "it is not a regular file"),
            Some(path) => {
                let (size, version) =
                    (metadata.len(), (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
                self.bytes += size.min(MAX_FILE_MB << 20);
                self.files.push(Listed { path: path.into(), size, version });
            }
        }
    }

    fn skip(&mut self, path: &Path, cause: &str) {
        self.skipped.push((path.to_string_lossy().into(), cause.into()));
    }
}
