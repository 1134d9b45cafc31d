//! Checking traffic against GitHub's published OpenAPI description.

use std::collections::{BTreeMap, BTreeSet};

use boon::{Compiler, Draft, SchemaIndex, Schemas};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use stackwright_stage::github::TRAFFIC;
use stackwright_stage::server::{Request, Response};

const LOCATION: &str = "urn:github";
/// How many operations the adapter uses. The scenarios must reach them all.
const OPERATIONS: usize = 31;
/// GitHub's guides give these for every operation, and the description lists them for only some.
const UNIVERSAL: [u16; 4] = [304, 401, 403, 404];
/// The parameters whose values can hold slashes.
const SEVERAL_SEGMENTS: [&str; 2] = ["{branch}", "{ref}"];

/// OpenAPI 3.0 is JSON Schema draft 4, but for this keyword.
fn translate_nullable(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(translate_nullable),
        Value::Object(fields) => {
            fields.values_mut().for_each(translate_nullable);
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                *value = json!({"anyOf": [value.take(), {"type": "null"}]});
            }
        }
        _ => {}
    }
}

fn fits(template: &[&str], path: &[&str]) -> bool {
    match (template, path) {
        ([], []) => true,
        ([part, rest @ ..], [segment, others @ ..]) if part == segment || part.starts_with('{') => {
            fits(rest, others) || SEVERAL_SEGMENTS.contains(part) && fits(template, others)
        }
        _ => false,
    }
}

struct Description {
    document: Value,
    compiler: Compiler,
    schemas: Schemas,
    compiled: BTreeMap<String, SchemaIndex>,
}

impl Description {
    fn load() -> Self {
        let path =
            std::env::var("STACKWRIGHT_TEST_GITHUB_OPENAPI").expect("source .ci/github-openapi");
        let mut document = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        translate_nullable(&mut document);
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V4);
        compiler.add_resource(LOCATION, document.clone()).unwrap();
        Self { document, compiler, schemas: Schemas::new(), compiled: BTreeMap::new() }
    }

    /// Where the thing at a pointer really is, if it is there.
    fn resolve(&self, pointer: &str) -> Option<String> {
        let target = self.document.pointer(pointer)?["$ref"].as_str();
        Some(target.map_or(pointer, |target| &target[1..]).to_owned())
    }

    fn validate(&mut self, pointer: &str, value: &Value) -> Result<(), String> {
        let index = *self.compiled.entry(pointer.into()).or_insert_with(|| {
            let parts = pointer
                .split('/')
                .map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string());
            let location = format!("{LOCATION}#{}", parts.collect::<Vec<_>>().join("/"));
            self.compiler.compile(&location, &mut self.schemas).unwrap()
        });
        self.schemas.validate(value, index).map_err(|error| format!("{error:#}"))
    }

    /// The pointer to the operation that a request calls.
    fn operation(&self, request: &Request) -> Result<String, String> {
        let path =
            request.path().trim_start_matches("/api/v3").replace("/repositories/1/", "/repos/o/r/");
        let (path, method) = (path.split('/').collect::<Vec<_>>(), request.method.to_lowercase());
        let templates = self.document["paths"].as_object().unwrap().iter();
        let fitting = templates.filter(|(template, item)| {
            item.get(&method).is_some() && fits(&template.split('/').collect::<Vec<_>>(), &path)
        });
        let fixed_parts =
            |template: &str| template.split('/').filter(|part| !part.starts_with('{')).count();
        let (template, _) =
            fitting.max_by_key(|(template, _)| fixed_parts(template)).ok_or("no such operation")?;
        Ok(format!("/paths/{}/{method}", template.replace('/', "~1")))
    }

    fn check_request(&mut self, operation: &str, request: &Request) -> Result<(), String> {
        for (name, text) in request.query() {
            let mut parameters =
                (0..).map_while(|n| self.resolve(&format!("{operation}/parameters/{n}")));
            let parameter =
                parameters.find(|at| self.document.pointer(at).unwrap()["name"] == name);
            let parameter = parameter.ok_or(format!("no parameter {name}"))?;
            let value = text.parse::<u64>().map_or(json!(text), Value::from);
            self.validate(&format!("{parameter}/schema"), &value)?;
        }
        let body = format!("{operation}/requestBody");
        match (self.document.pointer(&body), request.body.is_empty()) {
            (Some(body), true) if body["required"] == true => Err("the body is missing".into()),
            (_, true) => Ok(()),
            (None, false) => Err("it takes no body".into()),
            (Some(_), false) => {
                self.validate(&format!("{body}/content/application~1json/schema"), &request.json())
            }
        }
    }

    fn check(&mut self, request: &Request, response: &Response) -> Result<String, String> {
        let operation = self.operation(request)?;
        self.check_request(&operation, request)?;
        let schema = match self.resolve(&format!("{operation}/responses/{}", response.status)) {
            Some(listed) => self.resolve(&format!("{listed}/content/application~1json/schema")),
            None if response.status == 304 => None,
            None if UNIVERSAL.contains(&response.status) => {
                Some("/components/schemas/basic-error".into())
            }
            None => return Err(format!("it never answers {}", response.status)),
        };
        if let Some(schema) = schema {
            self.validate(
                &schema,
                &serde_json::from_slice(&response.body).map_err(|e| e.to_string())?,
            )?;
        }
        Ok(operation)
    }
}

/// Runs every scenario, each on a thread of its own because they mostly wait.
fn record_traffic() -> Vec<(Request, Response)> {
    let record = |&scenario: &fn()| {
        std::thread::spawn(move || {
            TRAFFIC.set(Some(Vec::new()));
            scenario();
            TRAFFIC.take().unwrap()
        })
    };
    let threads: Vec<_> = crate::github::SCENARIOS.iter().map(record).collect();
    threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
}

#[test]
#[ignore = "needs the file that .ci/github-openapi fetches"]
fn openapi_describes_every_request_and_reply_of_the_fake_github() {
    let mut description = Description::load();
    let mut traffic = record_traffic();
    traffic.retain(|(request, _)| request.path().starts_with("/api/v3/"));
    let (mut operations, mut faults) = (BTreeSet::new(), BTreeMap::new());
    for (request, response) in &traffic {
        match description.check(request, response) {
            Ok(operation) => drop(operations.insert(operation)),
            Err(fault) => {
                drop(faults.insert(fault, format!("{} {}", request.method, request.target)))
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert_eq!(operations.len(), OPERATIONS, "{operations:#?}");
    eprintln!("{} exchanges fit the description", traffic.len());

    // The check can fail, on either side.
    let is_status = |(request, _): &&(Request, _)| {
        request.method == "POST" && request.path().contains("/statuses/")
    };
    let (request, response) = traffic.iter().find(is_status).unwrap();
    let unknown_state = Request { body: br#"{"state": "warning"}"#.into(), ..request.clone() };
    let unknown_query =
        Request { target: format!("{}?limit=1", request.target), ..request.clone() };
    assert!(description.check(&unknown_state, response).is_err());
    assert!(description.check(&unknown_query, response).is_err());
    assert!(description.check(request, &Response::json(201, &json!({"id": 1}))).is_err());
}
