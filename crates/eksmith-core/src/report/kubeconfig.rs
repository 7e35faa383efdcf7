//! A cluster's entries in a kubeconfig, merged into what the file holds already.

use std::ops::Range;

use serde_json::{Value, json};

use crate::facts::LiveCluster;
use crate::model::Pairs;

/// The version of the protocol between kubectl and the program that gives it tokens.
pub const EXEC_API_VERSION: &str = "client.authentication.k8s.io/v1";

const NEW_FILE: &str = "apiVersion: v1\nkind: Config\n";
const CURRENT: &str = "current-context";

/// The program that kubectl runs for a token.
#[derive(Clone, Debug)]
pub struct TokenCommand {
    /// A path, or a name that kubectl looks up in `PATH`.
    pub program: String,
    /// One word to an item, since no shell reads them.
    pub args: Vec<String>,
    /// Variables that it gets beside kubectl's own, such as `AWS_PROFILE`.
    pub env: Pairs,
}

/// `text` with the cluster, a user and a context, all named by the cluster's ARN, and that context current.
///
/// Other entries stay, and so do further settings of these, such as a namespace or a proxy. In a file of the
/// usual block style every other line stays as it is, comments included. Fails on what is not a kubeconfig.
pub fn merge(text: &str, cluster: &LiveCluster, command: &TokenCommand) -> Result<String, String> {
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    let mut config = parse(&text)?;
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    if config.is_null() {
        text += NEW_FILE;
        config = parse(NEW_FILE)?;
    }
    if !config.is_object() || config.get("kind").is_some_and(|kind| kind != "Config") {
        return Err("it is not a kubeconfig".into());
    }

    let name = &cluster.arn;
    let env: Vec<_> = command.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let mut exec = json!({
        "apiVersion": EXEC_API_VERSION,
        "command": command.program,
        "args": command.args,
        "interactiveMode": "IfAvailable",
    });
    if !env.is_empty() {
        exec["env"] = env.into();
    }
    // kubectl refuses the two settings that are unset here beside the certificate.
    let server = json!({
        "server": cluster.endpoint,
        "certificate-authority-data": cluster.certificate_authority,
        "certificate-authority": null,
        "insecure-skip-tls-verify": null,
    });
    let entries = [
        ("cluster", server),
        ("context", json!({"cluster": name, "user": name})),
        ("user", json!({"exec": exec})),
    ];
    for (kind, settings) in entries {
        let list = format!("{kind}s");
        let (position, entry) = upsert(&mut config[&list], name, kind, settings)
            .ok_or(format!("its `{list}` is not a list of entries"))?;
        text = put_item(&text, &list, position, &yaml(&json!([entry]))?);
    }
    config[CURRENT] = json!(name);
    let line = yaml(&json!({CURRENT: name}))?;
    text.replace_range(block(&text, CURRENT).unwrap_or(text.len()..text.len()), &line);

    // Editing lines knows nothing of flow style or anchors, so it counts only if it reads back right.
    if parse(&text).as_ref() == Ok(&config) { Ok(text) } else { yaml(&config) }
}

fn parse(text: &str) -> Result<Value, String> {
    // The message goes on with an excerpt of the file, which may hold a secret.
    let first_line =
        |error: serde_saphyr::Error| error.to_string().lines().next().unwrap_or_default().to_owned();
    serde_saphyr::from_str(text).map_err(|error| format!("it is not valid YAML ({})", first_line(error)))
}

fn yaml(value: &Value) -> Result<String, String> {
    let unfolded = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, unfolded).map_err(|error| error.to_string())
}

/// Gives the entry's position and its new state. A setting of `null` is unset.
fn upsert(list: &mut Value, name: &str, kind: &str, settings: Value) -> Option<(usize, Value)> {
    if list.is_null() {
        *list = json!([]);
    }
    let entries = list.as_array_mut()?;
    let position = entries.iter().position(|entry| entry["name"] == name).unwrap_or_else(|| {
        entries.push(json!({"name": name}));
        entries.len() - 1
    });
    let entry = &mut entries[position];
    let mut merged = entry[kind].as_object().cloned().unwrap_or_default();
    merged.extend(settings.as_object()?.clone());
    merged.retain(|_, value| !value.is_null());
    entry[kind] = merged.into();
    Some((position, entry.clone()))
}

/// Each line that is not blank or a comment, with the bytes that it takes.
fn content(text: &str, within: Range<usize>) -> impl Iterator<Item = (Range<usize>, &str)> {
    let lines = text[within.clone()].split_inclusive('\n').scan(within.start, |start, line| {
        *start += line.len();
        Some((*start - line.len()..*start, line))
    });
    lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
}

/// The lines of a top-level key and its value.
fn block(text: &str, key: &str) -> Option<Range<usize>> {
    let mut lines = content(text, 0..text.len());
    let (head, _) =
        lines.find(|(_, line)| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')))?;
    let last = lines.take_while(|(_, line)| line.starts_with([' ', '-'])).last();
    Some(head.start..last.map_or(head.end, |(bytes, _)| bytes.end))
}

/// Replaces the item at `position` of a top-level list, or adds it at the end.
fn put_item(text: &str, list: &str, position: usize, item: &str) -> String {
    let lines: Vec<_> = block(text, list).into_iter().flat_map(|block| content(text, block)).collect();
    let mut text = text.to_owned();
    let [_, (_, first), ..] = lines[..] else {
        let empty = lines.first().map_or(text.len()..text.len(), |(head, _)| head.clone());
        text.replace_range(empty, &format!("{list}:\n{item}"));
        return text;
    };
    let indent = &first[..first.len() - first.trim_start().len()];
    let dash = format!("{indent}-");
    let mut items = lines[1..].chunk_by(|_, (_, next)| !next.starts_with(&dash));
    let end = lines[lines.len() - 1].0.end;
    let bytes = items.nth(position).map_or(end..end, |lines| lines[0].0.start..lines[lines.len() - 1].0.end);
    text.replace_range(bytes, &item.lines().map(|line| format!("{indent}{line}\n")).collect::<String>());
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parts::tests::live_cluster;

    fn merged(text: &str) -> Result<String, String> {
        let args = ["token", "--profile=a: #b", "1.30", "no"].map(String::from).into();
        let env = Pairs::from([("AWS_PROFILE".into(), "007".into())]);
        merge(text, &live_cluster(), &TokenCommand { program: "/opt/my tools/eksmith".into(), args, env })
    }

    #[test]
    fn a_new_file_has_the_three_entries_and_text_stays_text() {
        for empty in ["", "\n", "# nothing yet"] {
            let text = merged(empty).unwrap();
            let config = parse(&text).unwrap();
            assert!(text.starts_with(empty));
            assert_eq!(config[CURRENT], live_cluster().arn);
            assert_eq!(config["clusters"][0]["cluster"]["server"], live_cluster().endpoint);
            let exec = &config["users"][0]["user"]["exec"];
            assert_eq!(exec["args"], json!(["token", "--profile=a: #b", "1.30", "no"]));
            assert_eq!(exec["env"][0]["value"], "007");
            assert_eq!(merged(&text), Ok(text));
        }
    }

    #[test]
    fn every_other_line_stays() {
        let before = "# mine\napiVersion: v1\nclusters:\n  - name: lab # the old one\n    cluster:\n      server: x\n\n\
                      # people\nusers:\n- name: me\n  user: {password: 1.30}\ncontexts: []\npreferences: {}\n";
        for before in [before.to_owned(), before.replace('\n', "\r\n")] {
            let after = merged(&before).unwrap();
            let mut lines = after.lines();
            for line in before.lines().filter(|line| *line != "contexts: []") {
                assert!(lines.any(|kept| kept == line), "{line} is not in\n{after}");
            }
            assert_eq!(parse(&after).unwrap()["clusters"].as_array().unwrap().len(), 2);
        }
    }

    #[test]
    fn our_own_entries_are_renewed_and_keep_further_settings() {
        let arn = live_cluster().arn;
        let before = format!(
            "clusters:\n- name: {arn}\n  cluster:\n    server: old\n    proxy-url: socks5://p\n    \
             certificate-authority: ca.pem\n- name: b # kept\ncontexts:\n- name: {arn}\n  context: {{namespace: apps}}\n\
             current-context: b\n"
        );
        let text = merged(&before).unwrap();
        let config = parse(&text).unwrap();
        let (server, authority) = (live_cluster().endpoint, live_cluster().certificate_authority);
        let expected =
            json!({"server": server, "certificate-authority-data": authority, "proxy-url": "socks5://p"});
        assert_eq!(config["clusters"], json!([{"name": arn, "cluster": expected}, {"name": "b"}]));
        assert_eq!(config["contexts"][0]["context"]["namespace"], "apps");
        assert_eq!(config[CURRENT], arn);
        assert!(text.contains("# kept"));
    }

    #[test]
    fn flow_style_and_json_keep_their_data() {
        for before in [r#"{"clusters": [{"name": "é"}], "more": 1}"#, "clusters: [{name: é}]\nmore: 1"] {
            let config = parse(&merged(before).unwrap()).unwrap();
            assert_eq!((&config["clusters"][0]["name"], &config["more"]), (&json!("é"), &json!(1)));
            assert_eq!(config["clusters"][1]["name"], live_cluster().arn);
        }
    }

    #[test]
    fn anything_else_is_refused_without_quoting_it() {
        for text in ["token: [secret", "- a", "secret", "kind: Pod", "users: 3", "a: 1\n---\nb: 2"] {
            assert!(!merged(text).unwrap_err().contains("secret"), "{text}");
        }
    }
}
