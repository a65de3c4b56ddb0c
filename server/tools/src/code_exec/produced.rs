//! The files that code leaves in its working folder.

use std::{collections::VecDeque, fs, io, path::Path};

use super::sandbox::Job;

pub(super) const MAX_FILES: usize = 20;

pub(super) struct File {
    /// Relative to the working folder.
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Produced {
    pub files: Vec<File>,
    /// Names, each with why it is not among the files.
    pub left: Vec<(String, String)>,
}

/// New and changed files, those near the top first. Every process of the sandbox has ended, so nothing can turn into
/// a link between the look at its kind and the read.
pub(super) fn collect(work: &Path, job: &Job) -> Produced {
    let mut produced = Produced::default();
    // Holes and hard links can make files add up to more than the space that they take.
    let mut room = job.limits.disk_bytes;
    let mut waiting = VecDeque::from([work.to_owned()]);
    while let Some(path) = waiting.pop_front() {
        let name = path.strip_prefix(work).unwrap_or(&path).to_string_lossy().into_owned();
        let input = job.inputs.iter().find(|input| input.name == name);
        let mut visit = || {
            let found = if path == work { path.metadata()? } else { path.symlink_metadata()? };
            if found.is_dir() {
                let mut entries: Vec<_> = fs::read_dir(&path)?.flatten().map(|entry| entry.path()).collect();
                entries.sort();
                waiting.extend(entries);
                return Ok(());
            }
            if !found.is_file() {
                return Err(io::Error::other("not a regular file"));
            }
            let same_size = input.filter(|input| input.bytes.len() as u64 == found.len());
            if same_size.is_some_and(|input| fs::read(&path).is_ok_and(|bytes| bytes == input.bytes)) {
                return Ok(());
            }
            if produced.files.len() == MAX_FILES {
                return Err(io::Error::other(format!("past {MAX_FILES} files; pack them into one archive")));
            }
            if found.len() > job.max_file_bytes {
                return Err(io::Error::other(format!("over {} MB", job.max_file_bytes >> 20)));
            }
            room =
                room.checked_sub(found.len()).ok_or_else(|| io::Error::other("too large with the others"))?;
            produced.files.push(File { name: name.clone(), bytes: fs::read(&path)? });
            Ok(())
        };
        if let Err(why) = visit() {
            produced.left.push((name, why.to_string()));
        }
    }
    produced
}
