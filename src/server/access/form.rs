//! The little HTML that a visitor sees before signing in.

use axum::response::Html;

use super::sign_in::TOKEN;

pub const STYLE_PATH: &str = "/auth/style.css";
pub const STYLE: &str = include_str!("form.css");

/// The way to the provider.
pub struct Offer<'a> {
    pub name: &'a str,
    pub link: String,
}

pub fn sign_in(provider: Option<Offer<'_>>, problem: Option<&str>, next: &str) -> Html<String> {
    let problem = problem.map(|text| format!(r#"<p role="alert">{}</p>"#, escape(&sentence(text)))).unwrap_or_default();
    let provider = provider.map(|Offer { name, link }| {
        let name = if name.is_empty() { "your provider" } else { name };
        format!(r#"<a class="button" href="{}">Sign in with {}</a><hr>"#, escape(&link), escape(name))
    });
    let (provider, next) = (provider.unwrap_or_default(), escape(next));
    page(&format!(
        r#"{problem}{provider}
<form method="post" action="{TOKEN}">
<input type="hidden" name="next" value="{next}">
<label for="token">Kubernetes token</label>
<input id="token" name="token" type="password" autocomplete="off" required aria-describedby="hint">
<p id="hint">Make one with <code>kubectl -n NAMESPACE create token ACCOUNT</code>.
You will see the Applications that this account may list.</p>
<button class="button">Sign in with the token</button>
</form>"#
    ))
}

pub fn notice(text: &str) -> Html<String> {
    page(&format!("<p>{}</p>", escape(&sentence(text))))
}

fn page(body: &str) -> Html<String> {
    Html(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Windlass</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="{STYLE_PATH}">
<main>
<h1>Windlass</h1>
{body}
</main>
</html>
"#
    ))
}

fn sentence(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).chain(['.']).collect()
}

/// For text, and for attributes in double quotes.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let text = r#""><i>&"#;
        let Html(page) = sign_in(Some(Offer { name: text, link: text.into() }), Some(text), text);
        assert_eq!((page.matches("&quot;&gt;&lt;i&gt;&amp;").count(), page.contains("<i>")), (4, false));
    }
}
