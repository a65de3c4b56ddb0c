//! Who may reach what. Nothing here touches the network.

use std::{fmt, net::IpAddr, path::PathBuf};

use crate::{AllowList, CompanyProxy, Range, Target, classify, ranges::destination, target::Host};

/// Who chose an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Who {
    /// The model: public addresses and the allow-list. Air-gapped, only the allow-list.
    Model,
    /// The admin, for a tool: any address. Air-gapped, only those that are not public.
    Tool,
    /// The admin, for a service that can relay outward: any address. Air-gapped, only the allow-list.
    Relay,
    /// The admin, for approval notices, which carry none of the model's words: any address.
    Notice,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub air_gapped: bool,
    pub allow: AllowList,
    /// Carries the connections to public addresses.
    pub proxy: Option<CompanyProxy>,
    /// PEM certificates to trust besides the system's.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Refusal {
    pub target: Target,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NoPolicy,
    /// An address in this range, and not on the allow-list.
    Internal(Range),
    /// Air-gapped, and not on the allow-list.
    Unlisted,
    /// Air-gapped, and public.
    Public,
    Protected,
}

impl Policy {
    /// Whether the target's name may be put to a name server: a query is itself a way out.
    pub(crate) fn judge_name(&self, target: &Target, who: Who) -> Result<(), Reason> {
        match self.admits_only_listed(who) && !self.allow.names(&target.host, target.port) {
            true => Err(Reason::Unlisted),
            false => Ok(()),
        }
    }

    /// `None` stands for an address that only the company's proxy knows, which counts as public.
    pub(crate) fn judge_address(
        &self,
        target: &Target,
        address: Option<IpAddr>,
        who: Who,
    ) -> Result<(), Reason> {
        let range = address.map_or(Range::Public, classify);
        let listed = address.is_some_and(|address| match range {
            // A wide network or a listed name must not open the cloud's credentials by accident.
            Range::Metadata => self.allow.names(&Host::Address(destination(address)), target.port),
            _ => self.allow.covers(target, address),
        });
        match range {
            Range::Public if self.air_gapped && who != Who::Notice => Err(Reason::Public),
            Range::Public => Ok(()),
            _ if listed => Ok(()),
            _ if who == Who::Model => Err(Reason::Internal(range)),
            _ if self.admits_only_listed(who) => Err(Reason::Unlisted),
            _ => Ok(()),
        }
    }

    fn admits_only_listed(&self, who: Who) -> bool {
        self.air_gapped && matches!(who, Who::Model | Who::Relay)
    }
}

impl Refusal {
    pub fn is_air_gap(&self) -> bool {
        matches!(self.reason, Reason::Unlisted | Reason::Public)
    }
}

/// It leaves out what a name resolved to, which would map the internal network for the model.
impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let target = &self.target;
        let is = if matches!(target.host, Host::Name(_)) { "resolves to" } else { "is" };
        write!(formatter, "{target} is refused: ")?;
        match self.reason {
            Reason::NoPolicy => write!(formatter, "the network settings have not been read yet."),
            Reason::Internal(Range::Metadata) => write!(
                formatter,
                "it {is} a cloud metadata address, which AIHUMMER_EGRESS_ALLOW opens only if an admin lists \
                 that very address."
            ),
            Reason::Internal(range) => {
                write!(formatter, "it {is} a {range} address. An admin can add it to AIHUMMER_EGRESS_ALLOW.")
            }
            Reason::Unlisted => write!(
                formatter,
                "the gateway is air-gapped (AIHUMMER_AIRGAPPED) and reaches only the internal hosts in \
                 AIHUMMER_EGRESS_ALLOW."
            ),
            Reason::Public => write!(
                formatter,
                "it {is} a public address, and the gateway is air-gapped (AIHUMMER_AIRGAPPED). \
                 AIHUMMER_EGRESS_ALLOW opens internal hosts only."
            ),
            Reason::Protected => write!(
                formatter,
                "that port belongs to the gateway or its browser, and AIHUMMER_EGRESS_ALLOW cannot open it."
            ),
        }
    }
}
