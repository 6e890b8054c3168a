"""Checking that a program, with all its children, keeps to this machine."""

import re
from tempfile import NamedTemporaryFile

from support.programs import run


def run_on_loopback(program, *arguments):
    """Asserts that it used the network, and named no address but loopback: not even to listen."""
    with NamedTemporaryFile("r") as log:
        trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto,sendmmsg", "-o", log.name]
        result = run([*trace, *program], *arguments)
        addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read()))
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}, (addresses, result.stderr)
    return result
