//! The master key, and what is sealed and signed with it.

use std::{fs, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use aihummer_model::AdminError;
use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use hmac::{Hmac, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;
use sqlx::AnyConnection;

use crate::{
    OpenError,
    ids::random_bytes,
    store::{Store, StoreError, sql},
};

const KEY_FILE: &str = "master.key";
const KEY_CHECK: &str = "key_check";
const NONCE_BYTES: usize = 24;

pub(crate) struct Vault {
    cipher: XChaCha20Poly1305,
    signer: Hmac<Sha256>,
}

impl Vault {
    /// Takes the given key or the data folder's, and makes one only for a database that has none yet.
    pub(crate) async fn open(given: Option<&str>, data_dir: &Path, store: &Store) -> Result<Self, OpenError> {
        let path = data_dir.join(KEY_FILE);
        // Holding the writer's turn keeps two first starts from making two keys.
        let mut tx = store.write().await?;
        if let Some(check) = Self::key_check(&mut tx).await? {
            return Self::for_check(given, data_dir, &check);
        }
        if given.is_none() && !path.exists() {
            generate_key(&path).map_err(OpenError::io(&path))?;
        }
        let vault = Self::read(given, data_dir)?;
        let insert = sql("INSERT INTO installation (name, value) VALUES ($1, $2)");
        insert.bind(KEY_CHECK).bind(vault.seal(KEY_CHECK, &true)).execute(&mut tx).await?;
        tx.commit().await?;
        Ok(vault)
    }

    /// A value that only the installation's key opens.
    pub(crate) async fn key_check(db: &mut AnyConnection) -> Result<Option<String>, StoreError> {
        let check =
            sql("SELECT value FROM installation WHERE name = $1").bind(KEY_CHECK).optional(db).await?;
        Ok(check.map(|(sealed,)| sealed))
    }

    pub(crate) fn for_check(given: Option<&str>, data_dir: &Path, check: &str) -> Result<Self, OpenError> {
        let vault = Self::read(given, data_dir)?;
        vault.unseal::<bool>(KEY_CHECK, check).map_err(|_| OpenError::WrongKey)?;
        Ok(vault)
    }

    fn read(given: Option<&str>, data_dir: &Path) -> Result<Self, OpenError> {
        let path = data_dir.join(KEY_FILE);
        let key = match given {
            Some(key) => key.to_owned(),
            None if path.exists() => fs::read_to_string(&path).map_err(OpenError::io(&path))?,
            None => return Err(OpenError::MissingKey(path)),
        };
        let key = BASE64_STANDARD.decode(key.trim()).ok().and_then(|key| <[u8; 32]>::try_from(key).ok());
        Ok(Self::new(key.ok_or(OpenError::MalformedKey)?))
    }

    fn new(master: [u8; 32]) -> Self {
        let keyed = |key: &[u8]| Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        let derive = |purpose: &str| keyed(&master).chain_update(purpose).finalize().into_bytes();
        Self { cipher: XChaCha20Poly1305::new(&derive("seal")), signer: keyed(&derive("sign")) }
    }

    /// `place` names where the value is kept, so that it opens nowhere else.
    pub(crate) fn seal(&self, place: &str, value: &impl Serialize) -> String {
        let nonce = random_bytes::<NONCE_BYTES>();
        let plain = serde_json::to_vec(value).expect("sealed values have string keys");
        let sealed = (self.cipher.encrypt(&nonce.into(), Payload { msg: &plain, aad: place.as_bytes() }))
            .expect("sealed values are far below the cipher's limit");
        BASE64_STANDARD.encode([&nonce[..], &sealed].concat())
    }

    pub(crate) fn unseal<T: DeserializeOwned>(&self, place: &str, sealed: &str) -> Result<T, AdminError> {
        let open = || {
            let bytes = BASE64_STANDARD.decode(sealed).ok()?;
            let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
            let plain = self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: place.as_bytes() }).ok()?;
            serde_json::from_slice(&plain).ok()
        };
        open().ok_or_else(|| AdminError::Unavailable(format!("The stored value of {place} is damaged.")))
    }

    pub(crate) fn sign(&self, message: &str) -> String {
        hex::encode(self.signer.clone().chain_update(message).finalize().into_bytes())
    }

    pub(crate) fn verifies(&self, message: &str, signature: &str) -> bool {
        hex::decode(signature)
            .is_ok_and(|tag| self.signer.clone().chain_update(message).verify_slice(&tag).is_ok())
    }
}

fn generate_key(path: &Path) -> std::io::Result<()> {
    let key = BASE64_STANDARD.encode(random_bytes::<32>());
    let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{key}")?;
    file.sync_all()?;
    // The database is about to depend on it, so its name must be on disk too.
    fs::File::open(path.with_file_name(""))?.sync_all()
}
