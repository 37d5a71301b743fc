//! Clients that contend for one lock, each in a process of its own: dlock and each Lease lock, in turns.

use futures::future::join_all;

use crate::{
    peers::{self, Program, Turn},
    report::{self, median, quantile, time},
    stage::{Room, Stage, now, operator_writes},
    support::Server,
};

const CROWDS: [usize; 3] = [2, 8, 32];
/// The crowd that also meets the peers' fastest settings, etcd and Redis.
pub const USUAL_CROWD: usize = 8;

type Start = fn(&Room, &str) -> Program;
const LEASE_LOCKS: [(&str, Start); 3] = [
    ("client-go", Program::client_go),
    ("kube-lease-manager", Program::lease_manager),
    ("sherlock", Program::sherlock),
];

#[derive(Clone)]
pub struct Outcome {
    pub name: String,
    /// With those that were cut short by the end of the run.
    pub waits: Vec<f64>,
    rate: f64,
    /// Each client's grants.
    pub shares: Vec<f64>,
    /// The holds that began before an earlier one had ended.
    overlaps: usize,
}

impl Outcome {
    async fn of<F>(name: &str, stage: &Stage, crowd: usize, mut client: impl FnMut(f64) -> F) -> Self
    where
        F: Future<Output = Vec<Turn>>,
    {
        let began = now();
        let end = began + stage.window();
        let mut clients = join_all((0..crowd).map(|_| client(end))).await;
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

    async fn of_programs(name: &str, stage: &Stage, crowd: usize, start: impl Fn() -> Program) -> Self {
        let mut programs: Vec<_> = (0..crowd).map(|_| start()).collect();
        join_all(programs.iter().map(Program::ready)).await;
        Self::of(name, stage, crowd, |end| programs.pop().unwrap().take_turns(end)).await
    }

    pub fn longest(&self) -> f64 {
        quantile(&self.waits, 1.0)
    }
}

pub async fn contest(stage: &Stage) -> Vec<Outcome> {
    let mut all = Vec::new();
    for crowd in CROWDS {
        all.extend(against_lease_locks(stage, crowd).await);
    }
    all.push(Outcome::of("etcdctl lock", stage, USUAL_CROWD, |end| peers::etcdctl(stage, end)).await);
    let (room, redis) = (stage.room().await, Server::redis().await);
    all.push(Outcome::of_programs("Redis SET NX", stage, USUAL_CROWD, || Program::own(&room, &redis.url())).await);
    all.sort_by_key(|outcome| outcome.shares.len());
    all
}

/// dlock runs just before each peer, and is compared with that peer. In the table its median run stands for it.
async fn against_lease_locks(stage: &Stage, crowd: usize) -> Vec<Outcome> {
    let (mut ours, mut theirs, mut writes) = (Vec::new(), Vec::new(), 0.0);
    let mut speed = f64::MAX;
    for (name, start) in LEASE_LOCKS {
        let (room, operator) = stage.served_room().await;
        ours.push(Outcome::of_programs("dlock", stage, crowd, || Program::own(&room, "dlock")).await);
        writes += operator_writes(&operator).await;
        drop(operator);
        for setting in ["defaults"].into_iter().chain((crowd == USUAL_CROWD).then_some("fastest")) {
            let (room, name) = (stage.room().await, format!("{name}, {setting}"));
            let peer = Outcome::of_programs(&name, stage, crowd, || start(&room, setting)).await;
            speed = speed.min(ours[ours.len() - 1].rate / peer.rate);
            theirs.push(peer);
        }
    }
    assert!(ours.iter().all(|run| run.overlaps == 0), "dlock had two holders");
    // The client creates and deletes each claim.
    let writes = 2.0 + writes / ours.iter().flat_map(|run| &run.shares).sum::<f64>();
    ours.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let (rates, ours) = (format!("{:.0} to {:.0}", ours[0].rate, ours[2].rate), ours.swap_remove(1));

    let measured = format!("{:.0} a second ({rates}), {speed:.2} × the best Lease lock", ours.rate);
    let work = format!("{crowd} contenders, 5 ms holds: grants");
    match crowd {
        ..USUAL_CROWD => report::note(&work, measured),
        _ => report::row(&work, measured, "at least 1.05 ×", speed >= 1.05),
    }
    let spread = quantile(&ours.shares, 1.0) - quantile(&ours.shares, 0.0);
    let measured = format!("{spread} apart; longest wait {}; {writes:.1} writes a grant", time(ours.longest()));
    report::row("the same: the most and the fewest grants", measured, "at most 2 apart", spread <= 2.0);
    [vec![ours], theirs].concat()
}

pub fn print(contest: &[Outcome]) {
    println!("\n| contenders | lock | grants/s | median wait | longest wait | fewest and most grants | overlaps |");
    println!("|---|---|---|---|---|---|---|");
    for outcome @ Outcome { name, waits, rate, shares, overlaps } in contest {
        let (typical, longest) = (time(median(waits)), time(outcome.longest()));
        let (crowd, fewest, most) = (shares.len(), quantile(shares, 0.0), quantile(shares, 1.0));
        println!("| {crowd} | {name} | {rate:.0} | {typical} | {longest} | {fewest}, {most} | {overlaps} |");
    }
}
