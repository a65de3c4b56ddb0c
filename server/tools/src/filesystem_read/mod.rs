//! `filesystem_read`: files and listings under one root.
//!
//! `walk` decides every path, on a blocking thread. `cached` then serves further small files of a folder
//! that has just been walked, on the calling thread, if the kernel has them in memory.

#[cfg(target_os = "linux")]
mod cached;
mod hidden;
mod listing;
mod refusal;
mod text;
mod walk;

use std::{
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use aihummer_model::{Fact, Layout};
use aihummer_runtime::{
    Availability, CallContext, Explanation, Kind, Setting, Setup, ToolError, ToolSpec, TypedTool,
};
use async_trait::async_trait;
use hidden::Hidden;
use refusal::Refusal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use walk::Walk;

pub static FS_ROOT: Setting = Setting {
    key: "AIHUMMER_FS_ROOT",
    title: "Folder that agents may read",
    group: "Files",
    help: "The root of filesystem_read. Empty means agent-files in the data folder. The rest of the data folder, \
           the start-up file, /proc, /sys and /dev stay out of reach whatever it is.",
    help_ru: "Корневая папка для filesystem_read. Пустое значение означает agent-files в папке данных. Остальная \
              часть папки данных, файл запуска, /proc, /sys и /dev недоступны при любом значении.",
    kind: Kind::Path,
    default: "",
    stored_only: true,
    secret: false,
};

/// The one part of the data folder that is meant for agents.
const AGENT_FILES: &str = "agent-files";
const MAX_PATH_BYTES: usize = 4096;
/// A stalled disk may hold this many of the process's blocking threads, and no more.
const MAX_THREADS: usize = 64;

pub struct FilesystemRead {
    threads: Arc<Semaphore>,
    #[cfg(target_os = "linux")]
    cached: Arc<cached::Cached>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A file to read or a folder to list, relative to the root folder. Use . for the root itself.
    path: String,
    /// Where to carry on: the next_offset of the last result. It counts bytes in a file and entries in a folder.
    offset: Option<u64>,
}

/// Which part of a file or listing is wanted.
#[derive(Clone, Copy)]
struct Part {
    offset: u64,
    max_chars: usize,
}

impl Default for FilesystemRead {
    fn default() -> Self {
        Self {
            threads: Arc::new(Semaphore::new(MAX_THREADS)),
            #[cfg(target_os = "linux")]
            cached: Arc::default(),
        }
    }
}

#[async_trait]
impl TypedTool for FilesystemRead {
    type Arguments = Arguments;

    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "filesystem_read".into(),
            title: "Read files".into(),
            group: "Files",
            description:
                "Reads a text file, or lists a folder, inside the folder that the admin has shared. Start \
                          with the path \".\" to see what is there. Long results come in pages."
                    .into(),
            description_ru: "Читает текстовый файл или показывает содержимое папки внутри каталога, который открыл \
                             администратор. Длинные результаты выдаются по частям.",
            settings: vec![&FS_ROOT],
            can_write: false,
            open_world: false,
            time_limit: Duration::from_secs(30),
        }
    }

    fn availability(&self, setup: &Setup) -> Availability {
        if setup.serving {
            create_default_root(setup);
        }
        Availability::On
    }

    fn validate(&self, arguments: &Arguments) -> Result<(), ToolError> {
        if arguments.path.len() > MAX_PATH_BYTES {
            Err(ToolError::invalid(format!("The path is longer than {MAX_PATH_BYTES} bytes.")))
        } else if arguments.path.contains('\0') {
            Err(ToolError::invalid("A path cannot hold a NUL character."))
        } else {
            Ok(())
        }
    }

    async fn explain(&self, arguments: &Arguments, context: &CallContext) -> Result<Explanation, ToolError> {
        let root = root_of(context.setup()).display().to_string();
        Ok(Explanation {
            sentence: match arguments.path.as_str() {
                "" | "." => "List the root folder".into(),
                path => format!("Read {path}"),
            },
            context: vec![Fact::new("Root folder", &root, Layout::Line)],
            target: root,
        })
    }

    async fn run(&self, arguments: Arguments, context: &CallContext) -> Result<Value, ToolError> {
        let part = Part { offset: arguments.offset.unwrap_or(0), max_chars: context.max_chars() };
        #[cfg(target_os = "linux")]
        if let Some(page) = self.cached.read(context.settings().text(&FS_ROOT), &arguments.path, part) {
            return Ok(page);
        }
        self.read(context.setup(), &arguments.path, part)
            .await
            .map_err(|refusal| refusal.about(&arguments.path))
    }

    async fn check(&self, setup: &Setup) -> Result<String, String> {
        // `doctor` may run before any server has.
        create_default_root(setup);
        let root = root_of(setup);
        match self.read(setup, ".", Part { offset: 0, max_chars: 1 }).await {
            Ok(_) => Ok(format!("Agents can read {}.", root.display())),
            Err(refusal) => Err(format!("{}: {}", root.display(), refusal.about("."))),
        }
    }
}

fn create_default_root(setup: &Setup) {
    if let Err(error) = std::fs::create_dir_all(setup.data_dir.join(AGENT_FILES)) {
        tracing::warn!(%error, "could not create {AGENT_FILES} in the data folder");
    }
}

impl FilesystemRead {
    async fn read(&self, setup: &Setup, path: &str, part: Part) -> Result<Value, Refusal> {
        let thread = self.threads.clone().acquire_owned().await.map_err(std::io::Error::other)?;
        let (setup, path) = (setup.clone(), path.to_owned());
        #[cfg(target_os = "linux")]
        let cached = self.cached.clone();
        let work = move || {
            let _thread = thread;
            let hidden = Arc::new(Hidden::survey(&setup.data_dir, &setup.private_files)?);
            let mut walk = Walk::to_root(&root_of(&setup), &hidden)?;
            let Some(file) = walk.follow(Path::new(&path))? else {
                return listing::page(walk.folder(), &hidden, part);
            };
            #[cfg(target_os = "linux")]
            cached.remember(setup.settings.text(&FS_ROOT), &path, &walk, &hidden);
            text::page(|buffer, offset| file.file.read_at(buffer, offset), file.size, part)
        };
        tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
    }
}

fn root_of(setup: &Setup) -> PathBuf {
    match setup.settings.text(&FS_ROOT) {
        "" => setup.data_dir.join(AGENT_FILES),
        root => root.into(),
    }
}
