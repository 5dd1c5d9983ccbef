//! Requests and replies, as `sun.tools.attach.HotSpotVirtualMachine` writes and reads them.
//!
//! A request is a row of texts, each ended by a zero. Version 1 has `1`, the operation and three arguments. Version 2
//! has `2`, the size of the rest, the operation with any options after a space, and any number of arguments.

use std::io::{self, BufRead};

pub(super) const NEWEST_VERSION: u32 = 2;

const MAX_REQUEST_BYTES: u64 = 256 << 10;

pub(super) struct Request {
    pub operation: String,
    arguments: Vec<String>,
}

impl Request {
    /// An argument that is left out is empty.
    pub fn argument(&self, index: usize) -> &str {
        self.arguments.get(index).map_or("", String::as_str)
    }

    /// Reads a request, or gives the reply to one that is bad.
    pub fn read(input: impl BufRead) -> Result<Self, Reply> {
        let mut input = input.take(MAX_REQUEST_BYTES);
        let mut texts = match read_text(&mut input)?.as_str() {
            "1" => (0..4).map(|_| read_text(&mut input)).collect::<Result<_, _>>()?,
            "2" => {
                let size = read_text(&mut input)?.parse().ok().filter(|size| (1..=input.limit()).contains(size));
                input.set_limit(size.ok_or_else(too_long)?);
                let mut texts = Vec::new();
                while input.limit() > 0 {
                    texts.push(read_text(&mut input)?);
                }
                texts
            }
            _ => return Err(Reply { status: Reply::BAD_VERSION, text: String::new() }),
        };
        let operation = texts.remove(0).split(' ').next().unwrap_or_default().to_owned();
        Ok(Self { operation, arguments: texts })
    }
}

fn too_long() -> Reply {
    Reply::failure(format!("a request must be whole, and at most {MAX_REQUEST_BYTES} bytes long"))
}

fn read_text(input: &mut impl BufRead) -> Result<String, Reply> {
    let mut bytes = Vec::new();
    input.read_until(0, &mut bytes).map_err(|error| Reply::failure(format!("cannot read the request: {error}")))?;
    if bytes.pop() == Some(0) { Ok(String::from_utf8_lossy(&bytes).into()) } else { Err(too_long()) }
}

pub(super) struct Reply {
    status: i32,
    text: String,
}

impl Reply {
    const BAD_VERSION: i32 = 101;

    pub fn success(text: String) -> Self {
        Self { status: 0, text }
    }

    pub fn failure(text: String) -> Self {
        Self { status: -1, text: text + "\n" }
    }

    pub fn write(&self, mut output: impl io::Write) -> io::Result<()> {
        output.write_all(format!("{}\n{}", self.status, self.text).as_bytes())
    }
}
