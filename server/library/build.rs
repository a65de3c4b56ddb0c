//! `include_dir!` alone would not notice a page that is added to the manual.

fn main() {
    println!("cargo::rerun-if-changed=../../share/docs");
}
