//! One of many replicas leads, and the next takes over when it stops, crashes or is cut off.
//!
//! ```text
//! cargo run --example leader_election -- alice
//! cargo run --example leader_election -- bob      # in another terminal; then stop alice
//! ```

use std::time::Duration;

use dlock::{Client, Error};

/// How long there is no leader after a crash.
const TTL: Duration = Duration::from_secs(5);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).ok_or("usage: leader_election NAME")?;
    let client = Client::connect().await?;
    let mut stop = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        println!("{name} follows");
        let elected = tokio::select! {
            elected = client.lock("leader").holder(&name).ttl(TTL) => elected,
            _ = &mut stop => return Ok(()),
        };
        let guard = match elected {
            Ok(guard) => guard,
            Err(error @ (Error::Unavailable { .. } | Error::Busy { .. } | Error::Lost { .. })) => {
                eprintln!("{error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
            Err(error) => return Err(error.to_string().into()),
        };
        tokio::select! {
            biased;
            loss = guard.lost() => println!("{name} steps down: {loss}"),
            // Releasing lets the next one lead at once, rather than after the TTL.
            _ = &mut stop => return Ok(guard.release().await?),
            () = lead(&name, guard.token()) => {}
        }
    }
}

/// The leader's work. The token numbers its term: a later leader's is higher.
async fn lead(name: &str, term: u64) {
    loop {
        println!("{name} leads in term {term}");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
