use super::*;
use crate::{Range, dial::Route};

const EVERYONE: [Who; 4] = [Who::Model, Who::Tool, Who::Relay, Who::Notice];

#[tokio::test]
async fn nothing_is_reached_before_a_policy_is_set() {
    let resolver = Arc::new(FakeResolver::default());
    let egress = Egress::with_resolver(resolver.clone());
    for who in EVERYONE {
        for host in [PUBLIC, "site.example"] {
            assert_eq!(verdict(&egress, host, 443, who).await, Some(Reason::NoPolicy));
        }
    }
    assert!(resolver.asked.lock().is_empty());
}

#[tokio::test]
async fn who_chose_an_address_decides_what_it_may_be() {
    // Model, Tool, Relay, Notice.
    let table = [
        (false, PUBLIC, [true, true, true, true]),
        (false, "10.0.0.1", [true, true, true, true]),
        (false, "10.0.0.2", [false, true, true, true]),
        (true, PUBLIC, [false, false, false, true]),
        (true, "10.0.0.1", [true, true, true, true]),
        (true, "10.0.0.2", [false, true, false, true]),
    ];
    for (air_gapped, address, expected) in table {
        let (egress, _) = egress(Policy { air_gapped, ..allowing("10.0.0.1") }, &[]);
        let reached = EVERYONE.map(|who| egress.screen(&target(address, 80), who).is_ok());
        assert_eq!(reached, expected, "{address}, air-gapped: {air_gapped}");
    }
}

#[tokio::test]
async fn the_allow_list_opens_only_what_it_names() {
    let (egress, _) = egress(allowing("wiki.corp:8080, 192.168.1.0/24, 10.0.0.7"), &["10.0.0.9"]);
    let private = Some(Reason::Internal(Range::Private));
    let table = [
        ("WIKI.corp.", 8080, None),
        ("wiki.corp", 8081, private),
        ("a.wiki.corp", 8080, private),
        ("10.0.0.9", 8080, private),
        ("192.168.1.255", 22, None),
        ("192.168.2.0", 22, private),
        ("::ffff:10.0.0.7", 1, None),
    ];
    for (host, port, expected) in table {
        assert_eq!(verdict(&egress, host, port, Who::Model).await, expected, "{host}:{port}");
    }
}

#[tokio::test]
async fn metadata_opens_only_to_its_very_address() {
    let metadata = "169.254.169.254";
    let (wide, _) = egress(allowing("0.0.0.0/0, wiki.corp"), &[metadata]);
    for host in [metadata, "wiki.corp"] {
        assert_eq!(verdict(&wide, host, 80, Who::Model).await, Some(Reason::Internal(Range::Metadata)));
    }
    assert_eq!(verdict(&egress(allowing(metadata), &[]).0, metadata, 80, Who::Model).await, None);
}

#[tokio::test]
async fn a_name_is_judged_by_each_answer_and_only_judged_addresses_are_routed_to() {
    let (egress, resolver) =
        egress(Policy::default(), &[&format!("10.0.0.1 {PUBLIC} ::ffff:127.0.0.1"), "10.0.0.1"]);
    let site = target("site.example", 443);
    let only_public = Route::Direct(vec![format!("{PUBLIC}:443").parse().unwrap()]);
    assert_eq!(egress.route(&site, Who::Model).await, Ok(only_public));
    assert_eq!(resolver.asked.lock().len(), 1);

    let refusal = egress.route(&site, Who::Model).await.unwrap_err().to_string();
    let expected = "site.example:443 is refused: it resolves to a private address. An admin can add it to AIHUMMER_EGRESS_ALLOW.";
    assert_eq!(refusal, expected);
}

#[tokio::test]
async fn the_air_gap_asks_no_name_server_about_an_unlisted_name() {
    let (egress, resolver) = egress(air_gapped("wiki.corp:80, 10.0.0.0/8"), &["10.0.0.1"]);
    for who in [Who::Model, Who::Relay] {
        for (host, port) in [("secret.evil.example", 80), ("secret.wiki.corp", 80), ("wiki.corp", 81)] {
            assert_eq!(verdict(&egress, host, port, who).await, Some(Reason::Unlisted));
        }
    }
    assert!(resolver.asked.lock().is_empty());
    assert_eq!(verdict(&egress, "wiki.corp", 80, Who::Model).await, None);
    assert_eq!(verdict(&egress, "mail.corp", 25, Who::Tool).await, None);
}

#[tokio::test]
async fn the_allow_list_makes_no_hole_in_the_air_gap() {
    let (egress, _) = egress(air_gapped("site.example, 0.0.0.0/0"), &[PUBLIC]);
    for who in [Who::Model, Who::Tool, Who::Relay] {
        for host in ["site.example", PUBLIC] {
            assert_eq!(verdict(&egress, host, 443, who).await, Some(Reason::Public));
        }
    }
}

#[tokio::test]
async fn a_protected_port_is_refused_on_every_local_address_until_it_is_released() {
    let (egress, _) = egress(allowing("0.0.0.0/0, ::/0, gateway.corp"), &["127.0.0.1"]);
    let (first, second) = (egress.protect_port(8765), egress.protect_port(8765));
    drop(first);
    for host in
        ["127.0.0.1", "127.8.8.8", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", "localhost", "gateway.corp"]
    {
        assert_eq!(verdict(&egress, host, 8765, Who::Model).await, Some(Reason::Protected), "{host}");
        assert_eq!(verdict(&egress, host, 8766, Who::Model).await, None, "{host}");
    }
    assert_eq!(verdict(&egress, "203.0.113.1", 8765, Who::Model).await, None);
    assert_eq!(verdict(&egress, "127.0.0.1", 8765, Who::Tool).await, None);
    drop(second);
    assert_eq!(verdict(&egress, "127.0.0.1", 8765, Who::Model).await, None);
}

#[tokio::test]
async fn a_port_on_another_machine_can_be_protected() {
    let (egress, _) = egress(allowing("203.0.113.0/24"), &["203.0.113.1"]);
    let _protection = egress.protect_address("203.0.113.1:9222".parse().unwrap());
    assert_eq!(verdict(&egress, "browser.corp", 9222, Who::Model).await, Some(Reason::Protected));
    assert_eq!(verdict(&egress, "203.0.113.2", 9222, Who::Model).await, None);
    assert_eq!(verdict(&egress, "browser.corp", 9222, Who::Relay).await, None);
}
