//! What a whole sandbox uses. The kernel's own limits bind one process each, and cgroups are seldom ours to use,
//! so the sum is read from the sandbox's /proc.

use std::{
    fs, io,
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};

/// An empty file takes no space, but costs the kernel a kilobyte.
pub(super) const MAX_ENTRIES: u64 = 20_000;
/// The most that one socket keeps in the kernel.
const SOCKET_BYTES: u64 = 512 << 10;

/// A folder of a sandbox. It stays readable after the sandbox has ended, until this is dropped.
pub(super) struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?))
    }

    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    /// How many files and folders its file system holds.
    pub fn entries(&self) -> io::Result<u64> {
        let space = rustix::fs::fstatvfs(&self.0)?;
        Ok(space.f_files - space.f_ffree)
    }
}

/// In bytes. It may be overstated while it is below `limit`.
pub(super) fn memory(proc: &Folder, limit: u64) -> io::Result<u64> {
    let proc = proc.path();
    let sockets = fs::read_to_string(proc.join("1/net/sockstat")).unwrap_or_default();
    let sockets = number(&sockets, "sockets: used").unwrap_or(0) * SOCKET_BYTES;
    let processes: Vec<Process> = (fs::read_dir(&proc)?.flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .filter_map(|entry| Process::read(&entry.path()))
        .collect();
    let sum = |bytes: fn(&Process) -> u64| {
        sockets + processes.iter().map(|process| process.page_tables + bytes(process)).sum::<u64>()
    };
    // The quick count takes a page once for each process that shares it, as all do after a fork.
    let quick = sum(|process| process.resident);
    Ok(if quick <= limit { quick } else { sum(Process::share) })
}

struct Process {
    thread: PathBuf,
    resident: u64,
    page_tables: u64,
}

impl Process {
    /// Through any living thread, as the first one may have ended. A process's name need not be UTF-8.
    fn read(folder: &Path) -> Option<Self> {
        fs::read_dir(folder.join("task")).ok()?.flatten().find_map(|thread| {
            let status = fs::read(thread.path().join("status")).ok()?;
            let status = String::from_utf8_lossy(&status);
            let resident = bytes(&status, &["RssAnon:", "VmSwap:"])?;
            Some(Self { thread: thread.path(), resident, page_tables: bytes(&status, &["VmPTE:"])? })
        })
    }

    fn share(&self) -> u64 {
        let shares = fs::read_to_string(self.thread.join("smaps_rollup")).unwrap_or_default();
        bytes(&shares, &["Pss_Anon:", "SwapPss:"]).unwrap_or(self.resident)
    }
}

fn bytes(report: &str, kilobyte_labels: &[&str]) -> Option<u64> {
    kilobyte_labels.iter().map(|label| Some(number(report, label)? << 10)).sum()
}

fn number(report: &str, label: &str) -> Option<u64> {
    report.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
