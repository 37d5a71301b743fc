//! Which addresses reach the gateway and the operator, with and without IPv6 in the kernel.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream},
    os::unix::process::CommandExt,
    process::Command,
};

use super::*;

const V4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

/// Has the kernel refuse the command an IPv6 socket, as it does after a boot with `ipv6.disable=1`.
fn take_ipv6_from(command: &mut Command) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter, sock_fprog};

    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
    let skip_unless = |value: u32, steps: u8| step(BPF_JMP | BPF_JEQ, value, steps);
    let mut filter = [
        load(std::mem::offset_of!(seccomp_data, nr)),
        skip_unless(libc::SYS_socket as u32, 3),
        load(std::mem::offset_of!(seccomp_data, args)),
        skip_unless(libc::AF_INET6 as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EAFNOSUPPORT as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: these are two system calls, and the filter outlives them.
    unsafe {
        command.pre_exec(move || {
            let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            match libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        })
    };
}

#[tokio::test]
async fn no_host_is_every_address_that_the_kernel_has() {
    let ns = Cluster::shared().namespace().await;
    let operator = ["operator", "--leader-election=false", "--watch-namespace", &ns.name, "--metrics-addr"];
    for (flags, ready) in [(&["serve", "--listen"][..], "listening"), (&operator, "starting")] {
        for (host, has_ipv6, expected) in [
            ("", true, &[V4, V6][..]),
            ("[::]", true, &[V4, V6]),
            ("0.0.0.0", true, &[V4]),
            ("[::1]", true, &[V6]),
            ("", false, &[V4]),
            ("[::]", false, &[V4]),
        ] {
            let port = free_port();
            let mut command = ns.dlock(flags);
            command.arg(format!("{host}:{port}"));
            if !has_ipv6 {
                take_ipv6_from(&mut command);
            }
            let process = command.start();
            process.wait_for_log(ready).await;
            let reached: Vec<_> = [V4, V6].into_iter().filter(|ip| TcpStream::connect((*ip, port)).is_ok()).collect();
            assert_eq!(reached, expected, "{command:?}");
        }
    }
}
