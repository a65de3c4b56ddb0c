//! Kills, outages and replicas, and seeded properties. Runs are counted where they land.

mod confinement;
mod crash;
mod outages;
mod panics;
mod replicas;
mod states;

/// A number from the environment, for a longer run or another seed.
fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |typed| typed.parse().unwrap())
}

fn seed() -> u64 {
    let seed = knob("TEST_SEED", 1);
    println!("TEST_SEED={seed}");
    seed
}
