//! The wasm, the style sheet and `public/`, embedded by `build.rs`.

use axum::extract::Path;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};

struct Asset {
    name: &'static str,
    etag: &'static str,
    plain: &'static [u8],
    /// By content coding, smallest first. Release builds only.
    compressed: &'static [(&'static str, &'static [u8])],
}

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub async fn serve(Path(name): Path<String>, request: HeaderMap) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::ETAG, asset.etag),
        (header::CACHE_CONTROL, "no-cache"),
        (header::VARY, "accept-encoding"),
        (header::CONTENT_TYPE, media_type(asset.name)),
    ];
    let lists = |name: HeaderName, item: &str| {
        let list = request.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        list.split(',').any(|listed| listed.trim() == item)
    };
    if lists(header::IF_NONE_MATCH, asset.etag) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    match asset.compressed.iter().find(|(coding, _)| lists(header::ACCEPT_ENCODING, coding)) {
        Some(&(coding, bytes)) => (headers, [(header::CONTENT_ENCODING, coding)], bytes).into_response(),
        None => (headers, asset.plain).into_response(),
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("wasm") => "application/wasm",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
