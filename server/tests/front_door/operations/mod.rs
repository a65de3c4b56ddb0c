//! Running an installation: backups, the doctor, metrics and the log.

mod monitoring;
