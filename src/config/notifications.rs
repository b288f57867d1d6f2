//! The config file's `notifications` section.

use super::resolve::Resolver;
use crate::model::wire::api_structs;

api_structs! {
    pub struct Section {}
}

#[derive(Debug, Clone, Default)]
pub struct Notifications {}

pub(super) fn resolve(_resolver: &mut Resolver<'_>, _section: Section) -> Notifications {
    Notifications {}
}
