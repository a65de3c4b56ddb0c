//! The manual and other texts that agents search.
