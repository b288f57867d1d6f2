//! Speaks git's fetch protocol, versions 0 to 2, over any transport.

use std::collections::BTreeSet;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use gix::ObjectId;
use gix::progress::Discard;
use gix::protocol::fetch::{Arguments, Response};
use gix::protocol::handshake::Ref;
use gix::protocol::{Command, Handshake, LsRefsCommand, ls_refs::RefPrefixes};
use gix_transport::client::blocking_io::{ExtendedBufRead, Transport};
use gix_transport::{Protocol, Service};

use super::budget::Budget;
use super::packs::{Depth, Packs};
use crate::git::error::{Failure, one_line};
use crate::git::revision::{Refs, Tip};

/// Some hosts speak the smart protocol only to an agent that starts with `git/`.
pub const AGENT: &str = concat!("git/windlass-", env!("CARGO_PKG_VERSION"));

/// With more than this, listing all refs is the cheaper request.
const MAX_PREFIXES: usize = 1000;

pub struct Session {
    transport: Box<dyn Transport>,
    handshake: Handshake,
}

impl Session {
    pub fn open(mut transport: Box<dyn Transport>) -> Result<Self, Failure> {
        // The transports authenticate by themselves.
        let handshake =
            gix::protocol::handshake(&mut transport, Service::UploadPack, |_| Ok(None), vec![], &mut Discard)?;
        let format = handshake.capabilities.capability("object-format");
        if format.is_some_and(|format| format.supports("sha256") == Some(true)) {
            return Err(Failure::Sha256);
        }
        Ok(Self { transport, handshake })
    }

    /// Version 2 over HTTP holds nothing open, and can be asked again without another greeting.
    pub fn is_lasting(&self) -> bool {
        self.handshake.server_protocol_version == Protocol::V2
            && !self.transport.connection_persists_across_multiple_requests()
    }

    /// At least the refs that start with the prefixes.
    pub fn list(&mut self, prefixes: &BTreeSet<String>) -> Result<Refs, Failure> {
        if let Some(refs) = self.handshake.refs.take() {
            return Ok(by_name(&refs));
        }
        let filter = (prefixes.len() <= MAX_PREFIXES).then(|| {
            let mut filter = RefPrefixes::new();
            // No prefix at all would mean every ref.
            filter.extend(prefixes.iter().map(String::as_str).chain(["HEAD"]).map(Into::into));
            filter
        });
        let command = LsRefsCommand::new(filter, &self.handshake.capabilities, ("agent", Some(AGENT.into())));
        Ok(by_name(&command.invoke_blocking(&mut self.transport, &mut Discard, false)?))
    }

    /// Takes one round trip: there is nothing to negotiate, as we know of few commits and name them all.
    pub fn fetch(
        &mut self,
        wants: &[ObjectId],
        packs: &mut Packs,
        scratch: &Path,
        budget: &Budget,
    ) -> Result<(), Failure> {
        let version = self.handshake.server_protocol_version;
        let mut arguments = self.arguments(wants, packs)?;
        let mut reader = arguments.send(&mut self.transport, true).map_err(gix::Error::from_error)?;
        if !Response::from_line_reader(version, &mut reader, true, false)?.has_pack() {
            return Err(Failure::Data("the server sent no pack".into()));
        }
        let budget = budget.clone();
        reader.set_progress_handler(Some(Box::new(move |is_error, text| {
            if is_error {
                budget.fail(Failure::Data(one_line(&String::from_utf8_lossy(text))));
            }
            ControlFlow::Continue(())
        })));
        let unusable = |failure| Failure::Data(format!("the pack is damaged, or cannot be stored ({failure})"));
        packs.receive(&mut reader, scratch, wants).map_err(unusable)?;
        if reader.stopped_at().is_none() {
            io::copy(&mut reader, &mut io::sink()).map_err(gix::Error::from_error)?;
        }
        Ok(())
    }

    fn arguments(&self, wants: &[ObjectId], packs: &Packs) -> Result<Arguments, Failure> {
        let version = self.handshake.server_protocol_version;
        let mut features = Command::Fetch.default_features(version, &self.handshake.capabilities);
        // To name these is to turn them on.
        features.retain(|(name, _)| !matches!(*name, "sideband-all" | "deepen-relative"));
        // The protocol forbids it unless the server has named its own.
        if self.handshake.capabilities.contains("agent") {
            features.push(("agent", Some(AGENT.into())));
        }
        Response::check_required_features(version, &features)?;
        let mut arguments = Arguments::new(version, features, false);
        wants.iter().for_each(|id| arguments.want(id));
        if packs.depth == Depth::Tip && arguments.can_use_shallow() {
            packs.haves.iter().for_each(|id| arguments.shallow(id));
            arguments.deepen(1);
        }
        packs.haves.iter().for_each(|id| arguments.have(id));
        Ok(arguments)
    }
}

fn by_name(refs: &[Ref]) -> Refs {
    let tips = refs.iter().map(Ref::unpack).filter_map(|(name, id, peeled)| {
        Some((name.to_string(), Tip { id: id?.to_owned(), commit: peeled.or(id)?.to_owned() }))
    });
    tips.collect()
}
