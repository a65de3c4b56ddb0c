-- A cache of embeddings, so that no restart or replica pays for them again.
CREATE TABLE vectors (
    collection TEXT NOT NULL,
    digest TEXT NOT NULL, -- of the model and the text
    vector BYTEA NOT NULL, -- 32-bit floats, little-endian, of length 1
    PRIMARY KEY (collection, digest)
);
