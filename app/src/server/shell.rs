use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos::server_fn::http_export::header::CONTENT_SECURITY_POLICY;
use leptos::server_fn::http_export::request::Parts;
use leptos_axum::ResponseOptions;

use crate::frame::SECTIONS;
use crate::kit::tab_title;
use crate::{App, Opening};

const START: &str = "import init, { hydrate } from '/admin/assets/aihummer.js';\
    await init({ module_or_path: '/admin/assets/aihummer_bg.wasm' }); hydrate();";

/// The section's title, until the wasm puts the page's own. Leptos does not escape a title, so no part of
/// the request goes into it.
fn title() -> String {
    let path = use_context::<Parts>().map(|request| request.uri.path().to_owned()).unwrap_or_default();
    let section = SECTIONS.iter().find(|section| path.split('/').nth(2) == Some(section.name));
    let status = use_context::<Opening>().and_then(|opening| opening.status);
    tab_title(section.map_or("Admin", |section| section.title), status.as_ref())
}

/// The document around the app.
pub fn shell() -> impl IntoView {
    let nonce = use_nonce().map(|nonce| nonce.to_string()).unwrap_or_default();
    // Scripts run by nonce alone: this origin also serves files that agents have made.
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    if let (Some(response), Ok(policy)) = (use_context::<ResponseOptions>(), policy.parse()) {
        response.insert_header(CONTENT_SECURITY_POLICY, policy);
    }
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover" />
                <meta name="color-scheme" content="light dark" />
                <link rel="icon" href="/admin/assets/logo.svg" />
                <link rel="stylesheet" href="/admin/assets/aihummer.css" />
                <script type="module" nonce=nonce inner_html=START></script>
                <title>{title()}</title>
            </head>
            <body>
                <App />
                <div hidden inner_html=include_str!("../../../public/icons.svg")></div>
            </body>
        </html>
    }
}
