//! The config of receivers, and what each is sent.

use super::*;

#[test]
fn a_signature_is_that_of_the_specifications_example() {
    let key = webhook::key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
    let headers = webhook::headers(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, r#"{"test": 2432232314}"#);
    assert_eq!(headers[2], ("webhook-signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=".into()));
}

#[test]
fn text_from_git_neither_mentions_nor_links() {
    let (text, page) =
        ("`<!channel> @here\n[a](https://example.com) &", "https://windlass.example.com/".parse().unwrap());
    let message = chat::message(&[letter("shop", news(Occasion::SyncFailed, text))], Some(&page));
    let expected = "<https://windlass.example.com/apps/shop|shop> failed to sync\n\
                    `'&lt;!channel&gt; @\u{200b}here [a](https:\u{200b}//example.com) &amp;`";
    assert_eq!(message["text"], expected);
    assert_eq!(message["blocks"][0]["text"], json!({"type": "mrkdwn", "text": expected, "verbatim": true}));
}

#[test]
fn any_amount_of_news_is_one_message_that_slack_takes() {
    let long = |number: usize| format!("{number:x>253}");
    let mut letters = Vec::from_iter((0..1000).map(|it| letter(&long(it), news(Occasion::Error, &"&".repeat(5000)))));
    let flaps = [Occasion::Recovered, Occasion::Degraded].into_iter().cycle().take(10);
    letters.extend(flaps.map(|occasion| letter("shop", news(occasion, "so"))));
    let message = chat::message(&letters, None);
    let texts =
        Vec::from_iter(message["blocks"].as_array().unwrap().iter().map(|it| it["text"]["text"].as_str().unwrap()));
    assert!(texts[0].starts_with("*1000 apps have errors*") && texts[0].contains("and 992 more"));
    assert!(texts[0].chars().count() <= 3000);
    assert_eq!(texts[1..], ["`shop` is healthy again (5 times)\n`so`", "`shop` is degraded (5 times)\n`so`"]);
}

#[test]
fn a_token_serves_only_its_servers_listed_repositories() {
    let all = receivers(
        "{commitStatuses: [{name: hub, service: github, tokenFile: token, repositories: [Acme/*]}, {name: lab, \
         service: gitlab, url: 'https://example.com/lab', sshHost: ssh.example.com, tokenFile: token, repositories: ['*']}]}",
    );
    let all = all.unwrap();
    for (repository, expected) in [
        ("https://github.com/ACME/platform.git/", "hub ACME/platform"),
        ("git@github.com:acme/platform.git", "hub acme/platform"),
        ("https://example.com/lab/group/sub/app", "lab group/sub/app"),
        ("ssh://git@ssh.example.com:2222/group/app.git", "lab group/app"),
        ("https://github.com/other/platform", ""),
        ("https://github.com/acme/platform/more", ""),
        ("https://github.com/acme/a%2Fb", ""),
        ("https://github.com/acme/../other/platform", ""),
        ("http://github.com/acme/platform", ""),
        ("https://github.com.example.com/acme/platform", ""),
        ("https://example.com/laboratory/group/app", ""),
        ("git@example.com:group/app", ""),
    ] {
        let path = |it: &Receiver| match &it.channel {
            Channel::Statuses(statuses) => Some(format!("{} {}", it.name, statuses.path_of(repository)?)),
            _ => None,
        };
        assert_eq!(String::from_iter(all.iter().filter_map(path)), expected, "{repository}");
    }
}

#[test]
fn a_receiver_gets_what_passes_all_of_its_filters() {
    let all =
        receivers("{slack: [{name: chat, urlFile: url, occasions: [held], projects: [team-*], apps: [shop, x/*]}]}");
    let chat = &all.unwrap()[0];
    let wants = |app, project, occasion| chat.wants(app, project, &Item::News(news(occasion, "")));
    assert!(wants("shop", "team-a", Occasion::Held) && wants("x/cart", "team-a", Occasion::Held));
    assert!(!wants("cart", "team-a", Occasion::Held) && !wants("shop", "default", Occasion::Held));
    assert!(!wants("shop", "team-a", Occasion::Drift) && !chat.wants("shop", "team-a", &status("a", State::Held)));
    assert!(!format!("{chat:?}").contains("hush"));
}

#[test]
fn a_bad_receiver_is_refused_without_its_secrets() {
    let statuses = |rest: &str| format!("{{commitStatuses: [{{name: a, repositories: ['*'], {rest}}}]}}");
    for (section, expected) in [
        ("{slack: [{name: a, urlFile: token}]}".into(), "slack[0].urlFile: this file must hold one http"),
        ("{slack: [{name: a, urlFile: 'https://example.com/hush'}]}".into(), "urlFile: cannot read this file"),
        ("{slack: [{name: a, urlFile: url}, {name: a, urlFile: url}]}".into(), "slack[1].name: another receiver"),
        ("{slack: [{name: a, urlFile: url, apps: []}]}".into(), "apps: is empty"),
        ("{slack: [{name: a, urlFile: url, occasions: [failed]}]}".into(), "syncFailed"),
        ("{webhooks: [{name: a, urlFile: url, secretFile: token}]}".into(), "secretFile: must hold at least 24"),
        (statuses("tokenFile: token"), "service"),
        (statuses("service: gitea, tokenFile: token"), "url: write the server's address"),
        (statuses("service: gitlab, tokenFile: token, url: 'https://a:hush@example.com'"), "url: write"),
        (statuses("service: gitlab, githubApp: {id: 1, privateKeyFile: key}"), "needs a `tokenFile`"),
    ] {
        let error = receivers(&section).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hush"), "{section}: {error}");
    }
}
