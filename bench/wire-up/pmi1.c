/* pmi1 SIZE PER_HOST: the exchange, in PMI-1's own lines. */
#include "exchange.h"

static FILE *requests, *replies;
static char reply[2048], kvs[256];

#define ASK(...) (fprintf(requests, __VA_ARGS__), fflush(requests), fgets(reply, sizeof reply, replies))

static void barrier(void) { ASK("cmd=barrier_in\n"); }

static void put_and_share(int rank, const char *address) {
  ASK("cmd=put kvsname=%s key=address-%d value=%s\n", kvs, rank, address);
  barrier();
}

static int has_address(int rank, const char *address) {
  return ASK("cmd=get kvsname=%s key=address-%d\n", kvs, rank) && strstr(reply, address);
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  requests = fdopen(atoi(getenv("PMI_FD")), "w");
  replies = fdopen(atoi(getenv("PMI_FD")), "r");
  ASK("cmd=init pmi_version=1 pmi_subversion=1\n");
  ASK("cmd=get_my_kvsname\n");
  sscanf(strstr(reply, " kvsname="), " kvsname=%255s", kvs);
  time_exchange(atoi(getenv("PMI_RANK")), atoi(argv[1]), atoi(argv[2]));
  return !ASK("cmd=finalize\n");
}
