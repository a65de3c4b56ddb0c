//! The address classifier and the only way out to the network.
