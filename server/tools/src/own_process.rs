//! Helper processes that are this same binary, under a hidden first argument.

use std::{io, path::PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

/// With none of our environment.
pub(crate) fn command(first_argument: &str) -> io::Result<Command> {
    // On Linux this is the running binary even after an upgrade has replaced its file.
    let binary =
        if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut command = Command::new(binary);
    // In a group of its own, Ctrl-C does not end it before the server has finished its calls.
    command.arg0("aihummer").arg(first_argument).env_clear().process_group(0);
    // By default the allocator reserves 1 GiB at once, all of which would count against the limit.
    command.env("MIMALLOC_ARENA_RESERVE", "64MiB");
    Ok(command)
}

/// For the helper itself to call. Its children inherit the limit, and none leaves a core dump.
pub(crate) fn limit_memory(max_bytes: u64) -> io::Result<()> {
    for (resource, limit) in [(Resource::Data, max_bytes), (Resource::Core, 0)] {
        let limit = Some(getrlimit(resource).current.map_or(limit, |inherited| inherited.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // When memory runs out, Linux should pick it before the gateway.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    Ok(())
}
