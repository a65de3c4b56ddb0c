//! An admin's or an approver's side of the pages.

use reqwest::{Client, Method, RequestBuilder, header};
use serde_json::Value;

use super::{Gateway, Install, Reply, eventually, http, run};

const PASSWORD: &str = "correct horse battery";

/// Somebody who is logged in. The login holds on every replica.
#[derive(Clone)]
pub struct Person {
    http: Client,
    url: String,
    cookie: String,
}

impl Person {
    pub async fn admin(gateway: &Gateway) -> Self {
        Self::new(gateway, "admin").await
    }

    /// Creates one who is named after the role, and logs them in.
    pub async fn new(gateway: &Gateway, role: &str) -> Self {
        Self::create(gateway, role, role).await;
        Self::log_in(gateway, role).await
    }

    pub async fn create(install: &Install, name: &str, role: &str) {
        let mut create = install.command(&["users", "create", name, "--role", role, "--password-stdin"]);
        let created = run(&mut create, PASSWORD).await;
        assert_eq!(created.code, Some(0), "{}", created.stderr);
    }

    pub async fn log_in(gateway: &Gateway, name: &str) -> Self {
        let login = http().post(format!("{}/admin/api/visitor/log_in", gateway.url));
        let login = login.form(&[("name", name), ("password", PASSWORD), ("next", "")]).send().await.unwrap();
        let cookie = login.headers()[header::SET_COOKIE].to_str().unwrap().split(';').next().unwrap().into();
        Self { http: http(), url: gateway.url.clone(), cookie }
    }

    /// The path is under `/admin/`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}/admin/{path}", self.url)).header(header::COOKIE, &self.cookie)
    }

    /// A call of a server function, still without its body.
    pub fn post(&self, function: &str) -> RequestBuilder {
        self.request(Method::POST, &format!("api/{function}"))
    }

    /// A page or a download that must be there.
    pub async fn page(&self, path: &str) -> Vec<u8> {
        let response = self.request(Method::GET, path).send().await.unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap().into()
    }

    /// What "Test connection" says: `{"Ok": …}` or `{"Err": …}`.
    pub async fn check(&self, tool: &str) -> Value {
        let mut reply = Reply::of(self.post("check_tool").form(&[("name", tool)])).await;
        assert_eq!(reply.http, 200, "{}", reply.body);
        reply.body["shown"]["Check"].take()
    }

    /// Every record, once that of this call is among them.
    pub async fn activity_after(&self, call: &Reply) -> String {
        eventually("the call is recorded", async || {
            let export = String::from_utf8(self.page("activity.csv").await).unwrap();
            export.contains(call.id()).then_some(export)
        })
        .await
    }

    /// On any replica. The HTTP status is 200 if this decision won, and 409 if it came too late.
    pub async fn decide(&self, server: &str, id: &str, approves: bool) -> reqwest::Result<u16> {
        let request = self.http.post(format!("{server}/admin/api/user/decide"));
        let form = [("ids[0]", id), ("verdict", if approves { "approve" } else { "deny" })];
        Ok(request.header(header::COOKIE, &self.cookie).form(&form).send().await?.status().as_u16())
    }
}
