//! TLS for MySQL, whose driver starts it by itself and takes only a list of authorities.

use std::path::Path;

use aihummer_egress::read_ca_file;
use aihummer_runtime::{Setup, ToolError, network::CA_FILE};
use tokio_rustls::rustls::{RootCertStore, pki_types::CertificateDer};

use super::{blocking, dsn::Server, session::unreachable};

type Authorities = Vec<CertificateDer<'static>>;

/// The system's and the admin's, if the server is to be reached over TLS.
pub(super) async fn authorities(server: &Server, setup: &Setup) -> Result<Option<Authorities>, ToolError> {
    if !server.tls {
        return Ok(None);
    }
    let file = setup.settings.text(&CA_FILE).to_owned();
    blocking(move || {
        let mut all = rustls_native_certs::load_native_certs().certs;
        if !file.is_empty() {
            all.extend(read_ca_file(Path::new(&file)).map_err(unreachable)?);
        }
        // MySQL's driver would give up at the first that it cannot use.
        all.retain(|authority| RootCertStore::empty().add(authority.clone()).is_ok());
        Ok(Some(all))
    })
    .await
}

/// Goes by the words, as MySQL's driver hands on nothing else.
pub(super) fn not_connected(cause: &str) -> ToolError {
    unreachable(if cause.contains("UnknownIssuer") {
        "the certificate's issuer is not trusted; an admin can add it to AIHUMMER_CA_FILE"
    } else if cause.contains("not valid for name") {
        "the certificate is for another host"
    } else {
        cause
    })
}
