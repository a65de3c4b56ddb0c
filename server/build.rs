//! Builds the browser's half of the admin UI and lists every static file in `$OUT_DIR/assets.rs`,
//! so that a plain `cargo build` gives one complete binary.

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

/// What cargo sets for the server's half. The wasm build must not inherit it.
const HOST_ONLY: [&str; 5] = [
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_BUILD_DIR",
];

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";

    // Clippy links nothing, and has an OUT_DIR of its own.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        return Ok(fs::write(out.join("assets.rs"), "&[]")?);
    }
    for folder in ["app", "frontend", "style", "public", "share/skills"] {
        println!("cargo::rerun-if-changed=../{folder}");
    }

    let mut assets = bind(&build_wasm(&root, &out, release)?, &out)?;
    assets.push(join_styles(&root.join("style"), &out)?);
    assets.extend(files_in(&root.join("public"))?);

    let mut list = String::from("&[");
    for asset in &assets {
        list += &describe(asset, &out, release)?;
    }
    Ok(fs::write(out.join("assets.rs"), list + "]")?)
}

fn build_wasm(root: &Path, out: &Path, release: bool) -> Result<PathBuf> {
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir(),
        "the admin UI needs Rust's {TARGET} target. Build with `make`, which gets it, \
         or run `rustup target add {TARGET}`."
    );

    // OUT_DIR is <target>/<profile>/build/<package>/out. The outer cargo holds the lock on <profile>.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("wasm");
    let profile = if release { "wasm-release" } else { "wasm-dev" };
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(root)
        .args(["build", "--package", "aihummer-frontend", "--target", TARGET, "--profile", profile])
        .arg("--target-dir")
        .arg(&target_dir);
    for variable in HOST_ONLY {
        cargo.env_remove(variable);
    }
    ensure!(cargo.status()?.success(), "the wasm half of the admin UI did not build");
    Ok(target_dir.join(TARGET).join(profile).join("aihummer_frontend.wasm"))
}

/// Runs wasm-bindgen, unless only a style or a picture has changed.
fn bind(wasm: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    let bound = out.join("aihummer_bg.wasm");
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    if modified(&bound) <= modified(wasm) {
        wasm_bindgen_cli_support::Bindgen::new()
            .input_path(wasm)
            .out_name("aihummer")
            .web(true)?
            .demangle(false)
            .remove_name_section(true)
            .remove_producers_section(true)
            .generate(out)?;
    }
    Ok(vec![bound, out.join("aihummer.js")])
}

fn join_styles(folder: &Path, out: &Path) -> Result<PathBuf> {
    let sheets: Result<String, _> = files_in(folder)?.iter().map(fs::read_to_string).collect();
    let joined = out.join("aihummer.css");
    fs::write(&joined, sheets?)?;
    Ok(joined)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    files.sort();
    Ok(files)
}

/// An `Asset` of `src/admin/assets.rs`, as source text.
fn describe(file: &Path, out: &Path, compress: bool) -> Result<String> {
    let name = file.file_name().and_then(|name| name.to_str()).context("a file name is not UTF-8")?;
    let bytes = fs::read(file)?;
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);

    let mut compressed = String::new();
    if compress {
        for (coding, packed) in [("br", brotli(&bytes)?), ("gzip", gzip(&bytes)?)] {
            let path = out.join(format!("{name}.{coding}"));
            fs::write(&path, packed)?;
            write!(compressed, "({coding:?}, include_bytes!({path:?})),")?;
        }
    }
    let etag = format!("W/\"{:016x}\"", hasher.finish());
    Ok(format!(
        "Asset {{ name: {name:?}, etag: {etag:?}, plain: include_bytes!({file:?}), compressed: &[{compressed}] }},"
    ))
}

fn brotli(mut bytes: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    brotli::BrotliCompress(&mut bytes, &mut packed, &brotli::enc::BrotliEncoderParams::default())?;
    Ok(packed)
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}
