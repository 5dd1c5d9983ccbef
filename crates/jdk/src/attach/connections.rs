//! The socket's side of attaching. Each client has a thread that never enters the VM, so a slow one holds up nobody.

use std::io::{self, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use davit_platform::attach_socket;

use super::protocol::{Reply, Request};

const MAX_CLIENTS: usize = 64;
/// How long a client may say nothing in the middle of its request.
const READ_PATIENCE: Duration = Duration::from_secs(10);
/// How long a client may leave its reply unread, as it does behind a pager.
const WRITE_PATIENCE: Duration = Duration::from_secs(600);
/// The wait after a failure that may pass, such as a lack of file descriptors.
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// A request, and where its reply goes.
pub(super) type Job = (Request, Sender<Reply>);

/// Takes clients until it is dropped.
pub(super) struct Server {
    listener: Arc<UnixListener>,
    started: Instant,
}

impl Server {
    pub fn start(jobs: Sender<Job>) -> io::Result<Self> {
        let server = Self { listener: Arc::new(attach_socket::listen()?), started: Instant::now() };
        let listener = server.listener.clone();
        let started = Builder::new().name("attach socket".into()).spawn(move || accept(&listener, Arc::new(jobs)));
        started.inspect_err(|_| attach_socket::remove_stale())?;
        Ok(server)
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        attach_socket::stop_listening(&self.listener);
    }
}

/// Each client's thread holds a clone of `jobs`, which counts them.
fn accept(listener: &Arc<UnixListener>, jobs: Arc<Sender<Job>>) {
    while Arc::strong_count(listener) > 1 {
        match listener.accept() {
            Err(_) => std::thread::sleep(RETRY_DELAY),
            Ok((stream, _)) if !attach_socket::has_trusted_peer(&stream) => {}
            Ok((stream, _)) if Arc::strong_count(&jobs) > MAX_CLIENTS => {
                _ = Reply::failure(format!("{MAX_CLIENTS} tools are attached already")).write(&stream);
            }
            Ok((stream, _)) => {
                let jobs = jobs.clone();
                // A client that gets no thread, or goes away, sees its connection closed.
                _ = Builder::new().name("attach client".into()).spawn(move || serve(&stream, &jobs));
            }
        }
    }
}

fn serve(stream: &UnixStream, jobs: &Sender<Job>) -> io::Result<()> {
    stream.set_read_timeout(Some(READ_PATIENCE))?;
    stream.set_write_timeout(Some(WRITE_PATIENCE))?;
    let reply = Request::read(BufReader::new(stream)).and_then(|request| {
        let (sender, reply) = mpsc::channel();
        _ = jobs.send((request, sender));
        reply.recv().map_err(|_| Reply::failure("the VM takes no more requests".into()))
    });
    reply.unwrap_or_else(|refusal| refusal).write(stream)
}
