//! Eight clients on one lock: dlock, then each peer.

use futures::future::join_all;

use crate::{
    peers::{self, Program, Turn},
    report::{self, median, quantile, time},
    stage::{Room, Stage, now},
    support::Server,
};

const CLIENTS: usize = 8;

pub struct Outcome {
    pub name: String,
    /// With those that were cut short by the end of the run.
    pub waits: Vec<f64>,
    rate: f64,
    /// Each client's grants.
    shares: Vec<f64>,
    /// The holds that began before an earlier one had ended.
    overlaps: usize,
}

impl Outcome {
    async fn of<F: Future<Output = Vec<Turn>>>(name: &str, stage: &Stage, mut client: impl FnMut(f64) -> F) -> Self {
        let began = now();
        let end = began + stage.window();
        let mut clients = join_all((0..CLIENTS).map(|_| client(end))).await;
        clients.iter_mut().for_each(|turns| turns.retain(|turn| turn.granted < end));
        let mut turns = clients.concat();
        turns.sort_by(|a, b| a.granted.total_cmp(&b.granted));
        let unfinished = clients.iter().map(|turns| end - turns.last().map_or(began, |turn| turn.released));
        Self {
            name: name.to_owned(),
            waits: turns
                .iter()
                .map(|turn| turn.granted - turn.asked)
                .chain(unfinished.filter(|it| *it > 0.0))
                .collect(),
            rate: turns.len() as f64 / stage.window(),
            shares: clients.iter().map(|turns| turns.len() as f64).collect(),
            overlaps: turns.windows(2).filter(|pair| pair[1].granted < pair[0].released).count(),
        }
    }

    async fn of_program(name: &str, setting: &str, stage: &Stage, start: fn(&Room, &str) -> Program) -> Self {
        let room = stage.room().await;
        let mut programs: Vec<_> = (0..CLIENTS).map(|_| start(&room, setting)).collect();
        join_all(programs.iter().map(Program::ready)).await;
        Self::of(&format!("{name}, {setting}"), stage, |end| programs.pop().unwrap().take_turns(end)).await
    }

    pub fn longest(&self) -> f64 {
        quantile(&self.waits, 1.0)
    }

    /// How far the luckiest or unluckiest client is from an even share, in percent.
    fn unevenness(&self) -> f64 {
        let even = self.shares.iter().sum::<f64>() / CLIENTS as f64;
        self.shares.iter().map(|share| 100.0 * (share / even - 1.0).abs()).fold(0.0, f64::max)
    }
}

pub async fn contest(stage: &Stage) -> Vec<Outcome> {
    let (room, operator) = stage.served_room().await;
    let mut all = vec![Outcome::of("dlock", stage, |end| peers::dlock(&room, end)).await];
    drop(operator);
    for setting in ["defaults", "fastest"] {
        all.push(Outcome::of_program("sherlock", setting, stage, Program::sherlock).await);
        all.push(Outcome::of_program("kube-lease-manager", setting, stage, Program::lease_manager).await);
    }
    all.push(Outcome::of("etcdctl lock", stage, |end| peers::etcdctl(stage, end)).await);
    let redis = Server::redis().await;
    all.push(Outcome::of("Redis SET NX", stage, |end| peers::redis(&redis, end)).await);

    let (ours, rivals) = (&all[0], &all[1..3]);
    assert_eq!(ours.overlaps, 0, "dlock had two holders");
    let speed = ours.rate / rivals.iter().map(|peer| peer.rate).fold(0.0, f64::max);
    let measured = format!("{:.0} a second, {speed:.2} × the best peer's at its defaults", ours.rate);
    report::row("8 clients, one lock, 5 ms holds: grants", measured, "at least 1 ×", speed >= 1.0);
    let theirs = rivals.iter().map(Outcome::longest).fold(f64::MAX, f64::min);
    report::ratio("the same: longest wait", ours.longest(), ("the best peer's at its defaults", theirs), 0.125);
    report::row("the same: shares", format!("within {:.1}%", ours.unevenness()), "within 5%", ours.unevenness() <= 5.0);
    all
}

pub fn print(contest: &[Outcome]) {
    println!("\n| lock | grants/s | median wait | longest wait | fewest and most grants of a client | overlaps |");
    println!("|---|---|---|---|---|---|");
    for outcome @ Outcome { name, waits, rate, shares, overlaps } in contest {
        let (typical, longest) = (time(median(waits)), time(outcome.longest()));
        let (fewest, most) = (quantile(shares, 0.0), quantile(shares, 1.0));
        println!("| {name} | {rate:.0} | {typical} | {longest} | {fewest}, {most} | {overlaps} |");
    }
}
