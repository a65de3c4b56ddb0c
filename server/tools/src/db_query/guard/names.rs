//! Functions and tables that a query may not name, and functions that it may.

use std::{collections::HashSet, sync::LazyLock};

use super::Engine;

/// No setting allows these. Most are `VOLATILE`, and so refused in any case, but `crosstab` and its like are
/// not, though they run a query that is given as text. A `*` stands for any ending.
const POSTGRES_FORBIDDEN: &str = "
    set_config nextval setval setseed txid_current pg_current_xact_id pg_notify pg_export_snapshot
    pg_read_file* pg_read_binary_file pg_stat_file pg_ls_* pg_logdir_ls pg_file_* pg_show_all_file_settings
    lo_import lo_export lo_creat lo_create lo_unlink lo_put lo_from_bytea lo_open lowrite lo_truncate lo_truncate64
    pg_advisory_* pg_try_advisory_* pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile*
    pg_promote pg_switch_wal pg_backup_* pg_create_* pg_drop_* pg_logical_* pg_replication_* pg_stat_reset*
    dblink* postgres_fdw_* crosstab* connectby xpath_table xslt_process ts_stat ts_rewrite
    query_to_xml* cursor_to_xml* table_to_xml* schema_to_xml* database_to_xml*";

const MYSQL_FORBIDDEN: &str = "
    load_file get_lock release_lock release_all_locks benchmark master_pos_wait master_gtid_wait
    source_pos_wait nextval setval last_insert_id sys_exec sys_eval sys_get sys_set spider_direct_sql
    spider_bg_direct_sql";

const SQLITE_FORBIDDEN: &str = "load_extension fts3_tokenizer readfile writefile edit fsdir zipfile";

/// They hold passwords, or show the server's files.
const POSTGRES_PRIVATE: &str = "pg_authid pg_shadow pg_user_mapping* _pg_user_mappings user_mapping_options
    pg_subscription pg_hba_file_rules pg_ident_file_mappings pg_file_settings";

/// `VOLATILE` only because their answer changes.
const POSTGRES_HARMLESS: &str = "random random_normal array_sample array_shuffle clock_timestamp timeofday
    gen_random_uuid uuidv4 uuidv7 uuid_generate_v4 pg_sleep pg_sleep_for pg_relation_size pg_table_size
    pg_indexes_size pg_total_relation_size pg_database_size pg_partition_tree pg_partition_ancestors
    pg_is_in_recovery pg_blocking_pids pg_lock_status";

/// The built-in functions of MySQL and MariaDB that only compute.
static MYSQL_HARMLESS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("mysql_functions.txt").split_whitespace().collect());

/// Here and below, `name` is in lower case.
pub(in crate::db_query) fn is_forbidden(name: &str, engine: Engine) -> bool {
    let list = match engine {
        Engine::Postgres => POSTGRES_FORBIDDEN,
        Engine::Mysql => MYSQL_FORBIDDEN,
        Engine::Sqlite => SQLITE_FORBIDDEN,
    };
    is_listed(name, list)
}

pub(super) fn is_private(name: &str, qualifies: bool, engine: Engine) -> bool {
    match engine {
        Engine::Postgres => {
            (name.contains("pg_") || name.starts_with("user_m")) && is_listed(name, POSTGRES_PRIVATE)
        }
        Engine::Mysql => qualifies && name == "mysql",
        Engine::Sqlite => false,
    }
}

pub(super) fn is_harmless(name: &str, engine: Engine) -> bool {
    match engine {
        Engine::Postgres => is_listed(name, POSTGRES_HARMLESS),
        Engine::Mysql => MYSQL_HARMLESS.contains(name),
        // It has no functions but those compiled in here.
        Engine::Sqlite => true,
    }
}

fn is_listed(name: &str, list: &str) -> bool {
    let mut entries = list.split_ascii_whitespace();
    entries.any(|entry| entry.strip_suffix('*').map_or(name == entry, |start| name.starts_with(start)))
}
