//! Which addresses are public.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use ipnet::IpNet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    Public,
    Loopback,
    Private,
    LinkLocal,
    Cgnat,
    Metadata,
    Reserved,
}

/// The first match wins.
const RANGES: &[(&str, Range)] = &[
    ("169.254.169.254/32", Range::Metadata), // most clouds
    ("169.254.170.2/32", Range::Metadata),   // AWS ECS
    ("169.254.170.23/32", Range::Metadata),  // AWS EKS
    ("169.254.0.23/32", Range::Metadata),    // Tencent
    ("100.100.100.200/32", Range::Metadata), // Alibaba
    ("168.63.129.16/32", Range::Metadata),   // Azure, inside public space
    ("192.0.0.192/32", Range::Metadata),     // Oracle
    ("fd00:ec2::/32", Range::Metadata),      // AWS
    ("fd20:ce::254/128", Range::Metadata),   // Google
    ("127.0.0.0/8", Range::Loopback),        // RFC 1122
    ("10.0.0.0/8", Range::Private),          // RFC 1918
    ("172.16.0.0/12", Range::Private),       // RFC 1918
    ("192.168.0.0/16", Range::Private),      // RFC 1918
    ("169.254.0.0/16", Range::LinkLocal),    // RFC 3927
    ("100.64.0.0/10", Range::Cgnat),         // RFC 6598
    ("0.0.0.0/8", Range::Reserved),          // RFC 1122; Linux takes 0.0.0.0 for this machine
    ("192.0.0.0/24", Range::Reserved),       // RFC 6890
    ("192.0.2.0/24", Range::Reserved),       // RFC 5737
    ("198.51.100.0/24", Range::Reserved),    // RFC 5737
    ("203.0.113.0/24", Range::Reserved),     // RFC 5737
    ("192.88.99.0/24", Range::Reserved),     // RFC 7526
    ("198.18.0.0/15", Range::Reserved),      // RFC 2544
    ("224.0.0.0/3", Range::Reserved),        // RFC 5771, RFC 1112
    ("0.0.0.0/0", Range::Public),
    ("::1/128", Range::Loopback),       // RFC 4291
    ("fc00::/7", Range::Private),       // RFC 4193
    ("fec0::/10", Range::Private),      // RFC 3879
    ("fe80::/10", Range::LinkLocal),    // RFC 4291
    ("2001::/23", Range::Reserved),     // RFC 2928, with Teredo
    ("2001:db8::/32", Range::Reserved), // RFC 3849
    ("3fff::/20", Range::Reserved),     // RFC 9637
    ("2000::/3", Range::Public),
];

pub fn classify(address: IpAddr) -> Range {
    static PARSED: LazyLock<Vec<(IpNet, Range)>> = LazyLock::new(|| {
        RANGES.iter().map(|(net, range)| (net.parse().expect("the table holds networks"), *range)).collect()
    });
    let address = destination(address);
    PARSED.iter().find(|(net, _)| net.contains(&address)).map_or(Range::Reserved, |(_, range)| *range)
}

/// Where packets to this address end up: some IPv6 addresses only wrap an IPv4 one.
pub(crate) fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(wrapper) => wrapped(wrapper).map_or(address, IpAddr::V4),
        IpAddr::V4(_) => address,
    }
}

fn wrapped(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        // IPv4-mapped (RFC 4291), NAT64 (RFC 6052) and 6to4 (RFC 3056).
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low))),
        _ => None,
    }
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Public => "public",
            Self::Loopback => "loopback",
            Self::Private => "private",
            Self::LinkLocal => "link-local",
            Self::Cgnat => "carrier-grade NAT",
            Self::Metadata => "cloud metadata",
            Self::Reserved => "reserved",
        })
    }
}
