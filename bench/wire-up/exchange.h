/* A wire-up with no MPI on top: each rank puts an address, and each host's ranks share out the reading of all. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ADDRESS_BYTES = 256 };

static void barrier(void);
static void put_and_share(int rank, const char *address);
static int has_address(int rank, const char *address);

static const char *address_of(int rank) {
  static char address[ADDRESS_BYTES + 1];
  snprintf(address, sizeof address, "%0*d", ADDRESS_BYTES, rank);
  return address;
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Ranks are placed by slot, `per_host` on each host. Rank 0 prints how long it took. */
static void time_exchange(int rank, int size, int per_host) {
  barrier();
  double start = milliseconds();
  put_and_share(rank, address_of(rank));
  for (int peer = rank % per_host; peer < size; peer += per_host)
    if (!has_address(peer, address_of(peer))) abort();
  barrier();
  if (rank == 0) printf("%f\n", milliseconds() - start);
}
