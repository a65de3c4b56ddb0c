-- The files that a gated call names. They are kept while it is open.
CREATE TABLE call_files (
    file_id TEXT NOT NULL,
    call_id TEXT NOT NULL,
    PRIMARY KEY (file_id, call_id)
);
