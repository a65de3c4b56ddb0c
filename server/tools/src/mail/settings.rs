//! The mail settings. All are stored, as they grant access to a mailbox.

use std::time::Duration;

use aihummer_runtime::{Kind, Setting};

use super::{address, server};

const STORED: Setting = Setting {
    key: "",
    title: "",
    group: "Mail",
    help: "",
    help_ru: "",
    kind: Kind::Text,
    default: "",
    stored_only: true,
    secret: false,
};

pub static FROM: Setting = Setting {
    key: "AIHUMMER_MAIL_FROM",
    title: "Sender",
    help: "The address that all mail is sent from, such as Agents <agents@example.com>.",
    help_ru: "Адрес, с которого отправляются все письма, например Агенты <agents@example.com>.",
    kind: Kind::Custom(address::read_sender),
    ..STORED
};

pub static SMTP_HOST: Setting = Setting {
    key: "AIHUMMER_SMTP_HOST",
    title: "Server for sending (SMTP)",
    help: "`host` or `host:port`. Port 465 uses TLS from the start; any other, 587 by default, uses STARTTLS.",
    help_ru: "`хост` или `хост:порт`. На порту 465 TLS включается сразу, на остальных (по умолчанию 587) — через \
              STARTTLS.",
    kind: Kind::Custom(|typed| server::SMTP.read_host(typed)),
    ..STORED
};

pub static SMTP_USER: Setting = Setting {
    key: "AIHUMMER_SMTP_USER",
    title: "SMTP user",
    help: "Often the whole address. Leave it empty for a relay that asks for no login.",
    help_ru: "Часто это полный адрес. Оставьте пустым, если сервер не требует входа.",
    ..STORED
};

pub static SMTP_PASSWORD: Setting = Setting {
    key: "AIHUMMER_SMTP_PASSWORD",
    title: "SMTP password",
    help: "As it is, with no escaping. Many providers want an app password here.",
    help_ru: "Как есть, без экранирования. Многие почтовые службы требуют пароль приложения.",
    secret: true,
    ..STORED
};

pub static SMTP_URL: Setting = Setting {
    key: "AIHUMMER_SMTP_URL",
    title: "SMTP as one URL",
    help: "Instead of the fields: smtp://user:password@host:587 for STARTTLS, or smtps:// for TLS from the start.",
    help_ru: "Вместо отдельных полей: smtp://user:password@host:587 для STARTTLS или smtps:// для TLS сразу.",
    kind: Kind::Custom(|typed| server::SMTP.read_url(typed)),
    secret: true,
    ..STORED
};

pub static IMAP_HOST: Setting = Setting {
    key: "AIHUMMER_IMAP_HOST",
    title: "Server for reading (IMAP)",
    help: "`host` or `host:port`. Port 993, the default, uses TLS from the start; any other uses STARTTLS.",
    help_ru: "`хост` или `хост:порт`. На порту 993 (по умолчанию) TLS включается сразу, на остальных — через \
              STARTTLS.",
    kind: Kind::Custom(|typed| server::IMAP.read_host(typed)),
    ..STORED
};

pub static IMAP_USER: Setting = Setting {
    key: "AIHUMMER_IMAP_USER",
    title: "IMAP user",
    help: "Every agent with the mail tool can read all of this user's folders.",
    help_ru: "Любой агент с инструментом mail сможет читать все папки этого пользователя.",
    ..STORED
};

pub static IMAP_PASSWORD: Setting =
    Setting { key: "AIHUMMER_IMAP_PASSWORD", title: "IMAP password", kind: Kind::Text, ..SMTP_PASSWORD };

pub static IMAP_URL: Setting = Setting {
    key: "AIHUMMER_IMAP_URL",
    title: "IMAP as one URL",
    help: "Instead of the fields: imaps://user:password@host for TLS from the start, or imap:// for STARTTLS.",
    help_ru: "Вместо отдельных полей: imaps://user:password@host для TLS сразу или imap:// для STARTTLS.",
    kind: Kind::Custom(|typed| server::IMAP.read_url(typed)),
    secret: true,
    ..STORED
};

pub static ALLOWED_DOMAINS: Setting = Setting {
    key: "AIHUMMER_MAIL_ALLOWED_DOMAINS",
    title: "Domains of recipients",
    help: "Comma-separated: `example.com`, `*.example.com` for its subdomains, or `*`. Empty allows any domain, \
           but in the air gap only the sender's.",
    help_ru: "Через запятую: `example.com`, `*.example.com` для поддоменов или `*`. Пустое значение разрешает \
              любой домен, а в режиме изоляции — только домен отправителя.",
    kind: Kind::Custom(address::read_domains),
    ..STORED
};

pub static TIMEOUT: Setting = Setting {
    key: "AIHUMMER_MAIL_TIMEOUT",
    title: "Wait for a mail server",
    help: "For each step: logging in, naming the recipients, handing a message over, or one search or read.",
    help_ru: "На каждый шаг: вход, перечисление получателей, передачу письма, один поиск или чтение.",
    kind: Kind::Duration { min: Duration::from_secs(1), max: Duration::from_secs(180) },
    default: "60s",
    stored_only: false,
    ..STORED
};

pub static APPROVERS: Setting = Setting {
    key: "AIHUMMER_APPROVAL_MAIL_TO",
    title: "Addresses for waiting calls",
    group: "Approvals",
    help: "Comma-separated. Through the SMTP server of the Mail settings, they get the agent, the tool and a \
           link, never the arguments.",
    help_ru: "Через запятую. Через SMTP-сервер из настроек почты туда уходят агент, инструмент и ссылка, но не \
              аргументы.",
    kind: Kind::Custom(address::read_list),
    ..STORED
};

pub fn for_sending() -> Vec<&'static Setting> {
    vec![&FROM, &SMTP_HOST, &SMTP_USER, &SMTP_PASSWORD, &SMTP_URL]
}

pub fn of_the_tool() -> Vec<&'static Setting> {
    let rest = [&IMAP_HOST, &IMAP_USER, &IMAP_PASSWORD, &IMAP_URL, &ALLOWED_DOMAINS, &TIMEOUT];
    for_sending().into_iter().chain(rest).chain([&aihummer_runtime::network::CA_FILE]).collect()
}
