//! One line of a policy.

#[derive(Debug, PartialEq)]
pub enum Line {
    Blank,
    /// `p, subject, resource, action, object, effect`
    Rule {
        subject: String,
        patterns: [String; 3],
        effect: String,
    },
    /// `g, member, role`
    Grant {
        member: String,
        role: String,
    },
}

pub fn parse(line: &str) -> Result<Line, &'static str> {
    // `kubectl create configmap --from-file` keeps a file's byte order mark.
    let line = line.trim_start_matches('\u{FEFF}').trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(Line::Blank);
    }
    match &fields(line)?[..] {
        [kind, subject, resource, action, object, effect] if kind == "p" => Ok(Line::Rule {
            subject: subject.clone(),
            patterns: [resource, action, object].map(String::clone),
            effect: effect.clone(),
        }),
        [kind, member, role] if kind == "g" => Ok(Line::Grant { member: member.clone(), role: role.clone() }),
        _ => Err("write `p, SUBJECT, RESOURCE, ACTION, OBJECT, allow` or `g, MEMBER, ROLE`"),
    }
}

/// Whether a field ends in a space. That is part of the name, which then hardly matches what was meant.
pub fn is_padded(line: &str) -> bool {
    let is_padded = |field: &String| field.ends_with(char::is_whitespace);
    match parse(line) {
        Ok(Line::Rule { subject, patterns, .. }) => is_padded(&subject) || patterns.iter().any(is_padded),
        Ok(Line::Grant { member, role }) => is_padded(&member) || is_padded(&role),
        Ok(Line::Blank) | Err(_) => false,
    }
}

/// CSV in Go's dialect, where space before a field is dropped even if a quote follows, and space after it counts.
fn fields(line: &str) -> Result<Vec<String>, &'static str> {
    const STRAY_QUOTE: &str = "quotes must enclose a whole field";
    let (mut fields, mut rest) = (Vec::new(), line);
    loop {
        rest = rest.trim_start();
        let mut field = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (text, after) = quoted.split_once('"').ok_or("a quote is never closed")?;
                field.extend([text, if after.starts_with('"') { "\"" } else { "" }]);
                rest = after;
            }
        } else {
            let (text, after) = rest.split_at(rest.find([',', '"']).unwrap_or(rest.len()));
            field.push_str(text);
            rest = after;
        }
        fields.push(field);
        if rest.is_empty() {
            return Ok(fields);
        }
        rest = rest.strip_prefix(',').ok_or(STRAY_QUOTE)?;
    }
}
