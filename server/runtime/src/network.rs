//! The settings that govern the way out to the network.

use aihummer_egress::{AllowList, CompanyProxy, Policy};

use crate::{Kind, Setting, Settings};

pub(crate) static SETTINGS: &[&Setting] = &[&AIRGAPPED, &EGRESS_ALLOW, &PROXY, &PROXY_BY_NAME, &CA_FILE];

pub static AIRGAPPED: Setting = Setting {
    key: "AIHUMMER_AIRGAPPED",
    title: "Air gap",
    group: "Network",
    help: "Nothing that the model steers reaches a public address, not even as a DNS query. \
           Internal hosts in AIHUMMER_EGRESS_ALLOW keep working.",
    help_ru: "Ничто из того, чем управляет модель, не доходит до публичных адресов, даже в виде DNS-запроса. \
              Внутренние узлы из AIHUMMER_EGRESS_ALLOW остаются доступны.",
    kind: Kind::Switch,
    default: "0",
    stored_only: false,
    secret: false,
};

pub static EGRESS_ALLOW: Setting = Setting {
    key: "AIHUMMER_EGRESS_ALLOW",
    title: "Internal hosts open to the model",
    group: "Network",
    help: "Internal targets that the model may reach: host, host:port or CIDR, comma-separated.",
    help_ru: "Внутренние адреса, доступные модели: узел, узел:порт или CIDR, через запятую.",
    kind: Kind::Custom(read_allow_list),
    default: "",
    stored_only: true,
    secret: false,
};

pub static PROXY: Setting = Setting {
    key: "AIHUMMER_EGRESS_PROXY",
    title: "Company proxy",
    group: "Network",
    help: "The HTTP proxy that carries connections to public addresses: http://user:password@host:port. \
           HTTP_PROXY and HTTPS_PROXY are ignored.",
    help_ru: "HTTP-прокси для соединений с публичными адресами: http://user:password@host:port. \
              HTTP_PROXY и HTTPS_PROXY не учитываются.",
    kind: Kind::Custom(read_proxy),
    default: "",
    stored_only: true,
    secret: true,
};

pub static PROXY_BY_NAME: Setting = Setting {
    key: "AIHUMMER_EGRESS_PROXY_BY_NAME",
    title: "Let the proxy resolve names",
    group: "Network",
    help: "Give the proxy host names instead of checked addresses. Turn it on only if the proxy itself \
           refuses internal addresses.",
    help_ru: "Передавать прокси имена узлов вместо проверенных адресов. Включайте, только если прокси сам \
              запрещает внутренние адреса.",
    kind: Kind::Switch,
    default: "0",
    stored_only: true,
    secret: false,
};

pub static CA_FILE: Setting = Setting {
    key: "AIHUMMER_CA_FILE",
    title: "Extra certificate authorities",
    group: "Network",
    help: "A PEM file of certificate authorities to trust besides the system's.",
    help_ru: "PEM-файл с удостоверяющими центрами, которым нужно доверять помимо системных.",
    kind: Kind::Path,
    default: "",
    stored_only: false,
    secret: false,
};

pub(crate) fn policy(settings: &Settings) -> Policy {
    Policy {
        air_gapped: settings.switch(&AIRGAPPED),
        allow: settings.text(&EGRESS_ALLOW).parse().unwrap_or_default(),
        proxy: CompanyProxy::new(settings.text(&PROXY), settings.switch(&PROXY_BY_NAME)),
        ca_file: Some(settings.text(&CA_FILE)).filter(|path| !path.is_empty()).map(Into::into),
    }
}

fn read_allow_list(typed: &str) -> Result<String, String> {
    typed.parse().map(|list: AllowList| list.to_string()).map_err(|entry| {
        format!("entries such as wiki.corp, 10.0.0.5:8080 or 10.0.0.0/8 ({entry:?} is none of these)")
    })
}

fn read_proxy(typed: &str) -> Result<String, String> {
    CompanyProxy::new(typed, false)
        .map(|_| typed.into())
        .ok_or_else(|| "a URL such as http://host:3128".into())
}
