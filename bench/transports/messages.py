"""messages.js for mpi4py, through its buffer interface. Its awaited forms are Isend and Irecv."""
import sys
from array import array
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, peer = world.rank, 1 - world.rank
short, long, *wanted = sys.argv[1:]


def measure(name, count, batch, calls_per_round=1):
    if wanted and name not in wanted:
        return
    times = array("d")
    for _ in range(31):
        world.Barrier()
        started = MPI.Wtime()
        batch(count)
        times.append((MPI.Wtime() - started) * 1e6 / count / calls_per_round)
    world.Allreduce(MPI.IN_PLACE, times, MPI.MAX)
    if rank == 0:
        print(name, sorted(times[10:])[10])


def ping_pong(count):
    send, receive, message, other = world.Send, world.Recv, data, peer
    if rank == 0:
        for _ in range(count):
            send(message, other)
            receive(message, other)
    else:
        for _ in range(count):
            receive(message, other)
            send(message, other)


def awaited_ping_pong(count):
    for _ in range(count):
        if rank == 0:
            world.Isend(data, peer).Wait()
        world.Irecv(data, peer).Wait()
        if rank == 1:
            world.Isend(data, peer).Wait()


def repeat(call):
    def batch(count):
        for _ in range(count):
            call()

    return batch


def allgatherv():
    """As in orte-ts, the lengths are not known beforehand and the result is new memory."""
    lengths = array("i", [len(numbers)] * world.size)
    world.Allgather(MPI.IN_PLACE, lengths)
    world.Allgatherv(numbers, [bytearray(8 * sum(lengths)), (list(lengths), None), MPI.DOUBLE])


for size, count, length in [("short", int(short), 1), ("long", int(long), 2**20)]:
    data = bytearray(b"\1" * length)
    measure(f"ping-{size}", count, ping_pong, 2)
    measure(f"awaited-{size}", count, awaited_ping_pong, 2)
    numbers = array("d", [0] * -(-length // 8))
    measure(f"bcast-{size}", count, repeat(lambda: world.Bcast(numbers, 0)))
    measure(f"allreduce-{size}", count, repeat(lambda: world.Allreduce(MPI.IN_PLACE, numbers)))
    measure(f"allgatherv-{size}", count, repeat(allgatherv))
measure("barrier", int(short), repeat(world.Barrier))
