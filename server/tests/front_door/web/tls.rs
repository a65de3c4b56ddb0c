use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls};

use super::*;

/// Puts TLS for `localhost` in front of the site. Gives its port, and the authority's certificate.
pub(crate) async fn terminate_tls(site: String) -> (u16, String) {
    aihummer_egress::install_tls_provider();
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::CryptoProvider::get_default().unwrap().clone(),
    );
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.into()], key.serialize_der().try_into().unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (handshake, site) = (acceptor.accept(stream), site.clone());
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(site).await?)
                    .await
            });
        }
    });
    (port, authority.pem())
}

#[tokio::test]
async fn a_private_authority_is_trusted_once_the_admin_names_it_and_only_for_its_host() {
    let web = Web::start(Router::new().fallback("ok")).await;
    let (port, authority) = terminate_tls(web.site.address.clone()).await;
    web.gateway.set("AIHUMMER_EGRESS_ALLOW", &format!("127.0.0.1:{port}")).await;
    let post = async |host| {
        web.agent
            .call("http_request", json!({"method": "POST", "url": format!("https://{host}:{port}/")}))
            .await
    };
    assert_failure(&post("localhost").await, "unreachable", "an admin can add it to AIHUMMER_CA_FILE");

    let file = web.gateway.scratch().join("ca.pem");
    web.gateway.set("AIHUMMER_CA_FILE", file.to_str().unwrap()).await;
    assert_failure(&post("localhost").await, "unreachable", "AIHUMMER_CA_FILE cannot be read");
    std::fs::write(&file, "not a certificate").unwrap();
    assert_failure(&post("localhost").await, "unreachable", "holds no PEM certificate");

    // As Notepad saves it.
    std::fs::write(&file, format!("\u{feff}{}", authority.replace('\n', "\r\n"))).unwrap();
    assert_failure(&post("127.0.0.1").await, "unreachable", "the certificate is for another host");
    assert!(web.site.received().is_empty());
    assert_eq!(post("localhost").await.result()["body"], "ok");
}
