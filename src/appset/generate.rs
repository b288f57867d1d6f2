//! Runs a set's generators.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use super::scale::Scale;
use super::{Answer, Ask, Inputs, params};
use crate::model::problem::{Problem, Severity, child, join};
use crate::model::set::ApplicationSet;
use crate::model::set::generator::{DecisionGenerator, Generator, ListGenerator, PluginGenerator};
use crate::model::set::hosting::{PullRequestGenerator, ScmProviderGenerator};
use crate::model::shape::Reading;
use crate::model::{crd, yaml};
use crate::template::{Engine, Param, Params};

const MOST_ELEMENTS: usize = 20_000;
const MOST_ASKS: usize = 2000;
const MOST_NESTING: usize = 4;
const TIME: Duration = Duration::from_secs(30);

pub(super) type Elements = Result<Vec<Params>, Problem>;

pub(super) struct Run<'a> {
    pub set: &'a ApplicationSet,
    pub inputs: &'a Inputs<'a>,
    pub engine: Engine,
    pub asks: BTreeMap<String, Ask>,
    pub warnings: BTreeSet<String>,
    began: Instant,
}

/// What one generator gave.
pub(super) struct Batch {
    pub at: String,
    pub template: Map<String, Value>,
    pub elements: Vec<Params>,
}

/// `at` is the entry's field.
pub(super) fn read(entry: &Map<String, Value>, at: &str) -> (Generator, Vec<Problem>) {
    static SCHEMA: LazyLock<Value> = LazyLock::new(crd::schema::<Generator>);
    let Reading { value, mut problems, .. } =
        Reading::<Generator>::new(entry.clone().into(), &SCHEMA, Severity::Warning);
    problems.iter_mut().for_each(|problem| problem.field = join(at, &problem.field));
    if (Generator { selector: Default::default(), ..value.clone() }) == Generator::default() {
        // To pass over it would drop its apps.
        problems.iter_mut().for_each(|problem| problem.severity = Severity::Error);
        problems.extend(
            problems.is_empty().then(|| Problem::error(at, "names no generator; write one as in `clusters: {}`")),
        );
    }
    let too_deep = at.matches(".generators[").count() > MOST_NESTING;
    problems.extend(too_deep.then(|| Problem::error(at, format!("generators nest more than {MOST_NESTING} deep"))));
    (value, problems)
}

impl<'a> Run<'a> {
    pub fn new(set: &'a ApplicationSet, inputs: &'a Inputs<'a>) -> Result<Self, Problem> {
        let engine = if set.spec.go_template { Engine::go(&set.spec.go_template_options) } else { Ok(Engine::plain()) };
        let engine = engine.map_err(|error| Problem::error("spec.goTemplateOptions", error))?;
        Ok(Self { set, inputs, engine, asks: BTreeMap::new(), warnings: BTreeSet::new(), began: Instant::now() })
    }

    pub fn generate_all(&mut self) -> Result<Vec<Batch>, Problem> {
        let (mut batches, scale) = (Vec::new(), Scale::default());
        for (index, entry) in self.set.spec.generators.iter().enumerate() {
            let more = self.entry(entry, &format!("spec.generators[{index}]"))?;
            let mut elements = more.iter().flat_map(|batch| &batch.elements);
            elements
                .try_for_each(|element| scale.weigh(element))
                .map_err(|why| Problem::error("spec.generators", why))?;
            batches.extend(more);
            self.within_limits("spec.generators", batches.iter().map(|batch| batch.elements.len()).sum())?;
        }
        Ok(batches)
    }

    pub fn within_limits(&self, at: &str, elements: usize) -> Result<(), Problem> {
        let why = match () {
            () if elements > MOST_ELEMENTS => format!("gives over {MOST_ELEMENTS} elements"),
            () if self.asks.len() > MOST_ASKS => format!("asks over {MOST_ASKS} repositories and services"),
            () if self.began.elapsed() > TIME => format!("takes over {TIME:?}"),
            () => return Ok(()),
        };
        Err(Problem::error(at, format!("the set {why}; split it")))
    }

    pub fn warn(&mut self, at: &str, message: impl ToString) {
        self.warnings.insert(Problem::warning(at, message).to_string());
    }

    /// An entry may hold several kinds of generator.
    pub fn entry(&mut self, entry: &Map<String, Value>, at: &str) -> Result<Vec<Batch>, Problem> {
        let (generator, problems) = read(entry, at);
        if let Some(error) = problems.iter().find(|problem| problem.is_error()) {
            return Err(error.clone());
        }
        self.warnings.extend(problems.iter().map(Problem::to_string));
        let Generator {
            list,
            clusters,
            git,
            scm_provider,
            cluster_decision_resource,
            pull_request,
            matrix,
            merge,
            plugin,
            selector,
        } = generator;
        let mut batches = Vec::new();
        macro_rules! run {
            ($($key:literal: $generator:ident => $how:ident),*) => {$(
                if let Some(mut generator) = $generator {
                    let (at, template) = (child(at, $key), std::mem::take(&mut generator.template));
                    batches.push(Batch { elements: self.$how(generator, &at)?, at, template });
                }
            )*};
        }
        run!(
            "list": list => list,
            "clusters": clusters => clusters,
            "git": git => git,
            "scmProvider": scm_provider => repositories,
            "clusterDecisionResource": cluster_decision_resource => decisions,
            "pullRequest": pull_request => pull_requests,
            "matrix": matrix => matrix,
            "merge": merge => merge,
            "plugin": plugin => plugin
        );
        if !selector.is_empty() {
            selector.matches(&BTreeMap::new()).map_err(|why| Problem::error(child(at, "selector"), why))?;
            let is_selected = |element: &Params| selector.matches(&params::flatten(element)) == Ok(true);
            batches.iter_mut().for_each(|batch| batch.elements.retain(is_selected));
        }
        Ok(batches)
    }

    /// `None` while the answer is lacking. The caller goes on, so that all that lacks is asked for at once.
    pub fn ask(&mut self, ask: Ask, at: &str) -> Result<Option<&'a Answer>, Problem> {
        let key = json!(ask).to_string();
        let answer = self.inputs.answers.get(&key);
        self.asks.insert(key, ask);
        self.within_limits(at, 0)?;
        answer.map(|answer| answer.as_ref().map_err(|why| Problem::error(at, why))).transpose()
    }

    fn items(&mut self, ask: Ask, at: &str) -> Elements {
        Ok(if let Some(Answer::Items(items)) = self.ask(ask, at)? { items.to_vec() } else { Vec::new() })
    }

    /// A generator's `values` are templates over each of its elements.
    pub fn with_values(&self, mut elements: Vec<Params>, values: &BTreeMap<String, String>, at: &str) -> Elements {
        let scale = Scale::default();
        for (index, element) in elements.iter_mut().enumerate().filter(|_| !values.is_empty()) {
            let render = |(key, text): (&String, &String)| {
                let field = || child(&child(at, "values"), key);
                let explain =
                    |error| Problem::error(field(), format!("{error}, for {}", params::describe(index, element)));
                let text = self.engine.render(text, element).map_err(explain)?;
                let weighed = scale.text(key.clone()).and_then(|key| Ok((key, scale.text(text)?)));
                weighed.map_err(|why| Problem::error(field(), why))
            };
            let rendered = values.iter().map(render).collect::<Result<_, Problem>>()?;
            params::put_values(&self.engine, element, rendered);
            self.within_limits(at, index)?;
        }
        Ok(elements)
    }

    fn list(&mut self, list: ListGenerator, at: &str) -> Elements {
        let (mut elements, scale) = (Vec::new(), Scale::default());
        let weighed =
            |fields: &Map<String, Value>| scale.element(params::of(fields)).map_err(|why| Problem::error(at, why));
        for (index, element) in list.elements.iter().enumerate() {
            let is_text = |(key, value): &(&String, &Value)| match value.as_object().filter(|_| *key == "values") {
                Some(values) => values.values().all(Value::is_string),
                None => value.is_string() && *key != "values",
            };
            if let Some((key, _)) = element.iter().find(|field| !self.engine.is_go() && !is_text(field)) {
                let advice = "must be text, or under `values` a map of texts; quote it, or set goTemplate: true";
                return Err(Problem::error(child(&format!("{at}.elements[{index}]"), key), advice));
            }
            elements.push(params::for_engine(&self.engine, weighed(element)?));
        }
        let refuse = |why: String| Problem::error(child(at, "elementsYaml"), why);
        let documents = yaml::documents(list.elements_yaml.as_bytes()).map_err(|error| refuse(error.to_string()))?;
        if let Some(document) = documents.into_iter().next() {
            let listed: Vec<Map<_, _>> =
                serde_json::from_value(document.value).map_err(|_| refuse("must be a list of maps".into()))?;
            for fields in &listed {
                elements.push(weighed(fields)?);
            }
        }
        Ok(elements)
    }

    fn pull_requests(&mut self, mut generator: PullRequestGenerator, at: &str) -> Elements {
        let values = std::mem::take(&mut generator.values);
        let mut elements = self.items(Ask::PullRequests(generator.into()), at)?;
        elements.iter_mut().filter(|_| !self.engine.is_go()).for_each(|element| _ = element.remove("labels"));
        self.with_values(elements, &values, at)
    }

    fn repositories(&mut self, mut generator: ScmProviderGenerator, at: &str) -> Elements {
        let values = std::mem::take(&mut generator.values);
        let elements = self.items(Ask::Repositories(generator.into()), at)?;
        self.with_values(elements, &values, at)
    }

    fn plugin(&mut self, mut generator: PluginGenerator, at: &str) -> Elements {
        let values = std::mem::take(&mut generator.values);
        let input = Param::from(&json!({"input": {"parameters": generator.input.parameters}}));
        let scale = Scale::default();
        let elements = self.items(Ask::Plugin(generator.into()), at)?.into_iter().map(|mut element| {
            element.insert("generator".into(), input.clone());
            Ok(params::for_engine(&self.engine, scale.element(element).map_err(|why| Problem::error(at, why))?))
        });
        self.with_values(elements.collect::<Elements>()?, &values, at)
    }

    fn decisions(&mut self, mut generator: DecisionGenerator, at: &str) -> Elements {
        // As under Argo CD, these are no templates.
        let values = std::mem::take(&mut generator.values);
        let mut elements = self.items(Ask::Decisions(generator.into()), at)?;
        elements.iter_mut().for_each(|element| params::put_values(&self.engine, element, values.clone()));
        Ok(elements)
    }
}
