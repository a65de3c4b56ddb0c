//! The seccomp filter. It closes the ways in which code could hold memory that no count shows, reach past its
//! namespaces, or outlive the gateway.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn program() -> Option<Vec<u8>> {
    use libc::*;

    const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
    /// From here on the numbers are x32's, which would be other names for the same calls.
    const FOREIGN_CALLS: u32 = 0x4000_0000;
    /// Programs take these as missing from the kernel, and do without.
    const ABSENT: [c_long; 17] = [
        // Memory that belongs to no process and lies in no folder.
        SYS_memfd_create,
        SYS_memfd_secret,
        SYS_shmget,
        SYS_msgget,
        SYS_semget,
        SYS_mq_open,
        SYS_vmsplice,
        // Key rings are inherited from the gateway.
        SYS_add_key,
        SYS_keyctl,
        SYS_request_key,
        // It makes calls that this filter does not see.
        SYS_io_uring_setup,
        // Large parts of the kernel that a script has no use for.
        SYS_bpf,
        SYS_perf_event_open,
        SYS_userfaultfd,
        SYS_ptrace,
        SYS_process_vm_writev,
        SYS_syslog,
    ];
    const SHARED_ANONYMOUS: c_int = MAP_SHARED | MAP_ANONYMOUS;
    const ALLOW: u32 = SECCOMP_RET_ALLOW;
    let fail = |errno: c_int| SECCOMP_RET_ERRNO | errno as u32;
    // The call, which argument, its bits that matter, their value; the verdict if they have it, and if not.
    let by_argument = [
        // A network namespace does not confine every family: vsock reaches a virtual machine's host.
        (SYS_socket, 0, !0, AF_UNIX, ALLOW, fail(ENETUNREACH)),
        (SYS_socketpair, 0, !0, AF_UNIX, ALLOW, fail(ENETUNREACH)),
        // It succeeds and changes nothing, so that a socket holds no more than it is counted for.
        (SYS_setsockopt, 2, !0, SO_SNDBUF, fail(0), ALLOW),
        // Such pages stay in memory after they have left every process's count.
        (SYS_mmap, 3, SHARED_ANONYMOUS, SHARED_ANONYMOUS, fail(EPERM), ALLOW),
        (SYS_prctl, 0, !0, PR_SET_PDEATHSIG, fail(EPERM), ALLOW),
    ];

    let load = |offset: u32| instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset);
    let skip_unless = |value: u32, count: u8| instruction(BPF_JMP | BPF_JEQ, 0, count, value);
    let give = |verdict: u32| instruction(BPF_RET, 0, 0, verdict);
    // Offsets are those of the kernel's `seccomp_data`.
    let mut program = vec![
        load(4),
        instruction(BPF_JMP | BPF_JEQ, 1, 0, ARCHITECTURE),
        give(SECCOMP_RET_KILL_PROCESS),
        load(0),
        instruction(BPF_JMP | BPF_JGE, 0, 1, FOREIGN_CALLS),
        give(fail(ENOSYS)),
    ];
    for call in ABSENT {
        program.extend([skip_unless(call as u32, 1), give(fail(ENOSYS))]);
    }
    for (call, argument, bits, value, if_equal, otherwise) in by_argument {
        program.extend([
            skip_unless(call as u32, 5),
            load(16 + 8 * argument),
            instruction(BPF_ALU | BPF_AND, 0, 0, bits as u32),
            skip_unless(value as u32, 1),
            give(if_equal),
            give(otherwise),
        ]);
    }
    program.push(give(ALLOW));
    return Some(program.concat());

    fn instruction(code: u32, skip_if_true: u8, skip_if_false: u8, operand: u32) -> Vec<u8> {
        [&(code as u16).to_ne_bytes()[..], &[skip_if_true, skip_if_false], &operand.to_ne_bytes()].concat()
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(super) fn program() -> Option<Vec<u8>> {
    None
}
