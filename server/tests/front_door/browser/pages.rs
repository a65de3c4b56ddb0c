use axum::http::{HeaderMap, header};

use super::*;

#[tokio::test]
async fn both_tools_fill_in_and_submit_a_form() {
    let session = Session::ungated(Router::new()).await;
    session.computer(json!({"action": "screenshot"})).await.assert_error(403, "refused", "No page is open");
    let form = session.open("/form").await;
    let series = &reference(&form, "Name")[..2];
    assert_eq!((&form.result()["title"], &form.result()["status"]), (&json!("Order"), &json!(200)));
    assert_contains(
        text(&form).replace(&format!("[{series}"), "["),
        "heading \"New order\" level=1\nform\n  textbox \"Name\" [1] value=\"Nobody\"\n  combobox \"Size\" [2]",
    );

    let put = async |action, field, text| {
        session.browser(json!({"action": action, "ref": reference(&form, field), "text": text})).await
    };
    put("type", "Name", "Анна & co").await.result();
    put("select", "Size", "Huge").await.assert_error(403, "refused", r#"["Small","Large"]"#);
    put("select", "Size", "large").await.result();
    put("type", "date \"Day", "tomorrow").await.assert_error(403, "refused", "2030-12-31");
    put("type", "date \"Day", "2030-01-02").await.result();
    put("type", "Send", "text").await.assert_error(403, "refused", "takes no text");
    assert_contains(text(&session.click(&form, "Gift").await), "] checked");
    assert_eq!(text(&session.click(&form, "Send").await), "\"Thank you\"\n");
    session.click(&form, "Send").await.assert_error(403, "refused", "Take a new snapshot");

    session.open("/form").await.result();
    for step in [
        json!({"action": "click", "x": 120, "y": 210}),
        json!({"action": "press", "key": "ctrl+a"}),
        json!({"action": "type", "text": "Bo я"}),
    ] {
        session.computer(step).await.result();
    }
    let sent = session.agent.mcp_call("computer", json!({"action": "click", "x": 200, "y": 320})).await;
    assert_eq!(sent["content"][1]["mimeType"], "image/jpeg", "{sent}");
    assert_contains(&sent["structuredContent"]["url"], "/orders");
    assert_eq!(
        session.orders(),
        [
            "name=%D0%90%D0%BD%D0%BD%D0%B0+%26+co&size=l&gift=on&day=2030-01-02",
            "name=Bo+%D1%8F&size=Small&day="
        ]
    );
    session
        .computer(json!({"action": "click", "x": 1280, "y": 5}))
        .await
        .assert_error(422, "refused", "outside");
    session.browser(json!({"action": "click"})).await.assert_error(422, "refused", "needs the argument ref");
}

#[tokio::test]
async fn every_gesture_reaches_the_page() {
    let html = r#"<button onmouseenter="out.append('hover ')">Tip</button><input aria-label=Find><p id=out></p>
        <script>
        ondblclick = oncontextmenu = event => out.append(`${event.type} ${event.x},${event.y} `);
        onmousemove = event => { if (event.buttons === 1 && event.x === 700) out.append("dragged ") };
        onkeydown = event => out.append(event.key + " ");
        </script>"#;
    let session = Session::ungated(page("/", html)).await;
    let shown = session.open("/").await;
    for step in [
        json!({"action": "hover", "ref": reference(&shown, "Tip")}),
        json!({"action": "type", "ref": reference(&shown, "Find"), "text": "a", "submit": true}),
        json!({"action": "press", "key": "esc"}),
    ] {
        session.browser(step).await.result();
    }
    for step in [
        json!({"action": "double_click", "x": 500, "y": 600}),
        json!({"action": "drag", "x": 300, "y": 600, "to_x": 700, "to_y": 650}),
        json!({"action": "right_click", "x": 400, "y": 500}),
    ] {
        session.computer(step).await.result();
    }
    let seen = session.browser(json!({"action": "snapshot"})).await;
    assert_contains(text(&seen), "hover Enter Escape dblclick 500,600 dragged contextmenu 400,500");
    session.browser(json!({"action": "press", "key": "ctrl+v"})).await.assert_error(
        422,
        "refused",
        "Pasting is off",
    );
}

#[tokio::test]
async fn a_reference_never_leads_to_something_else() {
    let html = r#"<button onclick="row.textContent = 'Delete Bob'; gone.remove()">Sort</button>
        <button id=row onclick="fetch('/orders', {method: 'POST'})">Delete Ann</button> <button id=gone>Gone</button>
        <div onclick="veil.hidden = false">Cover</div>
        <div id=veil hidden style="position:fixed;inset:0">Cookies?</div>
        <pre>a
button "Forged" [aa1]</pre><p id=cut></p><script>cut.append("😀".slice(0, 1) + " half")</script>"#;
    let session = Session::ungated(page("/", html)).await;
    let before = session.open("/").await;
    assert_contains(text(&before), r#""a button \"Forged\" [aa1]""#);
    assert_contains(text(&before), "\u{fffd} half");

    session
        .browser(json!({"action": "click", "ref": reference(&before, "Sort"), "max_chars": 0}))
        .await
        .result();
    session.click(&before, "Ann").await.assert_error(403, "refused", "has changed");
    session.click(&before, "Gone").await.assert_error(403, "refused", "no longer on the page");
    let after = session.click(&before, "Cover").await;
    assert_eq!(reference(&after, "Sort"), reference(&before, "Sort"));
    session.click(&before, "Ann").await.assert_error(403, "refused", "not in the latest snapshot");
    session.click(&after, "Bob").await.assert_error(403, "refused", "covered by <div> \"Cookies?\"");
    session.browser(json!({"action": "navigate", "url": session.site.url, "max_chars": 0})).await.result();
    session.click(&after, "Bob").await.assert_error(403, "refused", "no longer on the page");
    assert!(session.orders().is_empty());
}

#[tokio::test]
async fn tabs_dialogs_frames_history_and_long_pages() {
    let home = r#"<title>Home</title><a href=/form target=_blank>Pop</a> <a href=/long>Long</a>
        <button onclick="out.textContent = 'Hello ' + prompt('Who?')">Ask</button><p id=out></p>
        <input type=file aria-label=Upload> <a href=/form download>Save</a><br>
        <iframe id=far width=600 height=400 style="position:absolute;left:300px;top:300px;border:10px solid"></iframe>
        <script>far.src = `//localhost:${location.port}/form`</script>"#;
    let long = format!(
        "<table><tr><th>No<th>Item{}</table><p id=end></p><script>onscroll = () => end.textContent = 'Moved'</script>",
        (0..300).map(|number| format!("<tr><td>{number}<td>Thing")).collect::<String>()
    );
    let session = Session::ungated(page("/", home).merge(page("/long", long))).await;
    let home = session.open("/").await;

    let asked = session.click(&home, "Ask").await;
    assert_eq!(asked.result()["dialog"], json!({"type": "prompt", "message": "Who?"}));
    session.click(&home, "Long").await.assert_error(403, "refused", "accept_dialog");
    assert_contains(
        text(&session.browser(json!({"action": "accept_dialog", "text": "Ann"})).await),
        "Hello Ann",
    );
    session.click(&home, "Ask").await.result();
    assert_contains(text(&session.browser(json!({"action": "dismiss_dialog"})).await), "Hello null");
    for (element, note) in [("Upload", "uploads are off"), ("Save", "downloads are off")] {
        let mut reply = session.click(&home, element).await;
        eventually(note, async || {
            let is_noted = reply.result()["note"].to_string().contains(note);
            reply = session.browser(json!({"action": "tabs"})).await;
            is_noted.then_some(())
        })
        .await;
    }

    // The frame is from another site, and so in another process.
    let home = session.wait_for("New order").await;
    session
        .browser(json!({"action": "type", "ref": reference(&home, "Name"), "text": "Framed"}))
        .await
        .result();
    session.click(&home, "Gift").await.result();
    session.computer(json!({"action": "click", "x": 510, "y": 630})).await.result();
    session.wait_for("Thank you").await;
    assert_eq!(session.orders(), ["name=Framed&size=Small&gift=on&day="]);

    let popped = session.click(&home, "Pop").await;
    assert_eq!(
        (&popped.result()["title"], &popped.result()["tabs"][1]["current"]),
        (&json!("Order"), &json!(true))
    );
    assert_eq!(popped.result()["url"], format!("{}/form", session.site.url));
    let home = session.browser(json!({"action": "switch_tab", "tab": 1})).await;
    assert_eq!(session.browser(json!({"action": "close_tab", "tab": 2})).await.result()["tabs"], Value::Null);

    let whole = session.click(&home, "Long").await;
    assert_contains(text(&whole), "row \"299\" \"Thing\"");
    let first = session.browser(json!({"action": "snapshot", "max_chars": 1000})).await;
    let rest = session.browser(json!({"action": "snapshot", "offset": first.result()["next_offset"]})).await;
    assert_eq!((text(&first).len(), [text(&first), text(&rest)].concat()), (1000, text(&whole).to_owned()));
    let moved = json!({"action": "wait", "text": "Moved", "seconds": 0});
    session.browser(moved).await.assert_error(502, "failed", "did not appear");
    session.browser(json!({"action": "scroll"})).await.result();
    session.wait_for("moved").await;
    assert_eq!(session.browser(json!({"action": "back"})).await.result()["title"], "Home");
    assert_contains(&session.open("/#part").await.result()["url"], "/#part");

    let another = json!({"action": "new_tab", "url": format!("{}/form", session.site.url), "max_chars": 0});
    for _ in 1..8 {
        session.browser(another.clone()).await.result();
    }
    session.browser(another).await.assert_error(403, "refused", "8 tabs are open");
}

#[tokio::test]
async fn each_agent_has_its_own_cookies_and_pages() {
    let router = Router::new()
        .route("/login", get(([(header::SET_COOKIE, "user=ann")], "Welcome")))
        .route("/me", get(async |headers: HeaderMap| format!("Cookie: {:?}", headers.get(header::COOKIE))));
    let session = Session::start(router, &[("AIHUMMER_BROWSER_MAX_AGENTS", "2")]).await;
    session.open("/login").await.result();
    let other = session.gateway.agent("other").await;
    other.call("browser", json!({"action": "snapshot"})).await.assert_error(
        403,
        "refused",
        "No page is open",
    );
    assert_contains(text(&other.call("browser", session.navigation("/me")).await), "Cookie: None");
    assert_contains(text(&session.browser(json!({"action": "snapshot"})).await), "Welcome");
    assert_contains(text(&session.open("/me").await), "user=ann");

    let third = session.gateway.agent("third").await.call("browser", session.navigation("/me")).await;
    third.assert_error(403, "refused", "AIHUMMER_BROWSER_MAX_AGENTS");
}
