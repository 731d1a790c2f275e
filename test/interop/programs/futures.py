"""Fills the universe with mpi4py.futures workers, and prints a sum and the hosts that they ran on."""

import socket

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def square(number):
    return number * number


def host_once_all_are_busy(_):
    # No worker can take a second of these until each has taken one.
    MPI.COMM_WORLD.Barrier()
    return socket.gethostname()


if __name__ == "__main__":
    workers = MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE) - 1
    with MPIPoolExecutor() as pool:
        hosts = sorted(pool.map(host_once_all_are_busy, range(workers)))
        print(sum(pool.map(square, range(100))), *hosts)
