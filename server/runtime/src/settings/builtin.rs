//! The runtime's own settings.

use std::time::Duration;

use super::{Kind, Setting};
use crate::gates::Gates;

pub(crate) static SETTINGS: &[&Setting] = &[
    &APPROVAL_TOOLS,
    &APPROVAL_WAIT,
    &APPROVAL_TTL,
    &APPROVAL_MAX_PENDING,
    &AGENT_MAX_RUNNING,
    &AGENT_MAX_PER_MINUTE,
    &MAX_RESULT_CHARS,
    &AUDIT_RETENTION_DAYS,
    &AUDIT_MAX_MB,
    &crate::records::METRICS_TOKEN,
    &FILE_MAX_MB,
    &FILES_MAX_MB,
    &FILE_TTL,
    &FILE_LINK_TTL,
];

/// The longest that any request waits for an outcome.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(3600);

const APPROVALS: Setting = plain("Approvals");
const LIMITS: Setting = plain("Limits of an agent");
const RECORDS: Setting = plain("Results and records");
const FILES: Setting = plain("Generated files");
const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);

const fn plain(group: &'static str) -> Setting {
    Setting {
        key: "",
        title: "",
        group,
        help: "",
        help_ru: "",
        kind: Kind::Text,
        default: "",
        stored_only: false,
        secret: false,
    }
}

pub(crate) static APPROVAL_TOOLS: Setting = Setting {
    key: "AIHUMMER_APPROVAL_TOOLS",
    title: "Tools that need approval",
    help: "Comma-separated: `name` gates every call, `name:write` only those that write, and `name:never` exempts \
           a tool from the wildcards. `*` is a wildcard; `none` gates nothing.",
    help_ru: "Через запятую: `имя` требует одобрения каждого вызова, `имя:write` — только пишущих, а `имя:never` \
              выводит инструмент из-под шаблонов. `*` — шаблон; `none` — одобрение не нужно.",
    kind: Kind::Custom(Gates::read),
    default: "*:write",
    ..APPROVALS
};

pub(crate) static APPROVAL_WAIT: Setting = Setting {
    key: "AIHUMMER_APPROVAL_WAIT",
    title: "Wait for a decision",
    help: "How long a request waits before it answers `pending`. Common clients give up at 60 seconds.",
    help_ru: "Сколько запрос ждёт решения, прежде чем ответить `pending`. Многие клиенты сдаются через 60 секунд.",
    kind: Kind::Duration { min: Duration::ZERO, max: MAX_WAIT },
    default: "45s",
    ..APPROVALS
};

pub(crate) static APPROVAL_TTL: Setting = Setting {
    key: "AIHUMMER_APPROVAL_TTL",
    title: "Time to decide",
    help: "A call that nobody has decided by then expires and never runs.",
    help_ru: "Вызов, по которому за это время нет решения, истекает и никогда не выполняется.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: Duration::from_secs(30 * 24 * 3600) },
    default: "24h",
    ..APPROVALS
};

pub(crate) static APPROVAL_MAX_PENDING: Setting = Setting {
    key: "AIHUMMER_APPROVAL_MAX_PENDING",
    title: "Waiting calls per agent",
    help: "An agent with this many calls waiting has further gated calls refused.",
    help_ru: "Когда у агента столько ожидающих вызовов, новые вызовы, требующие одобрения, отклоняются.",
    kind: Kind::Number { min: 1, max: 100_000 },
    default: "50",
    ..APPROVALS
};

pub(crate) static AGENT_MAX_RUNNING: Setting = Setting {
    key: "AIHUMMER_AGENT_MAX_RUNNING",
    title: "Running calls per agent",
    help: "On each server. An agent with this many calls running has further ones refused.",
    help_ru: "На каждом сервере. Когда у агента выполняется столько вызовов, новые отклоняются.",
    kind: Kind::Number { min: 1, max: 100_000 },
    default: "256",
    ..LIMITS
};

pub(crate) static AGENT_MAX_PER_MINUTE: Setting = Setting {
    key: "AIHUMMER_AGENT_MAX_PER_MINUTE",
    title: "Calls a minute per agent",
    help: "On each server. A minute's calls may come at once. 0 sets no limit.",
    help_ru: "На каждом сервере. Все вызовы минуты можно сделать разом. 0 — без ограничения.",
    kind: Kind::Number { min: 0, max: 100_000_000 },
    default: "0",
    ..LIMITS
};

pub(crate) static MAX_RESULT_CHARS: Setting = Setting {
    key: "AIHUMMER_MAX_RESULT_CHARS",
    title: "Text in one result",
    help: "In characters. A longer text comes in parts, so that it fits a model's context window.",
    help_ru: "В символах. Более длинный текст выдаётся частями, чтобы уместиться в контекстное окно модели.",
    kind: Kind::Number { min: 1000, max: 1_000_000 },
    default: "20000",
    ..RECORDS
};

pub(crate) static AUDIT_RETENTION_DAYS: Setting = Setting {
    key: "AIHUMMER_AUDIT_RETENTION_DAYS",
    title: "Days to keep records",
    help: "Older records of calls and admin changes are deleted. Open calls are kept.",
    help_ru: "Более старые записи о вызовах и изменениях удаляются. Незавершённые вызовы сохраняются.",
    kind: Kind::Number { min: 1, max: 36_500 },
    default: "30",
    ..RECORDS
};

pub(crate) static AUDIT_MAX_MB: Setting = Setting {
    key: "AIHUMMER_AUDIT_MAX_MB",
    title: "Size of call records",
    help: "In megabytes, roughly. Past it the oldest records go: first ungated reads, and only then approvals and writes.",
    help_ru: "В мегабайтах, приблизительно. Сверх этого удаляются самые старые записи: сначала о чтении без \
              одобрения и лишь затем об одобрениях и пишущих вызовах.",
    kind: Kind::Number { min: 1, max: 10_000_000 },
    default: "2000",
    ..RECORDS
};

pub(crate) static FILE_MAX_MB: Setting = Setting {
    key: "AIHUMMER_FILE_MAX_MB",
    title: "Size of one file",
    help: "In megabytes. A tool that would store a larger file fails instead.",
    help_ru: "В мегабайтах. Инструмент, которому нужно сохранить файл больше этого, завершается ошибкой.",
    kind: Kind::Number { min: 1, max: 500 },
    default: "25",
    ..FILES
};

pub(crate) static FILES_MAX_MB: Setting = Setting {
    key: "AIHUMMER_FILES_MAX_MB",
    title: "Files of one agent",
    help: "In megabytes. Past it, that agent's oldest files are deleted early, but not those that an open call names.",
    help_ru: "В мегабайтах. Сверх этого самые старые файлы агента удаляются досрочно, кроме названных в \
              незавершённых вызовах.",
    kind: Kind::Number { min: 1, max: 1_000_000 },
    default: "500",
    ..FILES
};

pub(crate) static FILE_TTL: Setting = Setting {
    key: "AIHUMMER_FILE_TTL",
    title: "Time to keep a file",
    help: "Older files are deleted, once no open call can name them.",
    help_ru: "Более старые файлы удаляются, как только их не может назвать ни один незавершённый вызов.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: YEAR },
    default: "7d",
    ..FILES
};

pub(crate) static FILE_LINK_TTL: Setting = Setting {
    key: "AIHUMMER_FILE_LINK_TTL",
    title: "Life of a file's link",
    help: "For this long, whoever has the link can download the file without a key.",
    help_ru: "Столько времени любой, у кого есть ссылка, может скачать файл без ключа.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: YEAR },
    default: "24h",
    ..FILES
};
