//! Writes stdin to a file under a lock, and shows why the file checks the fencing token too.
//!
//! ```text
//! cargo run --example fenced_write -- /tmp/report           # press Ctrl-Z once it holds the lock
//! echo new | cargo run --example fenced_write -- /tmp/report
//! fg                                                        # type a line and Ctrl-D: it is refused
//! ```

use std::{
    error::Error,
    fs::{self, File},
    io::{self, Read, Seek},
    time::Duration,
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: fenced_write FILE")?;
    let client = dlock::Client::connect().await?;
    let guard = client.lock(&path).ttl(Duration::from_secs(5)).await?;
    println!("holding {path} with token {}", guard.token());

    // However recently `guard.is_valid()` was true, the process may stall right after it.
    let content = tokio::task::spawn_blocking(|| io::read_to_string(io::stdin())).await??;
    write_fenced(&path, guard.token(), &content)?;
    Ok(guard.release().await?)
}

/// The storage's side: it remembers the highest token, and checks and writes in one step.
fn write_fenced(path: &str, token: u64, content: &str) -> Result<(), Box<dyn Error>> {
    let mut fence =
        File::options().read(true).write(true).create(true).truncate(false).open(format!("{path}.fence"))?;
    fence.lock()?;
    let mut highest = [0; 8];
    if fence.metadata()?.len() > 0 {
        fence.read_exact(&mut highest)?;
    }
    let highest = u64::from_be_bytes(highest);
    if token < highest {
        return Err(format!("refused: token {token} is stale, {highest} has written since").into());
    }
    fence.rewind()?;
    io::Write::write_all(&mut fence, &token.to_be_bytes())?;
    fence.sync_all()?;
    Ok(fs::write(path, content)?)
}
