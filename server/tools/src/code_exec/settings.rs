//! The settings of `code_exec`, and the limits that they set.

use std::{
    path::{Component, Path, PathBuf},
    time::Duration,
};

use aihummer_runtime::{Kind, Setting, Settings};

pub(super) const LONGEST_RUN: Duration = Duration::from_secs(600);

pub(super) static ALL: [&Setting; 7] =
    [&CODE_EXEC, &TIMEOUT, &MEMORY_MB, &DISK_MB, &PROCESSES, &CONCURRENCY, &FOLDERS];

const PLAIN: Setting = Setting {
    key: "",
    title: "",
    group: "Running code",
    help: "",
    help_ru: "",
    kind: Kind::Text,
    default: "",
    stored_only: false,
    secret: false,
};

pub(super) static CODE_EXEC: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC",
    title: "Run code",
    help: "Lets agents run Python, shell and JavaScript in a sandbox with no network. It needs bubblewrap.",
    help_ru: "Разрешает агентам запускать Python, shell и JavaScript в песочнице без сети. Нужен bubblewrap.",
    kind: Kind::Switch,
    default: "0",
    stored_only: true,
    ..PLAIN
};

static TIMEOUT: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC_TIMEOUT",
    title: "Time for one run",
    help: "Code that runs longer is stopped, and the agent gets what it has printed.",
    help_ru: "Код, который работает дольше, останавливается; агент получает то, что тот успел вывести.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: LONGEST_RUN },
    default: "30s",
    ..PLAIN
};

static MEMORY_MB: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC_MEMORY_MB",
    title: "Memory for one run",
    help: "In megabytes, for all of its processes together.",
    help_ru: "В мегабайтах, на все процессы запуска вместе.",
    kind: Kind::Number { min: 64, max: 1_000_000 },
    default: "512",
    ..PLAIN
};

static DISK_MB: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC_DISK_MB",
    title: "File space for one run",
    help: "In megabytes, input files included. It is held in memory, on top of the memory limit.",
    help_ru: "В мегабайтах, включая входные файлы. Хранится в памяти, сверх предела памяти.",
    kind: Kind::Number { min: 1, max: 100_000 },
    default: "100",
    ..PLAIN
};

static PROCESSES: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC_PROCESSES",
    title: "Processes in one run",
    help: "Threads count too. Node.js needs about a dozen.",
    help_ru: "Потоки тоже считаются. Node.js нужно около дюжины.",
    kind: Kind::Number { min: 16, max: 1024 },
    default: "64",
    ..PLAIN
};

pub(super) static CONCURRENCY: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC_CONCURRENCY",
    title: "Runs at once",
    help: "On each server. Further calls wait for their turn, for up to a minute.",
    help_ru: "На каждом сервере. Остальные вызовы ждут своей очереди, не дольше минуты.",
    kind: Kind::Number { min: 1, max: 256 },
    default: "4",
    ..PLAIN
};

pub(super) static FOLDERS: Setting = Setting {
    key: "AIHUMMER_CODE_EXEC_FOLDERS",
    title: "More folders for code",
    help: "Comma-separated folders that code can read besides /usr, such as a Python virtual environment. \
           The `bin` of each comes first on its PATH.",
    help_ru: "Папки через запятую, которые код может читать помимо /usr, например виртуальное окружение Python. \
              Подпапка `bin` каждой из них идёт в PATH первой.",
    kind: Kind::Custom(read_folders),
    stored_only: true,
    ..PLAIN
};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub time: Duration,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    pub processes: u64,
}

impl Limits {
    pub fn of(settings: &Settings) -> Self {
        Self {
            time: settings.duration(&TIMEOUT),
            memory_bytes: (settings.number(&MEMORY_MB) as u64) << 20,
            disk_bytes: (settings.number(&DISK_MB) as u64) << 20,
            processes: settings.number(&PROCESSES) as u64,
        }
    }

    pub fn describe(&self) -> String {
        format!(
            "No network; {} s, {} MB of memory, {} MB of files, {} processes",
            self.time.as_secs(),
            self.memory_bytes >> 20,
            self.disk_bytes >> 20,
            self.processes
        )
    }
}

pub(super) fn folders(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split(',').map(str::trim).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Whether showing it would cover the sandbox's own folders, or bring in the host's processes and sockets.
pub(super) fn is_reserved(folder: &Path) -> bool {
    Path::new("/tmp").starts_with(folder)
        || ["/proc", "/sys", "/dev", "/run", super::sandbox::WORK].iter().any(|own| folder.starts_with(own))
}

fn read_folders(typed: &str) -> Result<String, String> {
    let fits = |folder: PathBuf| {
        folder.is_absolute()
            && !is_reserved(&folder)
            && folder.components().all(|part| part != Component::ParentDir)
    };
    (!typed.contains(':') && folders(typed).all(fits)).then(|| typed.into()).ok_or_else(|| {
        "absolute paths with commas between them, other than /, /tmp, /proc, /sys, /dev and /run".into()
    })
}
