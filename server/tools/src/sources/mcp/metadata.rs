//! Finding a server's OAuth token endpoint, for an admin who gave only the client's id and secret
//! (RFC 9728, then RFC 8414).

use aihummer_egress::{Egress, Request, Who};
use serde_json::Value;
use url::Url;

pub(super) async fn token_url(server: &Url, egress: &Egress) -> Result<Url, String> {
    let found = async {
        let challenge = egress.send(get(server.clone()), Who::Relay).await.ok();
        let named = challenge.and_then(|response| {
            let (_, rest) = response.header("www-authenticate")?.split_once("resource_metadata=\"")?;
            rest.split('"').next()?.parse().ok()
        });
        let places = [named, well_known(server, "oauth-protected-resource"), server.join(ROOT_METADATA).ok()];
        let resource = first_document(places, server, egress).await?;
        let issuer: Url = resource["authorization_servers"][0].as_str()?.parse().ok()?;

        let after_path =
            format!("{}/.well-known/openid-configuration", issuer.as_str().trim_end_matches('/'));
        let places = [
            well_known(&issuer, "oauth-authorization-server"),
            well_known(&issuer, "openid-configuration"),
            after_path.parse().ok(),
        ];
        let authority = first_document(places, server, egress).await?;
        let [own_name, endpoint] =
            ["issuer", "token_endpoint"].map(|key| authority[key].as_str()?.parse::<Url>().ok());
        // The secret must not travel less safely than the admin chose.
        endpoint.filter(|endpoint| {
            own_name == Some(issuer) && ["https", server.scheme()].contains(&endpoint.scheme())
        })
    };
    found
        .await
        .ok_or_else(|| "The server's OAuth metadata leads to no token endpoint. Give the token URL.".into())
}

const ROOT_METADATA: &str = "/.well-known/oauth-protected-resource";

fn well_known(base: &Url, name: &str) -> Option<Url> {
    base.join(&format!("/.well-known/{name}{}", base.path().trim_end_matches('/'))).ok()
}

fn get(url: Url) -> Request {
    let time_limit = std::time::Duration::from_secs(5);
    Request { max_redirects: 0, max_bytes: 1 << 20, time_limit, ..Request::get(url) }
}

async fn first_document(places: [Option<Url>; 3], server: &Url, egress: &Egress) -> Option<Value> {
    for place in places.into_iter().flatten() {
        // The admin chose the server, but not the addresses in its replies.
        let who = if place.origin() == server.origin() { Who::Relay } else { Who::Model };
        let response =
            egress.send(get(place), who).await.ok().filter(|response| response.status.is_success());
        if let Some(document) = response.and_then(|response| serde_json::from_slice(&response.body).ok()) {
            return Some(document);
        }
    }
    None
}
