//! `aihummer knowledge`.

use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use aihummer_library::{Added, Knowledge};
use aihummer_model::AdminError;
use aihummer_tools::Importer;
use anyhow::{Context, ensure};
use clap::Subcommand;
use futures::{FutureExt, StreamExt, stream};
use walkdir::WalkDir;

use super::{
    admin::{Admin, BY},
    output::{time, visible},
};

#[derive(Subcommand)]
pub enum Command {
    /// Add files and folders: Markdown, text, HTML, PDF, DOCX, CSV and XLSX. A known name is replaced
    Add {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// List the documents
    List,
    /// Delete a document
    Remove { name: String },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        match self {
            Self::Add { paths } => add_all(&admin, &paths).await,
            Self::List => {
                let documents = Knowledge::list(admin.runtime.snapshot().await?.setup()).await?;
                admin.output.table(&documents, ["NAME", "PASSAGES", "ADDED"], |document| {
                    [document.name.clone(), document.passages.to_string(), time(document.added_at)]
                })
            }
            Self::Remove { name } => {
                let effects = Knowledge::remove(&admin.runtime, BY, &name).await?;
                admin.changed(&format!("Deleted {}", visible(&name)), &effects)
            }
        }
    }
}

async fn add_all(admin: &Admin, paths: &[PathBuf]) -> anyhow::Result<()> {
    let files: Vec<_> = paths.iter().flat_map(|path| find_files(path)).collect();
    ensure!(!files.is_empty(), "There is no file to add.");
    let (importer, mut names) = (Importer::default(), HashSet::new());
    let (mut refused, mut effects) = (0, Vec::new());
    let adding = stream::iter(1..).zip(stream::iter(&files)).map(|(number, (path, name))| {
        let (importer, is_first) = (&importer, name.as_ref().is_ok_and(|name| names.insert(name)));
        let adding = async move {
            let name = name.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))?;
            ensure!(is_first, "Another of these files is also named {name}. Add their folders instead.");
            add(admin, importer, path, name).await
        };
        adding.map(move |added| (number, path, added))
    });
    // More than one for each core would take from a large file's time to parse.
    let mut adding = adding.buffered(std::thread::available_parallelism().map_or(1, usize::from).min(8));
    while let Some((number, path, added)) = adding.next().await {
        let line = match added {
            Ok(added) => {
                effects.extend(added.effects);
                added.sentence
            }
            Err(error) if matches!(error.downcast_ref(), Some(AdminError::Unavailable(_))) => {
                return Err(error);
            }
            Err(cause) => {
                refused += 1;
                format!("{} was not added. {cause:#}", path.display())
            }
        };
        eprintln!("[{number}/{}] {}", files.len(), visible(&line));
    }
    admin.changed(&format!("Added {} of {} files", files.len() - refused, files.len()), &effects)?;
    ensure!(refused == 0, "Not every file could be read.");
    Ok(())
}

async fn add(admin: &Admin, importer: &Importer, path: &Path, name: &str) -> anyhow::Result<Added> {
    ensure!(path.is_file(), "It is not a regular file.");
    let mut bytes = Vec::new();
    let reading =
        File::open(path).and_then(|file| file.take(Importer::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    reading.context("It cannot be read")?;
    Ok(importer.add(&admin.runtime, BY, name, &bytes).await?)
}

/// Each file, with its document's name or the reason that it has none. A file in a folder is named by its
/// path from that folder on. Links inside a folder are not followed.
fn find_files(given: &Path) -> Vec<(PathBuf, Result<String, String>)> {
    let whole = given.canonicalize().unwrap_or_default();
    let first = PathBuf::from(given.file_name().or(whole.file_name()).unwrap_or_default());
    // Office keeps a `~$` file beside each open document.
    let is_hidden = |name: &str| name.starts_with('.') || name.starts_with("~$") || name == "node_modules";
    let entries = WalkDir::new(given).sort_by_file_name().into_iter();
    let entries =
        entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy()));
    let files = entries.filter_map(|entry| match entry {
        Err(error) => {
            let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            Some((error.path().unwrap_or(given).into(), Err(cause)))
        }
        Ok(entry) if entry.path().is_dir() => None,
        Ok(entry) => {
            let name: PathBuf = first.iter().chain(entry.path().strip_prefix(given).ok()?).collect();
            let name = name.to_string_lossy().into_owned();
            if entry.depth() > 0 && (entry.path_is_symlink() || Importer::accepts(&name).is_err()) {
                eprintln!(
                    "Skipped {}: it is a link, or not a kind of file that can be read.",
                    visible(&name)
                );
                return None;
            }
            Some((entry.into_path(), Ok(name)))
        }
    });
    files.collect()
}
