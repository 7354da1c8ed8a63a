//! The packets of gdb's remote protocol.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

pub(super) struct Connection(BufReader<UnixStream>);

impl Connection {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    /// Sends a packet. Its leading `+` acknowledges the last reply, which saves a round trip.
    pub(super) fn send(&mut self, packet: &str) -> io::Result<()> {
        let checksum = packet.bytes().fold(0, u8::wrapping_add);
        let framed = format!("+${packet}#{checksum:02x}");
        self.0.get_mut().write_all(framed.as_bytes())
    }

    pub(super) fn receive(&mut self) -> io::Result<String> {
        let mut reply = Vec::new();
        self.0.skip_until(b'$')?;
        self.0.read_until(b'#', &mut reply)?;
        self.0.read_exact(&mut [0; 2])?;
        reply.pop();
        String::from_utf8(reply).map_err(io::Error::other)
    }

    pub(super) fn ask(&mut self, packet: &str) -> io::Result<String> {
        self.send(packet)?;
        self.receive()
    }

    /// Sends a packet to which the only good reply is `OK`.
    pub(super) fn order(&mut self, packet: &str) -> io::Result<()> {
        match self.ask(packet)?.as_str() {
            "OK" => Ok(()),
            reply => Err(unexpected(reply)),
        }
    }
}

pub(super) fn unexpected(reply: &str) -> io::Error {
    io::Error::other(format!("unexpected reply from the gdb stub: {reply:?}"))
}

pub(super) fn from_hex(text: &str) -> Option<Vec<u8>> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok())
        .collect()
}
