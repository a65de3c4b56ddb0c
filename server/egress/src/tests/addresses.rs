use std::net::Ipv4Addr;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{AllowList, Range, classify};

#[test]
fn each_range_ends_where_it_should() {
    let table = [
        (Range::Loopback, "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"),
        (
            Range::Private,
            "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 fc00:: fdff::1 fec0::1 \
             ::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::1",
        ),
        (Range::LinkLocal, "169.254.0.0 169.254.255.255 fe80::1 febf::1"),
        (Range::Cgnat, "100.64.0.0 100.127.255.255"),
        (
            Range::Metadata,
            "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 \
             ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe",
        ),
        (
            Range::Reserved,
            "0.0.0.0 0.255.255.255 192.0.0.1 192.0.2.1 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 \
             240.0.0.1 255.255.255.255 :: ::127.0.0.1 ::ffff:0:7f00:1 64:ff9b:1::a00:1 100::1 2001::1 2001:db8::1 \
             3fff::1 4000::1 ff02::1",
        ),
        (
            Range::Public,
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 168.63.129.17 \
             169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 \
             198.20.0.0 223.255.255.255 2001:200::1 2a00::1 ::ffff:11.0.0.1 64:ff9b::b00:1",
        ),
    ];
    for (range, addresses) in table {
        for address in addresses.split(' ') {
            assert_eq!(classify(address.parse().unwrap()), range, "{address}");
        }
    }
}

fn spellings(address: Ipv4Addr) -> Vec<String> {
    let (number, [a, b, c, d]) = (address.to_bits(), address.octets());
    let halves = format!("{:x}:{:x}", number >> 16, number & 0xffff);
    vec![
        format!("{address}."),
        format!("{number}"),
        format!("{number:#x}"),
        format!("0{number:o}"),
        format!("{a}.{}", number & 0xff_ffff),
        format!("0X{a:X}.0{b:o}.{c}.{d}"),
        format!("{a}。{b}。{c}。{d}"),
        format!("{a}%2e{b}%2e{c}%2e{d}"),
        format!("::ffff:{address}"),
        format!("[::FFFF:{halves}]"),
        format!("[64:ff9b::{halves}]"),
        format!("[2002:{halves}::1]"),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_spelling_of_an_address_gets_the_same_verdict(
        first in prop_oneof![any::<u8>(), prop::sample::select(&[0, 10, 100, 127, 169, 172, 192])],
        [b, c, d] in any::<[u8; 3]>(),
    ) {
        let address = Ipv4Addr::new(first, b, c, d);
        let range = classify(address.into());
        let (egress, _) = egress(Policy::default(), &[]);
        for spelling in spellings(address) {
            let reason = egress.screen(&target(&spelling, 80), Who::Model).err().map(|refusal| refusal.reason);
            prop_assert_eq!(reason, (range != Range::Public).then_some(Reason::Internal(range)), "{}", spelling);
        }
    }
}

#[tokio::test]
async fn localhost_is_loopback_whatever_a_name_server_says() {
    let (egress, resolver) = egress(Policy::default(), &[PUBLIC]);
    for name in ["localhost", "LocalHost.", "app.localhost", "ｌｏｃａｌｈｏｓｔ"] {
        assert_eq!(
            verdict(&egress, name, 80, Who::Model).await,
            Some(Reason::Internal(Range::Loopback)),
            "{name}"
        );
    }
    assert!(resolver.asked.lock().is_empty());
    assert_eq!(verdict(&egress, "notlocalhost", 80, Who::Model).await, None);
}

#[test]
fn a_host_that_is_neither_name_nor_address_is_rejected() {
    for host in
        ["", ".", "a..b", "127.0.0.1..", "1.2.3.4.5", "256.0.0.1", "a b", "a\r\nb", "fe80::1%eth0", "a:80"]
    {
        assert_eq!(Target::new(host, 80), Err(DialError::BadHost), "{host:?}");
    }
}

#[test]
fn an_allow_list_is_read_as_people_type_it() {
    let list: AllowList =
        " Wiki.Corp. ,10.0.0.5:8080  10.1.2.3/8,,[fd00::1]:443, ::1, пример.рф,".parse().unwrap();
    let spelled = "wiki.corp, 10.0.0.5:8080, 10.0.0.0/8, [fd00::1]:443, [::1], xn--e1afmkfd.xn--p1ai";
    assert_eq!(list.to_string(), spelled);
    assert_eq!(spelled.parse(), Ok(list));
    for entry in [
        "*",
        "*.corp",
        "http://wiki.corp",
        "wiki:0",
        "wiki:http",
        "wiki:70000",
        "10.0.0.0/33",
        "8080",
        "10.1",
        "a;b",
    ] {
        assert_eq!(format!("wiki.corp, {entry}").parse::<AllowList>(), Err(entry.into()));
    }
}
