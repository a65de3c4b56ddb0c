//! `aihummer backup` and `aihummer restore`.

use std::{fs::File, path::Path, sync::Arc};

use aihummer_runtime::store::backup;
use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;
use tokio::{runtime::Handle, task::spawn_blocking};

use super::{Output, output::time};
use crate::{serve::stop_signal, startup::Startup};

pub async fn back_up(file: &Path, output: Output) -> anyhow::Result<()> {
    let boot = Startup::read()?.boot(Arc::default(), None)?;
    let key = match boot.master_key {
        Some(_) => "AIHUMMER_MASTER_KEY".into(),
        None => boot.data_dir.join("master.key").display().to_string(),
    };
    ensure!(file.symlink_metadata().is_err(), "{} exists already. Name a new file.", file.display());
    let (folder, failed) =
        (std::path::absolute(file)?.with_file_name(""), || format!("Cannot write {}", file.display()));
    let stop = stop_signal()?;
    // It takes its name only once it is whole and on disk. Only its owner can read it.
    let draft = NamedTempFile::with_prefix_in(".aihummer-backup-", &folder).with_context(failed)?;
    let (writable, tasks) = (draft.as_file().try_clone()?, Handle::current());
    // On a thread of its own, as compressing a large table gives no moment to notice a signal.
    let made = tokio::select! {
        made = spawn_blocking(move || tasks.block_on(backup::back_up(boot, &writable))) => made??,
        () = stop => bail!("Stopped. No backup was made."),
    };
    draft.as_file().sync_all().with_context(failed)?;
    draft.persist_noclobber(file).with_context(failed)?;
    File::open(&folder)?.sync_all()?;

    eprintln!("Backed up {} rows of {} to {}", made.rows, made.database, file.display());
    if made.key_fits {
        eprintln!(
            "The master key is not in it, and a restore needs it. Keep a copy of {key} somewhere else."
        );
    } else {
        eprintln!(
            "warning: a restore needs the master key, which is not in the backup, and is not {key} either."
        );
        eprintln!("Find the key that the server runs with, and keep a copy of it somewhere else.");
    }
    eprintln!("Also left out: the start-up variables, and the folder that filesystem_read serves.");
    if output.json { output.item(&made, "") } else { Ok(()) }
}

pub async fn restore(file: &Path, replace: bool, output: Output) -> anyhow::Result<()> {
    let restored = backup::restore(Startup::read()?.boot(Arc::default(), None)?, file, replace).await?;
    eprintln!("Restored {} rows as of {} (in {})", restored.rows, time(restored.made_at), restored.database);
    eprintln!(
        "  Open calls marked interrupted, so that none runs twice: {}.",
        restored.interrupted.unwrap_or(0)
    );
    eprintln!("  Everyone must log in again. Keys and people that were revoked since then work again.");
    if output.json { output.item(&restored, "") } else { Ok(()) }
}
