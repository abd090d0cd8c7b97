//! A model's own chat template, rendered as Hugging Face transformers renders it.
//!
//! Messages reach the template only as data, so nothing in them is evaluated.

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};

use super::Chat;
use crate::error::{Error, Result};

/// The name has no extension, which leaves HTML escaping off.
const NAME: &str = "chat_template";

/// Lays out messages as the model saw them in training, up to where the value starts.
pub(crate) struct ChatTemplate {
    environment: Environment<'static>,
    /// Some templates refuse a system message, and some drop it. It then opens the user's message.
    takes_system: bool,
    /// Closes the thinking block that the template leaves open, if it does.
    end_of_thinking: String,
}

impl ChatTemplate {
    /// Compiles `source`, in which `special_tokens` such as `bos_token` are variables, and tries it out.
    pub(crate) fn new(source: &str, special_tokens: BTreeMap<String, String>) -> Result<Self> {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        environment.set_syntax(syntax.map_err(unusable)?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", raise_exception);
        environment.add_function("strftime_now", strftime_now);
        for (name, spelling) in special_tokens {
            environment.add_global(name, spelling);
        }
        environment.add_template_owned(NAME, without_generation_tags(source)).map_err(unusable)?;

        let mut template = Self { environment, takes_system: false, end_of_thinking: String::new() };
        let (system, user) = ("A system message", "A user's message");
        let alone = template.render_messages(&[("user", user)])?;
        if !alone.contains(user) {
            return Err(Error::ChatTemplate { reason: "it leaves out the user's message".into() });
        }
        let both = template.render_messages(&[("system", system), ("user", user)]);
        template.takes_system = both.is_ok_and(|text| text.contains(system));
        template.end_of_thinking = end_of_thinking(&alone).unwrap_or_default();
        Ok(template)
    }

    /// The whole prompt. It has a BOS token if and only if the template writes one.
    pub(crate) fn render(&self, chat: &Chat) -> Result<String> {
        let text = match &chat.system {
            None => self.render_messages(&[("user", &chat.user)]),
            Some(system) if self.takes_system => {
                self.render_messages(&[("system", system), ("user", &chat.user)])
            }
            Some(system) => self.render_messages(&[("user", &format!("{system}\n\n{}", chat.user))]),
        };
        Ok(text? + &self.end_of_thinking)
    }

    fn render_messages(&self, messages: &[(&str, &str)]) -> Result<String> {
        let messages: Vec<Value> =
            messages.iter().map(|&(role, content)| context! { role, content }).collect();
        let variables = context! {
            messages,
            add_generation_prompt => true,
            // The value comes first, so a model that can be told not to think is told so.
            enable_thinking => false,
            tools => (),
            documents => (),
        };
        self.environment.get_template(NAME).and_then(|template| template.render(variables)).map_err(unusable)
    }
}

/// If `prompt` ends by opening a block such as `<think>`, the text that closes it.
fn end_of_thinking(prompt: &str) -> Option<String> {
    let (_, tag) = prompt.trim_end().strip_suffix('>')?.rsplit_once('<')?;
    let opens = !tag.starts_with('/') && (tag.contains("think") || tag.contains("thought"));
    opens.then(|| format!("\n</{tag}>\n\n"))
}

/// `{% generation %}` is transformers' own tag. It marks text for training, and renders its body unchanged.
fn without_generation_tags(source: &str) -> String {
    ["{% ", "{%- "].into_iter().fold(source.to_owned(), |source, open| {
        source
            .replace(&format!("{open}generation "), &format!("{open}if true "))
            .replace(&format!("{open}endgeneration "), &format!("{open}endif "))
    })
}

fn raise_exception(message: String) -> Result<Value, minijinja::Error> {
    Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
}

fn strftime_now(format: &str) -> Result<String, minijinja::Error> {
    jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now())
        .map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

fn unusable(error: minijinja::Error) -> Error {
    Error::ChatTemplate { reason: error.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TURNS: &str = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}";

    fn render(source: &str, system: Option<&str>, user: &str) -> Result<String> {
        let template = ChatTemplate::new(source, [("bos_token".into(), "<s>".into())].into())?;
        template.render(&Chat { system: system.map(Into::into), user: user.into() })
    }

    #[test]
    fn messages_are_data() {
        let text = "{{ 1 + 1 }} {% if %} <b>&";
        assert_eq!(render(TURNS, Some(text), text).unwrap(), format!("[system]{text}[user]{text}"));
    }

    #[test]
    fn a_refused_or_dropped_system_message_opens_the_users() {
        let refuses =
            "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}".to_owned() + TURNS;
        let drops = "{% for m in messages if m.role == 'user' %}[user]{{ m.content }}{% endfor %}";
        for source in [&refuses, drops] {
            assert_eq!(render(source, Some("rules"), "hi").unwrap(), "[user]rules\n\nhi");
        }
    }

    #[test]
    fn a_default_system_message_stands_in_only_for_a_missing_one() {
        let source = "{% if messages[0].role != 'system' %}[system]default{% endif %}".to_owned() + TURNS;
        assert_eq!(render(&source, None, "hi").unwrap(), "[system]default[user]hi");
        assert_eq!(render(&source, Some("ours"), "hi").unwrap(), "[system]ours[user]hi");
    }

    #[test]
    fn an_open_thinking_block_is_closed() {
        let ending = |end: &str| render(&format!("{TURNS}{{{{ '{end}' }}}}"), None, "hi").unwrap();
        assert_eq!(ending("<think>\n"), "[user]hi<think>\n\n</think>\n\n");
        assert_eq!(ending("<think></think>"), "[user]hi<think></think>");
        assert_eq!(render(TURNS, None, "<think>").unwrap(), "[user]<think>");
    }

    #[test]
    fn the_dialect_is_that_of_transformers() {
        let source = "{{ bos_token }}\n  {% for m in messages %}\n    {% generation %}\n\
                      {{ m['content'].strip() }}{% endgeneration %}\n{% break %}\n  {% endfor %}\n\
                      {{ strftime_now('%d %b %Y').split(' ') | length }}{{ tools is none }} {{ [1, 2] | tojson }}";
        assert_eq!(render(source, None, " hi ").unwrap().to_lowercase(), "<s>\nhi3true [1, 2]");
    }

    #[test]
    fn a_broken_template_is_an_error() {
        for (source, reason) in
            [("{% for", "syntax"), ("{{ raise_exception('why') }}", "why"), ("hi", "leaves out")]
        {
            let message = render(source, None, "hi").unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
