//! TLS that trusts the system's store and the admin's file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::OnceCell,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{Connection, DialError, Egress, Target, Who, target::Host};

/// Read on first use, since a change of policy must be quick.
pub(crate) struct Trust {
    ca_file: Option<PathBuf>,
    connector: OnceCell<TlsConnector>,
}

impl Egress {
    pub async fn dial_tls(&self, target: &Target, who: Who) -> Result<TlsStream<Connection>, DialError> {
        self.start_tls(target, self.dial(target, who).await?).await
    }

    /// Secures a stream that was dialled to `target`, for protocols that begin in the clear.
    pub async fn start_tls<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        target: &Target,
        stream: S,
    ) -> Result<TlsStream<S>, DialError> {
        let name = match &target.host {
            Host::Name(name) => ServerName::try_from(name.clone()).map_err(|_| DialError::BadHost)?,
            Host::Address(address) => ServerName::from(*address),
        };
        let connector = self.era(target)?.trust.connector().await?;
        connector.connect(name, stream).await.map_err(|error| {
            DialError::Tls(match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                    "the certificate's issuer is not trusted; an admin can add it to AIHUMMER_CA_FILE".into()
                }
                Some(rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                    ..
                })) => "the certificate is for another host".into(),
                _ => error.to_string(),
            })
        })
    }
}

impl Trust {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self { ca_file, connector: OnceCell::new() }
    }

    async fn connector(&self) -> Result<TlsConnector, DialError> {
        let load = || async {
            let ca_file = self.ca_file.clone();
            let loaded = tokio::task::spawn_blocking(move || load(ca_file.as_deref())).await;
            loaded.map_err(|error| error.to_string())?
        };
        self.connector.get_or_try_init(load).await.cloned().map_err(DialError::Tls)
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but sqlx uses it, and one provider is enough"
)]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For libraries that take the process's default.
pub fn install_tls_provider() {
    // An error only says that it is installed already.
    let _ = provider().install_default();
}

pub fn read_ca_file(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem =
        std::fs::read_to_string(path).map_err(|error| format!("AIHUMMER_CA_FILE cannot be read: {error}"))?;
    Ok(CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes()).flatten().collect())
}

fn load(ca_file: Option<&Path>) -> Result<TlsConnector, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = ca_file {
        let certificates = read_ca_file(path)?;
        if let (0, _) = roots.add_parsable_certificates(certificates) {
            return Err("AIHUMMER_CA_FILE holds no PEM certificate".into());
        }
    }
    let builder = ClientConfig::builder_with_provider(Arc::new(provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
}
