//! The config file's `server` section.

use super::resolve::Resolver;
use crate::model::wire::api_structs;

api_structs! {
    pub struct Section {}
}

#[derive(Debug, Clone, Default)]
pub struct Access {}

pub(super) fn resolve(_resolver: &mut Resolver<'_>, _section: Section) -> Access {
    Access {}
}
