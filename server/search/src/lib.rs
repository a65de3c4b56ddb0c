//! Markdown to passages, their index and their ranking.
