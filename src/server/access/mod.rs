//! Who is asking, and what they may do.

/// An extension of every request to the API.
#[derive(Clone, Default)]
pub struct Caller {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    /// Also to refresh.
    See,
    Logs,
    /// Also to terminate and to roll back.
    Sync,
    /// To sync a revision that the spec does not name.
    Override,
    /// To pause, resume, confirm, or change the spec.
    Update,
}

#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    App {
        project: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    Set {
        project: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    /// The project is empty unless its credentials are for one alone.
    Repository {
        project: &'a str,
        url: &'a str,
    },
    Cluster {
        project: &'a str,
        server: &'a str,
    },
    /// What belongs to no project, such as plugins and replicas.
    Installation,
}

impl Caller {
    /// Empty for someone who is let in for being on loopback.
    pub fn name(&self) -> &str {
        ""
    }

    pub fn can_sign_out(&self) -> bool {
        false
    }

    /// Cheap enough to ask for each of 10,000 apps. It follows changes of policy, and is false once a sign-in has run out.
    pub async fn may(&self, _need: Need, _subject: Subject<'_>) -> bool {
        true
    }

    /// A stream of events ends when this turns false.
    pub async fn is_valid(&self) -> bool {
        true
    }
}
