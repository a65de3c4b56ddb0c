use super::*;

impl Session {
    async fn approve(&self, id: &str) -> Reply {
        self.gateway.cli(&["approvals", "approve", id]).await;
        self.agent.outcome(id).await
    }
}

#[tokio::test]
async fn a_write_waits_for_an_approver_who_sees_the_page() {
    let session = Session::start(Router::new(), &[]).await;
    let form = session.open("/form").await;
    for read in ["snapshot", "scroll", "screenshot", "tabs"] {
        session.browser(json!({"action": read})).await.result();
    }
    let typing = json!({"action": "type", "ref": reference(&form, "Name"), "text": "Ann"});
    let typing = session.agent.ask("browser", typing).await;
    let too_early = session.agent.ask("computer", json!({"action": "click", "x": 200, "y": 320})).await;
    session.approve(&typing).await.result();
    // Its approver saw another name in the form.
    session.approve(&too_early).await.assert_error(200, "refused", "has changed");

    let sending = session.agent.ask("browser", click(&form, "Send")).await;
    let shown = session.gateway.cli_json(&["approvals", "show", &sending]).await;
    assert_eq!(shown["summary"]["sentence"], "Click the button \"Send\" on 127.0.0.1");
    let facts = shown["context"].as_array().unwrap();
    let values: Vec<_> = facts.iter().map(|fact| fact["value"].as_str().unwrap()).collect();
    let [address, action] = ["form", "orders"].map(|path| format!("{}/{path}", session.site.url));
    assert_eq!(
        (&values[..4], &facts[4]["layout"]),
        (&["Order", &address, "button \"Send\"", &action][..], &json!("image"))
    );
    let picture =
        http().get(format!("{}/v1/files/{}", session.gateway.url, values[4])).bearer_auth(&session.agent.key);
    assert!(picture.send().await.unwrap().bytes().await.unwrap().starts_with(b"\xff\xd8\xff"));

    assert!(session.orders().is_empty());
    assert_contains(text(&session.approve(&sending).await), "Thank you");
    assert_eq!(session.orders(), ["name=Ann&size=Small&day="]);
}

#[tokio::test]
async fn an_approval_holds_only_for_the_page_that_was_shown() {
    let others = page("/canvas", "<canvas width=900 height=3000></canvas>")
        .merge(page("/dialog", "<script>confirm('Sure?') && fetch('/orders', {method: 'POST'})</script>"));
    let session = Session::start(others, &[]).await;
    let ask_to_click =
        async |x| session.agent.ask("computer", json!({"action": "click", "x": x, "y": 320})).await;

    session.open("/form").await.result();
    let (clicking, pressing) = (ask_to_click(200).await, json!({"action": "press", "key": "Enter"}));
    let pressing = session.agent.ask("computer", pressing).await;
    session.open("/form").await.result();
    for id in [clicking, pressing] {
        session.approve(&id).await.assert_error(200, "refused", "has changed");
    }

    session.open("/canvas").await.result();
    let id = ask_to_click(201).await;
    session.computer(json!({"action": "scroll"})).await.result();
    session.approve(&id).await.assert_error(200, "refused", "has changed");

    assert_eq!(session.open("/dialog").await.result()["dialog"]["message"], "Sure?");
    let id = session.agent.ask("browser", json!({"action": "accept_dialog"})).await;
    session.browser(json!({"action": "dismiss_dialog"})).await.result();
    session.open("/dialog").await.result();
    session.approve(&id).await.assert_error(200, "refused", "has changed");
    session.browser(json!({"action": "dismiss_dialog"})).await.result();

    session.open("/form").await.result();
    let id = ask_to_click(202).await;
    let home = process::home_of_browser(&session.gateway);
    session.gateway.set("AIHUMMER_BROWSER_IDLE", "1s").await;
    session.browser(json!({"action": "tabs"})).await.result();
    process::wait_until_gone(&home).await;
    session.approve(&id).await.assert_error(200, "refused", "pages close when they lie idle");
    assert!(session.orders().is_empty());
}

#[tokio::test]
async fn an_approval_covers_a_field_that_lies_outside_its_form() {
    let html = "<input form=f name=sum aria-label=Sum><form id=f method=post action=/orders><button>Pay</button></form>";
    let session = Session::start(page("/pay", html), &[]).await;
    let form = session.open("/pay").await;
    let paying = session.agent.ask("browser", click(&form, "Pay")).await;
    let typing = json!({"action": "type", "ref": reference(&form, "Sum"), "text": "9000"});
    session.approve(&session.agent.ask("browser", typing).await).await.result();
    session.approve(&paying).await.assert_error(200, "refused", "has changed");
    assert!(session.orders().is_empty());
}
