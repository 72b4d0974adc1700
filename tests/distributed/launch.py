"""Run as `launch.py ARGUMENTS`, it is torchrun with two workers on the loopback address."""

import os
import socket
import sys

from torch.distributed import TCPStore, run


def launch(*arguments):
    """torchrun's own store would listen on every address, so give it one that is open already."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = TCPStore(
        "127.0.0.1",
        port,
        None,
        True,
        multi_tenant=True,
        master_listen_fd=listener.detach(),
        wait_for_workers=False,
    )
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = socket.if_indextoname(1)
    options = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {store.port}"
    run.main([*options.split(), "--local-addr", "127.0.0.1", *arguments])


if __name__ == "__main__":
    launch(*sys.argv[1:])
