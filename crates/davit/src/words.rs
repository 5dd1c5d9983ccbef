//! Splits argument files and option variables into arguments, by the rules of the `java` command.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The arguments in an `@file`. Quotes group, `#` starts a comment, and backslashes escape only within quotes.
pub fn split_argument_file(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).iter().copied().peekable();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\n' | b'\r', _) | (b' ' | b'\t' | b'\x0c', None) => {
                quote = None;
                words.extend(word.take());
            }
            (b'#', None) => while bytes.next_if(|byte| !b"\r\n".contains(byte)).is_some() {},
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (_, Some(opening)) if byte == opening => quote = None,
            (b'\\', Some(_)) => match bytes.next() {
                Some(b'\n' | b'\r') | None => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                Some(escaped) => word.get_or_insert_default().push(unescape(escaped)),
            },
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

fn unescape(escaped: u8) -> u8 {
    match escaped {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'f' => b'\x0c',
        other => other,
    }
}

/// The arguments in a variable such as `JAVA_TOOL_OPTIONS`, where only quotes are special; `None` if one is unmatched.
pub fn split_variable(text: &[u8]) -> Option<Vec<OsString>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    for &byte in text {
        match (byte, quote) {
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(opening)) if byte == opening => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    quote.is_none().then(|| words.into_iter().chain(word).map(OsString::from_vec).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argument_files_have_quotes_comments_and_continuations() {
        let text = "\u{feff}-cp \"a b\"/c # note\r\n\tC:\\dir '' \"x\\ty\\\r\n   z#\" 'open\nlast";
        assert_eq!(split_argument_file(text.as_bytes()), ["-cp", "a b/c", "C:\\dir", "", "x\tyz#", "open", "last"]);
    }

    #[test]
    fn variables_have_only_quotes() {
        assert_eq!(split_variable(br#" -Da='b "c'  #\n"#).unwrap(), ["-Da=b \"c", "#\\n"]);
        assert_eq!(split_variable(b"-Da='b"), None);
    }
}
