//! Temporal's UI renders summaries and details as Markdown, and users' text must stay text there.

/// Temporal's limit is 400 bytes for the whole payload.
const SUMMARY_BYTES_MAX: usize = 300;

pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        // A dot before a letter could make a link of "example.com"; the one in "12.50" cannot.
        let may_link = c == '.' && chars.peek().is_some_and(|next| next.is_alphabetic());
        if may_link || r"\`*_[]<>&~!|#@/".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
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
