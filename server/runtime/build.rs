fn main() {
    // `sqlx::migrate!` cannot tell cargo that a new file in this folder matters.
    println!("cargo::rerun-if-changed=../../migrations");
}
