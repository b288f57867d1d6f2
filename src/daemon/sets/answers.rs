//! Keeps the answers to a set's questions fresh.
//! A failure takes an earlier answer's place, so nothing goes by old news.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::PREFIX;
use super::round::Round;
use crate::appset::gather::Gatherer;
use crate::appset::{Answer, Answers, Ask, Noting};
use crate::git::{Git, Lookup, RepoUrl, Snapshot, Target, Urgency};
use crate::hosting::HostingError;
use crate::model::project::AppProject;
use crate::model::tree::Tree;
use crate::plan::backoff::grow;
use crate::plan::limits::Limits;
use crate::plan::signatures::required_keys;
use crate::render::Supply;
use crate::task::Task;
use crate::template::Params;

/// A matrix may have a question for each of hundreds of elements.
const MOST_AT_ONCE: usize = 8;
/// Webhooks may come unsigned, and a service counts our requests.
const LEAST_AGE: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(180);

type Listing = Result<Arc<[Params]>, HostingError>;

#[derive(Default)]
pub struct Asking {
    asks: BTreeMap<String, Ask>,
    pub answers: Arc<Answers>,
    /// It differs from what was last expanded.
    pub has_news: bool,
    calls: HashMap<String, Call>,
    commits: HashMap<String, (Target, Result<String, String>)>,
    /// Those among the answers, while what was asked of them stands for the last expansion.
    trees: HashMap<String, Arc<Noting>>,
    polled: Option<(Instant, Vec<Target>)>,
}

#[derive(Default)]
struct Call {
    task: Option<(Instant, Task<Listing>)>,
    /// When the present answer was asked for, and when it runs out.
    asked: Option<Instant>,
    due: Option<Instant>,
    failures: u32,
    /// The service has said not to ask before this.
    barred_until: Option<Instant>,
}

fn revision(lookup: &Lookup) -> Option<Result<String, String>> {
    let commit = || lookup.snapshot.as_ref().map(|it| Ok(Supply::from(it).revision().to_owned()));
    lookup.error.as_ref().map(|error| Err(error.to_string())).or_else(commit)
}

impl Asking {
    pub fn ask(&mut self, asks: BTreeMap<String, Ask>) {
        Arc::make_mut(&mut self.answers).retain(|key, _| asks.contains_key(key));
        self.calls.retain(|key, _| asks.contains_key(key));
        self.commits.retain(|key, _| asks.contains_key(key));
        self.trees.retain(|key, _| asks.contains_key(key));
        self.asks = asks;
    }

    /// Any new commit is then news.
    pub fn forget_notes(&mut self) {
        self.trees.clear();
    }

    /// Has each commit checked against its project again.
    pub fn doubt_commits(&mut self) {
        self.commits.clear();
        self.forget_notes();
    }

    pub fn is_current(&self, git: &Git) -> bool {
        self.commits.values().all(|(target, then)| revision(&git.lookup(target)).as_ref() == Some(then))
    }

    fn take(&mut self, key: &str, answer: Result<Answer, String>) {
        let is_known = match (self.answers.get(key), &answer) {
            (Some(Ok(then)), Ok(now)) => then.is_same(now),
            (Some(Err(then)), Err(now)) => then == now,
            _ => false,
        };
        if !is_known {
            self.trees.remove(key);
            Arc::make_mut(&mut self.answers).insert(key.to_owned(), answer);
            self.has_news = true;
        }
    }
}

impl Round<'_> {
    /// Returns whether every question has an answer from after `not_before`.
    pub(super) async fn collect(&mut self, asking: &mut Asking, not_before: Instant) -> bool {
        self.collect_commits(asking, not_before).await & self.collect_items(asking, not_before)
    }

    async fn collect_commits(&mut self, asking: &mut Asking, not_before: Instant) -> bool {
        let (name, git, mut wanted) = (format!("{PREFIX}{}", self.id), &self.daemon.git, Vec::new());
        for (key, ask) in asking.asks.clone() {
            let Ask::Repository { url, revision, .. } = &ask else { continue };
            match self.target(url, revision) {
                Ok((target, keys)) => wanted.push((key, target, keys, ask.lifetime())),
                Err(why) => asking.take(&key, Err(why)),
            }
        }
        let targets: Vec<_> = wanted.iter().map(|it| it.1.clone()).collect();
        git.track(&name, &targets);
        let (mut is_whole, mut needs_poll) = (true, None);
        for ((key, target, keys, lifetime), lookup) in wanted.into_iter().zip(git.lookup_all(&targets)) {
            let Some((found, checked)) = revision(&lookup).zip(lookup.checked).filter(|it| it.1 >= not_before) else {
                (is_whole, needs_poll) = (false, needs_poll.max(Some(not_before)));
                continue;
            };
            match lifetime
                .map(|lifetime| (checked + lifetime).checked_duration_since(Instant::now()).ok_or(checked + lifetime))
            {
                Some(Ok(left)) => self.come_back_in(left),
                Some(Err(due)) => needs_poll = needs_poll.max(Some(due)),
                None => {}
            }
            if asking.commits.get(&key).is_none_or(|(_, then)| *then != found) {
                let answer = match (&found, &lookup.snapshot) {
                    (Ok(_), Some(snapshot)) => self.verified(snapshot, keys).await,
                    _ => Err(found.clone().err().unwrap_or_default()),
                };
                match answer {
                    Ok(tree) => self.take_tree(asking, &key, tree).await,
                    Err(why) => asking.take(&key, Err(why)),
                }
                asking.commits.insert(key, (target, found));
            }
        }
        if needs_poll
            .is_some_and(|since| asking.polled.as_ref().is_none_or(|(at, those)| *at < since || *those != targets))
        {
            asking.polled = Some((Instant::now(), targets));
            git.refresh(&name, Urgency::Soon);
        }
        is_whole
    }

    async fn take_tree(&self, asking: &mut Asking, key: &str, tree: Arc<dyn Tree>) {
        let (earlier, next) = (asking.trees.remove(key), tree.clone());
        let carried = self.daemon.on_trees(move || earlier?.carried_to(next)).await;
        asking.has_news |= carried.is_none();
        let noting = Arc::new(carried.unwrap_or_else(|| Noting::new(tree)));
        Arc::make_mut(&mut asking.answers).insert(key.to_owned(), Ok(Answer::Tree(noting.clone())));
        asking.trees.insert(key.to_owned(), noting);
    }

    /// With the keys of which one has to have signed it.
    fn target(&self, url: &str, revision: &str) -> Result<(Target, Option<Vec<String>>), String> {
        let (parsed, name) = (RepoUrl::parse(url).map_err(|error| error.to_string())?, self.set.spec.fixed_project());
        let target = Target {
            url: parsed,
            revision: revision.to_owned(),
            project: name.unwrap_or_default().to_owned(),
            via: None,
        };
        let Some(name) = name else { return Ok((target, None)) };
        let project = self.daemon.home.projects.named(name).ok_or_else(|| format!("project {name} does not exist"))?;
        let project: AppProject = project.decode_explained().map_err(|why| format!("project {name}: {why}"))?;
        let keys = required_keys(&project.spec, url).map_err(|why| format!("project {name}: {why}"))?;
        // A tenant must not read, through its apps' fields, what its project may not deploy.
        if self.is_tenants() {
            let limits = Limits::new(project, Arc::default());
            limits.permit_tenant(&self.live.key.namespace).map_err(|refusal| refusal.to_string())?;
            if !self.settings.git.grants(name, url) {
                limits.permit_source(url).map_err(|refusal| refusal.to_string())?;
            }
        }
        Ok((target, keys))
    }

    async fn verified(&self, snapshot: &Snapshot, keys: Option<Vec<String>>) -> Result<Arc<dyn Tree>, String> {
        if let Some(keys) = keys {
            let verdict =
                self.settings.keyring.verify(snapshot, &keys).await.unwrap_or_else(|error| Err(format!("{error:#}")));
            verdict.map_err(|why| format!("its project asks for signatures: {why}"))?;
        }
        Ok(snapshot.tree.clone())
    }

    fn collect_items(&mut self, asking: &mut Asking, not_before: Instant) -> bool {
        let asks: Vec<_> =
            asking.asks.clone().into_iter().filter(|(_, ask)| !matches!(ask, Ask::Repository { .. })).collect();
        let hinted = self.daemon.sets.listen(self.id, asks.iter().map(|it| it.1.clone()).collect());
        let (now, mut is_whole) = (Instant::now(), true);
        for (key, ask) in &asks {
            let call = asking.calls.entry(key.clone()).or_default();
            let Some((asked, answer)) = call.task.as_mut().and_then(|(asked, task)| Some((*asked, task.take()?)))
            else {
                continue;
            };
            let (failures, barred) =
                answer.as_ref().err().map_or((0, None), |error| (call.failures + 1, error.retry_after));
            let pause = if failures == 0 {
                ask.lifetime()
            } else {
                Some(grow(Duration::from_millis(500), 2, failures, LONGEST_BACKOFF))
            };
            let [due, barred_until] = [pause, barred].map(|time| time.map(|time| now + time));
            *call = Call { task: None, asked: Some(asked), due, failures, barred_until };
            asking.take(key, answer.map(Answer::Items).map_err(|error| error.message));
        }
        let mut room = 0..MOST_AT_ONCE.saturating_sub(asking.calls.values().filter(|call| call.task.is_some()).count());
        for (key, ask) in asks {
            let call = asking.calls.entry(key).or_default();
            let is_old = call.asked < Some(not_before);
            // Settings may mend a failure, and a decision names a cluster.
            let is_doubtful =
                (call.failures > 0 || matches!(ask, Ask::Decisions(_))) && call.asked < Some(self.settings.made);
            let is_hinted = matches!(ask, Ask::PullRequests(_)) && call.asked < hinted;
            let soonest = [
                (is_old || is_doubtful).then_some(now),
                call.asked.filter(|_| is_hinted).map(|it| it + LEAST_AGE),
                call.due,
            ];
            is_whole &= !is_old || call.barred_until > Some(now);
            match soonest.into_iter().flatten().min().map(|due| due.max(call.barred_until.unwrap_or(due))) {
                _ if call.task.is_some() => {}
                Some(due) if due > now => self.come_back_in(due - now),
                Some(_) if room.next().is_some() => call.task = Some((now, self.call(ask))),
                _ => {}
            }
        }
        is_whole
    }

    fn call(&self, ask: Ask) -> Task<Listing> {
        let (daemon, settings, set) = (self.daemon.clone(), self.settings.clone(), self.live.key.clone());
        let (board, id) = (self.daemon.sets.clone(), self.id.to_owned());
        let work = async move {
            let gatherer = Gatherer {
                hosting: &daemon.sets.hosting,
                objects: &*daemon.cluster,
                settings: &settings.sets,
                clusters: &settings.listed,
                home: &daemon.namespace,
                set: (&set.namespace, &set.name),
            };
            gatherer.items(&ask).await
        };
        Task::spawn(work, move || board.wake(&id))
    }
}
