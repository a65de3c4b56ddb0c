//! The guard, on a fake resolver and on servers of its own on loopback.
