//! The admin pages and their server functions.
