//! Running an installation: backups, the doctor, metrics and the log.

mod backup;
mod doctor;
mod monitoring;
