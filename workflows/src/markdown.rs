//! Temporal's UI renders summaries and details as Markdown, and users' text must stay text there.

/// Temporal's limit is 400 bytes for the whole payload.
const SUMMARY_BYTES_MAX: usize = 300;

pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let (mut chars, mut last) = (text.chars().peekable(), ' ');
    while let Some(c) = chars.next() {
        let next = chars.peek().copied().unwrap_or(' ');
        // Some views show the backslashes, so "12.50" and "user_1", which are harmless, get none.
        let is_markup = match c {
            '.' => next.is_alphabetic(),
            '_' => !(last.is_alphanumeric() && next.is_alphanumeric()),
            _ => r"\`*[]<>&~!|#@/".contains(c),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
        last = c;
    }
    escaped
}

/// One line for the UI, cut to what Temporal accepts.
pub fn summary(text: impl ToString) -> String {
    let mut json_bytes = 0;
    let fits = |c: &char| {
        json_bytes += c.len_utf8() + usize::from(matches!(c, '"' | '\\'));
        json_bytes <= SUMMARY_BYTES_MAX
    };
    escape(&text.to_string()).chars().take_while(fits).collect()
}
