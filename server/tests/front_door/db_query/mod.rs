//! db_query
